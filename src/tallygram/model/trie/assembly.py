"""Builds a trie from rows in any order, such as an ARPA file's or those of several models.

Each row finds its parent by walking down from the top. A prefix that has no row gets a filler.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, Out
from tallygram.columns.blocks import (
    Column,
    Lazy,
    Readable,
    Workspace,
    joined,
    mapped,
    row_numbers,
    selected,
)
from tallygram.columns.windows import Buckets, constant, scatter
from tallygram.kernels.intrinsics import prefetch, unsigned
from tallygram.kernels.jit import kernel
from tallygram.model.trie.families import (
    NOT_FOUND,
    Families,
    families,
    family_windows,
    find_children,
    inherited,
    running_totals,
)
from tallygram.model.trie.scored_levels import Scored

_LOOKAHEAD = 24


class Listed(NamedTuple):
    """Rows of one order: a column for each word, and any columns of values."""

    words: Sequence[Readable]
    values: Sequence[Readable] = ()


@dataclass
class Node:
    """One level. A filler's values are zeros."""

    words: Readable
    values: list[Readable]
    fillers: Readable | None = None
    offsets: Column | None = None

    def scored(self) -> Scored:
        """If its values are a probability and, below the top order, a back-off."""
        backoffs = None if self.offsets is None else self.values[1]
        return Scored(self.words, self.values[0], backoffs, self.offsets, self.fillers)


class Assembly:
    def __init__(
        self, space: Workspace, words: int, values: list[Readable], fillers: Readable | None
    ) -> None:
        self._space, self._words = space, words
        self.levels = [Node(row_numbers(words, np.int32), values, fillers)]
        # Rows that were left out because an earlier one had the same words.
        self.repeats = 0

    def add(self, rows: Listed) -> None:
        """The next order."""
        parents = rows.words[0]
        for depth, words in enumerate(rows.words[1:-1], 1):
            parents = self._descend(depth, parents, words)
        self.add_children(parents, rows.words[-1], *rows.values)

    def add_children(self, parents: Readable, *columns: Readable) -> None:
        """The next order, as rows of the last one, their children's words, and any values."""
        words, *values = self._arrange(self.levels[-1], parents, list(columns))
        self.repeats += parents.size - words.size
        self.levels.append(Node(words, list(values)))

    def add_suffixes(self) -> list[Readable]:
        """Gives each missing suffix a filler. Returns every row's suffix, for each order from 2."""
        suffixes: list[Readable] = []
        while (depth := len(suffixes)) + 1 < len(self.levels):
            parent, level = self.levels[depth : depth + 2]
            size, rows = parent.words.size, level.words
            if depth:
                assert parent.offsets is not None
                shorter = inherited(self._space, parent.offsets, suffixes[-1])
                rows = self._descend(depth, shorter, level.words)
            # New rows have moved the others, and have suffixes of their own.
            suffixes = [*suffixes, rows] if parent.words.size == size else suffixes[:-1]
        return suffixes

    def children(self, depth: int, parents: Readable, wanted: Readable) -> Column:
        """The row of each parent's child with the wanted word, or NOT_FOUND. Parents are rows of
        order `depth`.
        """
        above, level = self.levels[depth - 1 : depth + 1]
        return find_children(self._space, above, level, parents, wanted, self._words)

    def _descend(self, depth: int, parents: Readable, wanted: Readable) -> Readable:
        space, above, level = self._space, self.levels[depth - 1], self.levels[depth]
        rows = self.children(depth, parents, wanted)
        if rows.least != NOT_FOUND:
            return rows
        is_missing = mapped(lambda found: found == NOT_FOUND, rows)
        self._insert_fillers(
            above, level, *(selected(space, c, is_missing) for c in (parents, wanted))
        )
        return self._descend(depth, parents, wanted)

    def _insert_fillers(self, above: Node, level: Node, parents: Column, words: Column) -> None:
        space, size, offsets = self._space, level.words.size, level.offsets
        assert above.offsets is not None
        children = constant(size, 0, np.int64)
        if offsets is not None:
            children = Lazy(size, lambda start, end: np.diff(offsets.read(start, end + 1)))
        old = [*level.values, children]
        columns = [
            joined(level.words, words),
            joined(level.fillers or constant(size, False, bool), constant(words.size, True, bool)),
            *(joined(column, constant(words.size, 0, column.read(0, 0).dtype)) for column in old),
        ]
        old_parents = inherited(space, above.offsets, row_numbers(above.words.size, np.int64))
        level.words, level.fillers, *values, sizes = self._arrange(
            above, joined(old_parents, parents), columns
        )
        level.values = list(values)
        level.offsets = offsets and space.stored(running_totals(space.scan(sizes)), np.int64)

    def _arrange(self, above: Node, parents: Readable, columns: list[Readable]) -> list[Column]:
        """Sort the columns by parent and word, which is the first of them; set `above.offsets`."""
        space = self._space
        sizes = scatter(space, above.words.size, np.int32, parents)
        offsets = above.offsets = space.stored(running_totals(space.scan(sizes)), np.int64)
        dtypes = [column.read(0, 0).dtype for column in columns]
        if all(space.map(partial(_rises, parents, columns[0]), space.blocks(parents.size))):
            return list(map(space.computed, columns, dtypes))
        windows = family_windows(space, offsets, 4 + sum(dtype.itemsize for dtype in dtypes))
        buckets = Buckets(space, windows, parents, *columns)
        results, kept_sizes = [Column(space, dtype) for dtype in dtypes], Column(space, np.int64)

        def arrange_window(number: int, start: int, end: int) -> None:
            first = offsets.at(start)
            cursors = offsets.load(start, np.empty(end - start + 1, np.int32), less=first)
            placed = [np.empty(cursors[-1], dtype) for dtype in dtypes]

            def locate(block: tuple[int, int]) -> tuple[tuple[int, int], I64]:
                places = buckets.columns[0].read(*block).astype(np.int64) - start
                _claim_places(cursors, places)
                return block, places

            def fill(located: tuple[tuple[int, int], I64]) -> None:
                for target, column in zip(placed, buckets.columns[1:], strict=True):
                    _scatter(column.read(*located[0]), located[1], target)

            # Places are claimed in the rows' order, so the first of two equal rows stays first.
            space.each(fill, map(locate, buckets.blocks(number)))
            window = Lazy(
                len(cursors), lambda low, high: offsets.read(start + low, start + high) - first
            )
            for kept, counts in space.map(partial(_in_order, placed), families(space, window)):
                kept_sizes.put(kept_sizes.size, counts)
                for result, values in zip(results, kept, strict=True):
                    result.put(result.size, values)

        for number, window in enumerate(windows):
            arrange_window(number, *window)
        if results[0].size < parents.size:
            above.offsets = space.stored(running_totals(space.scan(kept_sizes)), np.int64)
        return results


def _rises(parents: Readable, words: Readable, block: tuple[int, int]) -> bool:
    """Whether each of these rows sorts after the one before, as a store's do."""
    span = max(block[0] - 1, 0), block[1]
    steps = np.diff(parents.read(*span))
    return bool(((steps > 0) | ((steps == 0) & (np.diff(words.read(*span)) > 0))).all())


def _in_order(columns: list[np.ndarray], group: Families) -> tuple[list[np.ndarray], I64]:
    """These families' rows by word, each word's first only; and each family's size."""
    columns = [column[group.offsets[0] : group.offsets[-1]] for column in columns]
    parents = np.concatenate([np.empty(0, np.int32), *(piece.parents for piece in group.pieces())])
    keys = (parents.astype(np.int64) << 32) | columns[0]
    if (keys[1:] > keys[:-1]).all():  # as they are from KenLM, SRILM and ourselves
        return columns, np.diff(group.offsets)
    order = keys.argsort(kind="stable")  # quick on what is nearly in order
    firsts = order[np.diff(keys[order], prepend=-1) != 0]
    return [c[firsts] for c in columns], np.bincount(
        parents[firsts], minlength=group.end - group.start
    )


def _scatter(values: np.ndarray, places: I64, target: np.ndarray) -> None:
    if values.itemsize == 4:
        _scatter_32(values.view(np.int32), places, target.view(np.int32))
    else:
        target[places] = values


@kernel
def _scatter_32(values: I32, places: I64, target: Out[I32]) -> None:
    """`target[places] = values`, with the cache misses overlapped."""
    for row in range(len(places)):
        prefetch(target, 4 * places[min(row + _LOOKAHEAD, len(places) - 1)])
        target[unsigned(places[row])] = values[row]


@kernel
def _claim_places(cursors: Out[I32], parents: Out[I64]) -> None:
    """Replace each parent with the next free place among its children, which `cursors` holds."""
    for row in range(len(parents)):
        prefetch(cursors, 4 * parents[min(row + _LOOKAHEAD, len(parents) - 1)])
        parent = unsigned(parents[row])
        parents[row] = cursors[parent]
        cursors[parent] += 1
