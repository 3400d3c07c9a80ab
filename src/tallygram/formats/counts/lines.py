"""Parses lines that are an n-gram followed by its counts.

plain       ngram TAB count
Google v1   ngram TAB year TAB count TAB pages TAB volumes
Google v2   ngram TAB year TAB count TAB volumes
Google v3   ngram (TAB year,count,volumes)...
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, U8, Out
from tallygram.errors import TallygramError
from tallygram.formats.digits import number_of
from tallygram.kernels.intrinsics import (
    LANES,
    copy_lanes,
    equal_lanes,
    load64,
    lower_lanes,
    trailing_zeros,
    unsigned,
)
from tallygram.kernels.jit import inlined, kernel
from tallygram.store.rows import MAX_ORDER
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.reader import Reader
from tallygram.text.strings import Strings

PLAIN, V1, V2, V3 = range(4)
YEARS = 10_000
_SHAPES = (
    "an n-gram, a tab and a whole count below 2**63",
    "an n-gram, year, count, pages and volumes, with tabs between",
    "an n-gram, year, count and volumes, with tabs between",
    "an n-gram, then a tab and year,count,volumes for each year",
)
_TAB, _LF, _CR, _SPACE, _COMMA, _POINT, _ZERO, _PLUS, _SMALL_E, _CAPITAL_E = b"\t\n\r ,.0+eE"
_LARGEST = (1 << 63) - 1


@dataclass(frozen=True)
class CountsLines(Reader):
    """A reader whose passages are such lines."""

    def orders(self, name: str) -> range:
        """The lengths that the n-grams of this file may have."""
        return range(1, MAX_ORDER + 1)


class Entries(NamedTuple):
    """N-gram i has the entries from `offsets[i]` to `offsets[i + 1]`, and at least one."""

    offsets: Out[I64]
    years: Out[I32]
    counts: Out[I64]
    volumes: Out[I64]


class Parsed(NamedTuple):
    ngrams: Strings
    entries: Entries  # a plain line has one entry, in year 0
    line_starts: I64


def parse_lines(passage: Passage, shape: int, years: tuple[int, int] = (0, YEARS - 1)) -> Parsed:
    """Neighbouring lines of one n-gram become one row. Rows left with no count are dropped."""
    text = passage.documents.data
    if passage.unfinished:
        raise TallygramError(f"{passage.origin(0, len(text))}: the line is too long to be a count")
    most = len(text) // 3 + 2
    data, (offsets, starts, bounds) = np.empty(len(text), np.uint8), np.empty((3, most), np.int64)
    dates, (counts, volumes) = np.empty(most, np.int32), np.empty((2, most), np.int64)
    out = Entries(bounds, dates, counts, volumes)
    rows, stop = _parse(text, shape, *years, data, offsets, starts, out)
    if stop < len(text):
        line = text[stop:][:80].tobytes().split(b"\n")[0].decode(errors="replace")
        fault = f"{passage.origin(0, stop)}: expected {_SHAPES[shape]}, not {line!r}"
        if re.search(r"\d[eE]\+\d+\s*$", line):
            fault += "; a count written so may have been rounded, so save it with all its digits"
        raise TallygramError(fault)
    size = bounds[rows]
    entries = Entries(
        bounds[: rows + 1].copy(), dates[:size].copy(), counts[:size].copy(), volumes[:size].copy()
    )
    return Parsed(Strings(data[: offsets[rows]], offsets[: rows + 1]), entries, starts[:rows])


@inlined
def _number(text: U8, position: int, separator: int) -> tuple[int, int]:
    """The number after the separator at `position`, or -1, and where it ends."""
    if position >= len(text) or text[unsigned(position)] != separator:
        return -1, position
    start, value = position + 1, 0
    position = start
    while position < len(text):
        digit = text[unsigned(position)] - _ZERO
        if not 0 <= digit <= 9:
            break
        if position - start >= 18 and value > (_LARGEST - digit) // 10:
            return -1, position
        value = 10 * value + digit
        position += 1
    return value if position > start else -1, position


@inlined
def _digits(text: U8, start: int, end: int) -> int:
    return number_of(load64(text, start), end - start)


@inlined
def _short_entry(text: U8, tab: int) -> tuple[int, int, int]:
    """Where the numbers of a TAB year,count,volumes end, if none has more than eight digits.

    Otherwise the last is 0. A loop over the digits would be mispredicted at each number's end.
    """
    others = ~(lower_lanes(text, tab + 1, _ZERO + 10) ^ lower_lanes(text, tab + 1, _ZERO))
    rest = others & (others - 1)
    one, two = trailing_zeros(others), trailing_zeros(rest)
    three = trailing_zeros(rest & (rest - 1))
    commas = equal_lanes(text, tab + 1, _COMMA)
    are_short = ((one - 1) | (two - one - 2) | (three - two - 2)) >> 3 == 0
    fits = (commas >> one) & (commas >> two) & int(are_short & (text[unsigned(tab)] == _TAB))
    return tab + 1 + one, tab + 1 + two, (tab + 1 + three) * fits


@inlined
def _scaled(text: U8, position: int, count: int) -> tuple[int, int]:
    """`count` with the decimals and exponent at `position`, as in 12.0 or 1.5e+07, and their end.

    Gives -1 for a fraction, and for 12.000, which may be twelve thousand. So too where digits were
    probably rounded away: a spreadsheet's 1.2E+11, or the six digits of printf's 1.23457e+06.
    """
    end = position + (text[position] == _POINT)
    while end < len(text) and 0 <= text[end] - _ZERO <= 9:
        end += 1
    decimals, exponent = max(end - position - 1, 0), 0
    is_doubtful = decimals in (0, 3)
    if end + 1 < len(text) and (text[end] == _SMALL_E or text[end] == _CAPITAL_E):
        has_sign = text[end + 1] == _PLUS
        is_rounded = decimals == 5 or (has_sign and text[end] == _CAPITAL_E)
        exponent, end = _number(text, end + has_sign, text[end + has_sign])
        is_doubtful = is_rounded and decimals < exponent
    if is_doubtful or count < 0 or not 0 <= exponent <= 18:
        return -1, end
    for place in range(max(exponent, decimals)):
        digit = text[position + 1 + place] - _ZERO if place < decimals else 0
        if digit > 0 if place >= exponent else count > (_LARGEST - digit) // 10:
            return -1, end
        count = 10 * count + digit if place < exponent else count
    return count, end


@inlined
def _skip_blanks(text: U8, position: int) -> int:
    while position < len(text) and text[position] <= _SPACE and text[position] != _LF:
        position += 1
    return position


@kernel
def _parse(
    text: U8,
    shape: int,
    first_year: int,
    last_year: int,
    data: Out[U8],
    offsets: Out[I64],
    starts: Out[I64],
    out: Entries,
) -> tuple[int, int]:
    """Row i's n-gram is string i of `data` and `offsets`, and its first line is at `starts[i]`.

    Its entries go in `out`. Returns the number of rows, and the position of the first bad line, or
    else the end of `text`.
    """
    bounds, years, counts, volumes = out
    rows = entries = position = offsets[0] = bounds[0] = 0
    while position < len(text):
        start, written = position, offsets[rows]
        first = _skip_blanks(text, position)
        if first == len(text) or text[unsigned(first)] == _LF:
            position = first + 1
            continue
        while position + LANES <= len(text):  # which `data` has room for, as it lags behind
            ends = equal_lanes(text, position, _TAB) | equal_lanes(text, position, _LF)
            copy_lanes(text, position, data, written)
            step = trailing_zeros(ends | 1 << LANES)
            position, written = position + step, written + step
            if ends:
                break
        while position < len(text) and text[position] != _TAB and text[position] != _LF:
            data[unsigned(written)] = text[unsigned(position)]
            position += 1
            written += 1
        separator = _TAB
        if shape == PLAIN and (position == len(text) or text[position] == _LF):
            # SRILM also takes a space before the count.
            while position > start and text[position - 1] <= _SPACE:
                position -= 1
            while position > start and text[position - 1] != _SPACE:
                position -= 1
            position, separator = max(position - 1, start), _SPACE
            written = offsets[rows] + position - start
        if position == start:
            return rows, start
        while True:
            one, two, three = 0, 0, 0
            if shape == V3 and position + 2 * LANES <= len(text):
                one, two, three = _short_entry(text, position)
            if three:
                year, count = _digits(text, position + 1, one), _digits(text, one + 1, two)
                volume, position = _digits(text, two + 1, three), three
            elif shape == PLAIN:
                year = volume = 0
                count, position = _number(text, position, separator)
                if position < len(text) and text[position] > _SPACE:
                    count, position = _scaled(text, position, count)
            else:
                separator = _COMMA if shape == V3 else _TAB
                year, position = _number(text, position, _TAB)
                count, position = _number(text, position, separator)
                volume, position = _number(text, position, separator)
                if shape == V1 and volume >= 0:
                    volume, position = _number(text, position, separator)
            if min(year, count, volume) < 0 or year >= YEARS:
                return rows, start
            years[entries], counts[entries], volumes[entries] = year, count, volume
            entries += (first_year <= year) & (year <= last_year) & (count > 0)
            if shape != V3 or position + 1 >= len(text) or text[position + 1] <= _SPACE:
                break
            if text[position] != _TAB:
                break
        position = _skip_blanks(text, position)
        if position < len(text) and text[position] != _LF:
            return rows, start
        position += 1
        if entries == bounds[rows]:
            continue
        size = written - offsets[rows]
        is_repeat = shape != PLAIN and rows > 0 and size == offsets[rows] - offsets[rows - 1]
        for index in range(offsets[rows], written if is_repeat else 0):
            is_repeat &= data[index] == data[index - size]
        if not is_repeat:
            starts[rows] = start
            rows += 1
            offsets[rows] = written
        bounds[rows] = entries
    return rows, len(text)
