"""Finds the year of a document, in a column or in its file's path."""

import re
from typing import Any

import numpy as np

from tallygram.errors import TallygramError
from tallygram.runtime.arrays import I64
from tallygram.text.decoding import Origin

# 1994, 1994.0, 1994-05-17, 17/05/1994, May 17 1994, or 19940517.
_YEAR = re.compile(
    r"^\s*(\d{1,4})(?:\.0*)?\s*$|(?<![\d:.+])(\d{4})(?!\d)|\.(\d{4})$|^(\d{4})[01]\d[0-3]\d(?:T|$)"
)


def parse_years(years: str | tuple[int, int] | int) -> tuple[int, int]:
    text = "-".join(map(str, years)) if isinstance(years, tuple | list) else str(years)
    match = re.fullmatch(r"\s*(\d{1,4})\s*(?:(?:-|–|:|\.\.)\s*(\d{1,4}))?\s*", text)
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise TallygramError(f"cannot read {text!r} as years; write them like 1950-2019")
    return int(match[1]), int(match[2] or match[1])


def years_in_column(column: Any, nulls: np.ndarray | None, origin: Origin) -> I64:
    """A record with no text needs no year."""
    if hasattr(column.type, "tz"):  # without its zone and nanoseconds, Python can hold it
        column = column.cast("timestamp[us]", safe=False)
    values = column.to_pylist()
    years = {value: _year_of(value) for value in set(map(_hashable, values))}
    found = np.array([years[_hashable(value)] for value in values], np.int64)
    if nulls is not None:
        found[nulls] = 0
    if (found < 0).any():
        record = int(np.argmax(found < 0))
        raise TallygramError(
            f"{origin.after(record)}: no year in {values[record]!r}; every text needs a year, "
            "or a date whose year has four digits"
        )
    return found


def _hashable(value: Any) -> Any:
    return getattr(value, "year", None) or str(value)


def _year_of(value: Any) -> int:
    match = _YEAR.search(str(value))
    return int(match[match.lastindex or 0]) if match else -1


def check_pattern(pattern: str) -> None:
    try:
        re.compile(pattern)
    except re.error as error:
        raise TallygramError(f"--year-pattern is not a regular expression: {error}") from None


def year_in_path(pattern: str, label: str) -> int:
    """The last match's first group, or all of it. `label` begins with the folder that was named."""
    for name in label.partition("/")[2], label:
        for match in reversed(list(re.finditer(pattern, name))):
            if (year := _year_of(match[1 if match.re.groups else 0])) >= 0:
                return year
    raise TallygramError(
        f"{label} has no year that matches {pattern}; "
        "rename it, leave it out, or change the pattern"
    )
