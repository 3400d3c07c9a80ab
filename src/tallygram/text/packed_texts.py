"""Packs a long list of Python texts as `Strings`, without a `bytes` object for each."""

import numpy as np

from tallygram.arrays import I64, U8, Out, offsets_of
from tallygram.kernels.intrinsics import LANES, lower_lanes, ones
from tallygram.kernels.jit import kernel
from tallygram.text.strings import Strings, not_text


def packed_texts(texts: list[str]) -> Strings:
    try:
        data = np.frombuffer("".join(texts).encode(), np.uint8)
    except (TypeError, UnicodeEncodeError) as error:
        raise not_text(error) from None
    offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    if offsets[-1] < len(data):
        _count_in_bytes(data, offsets)
    return Strings(data, offsets)


@kernel
def _count_in_bytes(data: U8, offsets: Out[I64]) -> None:
    """Turn ascending `offsets`, which count the characters of this UTF-8, into places in it."""
    position = passed = 0  # `passed` characters begin before `position`
    for index in range(len(offsets)):
        while passed < offsets[index]:
            # No more bytes than characters are left, so this never goes too far.
            step = min(offsets[index] - passed, LANES)
            if position + LANES <= len(data):
                later = lower_lanes(data, position, 0xC0) & ~lower_lanes(data, position, 0x80)
                position, passed = position + step, passed + ones(~later & ((1 << step) - 1))
            else:
                position, passed = position + 1, passed + (data[position] & 0xC0 != 0x80)
        while position < len(data) and data[position] & 0xC0 == 0x80:
            position += 1
        offsets[index] = position
