"""How a prepared file holds counts: small ones in their records, and the rest in a list apart.

The highest `BLOCK` values of a record's field are not counts. They say which of its block's large
counts the row has, and each block of rows has a base in that list.
"""

from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import I64, U8, Matrix
from tallygram.columns.bit_records import read_bits
from tallygram.columns.blocks import Lazy, Readable, mapped, selected
from tallygram.kernels.intrinsics import load64
from tallygram.kernels.jit import inlined
from tallygram.model.file.value_codes import Coding
from tallygram.model.file.writer import Packer
from tallygram.model.trie.families import running_totals
from tallygram.model.trie.layout import layout_of, record_bit

BLOCK = 64
_WIDTHS = np.arange(7, 41)


class LargeCounts(NamedTuple):
    """One level's list. Positions are bytes from the start of the file."""

    bases: int = 0
    base_bits: int = 0
    values: int = 0  # of 64 bits each, with one to spare
    size: int = 0

    def fits(self, rows: int, file_bytes: int) -> bool:
        ends = self.bases + (rows // BLOCK + 1) * self.base_bits // 8, self.values + 8 * self.size
        return min(self) >= 0 and self.base_bits <= 56 and max(ends) + 9 <= file_bytes


class CountPacker(Packer):
    def __init__(self, lists: list[LargeCounts], *arguments: Any) -> None:
        """Adds to `lists` as it packs each level."""
        super().__init__(*arguments)
        self._lists = lists

    def _coding(self, values: Readable, fewer_bits: int) -> Coding:
        if fewer_bits:  # the back-offs, which counts have no use for
            return Coding(0, values)
        space, bits = self._space, self._best_width(values)
        limit = (1 << bits) - BLOCK
        is_large = mapped(lambda counts: counts >= limit, values)
        large = selected(space, values, is_large)
        sizes = (_in_blocks(flags).sum(axis=1) for flags in space.scan(is_large))
        bases, base_bits = space.stored(running_totals(sizes), np.int64), large.size.bit_length()
        self._lists.append(
            LargeCounts(
                self._write_records([(bases, base_bits)], bases.size),
                base_bits,
                self._write_records([(large, 64)], large.size + 1),
                large.size,
            )
        )

        def codes(start: int, end: int) -> I64:
            counts = values.read(start - start % BLOCK, end).astype(np.int64)
            (rows,) = (counts >= limit).nonzero()
            counts[rows] = limit + np.arange(len(rows)) - rows.searchsorted(rows - rows % BLOCK)
            return counts[start % BLOCK :]

        return Coding(bits, Lazy(values.size, codes))

    def _best_width(self, counts: Readable) -> int:
        needing = np.zeros(65, np.int64)
        for block in self._space.scan(counts):
            large = block[block >= (1 << _WIDTHS[0]) - BLOCK]
            needing += np.bincount(np.frexp(large + float(BLOCK))[1], minlength=65)
        too_large = needing.sum() - np.cumsum(needing)[_WIDTHS]
        return int(_WIDTHS[np.argmin(_WIDTHS * counts.size + 64 * too_large)])


def _in_blocks(flags: np.ndarray) -> np.ndarray:
    return np.pad(flags, (0, -len(flags) % BLOCK)).reshape(-1, BLOCK)


class PreparedTrie(NamedTuple):
    data: U8
    layouts: Matrix
    lists: Matrix  # a line of `LargeCounts` for each order, from 0


@inlined
def count_at(trie: PreparedTrie, order: int, row: int) -> int:
    data, layouts, lists = trie
    level = layout_of(layouts, order)
    code = read_bits(data, record_bit(level, row) + level.word_bits, level.probability_bits)
    place = code - ((1 << level.probability_bits) - BLOCK)
    if place < 0:
        return code
    bases, base_bits, values = lists[order, 0], lists[order, 1], lists[order, 2]
    place += read_bits(data, 8 * bases + row // BLOCK * base_bits, base_bits)
    return load64(data, values + 8 * min(place, lists[order, 3]))
