"""A run is a scratch file of sorted rows with its own vocabulary.

It is a series of 8-byte-aligned arrays: the words' offsets and bytes, then the packed keys with
the running total of the counts attached, so that any range's sum takes two reads. A dated run
ends with the four arrays of its series.
"""

import mmap
import os
from bisect import bisect_left
from typing import TypedDict

import numpy as np

from tallygram.runtime.outputs import replacing
from tallygram.store.rows import Key, Packing, Rows
from tallygram.store.series import Series
from tallygram.text.strings import Strings

# What a row, and a byte of its words, take in memory while a partition is summed and written.
ROW_BYTES = 160
ENTRY_BYTES = 110
_WORD_BYTE_COPIES = 6


class Run(TypedDict):
    path: str
    order: int
    bits: int
    rows: int
    entries: int  # of its series
    weight: int  # bytes of memory needed to sum it
    first: list[str]
    last: list[str]
    arrays: list[tuple[str, int]]  # each one's dtype and length


class LostWorkError(OSError):
    """A file that a finished task wrote has gone."""


def write_run(path: str, rows: Rows) -> Run:
    keys = rows.packing.attach(rows.keys, np.cumsum(rows.counts))
    arrays: list[np.ndarray] = [rows.words.offsets, rows.words.data, *keys]
    arrays += [_narrowed(np.asarray(array)) for array in rows.series or ()]
    entries = len(rows.series.years) if rows.series else 0
    with replacing(path) as file:
        for array in arrays:
            file.write(array.data)
            file.write(bytes(-array.nbytes % 8))
    word_bytes = len(rows.words.data) + 8 * len(rows.words)
    return Run(
        path=path,
        order=rows.packing.order,
        bits=rows.packing.bits,
        rows=len(rows),
        entries=entries,
        weight=ROW_BYTES * len(rows) + ENTRY_BYTES * entries + _WORD_BYTE_COPIES * word_bytes,
        first=rows.key(0),
        last=rows.key(len(rows) - 1),
        arrays=[(array.dtype.name, len(array)) for array in arrays],
    )


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    least, most = int(numbers.min()), int(numbers.max())
    return numbers.astype(np.min_scalar_type(most) if least >= 0 else numbers.dtype)


class RunReader:
    def __init__(self, run: Run) -> None:
        sizes = [
            (np.dtype(dtype).itemsize * length + 7) // 8 * 8 for dtype, length in run["arrays"]
        ]
        if not os.path.isfile(run["path"]) or os.path.getsize(run["path"]) != sum(sizes):
            raise LostWorkError(
                f"the scratch file {run['path']} has gone; every worker must see the same --temp"
            )
        with open(run["path"], "rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        offsets, word_bytes, *self._columns = (
            np.frombuffer(data, dtype, length, sum(sizes[:index]))
            for index, (dtype, length) in enumerate(run["arrays"])
        )
        self._series = [self._columns.pop() for _ in range(4 * bool(run["entries"]))][::-1]
        self._words = Strings(word_bytes, offsets)
        self._packing = Packing(run["order"], run["bits"])
        self.rows = run["rows"]

    def position(self, key: Key) -> int:
        """How many rows sort before `key`."""
        ids, size = [], len(self._words)
        for word in map(str.encode, key):
            ids.append(bisect_left(range(size), word, key=self._words.raw))
            if ids[-1] == size or self._words.raw(ids[-1]) != word:
                break
        start, end = 0, self.rows
        order = self._packing.order
        for column, value in zip(self._columns, self._packing.pack(ids[:order]), strict=False):
            part = column[start:end]
            end = start + int(part.searchsorted(value, "right"))
            start += int(part.searchsorted(value))
        # A key longer than our rows sorts after the row that is its prefix.
        is_prefix = len(ids) > order and start < self.rows and self.key(start) == list(key[:order])
        return start + is_prefix

    def key(self, row: int) -> list[str]:
        return self.slice(row, row + 1).key(0)

    def total(self, end: int) -> int:
        """The sum of the counts before row `end`."""
        if end == 0:
            return 0
        return int(self._packing.detach([column[end - 1 : end] for column in self._columns])[1][0])

    def slice(self, start: int, end: int) -> Rows:
        keys, totals = self._packing.detach([column[start:end] for column in self._columns])
        counts, series = np.diff(totals, prepend=self.total(start)), None
        if self._series:
            offsets = self._series[0][start : end + 1].astype(np.int64)
            years, *numbers = (array[offsets[0] : offsets[-1]] for array in self._series[1:])
            wide = (array.astype(np.int64) for array in numbers)
            series = Series(offsets - offsets[0], years.astype(np.int32), *wide)
        return Rows(self._words, self._packing, keys, counts, series)

    def row_at(self, share: float) -> int:
        """The row that has about this share of the run's weight before it."""
        if not self._series:
            return int(share * self.rows)
        offsets = self._series[0]
        target = share * (ROW_BYTES * self.rows + ENTRY_BYTES * int(offsets[-1]))
        return bisect_left(
            range(self.rows - 1),
            target,
            key=lambda row: ROW_BYTES * row + ENTRY_BYTES * int(offsets[row]),
        )
