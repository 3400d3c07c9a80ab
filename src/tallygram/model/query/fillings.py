"""The candidates for a blank, and their ranks. A client imports this, so it needs no kernel."""

import csv
from collections.abc import Iterable
from typing import NamedTuple

from tallygram.errors import TallygramError


class Filling(NamedTuple):
    word: str
    probability: float  # its share among all the candidates
    log10: float  # of the whole text


def listed_candidates(given: str | Iterable[str]) -> list[str]:
    """One string has commas between them, and quotes as in CSV."""
    if not isinstance(given, str):
        return list(given)
    try:
        cells = next(csv.reader([given], skipinitialspace=True, strict=True))
    except csv.Error:
        raise TallygramError(
            f'cannot read {given[:80]!r} as candidates; write them like: their,there,"no, they"'
        ) from None
    return list(filter(None, map(str.strip, cells)))
