"""The kernels' helpers that find and read a row of a KenLM binary.

The file has no checksums, so whatever is read from it is clamped before it is used as an index.
In `sections`, line 0 is the `Section` of the words' hashes and line n is that of order n.
"""

from typing import Any

import numpy as np

from tallygram.arrays import U8, Matrix
from tallygram.columns.bit_records import read_bits
from tallygram.errors import TallygramError
from tallygram.formats.kenlm.hashes import extended, home_of
from tallygram.formats.kenlm.layout import SIGN, UNK_ID, Section
from tallygram.kernels.intrinsics import load64, row_as_tuple, unsigned
from tallygram.kernels.jit import inlined
from tallygram.model.trie.layout import NO_ROW

_FIELDS = len(Section._fields)
_LOW_HALF = 0xFFFFFFFF
_FULL = "a hash table has no free bucket, so the KenLM binary is damaged; copy or build it again"


@inlined
def section_of(sections: Matrix, order: int) -> Section:
    return Section(*row_as_tuple(sections, order, _FIELDS))


@inlined
def is_trie(sections: Matrix) -> bool:
    return section_of(sections, 1).pointer_bits != 0


@inlined
def as_float(bits: int) -> Any:
    return np.int32(bits).view(np.float32)


@inlined
def _four_bytes(data: U8, position: int) -> int:
    """Read with the bytes before them, since the file may end with these."""
    return (load64(data, position - 4) >> 32) & _LOW_HALF


@inlined
def bucket_at(table: Section, bucket: int) -> int:
    return table.records + bucket * (table.stride >> 3)


@inlined
def probed(data: U8, table: Section, key: int, position: int) -> tuple[int, bool]:
    """Where the search that starts at this position ends, and whether the key is there."""
    start = position
    while True:
        held = load64(data, position)
        if min(unsigned(held ^ key), unsigned(held)) == 0:  # one branch for both ends
            return position, held != 0
        position += table.stride >> 3
        if position == table.end:
            position = table.records
        if position == start:
            raise TallygramError(_FULL)


@inlined
def bucket_values(data: U8, table: Section, position: int) -> tuple[int, int]:
    """The bits of the probability, with its flag for a sign, and of the back-off, if it has one."""
    position += table.probability_shift >> 3
    return _four_bytes(data, position), _four_bytes(data, position + (table.backoff_bits >> 3))


@inlined
def _field(data: U8, level: Section, row: int, shift: int, bits: int) -> int:
    return read_bits(data, 8 * level.records + row * level.stride + shift, bits)


@inlined
def first_word(data: U8, level: Section, row: int) -> int:
    return _field(data, level, row, 0, level.word_bits)


@inlined
def record_values(data: U8, level: Section, row: int) -> tuple[int, int]:
    """The bits of a trie's probability and back-off."""
    probability = _field(data, level, row, level.probability_shift, level.probability_bits)
    backoff = _field(data, level, row, level.backoff_shift, level.backoff_bits)
    if level.backoff_table:
        backoff = _four_bytes(data, level.backoff_table + 4 * backoff)
    if level.probability_table:
        return _four_bytes(data, level.probability_table + 4 * probability), backoff
    return probability | (SIGN if level.word_bits else 0), backoff


@inlined
def _high_bits(data: U8, level: Section, row: int, least: int, size: int) -> int:
    """Of a row's pointer, which are among the `size` values from `least`."""
    while size > 1:
        half = size >> 1
        least += half * (load64(data, level.highs + 8 * (least + half)) <= row)
        size -= half
    return least


@inlined
def _pointer(data: U8, level: Section, row: int, high: int) -> int:
    low = _field(data, level, row, level.pointer_shift, level.pointer_bits)
    return (high << level.pointer_bits) | low


@inlined
def pointer_at(data: U8, level: Section, row: int) -> int:
    """Not clamped, but never negative."""
    return _pointer(data, level, row, _high_bits(data, level, row, 0, level.high_count))


@inlined
def _children(data: U8, level: Section, row: int) -> tuple[int, int]:
    start = pointer_at(data, level, row)
    high = start >> level.pointer_bits
    # Most often the next pointer has the same high bits.
    if high + 1 < level.high_count and load64(data, level.highs + 8 * (high + 1)) <= row + 1:
        high = _high_bits(data, level, row + 1, high, level.high_count - high)
    return start, min(_pointer(data, level, row + 1, high), level.children)


@inlined
def _sorted_row(data: U8, level: Section, start: int, end: int, key: int, most: float) -> int:
    """The row in the range that starts with `key`, or NO_ROW. Keys are spread evenly to `most`."""
    least, wanted = 0.0, float(unsigned(key))
    while start < end:
        share = (wanted - least) / (most - least)
        row = min(start + int((end - start) * (share if 0 <= share <= 1 else 0.5)), end - 1)
        if level.word_bits:
            held = first_word(data, level, row)
        else:
            held = load64(data, level.records + 8 * row)
        if held == key:
            return row
        if unsigned(held) < unsigned(key):
            start, least = row + 1, float(unsigned(held))
        else:
            end, most = row, float(unsigned(held))
    return NO_ROW


@inlined
def word_id(data: U8, sections: Matrix, hashed: int) -> int:
    table = section_of(sections, 0)
    if is_trie(sections):
        return _sorted_row(data, table, 0, table.rows, hashed, 2.0**64) + 1
    position, is_found = probed(data, table, hashed, bucket_at(table, home_of(hashed, table.rows)))
    word = _four_bytes(data, position + 8)
    return word if is_found & (word < section_of(sections, 1).rows) else UNK_ID


@inlined
def longer_row(
    data: U8, sections: Matrix, order: int, node: int, word: int
) -> tuple[bool, int, int, int]:
    """Looks for the row of this order that puts `word` before the row `node` of the order below.

    A node is a trie's row, or a key. Gives whether it was found, its node, and the bits of its
    probability and back-off.
    """
    level = section_of(sections, order)
    if is_trie(sections):
        row = word
        if order > 1:
            above, words = section_of(sections, order - 1), float(section_of(sections, 1).rows)
            start, end = _children(data, above, node)
            row = _sorted_row(data, level, start, end, word, words)
        if row == NO_ROW:
            return False, 0, 0, 0
        probability, backoff = record_values(data, level, row)
        return True, row, probability, backoff
    key, position, is_found = word, bucket_at(level, word), True
    if order > 1:
        key = extended(node, word)
        position, is_found = probed(data, level, key, bucket_at(level, home_of(key, level.rows)))
    probability, backoff = bucket_values(data, level, position)
    return is_found, key, probability, backoff
