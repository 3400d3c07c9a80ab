"""Walks a level of a trie together with the next, in pieces of bounded size.

A level's `offsets` has one entry more than its rows: row i's children are rows `offsets[i]` to
`offsets[i + 1]` of the next level, in order of their word ids.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import F64, I32, I64, Out, spans
from tallygram.columns.blocks import Column, Readable, Workspace
from tallygram.columns.windows import Visitor, Window, ask
from tallygram.kernels.intrinsics import (
    LANES,
    equal_lanes,
    on_stack,
    prefetch,
    trailing_zeros,
    unsigned,
)
from tallygram.kernels.jit import kernel
from tallygram.model.trie.layout import guide_key, word_scale

NOT_FOUND = -1
_BATCH = 64
_TOTAL_ROWS = 1 << 13
_GUIDE_SHIFT = 3
_UNGUIDED = LANES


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

    def reusable_pieces(self) -> Callable[[], Iterable[Piece]]:
        """`pieces`, worked out only once if there is just one."""
        is_one = self.offsets[-1] - self.offsets[0] <= self.piece_rows
        return list(self.pieces()).copy if is_one else self.pieces

    def zeros(self) -> F64:
        return np.zeros(self.end - self.start)

    def sums(self, values: Readable) -> F64:
        sums = self.zeros()
        for start, end, parents in self.pieces():
            _add_by_parent(parents, values.read(start, end).astype(np.float64, copy=False), sums)
        return sums


def families(space: Workspace, offsets: Readable) -> Iterator[Families]:
    blocks = space.blocks(offsets.size - 1)
    read = space.map(lambda span: offsets.read(span[0], span[1] + 1), blocks)
    for (first, last), block in zip(blocks, read, strict=True):
        start = 0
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
            before, totals = totals[-1], np.cumsum(block, dtype=np.int64)
            totals += before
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


def offsets_by_totals(space: Workspace, parents: Readable, children: Readable) -> Column:
    """The offsets that make each parent's value the sum of its children's, which are above 0."""
    offsets, step = Column(space, np.int64), min(_TOTAL_ROWS, space.block)
    before_blocks, before_steps = (
        _totals(space, parents, space.block),
        _totals(space, children, step),
    )

    def place(block: tuple[int, int]) -> None:
        # A parent's first child is the first whose own total before it is not less.
        limits = np.cumsum(parents.read(*block))
        limits += before_blocks[block[0] // space.block]
        first, last = before_steps.searchsorted(limits[[0, -1]]).tolist()
        first = max(first - 1, 0)
        start = min(first * step, children.size)
        within = spans(min(last * step, children.size), 2 * space.block, start)
        totals = running_totals(children.read(*span) for span in within)
        (counts,) = count_below([limits - before_steps[first]], totals)
        offsets.put(block[0] + 1, counts + start)

    offsets.put(0, np.zeros(1, np.int64))
    space.each(place, space.blocks(parents.size))
    return offsets


def _totals(space: Workspace, values: Readable, step: int) -> I64:
    """The total before every `step`th row, and then of all."""

    def sums(span: tuple[int, int]) -> I64:
        return np.add.reduceat(values.read(*span), np.arange(0, span[1] - span[0], step))

    blocks = spans(values.size, space.block // step * step)
    return np.concatenate(list(running_totals(space.map(sums, blocks))))


def find_children(
    space: Workspace, above: Any, level: Any, parents: Readable, wanted: Readable, size: int
) -> Column:
    """The row of each parent's child with the wanted word, or NOT_FOUND.

    The parents are rows of `above`, whose `offsets` lead to the `words` of `level`. `size` is the
    vocabulary's.
    """
    offsets, words = space.computed(above.offsets, np.int64), space.computed(level.words, np.int32)
    scale = word_scale(size)

    def load(start: int, end: int) -> Visitor:
        first = offsets.at(start)
        bounds = offsets.load(start, np.empty(end - start + 1, np.int32), less=first)
        children = np.empty(int(bounds[-1]) + LANES, np.int32)
        words.load(first, children[:-LANES])
        guide = np.zeros((len(children) >> _GUIDE_SHIFT) + 2, np.int32)
        parts = (bounds[low : high + 1] for low, high in space.blocks(end - start))
        space.each(lambda part: _fill_guide(part, children, scale, guide), parts)

        def search(parents: np.ndarray, wanted: I32) -> I64:
            found = np.empty(len(parents), np.int64)
            parents = parents.astype(np.int64, copy=False)
            _search(bounds, children, scale, guide, first, parents, wanted, found)
            return found

        return search

    rows = ask(space, family_windows(space, offsets, 5), load, np.int64, parents, wanted)
    return space.computed(rows, np.int64)


def family_windows(space: Workspace, offsets: Column, row_bytes: int) -> list[Window]:
    """Ranges of parents that fit a window together with their children."""
    most_rows = min(space.window_bytes // row_bytes, 1 << 30)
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
def _add_by_parent(parents: I32, values: F64, sums: Out[F64]) -> None:
    """`parents` and `values` are by child, and `sums` by parent."""
    for child in range(len(parents)):
        sums[unsigned(parents[child])] += values[child]


@kernel
def _number_parents(offsets: I64, start: int, parents: Out[I32]) -> None:
    """Each child's parent, from child `start` on. `parents` is zeroed, with a spare last entry."""
    last = len(parents) - 1
    for parent in range(len(offsets) - 1):
        parents[unsigned(min(max(offsets[parent] - start, 0), last))] = parent
    latest = 0
    for child in range(last):
        rise = parents[child] - latest
        latest += rise & ~(rise >> 63)  # the greater of the two, without a branch
        parents[child] = latest


@kernel
def _merge_counting(limits: I64, values: I64, passed: int, counts: Out[I64]) -> tuple[int, int]:
    """`counts[i]` is `passed` plus the values below `limits[i]`, until either array ends.

    Returns how much of each it has finished with.
    """
    done = used = 0
    while done < len(limits) and used < len(values):
        counts[unsigned(done)] = passed + used
        is_below = int(values[unsigned(used)] < limits[unsigned(done)])
        used += is_below
        done += 1 - is_below
    return done, used


@kernel
def _fill_guide(offsets: I32, words: I32, scale: int, guide: Out[I32]) -> None:
    """The model file's guide (see `guide_key`), for large families only. Comes in zeroed."""
    for parent in range(len(offsets) - 1):
        start, end = offsets[parent], offsets[parent + 1]
        if end - start > _UNGUIDED:
            first, last = (start >> _GUIDE_SHIFT) + 1, (end - 1) >> _GUIDE_SHIFT
            for row in range(start, end):
                entry = (guide_key(start, end, words[row], scale) >> _GUIDE_SHIFT) + 1
                if entry <= last:  # the next belongs to another family, and perhaps thread
                    guide[unsigned(entry)] = row + 1
            latest = start
            for entry in range(first, last + 1):
                latest = guide[entry] = max(latest, guide[entry])


@kernel
def _search(
    offsets: I32,
    words: I32,
    scale: int,
    guide: I32,
    first: int,
    parents: I64,
    wanted: I32,
    found: Out[I64],
) -> None:
    """`found` gets the row, plus `first`, of each parent's child that has the wanted word.

    The twin of `search.descend`, which needs a packed file. A build searches before there is one,
    in a window of plain `offsets` and `words`, where whole ids are compared with no tags.
    """
    work = on_stack(3, _BATCH, np.int64)
    starts, ends, entries = work[0], work[1], work[2]
    for begin in range(0, len(parents), len(starts)):
        size = min(len(starts), len(parents) - begin)
        for index in range(size):
            prefetch(offsets, 4 * parents[min(begin + size + index, len(parents) - 1)])
            parent = parents[begin + index]
            start, end = offsets[unsigned(parent)], offsets[unsigned(parent + 1)]
            starts[index], ends[index] = start, end
            entries[index] = guide_key(start, end, wanted[begin + index], scale) >> _GUIDE_SHIFT
            prefetch(guide, 4 * entries[index])
        for index in range(size):
            start, end, entry = starts[index], ends[index], entries[index]
            is_guided = end - start > _UNGUIDED
            low, high = guide[unsigned(entry)], guide[unsigned(entry + 1)]
            starts[index] = low if is_guided & (entry > start >> _GUIDE_SHIFT) else start
            ends[index] = high if is_guided & (entry < (end - 1) >> _GUIDE_SHIFT) else end
            prefetch(words, 4 * starts[index])
            prefetch(words, 4 * starts[index] + 64)
            prefetch(words, 4 * (starts[index] + LANES - 1))
        for index in range(size):
            row, end, word = starts[index], ends[index], wanted[begin + index]
            while end - row > LANES:
                middle = (row + end) >> 1
                row, end = (middle, end) if words[middle] <= word else (row, middle)
            lanes = equal_lanes(words, row, word) & ((1 << (end - row)) - 1)
            found[begin + index] = first + row + trailing_zeros(lanes) if lanes else NOT_FOUND
