"""Cuts sequences of text into tokens. One scanner serves each tokenizer through its own table."""

from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import I64, U8, Out
from tallygram.runtime.intrinsics import load64, store64, trailing_zeros, unsigned
from tallygram.runtime.jit import inlined, kernel
from tallygram.text.characters import (
    ANGLE,
    APOSTROPHE,
    BLANK,
    LETTER,
    LINE_BREAK,
    MARK,
    SPACE,
    classify,
)
from tallygram.text.strings import Strings

_UNKNOWN = tuple(b"<unk>")
_VISIBLE_SPACE = tuple("▁".encode())
MOST_GROWTH = len(_VISIBLE_SPACE)
_STRAIGHT_APOSTROPHE, _SPACE = b"' "
_EACH_BYTE = 0x0101010101010101


class Tokens(NamedTuple):
    """Sequence i is `words[bounds[i] : bounds[i + 1]]`. There are no sentence markers yet."""

    words: Strings
    bounds: I64


def scan(sequences: Strings, classes: U8) -> Tokens:
    data = np.empty(MOST_GROWTH * len(sequences.data) + 8, np.uint8)
    offsets = np.empty(len(sequences.data) + 1, np.int64)
    bounds = np.empty(len(sequences) + 1, np.int64)
    count = scan_into(sequences.data, sequences.offsets, classes, data, offsets, bounds)
    return Tokens(Strings(data[: offsets[count]], offsets[: count + 1]), bounds)


@kernel
def scan_into(
    text: U8, text_offsets: I64, classes: U8, data: Out[U8], offsets: Out[I64], bounds: Out[I64]
) -> int:
    """Write the tokens as the strings (data, offsets), and return how many there are."""
    count = written = 0
    offsets[0] = bounds[0] = 0
    joins_letters = classes[_SPACE] == SPACE
    for sequence in range(len(text_offsets) - 1):
        position, end = text_offsets[sequence], text_offsets[sequence + 1]
        while position < end:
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
                    text, position, size, end, kind == LETTER, classes, data, written
                )
                position += joins_letters and position < end and text[position] == _SPACE
            count += 1
            offsets[count] = written
        bounds[sequence + 1] = count
    return count


@inlined
def _leading_letters(eight: int) -> int:
    """How many of these bytes, from the first, are ASCII letters."""
    lowered = (eight | 0x20 * _EACH_BYTE) & 0x7F * _EACH_BYTE
    # Adding carries into a byte's top bit from "a" on, and again past "z".
    is_letter = (lowered + 0x1F * _EACH_BYTE) & ~(lowered + 0x05 * _EACH_BYTE) & ~eight
    return trailing_zeros((~is_letter >> 7) & _EACH_BYTE) >> 3


@inlined
def _copy_token(
    text: U8, position: int, size: int, end: int, is_word: bool, classes: U8, data: U8, written: int
) -> tuple[int, int]:
    """Copy the `size` bytes at `position`, then all that joins them."""
    while True:
        last = position + size
        while True:
            data[written] = text[position]
            written += 1
            position += 1
            if position < last:
                continue
            # ASCII letters are most of most text, and need no decoding.
            if position == end:
                return position, written
            if not is_word or text[position] >= 0x80 or classes[text[position]] != LETTER:
                break
        kind, size = classify(classes, text, position, end)
        if is_word and kind == APOSTROPHE and position + size < end:
            kind, next_size = classify(classes, text, position + size, end)
            if kind != LETTER:
                return position, written
            data[written] = _STRAIGHT_APOSTROPHE
            written += 1
            position, size = position + size, next_size
        elif kind != MARK and not (is_word and kind == LETTER):
            return position, written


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
