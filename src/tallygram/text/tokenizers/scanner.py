"""Cuts sequences of text into tokens. One scanner serves each tokenizer through its own table."""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import I64, U8, Out
from tallygram.kernels.intrinsics import (
    LANES,
    as_array,
    copy_lanes,
    load64,
    lower_lanes,
    on_stack,
    store64,
    trailing_zeros,
    unsigned,
)
from tallygram.kernels.jit import allocating_kernel, inlined, kernel
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.characters import (
    ALONE,
    ANGLE,
    APOSTROPHE,
    BLANK,
    CONNECTOR,
    HALF_FLAG,
    HEBREW,
    INNER_APOSTROPHE,
    JOINER,
    LETTER,
    LINE_BREAK,
    LITERAL_CLASSES,
    MARK,
    MID_EITHER,
    MID_LETTER,
    MID_NUMBER,
    NUMBER,
    PICTURE,
    QUOTE,
    SPACE,
    classify,
)

_UNKNOWN = tuple(b"<unk>")
_VISIBLE_SPACE = tuple("▁".encode())
MOST_GROWTH = len(_VISIBLE_SPACE)
_STRAIGHT_APOSTROPHE, _STRAIGHT_QUOTE, _SPACE = b"'\" "
_EACH_BYTE = 0x0101010101010101
_ALWAYS = -1


def _joins() -> np.ndarray:
    """Whether a token whose last class is the row takes in a character of the column's class.

    0 is never. Anything but _ALWAYS has a bit for each class that must then come next.
    """
    joins = np.zeros((LINE_BREAK + 1, LINE_BREAK + 1), np.int32)
    letters, parts = [LETTER, HEBREW], [LETTER, HEBREW, NUMBER, CONNECTOR]
    joins[np.ix_(parts, parts)] = joins[:, [MARK, JOINER]] = joins[HALF_FLAG, HALF_FLAG] = _ALWAYS
    joins[np.ix_(letters, [MID_LETTER, MID_EITHER, APOSTROPHE])] = 1 << LETTER | 1 << HEBREW
    joins[NUMBER, [MID_NUMBER, MID_EITHER, APOSTROPHE]] = 1 << NUMBER
    joins[HEBREW, QUOTE] = 1 << HEBREW
    joins[LETTER, INNER_APOSTROPHE] = 1 << LETTER
    return joins


_JOINS = _joins()


class Scanner(NamedTuple):
    classes: U8  # by code point
    elisions: I64  # the `packed` words that end at their apostrophe


class Tokens(NamedTuple):
    """Sequence i is `words[bounds[i] : bounds[i + 1]]`. There are no sentence markers yet."""

    words: Strings
    bounds: I64


def packed(words: str) -> I64:
    """Each ASCII word of up to seven letters as one number."""
    return np.array([int.from_bytes(word.encode()) for word in words.split()], np.int64)


def scan(sequences: Strings, scanner: Scanner) -> Tokens:
    data = np.empty(MOST_GROWTH * len(sequences.data) + 8, np.uint8)
    offsets = np.empty(len(sequences.data) + 1, np.int64)
    bounds = np.empty(len(sequences) + 1, np.int64)
    count = scan_into(sequences.data, sequences.offsets, scanner, data, offsets, bounds)
    return Tokens(Strings(data[: offsets[count]], offsets[: count + 1]), bounds)


@kernel
def scan_into(
    text: U8, edges: I64, scanner: Scanner, data: Out[U8], offsets: Out[I64], bounds: Out[I64]
) -> int:
    """Write the tokens of the strings (text, edges) as (data, offsets), and count them."""
    classes = scanner.classes
    count = written = 0
    offsets[0] = bounds[0] = 0
    joins_letters = classes[_SPACE] == SPACE
    is_literal = len(classes) == LITERAL_CLASSES
    for sequence in range(len(edges) - 1):
        position, end = edges[sequence], edges[sequence + 1]
        while position < end:
            if is_literal and position + 2 * LANES <= len(text):
                # Only a byte up to the space can end a token, and all are found at once.
                lows, base = lower_lanes(text, position, _SPACE + 1), position
                lows = (lows | -1 << min(end - base, LANES + 1)) & ((1 << LANES) - 1)
                while lows and position < end:
                    stop = base + trailing_zeros(lows)
                    if stop < end and text[unsigned(stop)] != _SPACE:
                        break
                    copy_lanes(text, position, data, written)
                    written += stop - position
                    offsets[unsigned(count + 1)] = written
                    count += stop > position
                    position, lows = stop + 1, lows & (lows - 1)
                if position > base:
                    continue
            if position + 8 <= end and joins_letters:
                # Most tokens are a few ASCII letters and a space, and are copied in one move.
                eight = load64(text, position)
                size = _leading_letters(eight)
                if (size > 0) & (size < 8) & ((eight >> (8 * size & 63)) & 0xFF == _SPACE):
                    store64(data, written, eight)
                    written += size
                    position += size + 1
                    count += 1
                    offsets[unsigned(count)] = written
                    continue
            kind, size = classify(classes, text, position, end)
            if kind == SPACE:
                position += size
                continue
            if kind >= BLANK:
                position += size
                if kind == LINE_BREAK:
                    while position < end and _is_line_break(classes, text[position]):
                        position += 1
                    if position == end or count == bounds[sequence]:
                        continue
                for byte in _VISIBLE_SPACE:
                    data[written] = byte
                    written += 1
            else:
                if kind == ANGLE and _opens_unknown(text, position, end):
                    size = len(_UNKNOWN)
                position, written = _copy_token(
                    text, position, size, end, kind, scanner, data, written
                )
                position += joins_letters and position < end and text[position] == _SPACE
            count += 1
            offsets[count] = written
        bounds[sequence + 1] = count
    return count


@inlined
def scan_one(text: U8, size: int, scanner: Scanner, data: Out[U8], offsets: Out[I64]) -> int:
    """`scan_into`, for the first `size` bytes as one sequence."""
    bounds = on_stack(2, 2, np.int64)
    bounds[0, 0], bounds[0, 1] = 0, size
    return scan_into(text, bounds[0], scanner, data, offsets, bounds[1])


@allocating_kernel
def scan_bytes(text: bytes, scanner: Scanner) -> tuple[np.ndarray, np.ndarray]:
    """The data and offsets of one text's tokens. The data has LANES bytes or more to spare."""
    size = len(text)
    data, offsets = np.empty(MOST_GROWTH * size + LANES, np.uint8), np.empty(size + 1, np.int64)
    count = scan_one(as_array(text, 0, size, np.uint8), size, scanner, data, offsets)
    return data, offsets[: count + 1]


@inlined
def _leading_letters(eight: int) -> int:
    """How many of these bytes, from the first, are ASCII letters."""
    lowered = (eight | 0x20 * _EACH_BYTE) & 0x7F * _EACH_BYTE
    # Adding carries into a byte's top bit from "a" on, and again past "z".
    is_letter = (lowered + 0x1F * _EACH_BYTE) & ~(lowered + 0x05 * _EACH_BYTE) & ~eight
    return trailing_zeros((~is_letter >> 7) & _EACH_BYTE) >> 3


@inlined
def _copy_token(
    text: U8,
    position: int,
    size: int,
    end: int,
    kind: int,
    scanner: Scanner,
    data: U8,
    written: int,
) -> tuple[int, int]:
    """Copy the `size` bytes at `position`, which are of this `kind`, then all that joins them."""
    classes, elisions = scanner
    start, last = written, kind  # `last` looks through marks
    while True:
        if (kind == APOSTROPHE) | (kind == QUOTE):
            data[unsigned(written)] = _STRAIGHT_QUOTE if kind == QUOTE else _STRAIGHT_APOSTROPHE
            written += 1
            position += size
        else:
            after = position + size
            while True:
                data[unsigned(written)] = text[unsigned(position)]
                written += 1
                position += 1
                if position < after:
                    continue
                if position == end:
                    break
                # ASCII letters and digits are most of most text, and need no decoding.
                byte = text[unsigned(position)]
                if kind > NUMBER or byte >= 0x80 or classes[byte] != kind:
                    break
        if position == end:
            return position, written
        previous = kind
        kind, size = classify(classes, text, position, end)
        join = _JOINS[unsigned(last), unsigned(kind)]
        if join == 0:
            if previous != JOINER or kind != PICTURE:
                return position, written
            last = ALONE
        elif join == _ALWAYS:
            if kind != MARK and kind != JOINER:
                last = ALONE if kind == HALF_FLAG else kind
        elif kind == APOSTROPHE and _is_elided(data, start, written, elisions):
            last = ALONE
        elif join >> _next_class(text, position + size, end, classes, kind != INNER_APOSTROPHE) & 1:
            last = CONNECTOR  # which takes in what was just seen to follow
            kind = APOSTROPHE if kind == INNER_APOSTROPHE else kind
        elif last == HEBREW and kind == APOSTROPHE:
            last = ALONE
        else:
            return position, written


@inlined
def _next_class(text: U8, position: int, end: int, classes: U8, past_marks: bool) -> int:
    while position < end:
        kind, size = classify(classes, text, position, end)
        if not past_marks or (kind != MARK and kind != JOINER):
            return int(kind)
        position += size
    return SPACE


@inlined
def _is_elided(data: U8, start: int, end: int, elisions: I64) -> bool:
    if end - start > 7:
        return False
    word, found = 0, False
    for index in range(start, end):
        word = (word << 8) | data[index] | 0x20
    for other in elisions:
        found |= word == other
    return found


@inlined
def _is_line_break(classes: U8, byte: int) -> bool:
    return byte < 0x80 and classes[byte] == LINE_BREAK


@inlined
def _opens_unknown(text: U8, position: int, end: int) -> bool:
    for byte in _UNKNOWN:
        if position == end or text[position] != byte:
            return False
        position += 1
    return True
