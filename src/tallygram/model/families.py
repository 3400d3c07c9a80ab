"""Walks a level of a trie together with the next, in pieces of bounded size.

A level's `offsets` has one entry more than its rows: row i's children are rows `offsets[i]` to
`offsets[i + 1]` of the next level, in order of their word ids.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallygram.model.columns import Column, Readable, Workspace
from tallygram.model.routing import Visitor, Window, ask
from tallygram.runtime.arrays import F64, I32, I64, Out, spans
from tallygram.runtime.intrinsics import prefetch
from tallygram.runtime.jit import kernel

NOT_FOUND = -1
_LOOKAHEAD = 12


class Piece(NamedTuple):
    """Children `start` to `end`, and each one's parent, counted from the first of the families."""

    start: int
    end: int
    parents: I32


class Families(NamedTuple):
    """Parents `start` to `end`. Only a single huge family comes in more than one piece."""

    start: int
    end: int
    offsets: I64
    piece_rows: int

    def pieces(self) -> Iterator[Piece]:
        for start, end in spans(int(self.offsets[-1]), self.piece_rows, int(self.offsets[0])):
            parents = np.zeros(end - start + 1, np.int32)
            _number_parents(self.offsets, start, parents)
            yield Piece(start, end, parents[:-1])

    def zeros(self) -> F64:
        return np.zeros(self.end - self.start)

    def sums(self, values: Readable) -> F64:
        sums = self.zeros()
        for start, end, parents in self.pieces():
            add_by_parent(parents, values.read(start, end).astype(np.float64, copy=False), sums)
        return sums


def families(space: Workspace, offsets: Readable) -> Iterator[Families]:
    for first, last in space.blocks(offsets.size - 1):
        block, start = offsets.read(first, last + 1), 0
        while start < last - first:
            end = max(
                int(block.searchsorted(block[start] + 2 * space.block, "right")) - 1, start + 1
            )
            yield Families(first + start, first + end, block[start : end + 1], 2 * space.block)
            start = end


def inherited(space: Workspace, offsets: Readable, values: Readable) -> Column:
    """For each child, its parent's value."""
    result = Column(space, values.read(0, 0).dtype)

    def hand_down(group: Families) -> None:
        own = values.read(group.start, group.end)
        for start, _, parents in group.pieces():
            result.put(start, own.take(parents))

    space.each(hand_down, families(space, offsets))
    return result


def running_totals(blocks: Iterable[np.ndarray]) -> Iterator[I64]:
    """0, and then the total after each value."""
    yield (totals := np.zeros(1, np.int64))
    for block in blocks:
        if len(block):
            totals = np.cumsum(block, dtype=np.int64) + totals[-1]
            yield totals


def count_below(limits: Iterable[I64], values: Iterable[I64]) -> Iterator[I64]:
    """For each of the ascending limits, how many of the ascending values are less."""
    blocks, passed = iter(values), 0
    waiting: I64 | None = np.empty(0, np.int64)
    for block in limits:
        counts, done = np.empty(len(block), np.int64), 0
        while waiting is not None:
            finished, used = _merge_counting(block[done:], waiting, passed, counts[done:])
            done, passed = done + finished, passed + used
            if done == len(block):
                waiting = waiting[used:]
                break
            waiting = next(blocks, None)
        counts[done:] = passed
        yield counts


def find_children(
    space: Workspace, offsets: Column, words: Column, parents: Readable, wanted: Readable
) -> Readable:
    """The row of each parent's child with the wanted word, or NOT_FOUND."""

    def load(start: int, end: int) -> Visitor:
        first = offsets.at(start)
        bounds = offsets.read_into(start, np.empty(end - start + 1, np.int32), less=first)
        children = words.read(first, first + int(bounds[-1]))

        def search(parents: np.ndarray, wanted: I32) -> I64:
            found = np.empty(len(parents), np.int64)
            _search(bounds, children, first, parents.astype(np.int64, copy=False), wanted, found)
            return found

        return search

    return ask(space, _family_windows(space, offsets), load, np.int64, parents, wanted)


def _family_windows(space: Workspace, offsets: Column) -> list[Window]:
    most_rows = min(space.window_bytes // 4, 1 << 30)
    if offsets.size + offsets.at(offsets.size - 1) <= most_rows:
        return [(0, offsets.size - 1)]
    windows, start, rows = [], 0, 0
    for group in families(space, offsets):
        added = len(group.offsets) + int(group.offsets[-1] - group.offsets[0])
        if rows and rows + added > most_rows:
            windows.append((start, group.start))
            start, rows = group.start, 0
        rows += added
    return [*windows, (start, offsets.size - 1)]


@kernel
def add_by_parent(parents: I32, values: F64, sums: Out[F64]) -> None:
    for child in range(len(parents)):
        sums[parents[child]] += values[child]


@kernel
def _number_parents(offsets: I64, start: int, parents: Out[I32]) -> None:
    """`parents` is zeroed, and has a spare last entry for the parents beyond this piece."""
    last = len(parents) - 1
    for parent in range(len(offsets) - 1):
        parents[min(max(offsets[parent] - start, 0), last)] = parent
    latest = 0
    for child in range(last):
        latest = max(latest, parents[child])
        parents[child] = latest


@kernel
def _merge_counting(limits: I64, values: I64, passed: int, counts: Out[I64]) -> tuple[int, int]:
    """Goes on until either array ends. Returns how much of each it has finished with."""
    done = used = 0
    while done < len(limits) and used < len(values):
        counts[done] = passed + used
        is_below = int(values[used] < limits[done])
        used += is_below
        done += 1 - is_below
    return done, used


@kernel
def _search(
    offsets: I32, words: I32, first: int, parents: I64, wanted: I32, found: Out[I64]
) -> None:
    last = len(parents) - 1
    for index in range(len(parents)):
        prefetch(offsets, 4 * parents[min(index + 2 * _LOOKAHEAD, last)])
        ahead = parents[min(index + _LOOKAHEAD, last)]
        prefetch(words, 4 * ((np.int64(offsets[ahead]) + offsets[ahead + 1]) >> 1))
        row, end = np.int64(offsets[parents[index]]), offsets[parents[index] + 1]
        size, word = end - row, wanted[index]
        while size > 1:
            half = size >> 1
            row += half & -int(words[row + half] <= word)
            size -= half
        found[index] = first + row if size > 0 and words[row] == word else NOT_FOUND
