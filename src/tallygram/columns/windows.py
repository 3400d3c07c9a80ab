"""Random reads and writes on columns larger than memory.

Requests are put in buckets by the window of rows they aim at, each window is loaded once, and
the answers are put back in the requests' order. When one window covers all, nothing is moved.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tallygram.arrays import I32, I64, Out, offsets_of, spans
from tallygram.columns.blocks import Column, Lazy, Readable, Workspace, mapped
from tallygram.execution.tasks import parallel_each
from tallygram.kernels.intrinsics import add_to, prefetch, unsigned
from tallygram.kernels.jit import kernel

_LOOKAHEAD = 24
Window = tuple[int, int]
# Takes a block of targets, counted from the window's start, and a block of each payload.
Visitor = Callable[..., np.ndarray]


class Buckets:
    """The targets and their payloads, a window at a time."""

    def __init__(self, space: Workspace, windows: Sequence[Window], *columns: Readable) -> None:
        self._space, self._targets = space, columns[0]
        self._starts = np.array([start for start, _ in windows[1:]], np.int64)
        self.columns: Sequence[Readable] = columns
        if len(windows) == 1:
            return
        # Each window's requests lie together, each block's after the last one's.
        blocks = space.blocks(self._targets.size)
        by_block = space.map(lambda block: self._windows_of(*block)[1], blocks)
        sizes = np.array(list(by_block)).reshape(-1, len(windows))
        self._sizes, self._places = sizes, offsets_of(sizes.T.ravel())[:-1].reshape(sizes.T.shape).T
        self._window_bounds = offsets_of(sizes.sum(axis=0))
        stored = [Column(space, column.read(0, 0).dtype) for column in columns]

        def distribute(number: int) -> None:
            start, end = blocks[number]
            order = self._order(start, end)
            for source, target in zip(columns, stored, strict=True):
                pieces = np.split(source.read(start, end).take(order), np.cumsum(sizes[number]))
                for place, piece in zip(self._places[number].tolist(), pieces, strict=False):
                    target.put(place, piece)

        space.each(distribute, range(len(blocks)))
        self.columns = stored

    def blocks(self, window: int) -> list[tuple[int, int]]:
        if len(self._starts) == 0:
            return self._space.blocks(self._targets.size)
        start, end = self._window_bounds[window : window + 2].tolist()
        return spans(end, self._space.block, start)

    def in_first_order(self, answers: Column) -> Column:
        result, blocks = Column(self._space, answers.dtype), self._space.blocks(self._targets.size)

        def collect(number: int) -> None:
            start, end = blocks[number]
            places = zip(self._places[number].tolist(), self._sizes[number].tolist(), strict=True)
            block = np.empty(end - start, answers.dtype)
            block[self._order(start, end)] = np.concatenate(
                [answers.read(place, place + size) for place, size in places]
            )
            result.put(start, block)

        self._space.each(collect, range(len(blocks)))
        return result

    def _windows_of(self, start: int, end: int) -> tuple[I32, I64]:
        """Each target's window, and how many each window has."""
        windows, sizes = np.empty(end - start, np.int32), np.zeros(len(self._starts) + 1, np.int64)
        targets = self._targets.read(start, end).astype(np.int64, copy=False)
        _find_windows(targets, self._starts, windows, sizes)
        return windows, sizes

    def _order(self, start: int, end: int) -> I64:
        (windows, sizes), order = self._windows_of(start, end), np.empty(end - start, np.int64)
        _order_by_window(windows, offsets_of(sizes), order)
        return order


@kernel
def _find_windows(targets: I64, starts: I64, windows: Out[I32], sizes: Out[I64]) -> None:
    """A target's window is how many of the ascending `starts` it has reached. `sizes` are zeros."""
    for row in range(len(targets)):
        target, low, left = targets[row], 0, len(starts)
        while left > 1:
            low += (left >> 1) & ((starts[unsigned(low + (left >> 1))] - 1 - target) >> 63)
            left -= left >> 1
        windows[row] = window = low + (starts[unsigned(low)] <= target)
        sizes[unsigned(window)] += 1


@kernel
def _order_by_window(windows: I32, cursors: Out[I64], order: Out[I64]) -> None:
    """`order` lists the rows by window, stably. `cursors` come as each window's first place."""
    for row in range(len(windows)):
        window = unsigned(windows[row])
        order[unsigned(cursors[window])] = row
        cursors[window] += 1


def ask(
    space: Workspace,
    windows: Sequence[Window],
    load: Callable[[int, int], Visitor],
    dtype: DTypeLike,
    *columns: Readable,
) -> Readable:
    """The visitor's answer for each target. The first column holds the targets."""
    if len(windows) == 1:
        return mapped(load(*windows[0]), *columns)
    buckets, answers = Buckets(space, windows, *columns), Column(space, dtype)

    def answer_window(number: int) -> None:
        visit, first = load(*windows[number]), windows[number][0]

        def answer(block: tuple[int, int]) -> None:
            targets, *payloads = (column.read(*block) for column in buckets.columns)
            answers.put(block[0], visit(targets - first, *payloads))

        space.each(answer, buckets.blocks(number))

    for number in range(len(windows)):
        answer_window(number)
    buckets.columns = ()
    return buckets.in_first_order(answers)


def even_windows(space: Workspace, size: int, row_bytes: int) -> list[Window]:
    count = max(-(-size * row_bytes // space.window_bytes), 1)
    return list(pairwise(size * number // count for number in range(count + 1)))


def gather(space: Workspace, table: Column, rows: Readable) -> Readable:
    """`table[rows]`."""
    windows = even_windows(space, table.size, table.dtype.itemsize)

    def load(start: int, end: int) -> Visitor:
        return table.load(start, np.empty(end - start, table.dtype)).take

    return ask(space, windows, load, table.dtype, rows)


def scatter(
    space: Workspace, size: int, dtype: DTypeLike, *columns: Readable, combine: Any = np.add
) -> Column:
    """For each of `size` rows, 0 combined with the amounts aimed at it.

    The first column holds the targets, and any second the amounts, which are otherwise 1.
    """
    windows = even_windows(space, size, np.dtype(dtype).itemsize)
    buckets = Buckets(space, windows, *columns)
    result = Column(space, dtype)

    def add_window(number: int, start: int, end: int) -> None:
        sums = np.zeros(end - start, dtype)

        def add(block: tuple[int, int]) -> None:
            targets, *given = (column.read(*block) for column in buckets.columns)
            if is_tally:
                _tally(targets.astype(np.int64, copy=False), start, sums)
            elif is_whole_sum:
                _add_up(
                    targets.astype(np.int64, copy=False), given[0].astype(np.int64), start, sums
                )
            else:
                amounts = given[0].astype(dtype) if given else sums.dtype.type(1)
                combine.at(sums, targets - start, amounts)

        # Sums of floats depend on their order, so only whole numbers are shared out.
        parallel_each(add, buckets.blocks(number), space.workers if is_tally or is_whole_sum else 1)
        space.each(lambda s: result.put(start + s[0], sums[s[0] : s[1]]), space.blocks(len(sums)))

    is_tally = len(columns) == 1 and np.dtype(dtype) == np.int32
    is_whole_sum = len(columns) == 2 and np.dtype(dtype) == np.int64 and combine is np.add
    for number, window in enumerate(windows):
        add_window(number, *window)
    return result


@kernel
def _tally(targets: I64, first: int, sums: Out[I32]) -> None:
    """Add 1 to `sums[target - first]` for each target. Other threads may be doing the same."""
    for row in range(len(targets)):
        prefetch(sums, 4 * (targets[min(row + _LOOKAHEAD, len(targets) - 1)] - first))
        add_to(sums, targets[row] - first, 1)


@kernel
def _add_up(targets: I64, amounts: I64, first: int, sums: Out[I64]) -> None:
    """`_tally`, with an amount for each target."""
    for row in range(len(targets)):
        prefetch(sums, 8 * (targets[min(row + _LOOKAHEAD, len(targets) - 1)] - first))
        add_to(sums, targets[row] - first, amounts[row])


def constant(size: int, value: float, dtype: DTypeLike) -> Readable:
    return Lazy(size, lambda start, end: np.full(end - start, value, dtype))
