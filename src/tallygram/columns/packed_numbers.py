"""Packs numbers into as few bits as they need, about as fast as they can be copied.

Each group of 256 is two words, its least value and a width in bits, and then the differences from
that value, dealt out to four streams that one vector reads together. Neighbours in a trie are
alike, so most widths are small. A float is taken as its bits.
"""

import numpy as np

from tallygram.arrays import I32, I64, Out
from tallygram.kernels.intrinsics import (
    STREAMS,
    leading_zeros,
    on_stack,
    read_streams,
    unsigned,
    write_streams,
)
from tallygram.kernels.jit import kernel

_GROUP = 64 * STREAMS
_HEAD = 2
# The streams are read a word ahead, even where a group has none.
_SPARE = 2 * STREAMS
_NO_INT32, _NO_INT64 = np.empty(0, np.int32), np.empty(0, np.int64)


def packed(values: np.ndarray) -> tuple[I64, int]:
    """Also gives the least value, if they are whole numbers."""
    values = np.ascontiguousarray(values, None if values.itemsize >= 4 else _widened(values.dtype))
    words = np.empty(-(-len(values) // _GROUP) * (_HEAD + _GROUP) + _SPARE, np.int64)
    size, least = _pack(*by_width(values), words)
    return words[: size + _SPARE].copy(), least


def unpack(words: I64, dtype: np.dtype, start: int, out: np.ndarray, less: int = 0) -> None:
    """Fill `out` with the values, which were of `dtype`, from `start` on, each less `less`."""
    is_alike = out.dtype == dtype or out.dtype.kind == dtype.kind == "i"
    if is_alike and out.itemsize >= 4 and out.flags.c_contiguous:
        _unpack(words, start, less, *by_width(out))
    else:
        own = np.empty(len(out), dtype if dtype.itemsize >= 4 else _widened(dtype))
        _unpack(words, start, less, *by_width(own))
        out[:] = own


def _widened(dtype: np.dtype) -> type:
    return np.float32 if dtype.kind == "f" else np.int32


def by_width(values: np.ndarray) -> tuple[I32, I64]:
    if values.itemsize == 4:
        return values.view(np.int32), _NO_INT64
    return _NO_INT32, values.view(np.int64)


@kernel
def _pack(narrow: I32, wide: I64, words: Out[I64]) -> tuple[int, int]:
    """The values are in `narrow` or else `wide`. Returns the words used, and the least value."""
    group, count = on_stack(1, _GROUP, np.int64)[0], len(narrow) + len(wide)
    size, least = 0, (1 << 63) - 1
    for first in range(0, count, _GROUP):
        rows, low, high = min(_GROUP, count - first), (1 << 63) - 1, -(1 << 63)
        for row in range(rows):
            place = unsigned(first + row)
            value = group[row] = np.int64(narrow[place]) if len(narrow) else wide[place]
            low, high = min(low, int(value)), max(high, int(value))
        for row in range(_GROUP):
            group[row] = group[row] - low if row < rows else 0
        width, least = 64 - leading_zeros(high - low), min(least, low)
        words[size], words[size + 1] = low, width
        size += _HEAD
        for word in range(STREAMS * width + _SPARE):
            words[unsigned(size + word)] = 0
        for step in range(64 if width else 0):
            turn = 17 * step & 63  # in order, each write would wait for the one before
            write_streams(words, size, turn * width, group, turn * STREAMS)
        size += STREAMS * width
    return size, least


@kernel
def _unpack(words: I64, start: int, less: int, narrow: Out[I32], wide: Out[I64]) -> None:
    """Fill `narrow` or else `wide`."""
    group, end = on_stack(1, _GROUP, np.int64)[0], start + len(narrow) + len(wide)
    head = 0
    for first in range(0, end, _GROUP):
        low, width = words[head] - less, words[head + 1]
        if first + _GROUP > start:
            for turn in range(64):
                read_streams(words, head + _HEAD, turn * width, group, turn * STREAMS)
            mask, skipped = -1 if width == 64 else (1 << width) - 1, max(start - first, 0)
            place = first + skipped - start
            for row in range(min(_GROUP, end - first) - skipped):
                value = low + (group[unsigned(skipped + row)] & mask)
                if len(narrow):
                    narrow[unsigned(place + row)] = value
                else:
                    wide[unsigned(place + row)] = value
        head += _HEAD + STREAMS * width
