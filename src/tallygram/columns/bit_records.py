"""Packs columns into records of any number of bits, and reads a field back."""

from collections.abc import Sequence

import numpy as np

from tallygram.arrays import I32, I64, U8, Out
from tallygram.columns.blocks import Readable
from tallygram.columns.packed_numbers import by_width
from tallygram.kernels.intrinsics import load64, unsigned
from tallygram.kernels.jit import inlined, kernel

# A column, and its width in bits.
Field = tuple[Readable, int]


def packed_records(fields: Sequence[Field], start: int, end: int) -> I64:
    """These rows, from the lowest bit up. A column that ends sooner gives zeros."""
    stride, shift = sum(bits for _, bits in fields), 0
    packed = np.zeros(-(-(end - start) * stride // 64) + 1, np.int64)
    for column, bits in fields:
        if bits and start < column.size:
            values = column.read(start, min(end, column.size))
            values = values if values.dtype == np.int32 else values.astype(np.int64, copy=False)
            _deposit(*by_width(values), bits, shift, stride, packed)
        shift += bits
    return packed[:-1]


@kernel
def _deposit(narrow: I32, wide: I64, bits: int, shift: int, stride: int, packed: Out[I64]) -> None:
    """Put the low `bits` of each value at bit `shift` of a record of `stride` bits.

    The values are in `narrow` or else `wide`.
    """
    mask = -1 if bits == 64 else (1 << bits) - 1
    for row in range(len(narrow) + len(wide)):
        value = np.int64(narrow[unsigned(row)]) if len(narrow) else wide[unsigned(row)]
        bit, value = shift + row * stride, value & mask
        packed[unsigned(bit >> 6)] |= value << (bit & 63)
        packed[unsigned((bit >> 6) + 1)] |= (value >> 1) >> (63 - (bit & 63))


@inlined
def read_bits(data: U8, bit: int, width: int) -> int:
    return (load64(data, bit >> 3) >> (bit & 7)) & ((1 << width) - 1)
