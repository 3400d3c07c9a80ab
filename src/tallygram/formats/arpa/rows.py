"""Parses the rows of one ARPA section: a log10 probability, the words, and perhaps a back-off."""

import math
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Out
from tallygram.errors import TallygramError
from tallygram.formats.digits import number_of
from tallygram.kernels.intrinsics import (
    LANES,
    as_array,
    copy_lanes,
    equal_bytes,
    equal_lanes,
    load64,
    lower_lanes,
    on_stack,
    trailing_zeros,
    unsigned,
)
from tallygram.kernels.jit import inlined, kernel
from tallygram.store.rows import MAX_ORDER
from tallygram.text.inputs.utf8 import Origin
from tallygram.text.strings import Strings

_TAB, _LF, _CR, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _E, _BACKSLASH = b"\t\n\r +-.0e\\"
_POWERS = 10.0 ** np.arange(301)
_EACH_BYTE = 0x0101010101010101
_INF, _INITY = (int.from_bytes(part, "little") for part in (b"inf", b"inity"))
# Room to read a vector at any place.
_PADDING = b"\n" * (LANES + 1)


class ArpaRows(NamedTuple):
    """Sorted rows share many words with the row above, and those are not listed again."""

    words: Strings
    places: np.ndarray  # in `words`, with a line for each position and a column for each row
    probabilities: F32
    backoffs: F32


def parse_rows(block: bytes, origin: Origin, order: int, is_top: bool) -> ArpaRows:
    text = np.frombuffer(block + _PADDING, np.uint8)
    most = len(text) // (2 * order + 2) + 1
    data, offsets = np.empty(len(text) + 8, np.uint8), np.empty(order * most + 1, np.int64)
    places = np.empty((order, most), np.int32)
    probabilities, backoffs = np.empty((2, most), np.float32)
    rows, stop = _parse(
        text, len(block), order, data, offsets, places.ravel(), probabilities, backoffs
    )
    if stop < len(text):
        line = block[stop:].split(b"\n", 1)[0].strip().decode(errors="replace")[:80]
        place = origin.after(block.count(b"\n", 0, stop))
        raise TallygramError(
            f"{place}: expected a log10 probability, "
            f"{order} word{'s' * (order > 1)} and perhaps a back-off, not {line!r}"
        )
    offsets = offsets[: places[:, rows - 1].max() + 2 if rows else 1]
    words = Strings(data[: offsets[-1]], offsets)
    parsed = ArpaRows(words, places[:, :rows], probabilities[:rows], backoffs[:rows])
    if len(bad := np.flatnonzero(parsed.probabilities > 0)):
        raise TallygramError(
            f"{row_origin(block, origin, bad[0])}: the log10 probability {probabilities[bad[0]]:g} "
            "is above 0, which is a probability above 1; correct it, or set it to 0"
        )
    if len(bad := np.flatnonzero(parsed.backoffs if is_top else parsed.backoffs == np.inf)):
        fault = (
            "a row of the highest order has a back-off" if is_top else "the back-off is infinite"
        )
        raise TallygramError(f"{row_origin(block, origin, bad[0])}: {fault}; correct or remove it")
    return parsed


def row_origin(block: bytes, origin: Origin, row: int) -> Origin:
    lines = [number for number, line in enumerate(block.split(b"\n")) if line.strip(b"\0\t\r ")]
    return origin.after(lines[row])


@kernel
def next_backslash_line(block: bytes, start: int) -> int:
    """Where the first line begins that opens with a backslash at or after `start`; or -1."""
    text = as_array(block, 0, len(block), np.uint8)
    for base in range(start, len(text), LANES):
        is_whole = base + LANES <= len(text)
        places = equal_lanes(text, base, _BACKSLASH) if is_whole else (1 << len(text) - base) - 1
        while places:
            line = place = base + trailing_zeros(places)
            while line and (text[line - 1] == _SPACE or text[line - 1] == _TAB):
                line -= 1
            if text[place] == _BACKSLASH and (line == 0 or text[line - 1] == _LF):
                return line
            places &= places - 1
    return -1


@inlined
def _is_gap(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _CR) | (byte == 0)


@inlined
def _skip_gaps(text: U8, position: int) -> int:
    while _is_gap(text[unsigned(position)]):
        position += 1
    return position


@inlined
def _digits(text: U8, position: int, value: float) -> tuple[float, int]:
    """`value` with the digits at `position` appended, and where they end."""
    while True:
        eight = load64(text, position) ^ 0x30 * _EACH_BYTE
        is_other = (((eight & 0x7F * _EACH_BYTE) + 0x76 * _EACH_BYTE) | eight) >> 7 & _EACH_BYTE
        count = trailing_zeros(is_other) >> 3
        value, position = value * _POWERS[count] + number_of(eight, count), position + count
        if count < 8:
            return value, position


@inlined
def _float(text: U8, position: int) -> tuple[float, int]:
    """NaN unless a whole field is a number."""
    sign = -1.0 if text[position] == _MINUS else 1.0
    start = position + ((text[position] == _MINUS) | (text[position] == _PLUS))
    value, position = _digits(text, start, 0.0)
    digits, power = position - start, 0
    if text[position] == _POINT:
        value, end = _digits(text, position + 1, value)
        digits, power, position = digits + end - position - 1, position + 1 - end, end
    if digits == 0:
        is_infinite = position == start and (load64(text, start) | 0x202020) & 0xFFFFFF == _INF
        value, position = (math.inf, start + 3) if is_infinite else (math.nan, position)
        position += 5 * ((load64(text, position) | 0x2020202020) & 0xFFFFFFFFFF == _INITY)
    elif text[position] | 0x20 == _E:
        start = position + 1 + ((text[position + 1] == _MINUS) | (text[position + 1] == _PLUS))
        exponent, end = _digits(text, start, 0.0)
        power += int(min(exponent, 999.0)) * (-1 if text[position + 1] == _MINUS else 1)
        value, position = (value if end > start else math.nan), end
    if not (_is_gap(text[position]) or text[position] == _LF) or digits > 300:
        value = math.nan
    scale = _POWERS[min(abs(power), 300)]
    return sign * (value / scale if power < 0 else value * scale), position


@kernel
def _parse(
    text: U8,
    size: int,
    order: int,
    data: Out[U8],
    offsets: Out[I64],
    places: Out[I32],
    probabilities: Out[F32],
    backoffs: Out[F32],
) -> tuple[int, int]:
    """`size` bytes of padded `text` in; the fields of `ArpaRows` out, with its words as strings.

    Returns the number of rows, and the position of the first bad line, or else the end of `text`.
    """
    rows = words = written = position = offsets[0] = 0
    # For each column, the word in the row above: where it starts, its length, and its place.
    above = on_stack(3, MAX_ORDER, np.int64)
    for column in range(order):
        above[0, column] = above[1, column] = above[2, column] = 0
    while position < size:
        start = position = _skip_gaps(text, position)
        if text[position] == _LF:
            position += 1
            continue
        probability, position = _float(text, position)
        for column in range(order):
            position = _skip_gaps(text, position)
            if text[unsigned(position)] == _LF:
                return rows, start
            begin, end = position, written
            while True:
                copy_lanes(text, position, data, end)
                # Every byte that can end a word is below "!".
                count = trailing_zeros(lower_lanes(text, position, _SPACE + 1) | 1 << LANES)
                position, end = position + count, end + count
                if _is_gap(text[unsigned(position)]) or text[unsigned(position)] == _LF:
                    break
                data[end] = text[position]
                position, end = position + 1, end + 1
            same = trailing_zeros(~equal_bytes(text, begin, text, above[0, column]))
            is_new = int((end - written != above[1, column]) | (same < end - written))
            above[0, column], above[1, column] = begin, end - written
            above[2, column] += (words - above[2, column]) & -is_new
            places[unsigned(column * len(probabilities) + rows)] = above[2, column]
            offsets[unsigned(words + 1)] = end
            words, written = words + is_new, written + ((end - written) & -is_new)
        backoff, position = 0.0, _skip_gaps(text, position)
        if text[position] != _LF:
            backoff, position = _float(text, position)
            position = _skip_gaps(text, position)
        if text[position] != _LF or math.isnan(probability) or math.isnan(backoff):
            return rows, start
        probabilities[rows], backoffs[rows] = probability, backoff
        rows += 1
        position += 1
    return rows, len(text)
