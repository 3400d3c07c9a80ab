"""A folder of stores as one: the `Tables` that a single count of all their text would have.

Its manifest lists every batch's files, so one n-gram may have a row in several. `batch_finder.py`
and `sql/batch_views.py` add those up, and whoever needs each row once sums `stores` first.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tallygram.arrays import I64
from tallygram.store.manifest import Division, Manifest, TableFile, Totals
from tallygram.store.tables import Tables

# What a condition calls a batch's name.
BATCH = "batch"
_TALLIES = "files", "bytes", "null_texts", "prose_documents", "prose_tokens"


@dataclass(frozen=True)
class BatchFile(TableFile):
    batch: int = 0


@dataclass(frozen=True)
class Batches(Tables):
    members: Mapping[str, Tables] = field(default_factory=dict)
    # If these were chosen from a folder's batches, all of those.
    whole: "Batches | None" = field(default=None, kw_only=True)

    @classmethod
    def of(cls, folder: str, members: Mapping[str, Tables]) -> "Batches":
        """`members` are by name, in order, and are known to add up."""
        batches = cls(folder, _summed_manifest(members), None, members)
        if not (division := batches.manifest.division) or not division.by:
            return batches
        # Groups recur from batch to batch, so there are fewer than their tables have rows.
        listed = BatchFile(
            f"{division.scheme.parts}/all.parquet", len(batches.parts()), 0, 0, [], []
        )
        files = [file for file in batches.manifest.files if file.table != listed.table]
        return replace(batches, manifest=replace(batches.manifest, files=[*files, listed]))

    @property
    def names(self) -> list[str]:
        return list(self.members)

    @cached_property
    def stores(self) -> Sequence[Tables]:
        return list(self.members.values())

    def only(self, names: list[str]) -> "Batches":
        if names == self.names:
            return self
        chosen = Batches.of(self.folder, {name: self.members[name] for name in names})
        return replace(chosen, whole=self.whole or self)

    def own_parts(self, parts: I64) -> I64:
        """The numbers here of those of the `whole` folder's parts that are in these batches."""
        assert self.whole is not None
        if not self.manifest.scheme.is_listed:
            first, last = self.manifest.years or (0, 0)
            return parts[(first <= parts) & (parts <= last)]
        there = dict(zip(self.whole.names, self.whole.part_numbers, strict=True))
        numbers = np.concatenate([there[name] for name in self.names])
        return np.unique(np.concatenate(self.part_numbers)[np.isin(numbers, parts)])

    @property
    def is_current(self) -> bool:
        return all(tables.is_current for tables in self.stores)

    @property
    def written_at(self) -> float | None:
        return max(filter(None, (tables.written_at for tables in self.stores)), default=None)

    @property
    def has_index(self) -> bool:
        return all(tables.has_index for tables in self.stores)

    def path(self, file: TableFile) -> str:
        assert isinstance(file, BatchFile)
        return self.stores[file.batch].path(file)

    def sources(self) -> Iterator[tuple[str, int, int, int]]:
        return (source for tables in self.stores for source in tables.sources())

    def parts(self, columns: Sequence[str] | None = None) -> Any:
        table = self._listed[0]
        return table if columns is None else table.select(columns)

    @cached_property
    def part_numbers(self) -> list[I64]:
        """For each batch, the number that each of its documents or groups has here."""
        if self.manifest.division and self.manifest.division.by:
            return self._listed[1]
        sizes = [tables.manifest.rows("documents") for tables in self.stores]
        return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])

    @cached_property
    def _listed(self) -> tuple[Any, list[I64]]:
        from tallygram.store.part_tables import part_list, part_table, stored_parts

        assert self.manifest.division is not None
        listed = part_list(self.manifest.division)
        numbers = [listed.add(*stored_parts(tables)) for tables in self.stores]
        return part_table(self.manifest.division, *listed.finished()), numbers


def _summed_manifest(members: Mapping[str, Tables]) -> Manifest:
    each = [tables.manifest for tables in members.values()]
    named = ascii([(name, tables.manifest.generation) for name, tables in members.items()])
    years = [year for manifest in each for year in manifest.years or ()]
    counts = _summed(((n, year), count) for m in each for n, year, count, _ in m.year_totals)
    volumes = _summed((year, books) for m in each for n, year, _, books in m.year_totals if n == 1)
    # Where a batch does not list them, the view counts each year's words.
    has_words = all(manifest.year_words or not manifest.years for manifest in each)
    words = _summed((year, count) for m in each for year, count in m.year_words if has_words)
    return replace(
        each[0],
        totals=Totals(**_summed(pair for m in each for pair in vars(m.totals).items())),
        sums=_summed(pair for manifest in each for pair in manifest.sums.items()),
        sources=_summed((name, m.sources.get(name, 0)) for m in each for name in _TALLIES),
        generation=hashlib.sha256(named.encode()).hexdigest()[:8],
        job="",
        files=[BatchFile(**vars(file), batch=n) for n, m in enumerate(each) for file in m.files],
        year_totals=[[n, year, count, volumes[year]] for (n, year), count in counts.items()],
        years=[min(years), max(years)] if years else None,
        google=None,
        year_words=[list(line) for line in words.items()],
        division=_united([manifest.division for manifest in each if manifest.division]),
    )


def _summed(pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    sums: Counter[Any] = Counter()
    for key, number in pairs:
        sums[key] += number
    return dict(sorted(sums.items()))


def _united(divisions: list[Division]) -> Division | None:
    """A column keeps the spelling that it had first."""
    columns: dict[str, str] = {}
    for name in (name for division in divisions for name in division.columns):
        columns.setdefault(name.casefold(), name)
    return replace(divisions[0], columns=list(columns.values())) if divisions else None
