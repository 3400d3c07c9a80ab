"""Finds the exact scores that leave a share of the documents, or buckets of them, below them.

A document's key is the complex number (score, place in the corpus). numpy sorts those by the first
part and then the second, so ties go to the earlier document, and every shard agrees on them.
"""

import re
import tempfile
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F64, I64
from tallygram.errors import TallygramError, check_range

_MOST_BUCKETS = 1000


class Shares(NamedTuple):
    keep: Fraction | None
    # The share of the documents at the end of each bucket.
    buckets: tuple[Fraction, ...]

    @classmethod
    def of(cls, keep: str | float | None, buckets: int | str | None) -> "Shares":
        share = None if keep is None else _share(keep)
        if share is not None and not 0 < share <= 1:
            raise TallygramError(f"cannot keep {keep!r}; write a share, such as 33% or 0.33")
        return cls(share, () if buckets is None else _ends(buckets))

    @property
    def are_asked(self) -> bool:
        return bool(self.keep or self.buckets)


def _share(text: str | float) -> Fraction:
    match = re.fullmatch(r"(\d*\.?\d+(?:e-\d\d?)?) ?(%?)", str(text).strip()[:40])
    return Fraction(match[1]) / (100 if match[2] else 1) if match else Fraction(0)


def _ends(buckets: int | str) -> tuple[Fraction, ...]:
    if not isinstance(buckets, str) or re.fullmatch(r"-?\d{1,9}", buckets):
        count = int(buckets) if isinstance(buckets, str) else buckets
        check_range("buckets", count, 2, _MOST_BUCKETS)
        return tuple(Fraction(n + 1, count) for n in range(count))
    ends = (*map(_share, buckets.split(",")), Fraction(1))
    if len(ends) > _MOST_BUCKETS or any(a >= b for a, b in pairwise((Fraction(0), *ends))):
        raise TallygramError(
            f"cannot cut buckets at {buckets!r}; give their number, or rising shares: 30%,60%"
        )
    return ends


class Cuts(NamedTuple):
    """The score and place of the last document kept, and then of the last in each bucket."""

    scores: list[float]
    places: list[int]
    # The place of each file's first document.
    starts: list[int]

    @classmethod
    def of(cls, files: Iterable[F64], shares: Shares, scratch: str | None) -> "Cuts":
        """The keys are selected among in a mapped file, since there may be billions."""
        starts = [0]
        with tempfile.TemporaryFile(dir=scratch) as file:
            file.write(_keys(np.array([-np.inf]), np.array([-1])).data)  # the last of none
            for scores in files:
                rows = np.flatnonzero(~np.isnan(scores))
                file.write(_keys(scores[rows], starts[-1] + rows).data)
                starts.append(starts[-1] + len(scores))
            file.flush()
            keys, parts = np.memmap(file, np.complex128, "r+"), [shares.keep or 1, *shares.buckets]
            ranks = [round(part * (len(keys) - 1)) for part in parts]
            keys.partition(ranks)
            return cls(keys[ranks].real.tolist(), keys[ranks].imag.astype(int).tolist(), starts)

    def are_kept(self, scores: F64, places: I64) -> np.ndarray:
        return (scores < self.scores[0]) | (scores == self.scores[0]) & (places <= self.places[0])

    def buckets(self, scores: F64, places: I64) -> I64:
        """From 1, for the lowest scores; 0 for a document that has none."""
        lasts = _keys(np.array(self.scores[1:]), np.array(self.places[1:]))
        return np.where(np.isnan(scores), 0, lasts.searchsorted(_keys(scores, places)) + 1)


def _keys(scores: F64, places: I64) -> np.ndarray:
    return np.column_stack([scores, places]).view(np.complex128).ravel()
