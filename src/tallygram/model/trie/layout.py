"""Where a level's fields lie in the model file, and the kernels' helpers that read them.

docs/formats.md specifies the format. Every value read from the file is clamped before it is
used as an index, so a file that changes while it is open cannot lead a kernel out of its arrays.
"""

from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import U8, Matrix
from tallygram.columns.bit_records import read_bits
from tallygram.kernels.intrinsics import load64, row_as_tuple, unsigned
from tallygram.kernels.jit import inlined

NO_ROW = -1
TAG_BITS = 8


class Layout(NamedTuple):
    """A record is its word, probability, back-off, child offset and filler flag, in that order.

    A word's low byte, its tag, is kept in an array apart, where one vector comparison searches
    32 siblings.
    Positions are bytes from the start of the file, and 0 means that a part is absent.
    """

    rows: int = 0
    tags: int = 0
    records: int = 0
    word_bits: int = 0
    probability_bits: int = 0
    backoff_bits: int = 0
    offset_bits: int = 0
    filler_bits: int = 0
    # With a table, a value's bits are an index into it; without, they are a 32-bit float.
    probability_table: int = 0
    backoff_table: int = 0
    # With bases, an offset is counted from the base of its block of rows. A block that spans too
    # many children for that has its offsets in full among the wide ones.
    bases: int = 0
    block_shift: int = 0
    base_bits: int = 0
    wide_offsets: int = 0
    wide_count: int = 0
    # The guide says where among its siblings to look for a word; see `guide_key`.
    guide: int = 0
    guide_shift: int = 0
    guide_bits: int = 0
    word_scale: int = 0


class Trie(NamedTuple):
    """A model's file, as kernels take it."""

    data: U8
    layouts: Matrix
    # The log10 charged for every step down, whether or not the history has a row.
    step_charge: float
    # Whether every row is known to have a row for its words but the first.
    has_suffixes: bool


_FIELDS = len(Layout._fields)


@inlined
def layout_of(layouts: Matrix, order: int) -> Layout:
    """Row 0 of `layouts` is unused, and an empty level follows the top one."""
    return Layout(*row_as_tuple(layouts, order, _FIELDS))


@inlined
def record_bit(level: Layout, row: int) -> int:
    values = level.probability_bits + level.backoff_bits
    return 8 * level.records + row * (
        level.word_bits + values + level.offset_bits + level.filler_bits
    )


@inlined
def word_at(data: U8, level: Layout, row: int) -> int:
    high = read_bits(data, record_bit(level, row), level.word_bits)
    return (high << TAG_BITS) | data[unsigned(level.tags + row)]


@inlined
def _value(data: U8, bit: int, width: int, table: int) -> Any:
    code = read_bits(data, bit, width)
    return np.int32(load64(data, table + 4 * code) if table else code).view(np.float32)


@inlined
def probability_at(data: U8, level: Layout, row: int) -> float:
    bit = record_bit(level, row) + level.word_bits
    return _value(data, bit, level.probability_bits, level.probability_table)


@inlined
def backoff_at(data: U8, level: Layout, row: int) -> float:
    bit = record_bit(level, row) + level.word_bits + level.probability_bits
    return _value(data, bit, level.backoff_bits, level.backoff_table)


@inlined
def is_filler(data: U8, level: Layout, row: int) -> bool:
    return level.filler_bits != 0 and read_bits(data, record_bit(level, row + 1) - 1, 1) != 0


@inlined
def offset_at(data: U8, level: Layout, row: int) -> int:
    bit = record_bit(level, row + 1) - level.filler_bits - level.offset_bits
    offset = read_bits(data, bit, level.offset_bits)
    if not level.bases:
        return offset
    block, width = row >> level.block_shift, level.base_bits
    base = read_bits(data, 8 * level.bases + block * width, width)
    if not base & 1:
        return (base >> 1) + offset
    wide = min((base >> 1) + row - (block << level.block_shift), level.wide_count)
    return read_bits(data, 8 * level.wide_offsets + wide * width, width)


@inlined
def children_of(data: U8, level: Layout, row: int, child_rows: int) -> tuple[int, int]:
    end = min(offset_at(data, level, row + 1), child_rows)
    return min(offset_at(data, level, row), end), end


def word_scale(words: int) -> int:
    return 0xFFFFFFFF // words


@inlined
def guide_key(start: int, end: int, word: int, scale: int) -> int:
    """The row that `word` would have if its siblings were spread evenly over the vocabulary.

    Keys never fall from one row of a level to the next. Entry i of the guide is the first row
    whose key is at least `i << guide_shift`.
    """
    return start + ((((word * scale) & 0xFFFFFFFF) * ((end - start) & 0x7FFFFFFF)) >> 32)
