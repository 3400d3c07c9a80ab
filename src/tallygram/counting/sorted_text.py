"""Reads the rows of each order off any slice of a run's sorted positions.

An n-gram belongs to the slice where its first position lies, and is followed past that slice's
end. So slices can be cut anywhere, and need nothing from each other.
"""

from collections.abc import Iterator

import numpy as np

from tallygram.arrays import I32, I64, U8, Matrix, Out
from tallygram.counting.position_sort import LOOKAHEAD, sort_groups, sort_positions
from tallygram.counting.run_text import RunPlan, joined_text
from tallygram.kernels.intrinsics import prefetch, unsigned
from tallygram.kernels.jit import kernel
from tallygram.store.rows import Packing, Rows


class SortedText:
    def __init__(self, plan: RunPlan, threads: int) -> None:
        text = joined_text(plan, threads)
        self.words, self._ids, self._documents = text.words, text.ids, text.documents
        self._packing = Packing.of(plan.order, len(text.words))
        self._keys, self._bits, self._shared = sort_positions(text, self._packing, threads)
        self.run_orders = range(1 if text.documents else plan.order, plan.order + 1)

    def tables(self, number: int, slices: int) -> Iterator[Rows]:
        """The rows of each order in one of so many slices."""
        start, longest = self._slice(number, slices)
        for order in range(1, self._packing.order + 1):
            key, shift = self._packing.place(order - 1)
            count = self._by_part if self._documents else self._totals
            yield count(start, longest, order, longest.keys[key], self._packing.mask << shift)

    def run_rows(self, number: int, slices: int) -> Iterator[Rows]:
        """What a run keeps of that slice: the longest n-grams, whose prefixes are the others.

        Documents cannot be summed over prefixes, so with parts it keeps every order.
        """
        if self._documents:
            yield from self.tables(number, slices)
        else:
            start, longest = self._slice(number, slices)
            yield self._totals(start, longest, self._packing.order, longest.keys[0], -1)

    def _slice(self, number: int, slices: int) -> tuple[int, Rows]:
        """Where it starts, and the longest n-gram at each of its positions."""
        start, end = (len(self._keys) * edge // slices for edge in (number, number + 1))
        packing, mask = self._packing, (1 << self._bits) - 1
        keys = np.empty((packing.keys, end - start), np.int64)
        _pack_ngrams(self._ids, self._keys[start:end], mask, packing.order, packing.bits, keys)
        return start, Rows(self.words, packing, keys, np.broadcast_to(np.int64(1), end - start))

    def _totals(self, start: int, longest: Rows, order: int, lasts: I64, last_word: int) -> Rows:
        firsts, counts = (np.empty(len(lasts) + 2, np.int64) for _ in range(2))
        size = _count_ngrams(self._shared[start:], order, lasts, last_word, firsts, counts)
        return longest.prefixes(order, firsts[1 : size + 1], counts[1 : size + 1])

    def _by_part(self, start: int, longest: Rows, order: int, lasts: I64, last_word: int) -> Rows:
        assert self._documents is not None
        _, _, parts, names, kinds = self._documents
        first, end = _own_ngrams(self._shared[start:], order, len(longest))
        keys = self._keys[start + first : start + end].copy()
        is_first = (self._shared[start + first : start + end + 1] < order).view(np.uint8)
        is_first[-1] = 1
        sort_groups(keys, is_first)
        found = [np.empty(len(keys) + 1, np.int64) for _ in range(4)]
        size = _count_parts(keys, self._bits, is_first, lasts[first:], last_word, kinds, *found)
        firsts, ranks, counts, documents = (column[1 : size + 1] for column in found)
        if names.any():
            documents = np.where((named := names.take(ranks)) < 0, named, documents)
        firsts += first
        return longest.prefixes(order, firsts, counts).in_parts(parts.take(ranks), documents)


@kernel
def _pack_ngrams(
    ids: I32, positions: I64, mask: int, order: int, bits: int, keys: Out[Matrix]
) -> None:
    """Column r of `keys` gets the n-gram of `ids` at `positions[r] & mask`, as `Packing` has it."""
    for row in range(len(positions)):
        ahead = positions[unsigned(min(row + LOOKAHEAD, len(positions) - 1))] & mask
        prefetch(ids, 4 * ahead)
        prefetch(ids, 4 * (ahead + order - 1))
        position, alive = positions[row] & mask, -1
        end = position + order
        for line in range(keys.shape[0]):
            key, shift = 0, 63 - bits
            while shift >= 0 and position < end:
                word = ids[unsigned(position)] & alive
                alive = -int(word != 0)
                key |= word << shift
                shift -= bits
                position += 1
            keys[line, row] = key


@kernel
def _count_ngrams(
    shared: U8, order: int, lasts: I64, last_word: int, firsts: Out[I64], counts: Out[I64]
) -> int:
    """Returns how many n-grams of this order begin in a slice. `shared` runs on past its end.

    A position is too near the end of its sequence if the `last_word` bits of its key in `lasts`
    are 0. N-gram g, from 1, has `counts[g]` positions, from `firsts[g]`.
    """
    size = count = is_long = 0
    for row in range(len(lasts)):
        # Arithmetic, since a branch here would be mispredicted half the time.
        is_long = int(lasts[row] & last_word != 0)
        is_new = int(shared[row] < order) & is_long
        firsts[unsigned(size + 1)] = row
        size += is_new
        count = (count & (is_new - 1)) + is_long
        counts[unsigned(size)] = count
    end = len(lasts)
    while size and is_long and shared[unsigned(end)] >= order:
        end += 1
    counts[size] += end - len(lasts)
    return size


@kernel
def _own_ngrams(shared: U8, order: int, size: int) -> tuple[int, int]:
    """The bounds of the positions of those n-grams that begin in the first `size` of `shared`."""
    first, end = 0, size
    while first < size and shared[first] >= order:
        first += 1
    while first < size and shared[end] >= order:
        end += 1
    return first, end


@kernel
def _count_parts(
    keys: I64,
    bits: int,
    is_first: U8,
    lasts: I64,
    last_word: int,
    kinds: I64,
    firsts: Out[I64],
    ranks: Out[I64],
    counts: Out[I64],
    documents: Out[I64],
) -> int:
    """Like `_count_ngrams`, with a row for each n-gram and each of the `kinds` of document.

    `is_first` flags where an n-gram's `keys` begin; they are sorted by the document's rank, above
    `bits`. Row r, from 1, also gets one of its documents' `ranks`, and its number of `documents`.
    """
    size = first = count = seen = rank = kind = 0
    for row in range(len(keys)):
        begins = int(is_first[row] != 0)
        first = max(first, row & -begins)
        if lasts[unsigned(first)] & last_word == 0:
            continue
        is_other, rank = int(keys[row] >> bits != rank), keys[row] >> bits
        is_new, kind = begins | int(kinds[unsigned(rank)] != kind), kinds[unsigned(rank)]
        size += is_new
        count, seen = (count & (is_new - 1)) + 1, (seen & (is_new - 1)) + (is_new | is_other)
        place = unsigned(size)
        firsts[place], ranks[place], counts[place], documents[place] = first, rank, count, seen
    return size
