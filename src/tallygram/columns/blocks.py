"""Long arrays that are written and read in blocks, in memory while it lasts and then on disk."""

import mmap
import os
import tempfile
import threading
import weakref
from bisect import bisect_right, insort
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from tallygram.arrays import I64, spans
from tallygram.columns.packed_numbers import packed, unpack
from tallygram.execution.budget import Budget, Trimmer
from tallygram.execution.tasks import parallel_each, parallel_map, read_ahead
from tallygram.files.paths import absolute
from tallygram.options import PathLike

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# A block's temporaries stay in the processor's cache. A multiple of 64, so packed blocks align.
BLOCK_ROWS = 1 << 17
# Shares of the budget: for the largest array used at random, and for columns kept in memory.
WINDOW_SHARE = 0.2
POOL_SHARE = 0.4


class Workspace:
    """One build's memory budget, scratch folder and threads."""

    def __init__(self, budget: Budget, folder: PathLike | None) -> None:
        if folder:
            os.makedirs(folder := absolute(folder), exist_ok=True)
        self.budget, self.folder, self.workers = budget, folder, budget.workers
        self.block = BLOCK_ROWS
        self.window_bytes = int(budget.usable * WINDOW_SHARE)
        self._free = int(budget.usable * POOL_SHARE)
        self._lock = threading.RLock()
        self.trimmer = Trimmer(budget)

    def reserve(self, size: int) -> bool:
        self.trimmer.check()
        with self._lock:
            granted = size <= self._free
            self._free -= size * granted
            return granted

    def release(self, size: int) -> None:
        with self._lock:
            self._free += size

    def scratch_file(self) -> IO[bytes]:
        """It has no name, so the system frees it however we end."""
        return tempfile.TemporaryFile(prefix=".tallygram-", dir=self.folder)

    def zeros(self, size: int, dtype: DTypeLike) -> np.ndarray:
        """A flat array, mapped from a scratch file if it is large."""
        size_bytes = size * np.dtype(dtype).itemsize
        if size_bytes <= self.window_bytes // 8:
            return np.zeros(size, dtype)
        with self.scratch_file() as file:
            # Really written: a full disk is then an error here, not a crash in a kernel.
            for start, end in spans(size_bytes, 1 << 20):
                file.write(bytes(end - start))
            file.flush()
            return np.frombuffer(mmap.mmap(file.fileno(), size_bytes), dtype)

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[_Result]:
        return parallel_map(function, items, self.workers)

    def each(self, function: Callable[[_Item], None], items: Iterable[_Item]) -> None:
        parallel_each(function, items, self.workers)

    def ahead(self, items: Iterable[_Item]) -> Iterable[_Item]:
        """Each stage has steps for one thread, so the next item's fill the gaps in this one's."""
        return read_ahead(items) if self.workers > 1 else items

    def blocks(self, size: int) -> list[tuple[int, int]]:
        return spans(size, self.block)

    def scan(self, column: "Readable") -> Iterator[np.ndarray]:
        return (column.read(start, end) for start, end in self.blocks(column.size))

    def stored(self, blocks: Iterable[np.ndarray], dtype: DTypeLike) -> "Column":
        column = Column(self, dtype)
        for block in blocks:
            column.put(column.size, block)
        return column

    def computed(self, column: "Readable", dtype: DTypeLike) -> "Column":
        """A lazy column's values, worked out once."""
        if isinstance(column, Column) and column.dtype == dtype:
            return column
        result = Column(self, dtype)
        self.each(lambda span: result.put(span[0], column.read(*span)), self.blocks(column.size))
        return result


class Readable(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, start: int, end: int, /) -> np.ndarray:
        """The caller must not change the result."""


class Lazy(NamedTuple):
    """A column that is worked out each time it is read."""

    size: int
    read: Callable[[int, int], np.ndarray]


def mapped(function: Callable[..., np.ndarray], *columns: Readable) -> Readable:
    return Lazy(
        columns[0].size, lambda start, end: function(*(c.read(start, end) for c in columns))
    )


def of_array(array: np.ndarray) -> Readable:
    return Lazy(len(array), lambda start, end: array[start:end])


class _Spilled(NamedTuple):
    offset: int
    size: int


class _Block(NamedTuple):
    start: int
    length: int
    least: int
    words: I64 | _Spilled  # as packed_numbers.py has them


class Column:
    """Threads may put blocks in any order. Its memory and disk are freed with it."""

    def __init__(self, space: Workspace, dtype: DTypeLike) -> None:
        self.size, self.dtype = 0, np.dtype(dtype)
        self._space = space
        self._blocks: list[_Block] = []
        self._lock = threading.Lock()
        self._reserved = [0]
        self._files: list[IO[bytes]] = []
        weakref.finalize(self, _free, space, self._reserved, self._files)

    def put(self, start: int, values: np.ndarray) -> None:
        for first, last in spans(len(values), 2 * self._space.block):
            words, least = packed(values[first:last].astype(self.dtype, copy=False))
            in_memory = self._space.reserve(words.nbytes)
            with self._lock:
                self._reserved[0] += words.nbytes * in_memory
                kept = words if in_memory else self._spill(words)
                insort(self._blocks, _Block(start + first, last - first, least, kept), key=_start)
                self.size = max(self.size, start + last)

    def read(self, start: int, end: int) -> np.ndarray:
        return self.read_into(start, np.empty(end - start, self.dtype))

    def read_into(self, start: int, out: np.ndarray, less: int = 0) -> np.ndarray:
        self._space.trimmer.check()
        index, done = bisect_right(self._blocks, start, key=_start) - 1, 0
        while done < len(out):
            block = self._blocks[index]
            skipped = start + done - block.start
            assert 0 <= skipped < block.length, "this row has not been put"
            target = out[done : done + block.length - skipped]
            unpack(self._words(block), self.dtype, skipped, target, less)
            index, done = index + 1, done + len(target)
        return out

    def load(self, start: int, out: np.ndarray, less: int = 0) -> np.ndarray:
        """`read_into` for a whole window, on every thread."""

        def read(span: tuple[int, int]) -> None:
            self.read_into(start + span[0], out[span[0] : span[1]], less)

        self._space.each(read, spans(len(out), 8 * self._space.block))
        return out

    @property
    def least(self) -> int:
        """Of a column of whole numbers; 0 if it is empty."""
        return min((block.least for block in self._blocks), default=0)

    def at(self, row: int) -> Any:
        return self.read(row, row + 1)[0].item()

    def _spill(self, words: I64) -> _Spilled:
        if not self._files:
            self._files.append(self._space.scratch_file())
        return _Spilled(self._files[0].seek(0, 2), self._files[0].write(words.data))

    def _words(self, block: _Block) -> I64:
        if isinstance(block.words, np.ndarray):
            return block.words
        with self._lock:
            self._files[0].seek(block.words.offset)
            return np.frombuffer(self._files[0].read(block.words.size), np.int64)


def _start(block: _Block) -> int:
    return block.start


def _free(space: Workspace, reserved: list[int], files: list[IO[bytes]]) -> None:
    space.release(reserved[0])
    for file in files:
        file.close()


def row_numbers(size: int, dtype: type) -> Readable:
    return Lazy(size, lambda start, end: np.arange(start, end, dtype=dtype))


def selected(space: Workspace, column: Readable, wanted: Readable) -> Column:
    blocks = space.map(
        lambda block: column.read(*block)[wanted.read(*block)], space.blocks(wanted.size)
    )
    return space.stored(blocks, column.read(0, 0).dtype)


def joined(*columns: Readable) -> Readable:
    def read(start: int, end: int) -> np.ndarray:
        parts = []
        for column in columns:
            parts.append(column.read(*(min(max(row, 0), column.size) for row in (start, end))))
            start, end = start - column.size, end - column.size
        return np.concatenate(parts)

    return Lazy(sum(column.size for column in columns), read)
