"""The counts by year that go with each row of a dated table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import I32, I64, Out, offsets_of
from tallygram.runtime.intrinsics import unsigned
from tallygram.runtime.jit import kernel

YEARS = 10_000


class Series(NamedTuple):
    """Row i has entries `offsets[i]` to `offsets[i + 1]`, in which a year may repeat.

    Volumes cannot be added over the pieces of one document. So a negative value in `volumes`
    names a document instead, and all of a row's entries with that name make one volume.
    """

    offsets: I64
    years: I32
    counts: I64
    volumes: I64

    @classmethod
    def of_entries(cls, years: np.ndarray, counts: np.ndarray, volumes: np.ndarray) -> "Series":
        """One row for each entry."""
        return cls(np.arange(len(years) + 1), years.astype(np.int32), counts, volumes)

    @classmethod
    def joined(cls, parts: Sequence["Series"]) -> "Series":
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        years, counts, volumes = (
            np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[1:]
        )
        return cls(offsets, years, counts, volumes)

    def take(self, rows: np.ndarray) -> "Series":
        starts = self.offsets.take(rows)
        offsets = offsets_of(self.offsets[1:].take(rows) - starts)
        taken = Series(offsets, *_empty(int(offsets[-1])))
        _gather(starts, self.years, self.counts, self.volumes, *taken)
        return taken

    def totals(self) -> I64:
        return np.diff(offsets_of(self.counts).take(self.offsets))

    def by_year(self, names: I64 | None = None) -> "Series":
        """Each row's years in order, each once.

        With `names`, document -1 - d stays apart under `names[d]`, unless that is 0.
        """
        volumes = self.volumes
        if names is None:
            named = np.flatnonzero(volumes < 0)
            documents, numbers = np.unique(volumes[named], return_inverse=True)
            names = np.zeros(len(documents), np.int64)
            if len(named):
                volumes = volumes.copy()
                volumes[named] = -1 - numbers
        merged = Series(np.empty(len(self.offsets), np.int64), *_empty(len(self.years)))
        places = np.full(YEARS + len(names), -1, np.int64)
        _merge(self.offsets, self.years, self.counts, volumes, names, places, *merged)
        size = merged.offsets[-1]
        return Series(
            merged.offsets, merged.years[:size], merged.counts[:size], merged.volumes[:size]
        )


def _empty(size: int) -> tuple[I32, I64, I64]:
    return np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size, np.int64)


@kernel
def _gather(
    starts: I64,
    years: I32,
    counts: I64,
    volumes: I64,
    offsets: I64,
    new_years: Out[I32],
    new_counts: Out[I64],
    new_volumes: Out[I64],
) -> None:
    for row in range(len(starts)):
        for step in range(offsets[row + 1] - offsets[row]):
            old, new = unsigned(starts[row] + step), unsigned(offsets[row] + step)
            new_years[new], new_counts[new], new_volumes[new] = (
                years[old],
                counts[old],
                volumes[old],
            )


@kernel
def _merge(
    offsets: I64,
    years: I32,
    counts: I64,
    volumes: I64,
    names: I64,
    places: Out[I64],
    new_offsets: Out[I64],
    new_years: Out[I32],
    new_counts: Out[I64],
    new_volumes: Out[I64],
) -> None:
    """`places` holds the latest new entry for each year, and then for each document."""
    size = new_offsets[0] = 0
    for row in range(len(offsets) - 1):
        first, is_sorted = size, True
        for entry in range(offsets[row], offsets[row + 1]):
            bucket, added, name = years[entry] + 0, volumes[entry], 0
            if added < 0:
                document = YEARS - 1 - added
                name = names[-1 - added]
                bucket, added = (document, 0) if name else (bucket, int(places[document] < first))
                if not name:
                    places[document] = first
            if places[bucket] < first:
                is_sorted &= size == first or new_years[size - 1] <= years[entry]
                places[bucket] = size
                new_years[size], new_counts[size], new_volumes[size] = years[entry], 0, name
                size += 1
            new_counts[places[bucket]] += counts[entry]
            new_volumes[places[bucket]] += added
        for entry in range(first + 1, first if is_sorted else size):
            year, count, volume = new_years[entry], new_counts[entry], new_volumes[entry]
            while entry > first and new_years[entry - 1] > year:
                new_years[entry], new_counts[entry] = new_years[entry - 1], new_counts[entry - 1]
                new_volumes[entry] = new_volumes[entry - 1]
                entry -= 1
            new_years[entry], new_counts[entry], new_volumes[entry] = year, count, volume
        new_offsets[row + 1] = size
