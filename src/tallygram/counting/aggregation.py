"""Plans the key ranges over which runs are summed, and a task for each."""

import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, repeat
from operator import add
from typing import Any

from tallygram.arrays import spans
from tallygram.counting.jobs import Job, Task
from tallygram.counting.partitions import (
    KeyRange,
    Sample,
    choose_ranges,
    merge_range,
    sample_runs,
    write_range,
)
from tallygram.counting.runs import ROW_BYTES, Run
from tallygram.counting.scratch import LostWorkError
from tallygram.counting.table_files import VOLUMES, WORDS, Output, Written
from tallygram.files.paths import is_remote
from tallygram.store.manifest import Manifest, TableFile

# A task reads a slice of at most this many chains. More are first merged in rounds, or the
# slices would shrink to a few rows each.
FAN_IN = 128
LEAST_RANGE_WEIGHT = 100_000 * ROW_BYTES
# Ranges of this size are summed in the processor's cache; only very large jobs take larger ones.
_BEST_RANGE_WEIGHT = 1_000_000 * ROW_BYTES
_MANY_RANGES = 2000

# Runs that follow one another in key order, and so are links of one long run.
Chain = list[Run]


@dataclass(frozen=True)
class Aggregated:
    files: list[TableFile]
    sums: dict[str, int]
    totals: dict[str, int]
    markers: list[str]
    cut_rows: int
    year_totals: list[list[int]]
    year_words: list[list[int]]
    weights: dict[int, list[int]]

    @property
    def has_markers(self) -> bool:
        return len(self.markers) == 2

    @property
    def years(self) -> list[int] | None:
        years = [year for _, year, _, _ in self.year_totals]
        return [min(years), max(years)] if years else None


def aggregate(job: Job, runs: list[Run], output: Output, stage: str = "tables") -> Aggregated:
    """Without prefix sums, each order is summed apart from the others."""
    outputs = (
        [output] if output.prefix_sums else [replace(output, orders=[n]) for n in output.orders]
    )
    groups = [
        _merged(job, _chained([run for run in runs if run["order"] == order]), f"{stage}{order}")
        for order in (each.orders[-1] for each in outputs)
    ]
    tasks = []
    for each, chains, ranges in zip(outputs, groups, _plan_ranges(job, groups, stage), strict=True):
        is_one_run, share = not output.prefix_sums and _is_one_run(chains), _share(chains, ranges)
        for number, keys in enumerate(ranges):
            read = _overlapping(chains, keys, output.prefix_sums)
            call = partial(write_range, read, keys, is_one_run, number, each, job.scratch)
            tasks.append(Task(f"{stage}{each.orders[-1]}-{number}", call, share, _paths(read)))
    return gathered(job.run("Writing tables", tasks), output)


def gathered(results: list[Written], output: Output) -> Aggregated:
    files = [TableFile(**file) for result in results for file in result["files"]]
    for file in [] if is_remote(output.folder) else files:
        path = f"{output.folder}/{file.path}"
        if not os.path.isfile(path) or os.path.getsize(path) != file.bytes:
            raise LostWorkError(f"{path} has gone; every worker must see the output's folder")
    sums: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for result in results:
        sums.update(result["sums"])
        totals.update(result["totals"])
    files.sort(key=lambda file: (len(file.table), file.path))
    markers = sorted({marker for result in results for marker in result["markers"]})
    cut_rows = sum(result["cut_rows"] for result in results)
    by_year: Counter[tuple[int, int]] = Counter()
    for order, year, count in (line for result in results for line in result["year_totals"]):
        by_year[order, year] += count
    year_totals = [
        [n, year, count, by_year[VOLUMES, year]]
        for (n, year), count in sorted(by_year.items())
        if n > 0
    ]
    year_words = [[year, by_year[WORDS, year]] for n, year, _, _ in year_totals if n == 1]
    weights: dict[int, list[int]] = {}
    for order, *line in (line for result in results for line in result["weights"]):
        weights[order] = list(map(add, line, weights.get(order, repeat(0))))
    by_table = dict(sorted(sums.items()))
    return Aggregated(
        files, by_table, dict(totals), markers, cut_rows, year_totals, year_words, weights
    )


def _chained(runs: list[Run]) -> list[Chain]:
    chains: list[Chain] = []
    for run in runs:
        if not chains or run["first"] < chains[-1][-1]["last"]:
            chains.append([])
        chains[-1].append(run)
    return chains


def _is_one_run(chains: list[Chain]) -> bool:
    """Two links that meet within an n-gram each have some of its count."""
    links = [run for chain in chains for run in chain]
    return all(before["last"] < after["first"] for before, after in pairwise(links))


def _merged(job: Job, chains: list[Chain], stage: str) -> list[Chain]:
    while len(chains) > FAN_IN:
        stage += "-merge"
        size = -(-len(chains) // -(-len(chains) // FAN_IN))
        groups = [chains[start:end] for start, end in spans(len(chains), size)]
        tasks: list[list[Task[Chain]]] = [[] for _ in groups]
        for group, ranges in enumerate(_plan_ranges(job, groups, stage)):
            share = _share(groups[group], ranges)
            for number, keys in enumerate(ranges):
                name, runs = f"{stage}-{group}-{number}", _overlapping(groups[group], keys, False)
                if runs:
                    call = partial(merge_range, runs, keys, name, job.scratch)
                    tasks[group].append(Task(name, call, share, _paths(runs)))
        chains = _run_groups(job, "Merging runs", tasks, "rows")
    return chains


def _plan_ranges(job: Job, groups: list[list[Chain]], stage: str) -> list[list[KeyRange]]:
    runs = [[run for chain in chains for run in chain] for chains in groups]
    weights = [sum(run["weight"] for run in group) for group in runs]
    memory = job.scratch.memory * 4 // 5
    counts = job.remember(f"{stage}-ranges", lambda: [range_count(job, w, memory) for w in weights])
    tasks: list[list[Task[list[Sample]]]] = [[] for _ in groups]
    for group, (weight, count) in enumerate(zip(weights, counts, strict=True)):
        for start, end in spans(len(runs[group]) if count > 1 else 0, FAN_IN):
            call = partial(sample_runs, runs[group][start:end], weight // count)
            tasks[group].append(Task(f"{stage}-samples-{group}-{start}", call))
    samples = _run_groups(job, "Choosing partitions", tasks, "tasks")
    return list(map(choose_ranges, samples, counts))


def _run_groups(job: Job, label: str, groups: list[list[Task[Any]]], unit: str) -> list[list[Any]]:
    """For each group, its tasks' lists joined."""
    results = iter(job.run(label, [task for group in groups for task in group], unit))
    return [[item for _ in group for item in next(results)] for group in groups]


def range_count(job: Job, weight: int, memory: int) -> int:
    """How many tasks, each within `memory`, for work that would take `weight` all at once."""
    most = min(memory, max(_BEST_RANGE_WEIGHT, weight // _MANY_RANGES))
    evenly_shared = -(-weight // (most * job.workers)) * job.workers
    return max(min(evenly_shared, -(-weight // min(LEAST_RANGE_WEIGHT, most))), 1)


def _overlapping(chains: Sequence[Chain], keys: KeyRange, prefix_sums: bool) -> list[Run]:
    runs = []
    for chain in chains:
        index = bisect_left(chain, keys.start, key=lambda run: run["last"])
        while index < len(chain) and keys.needs(chain[index], prefix_sums):
            runs.append(chain[index])
            index += 1
    return runs


def _share(chains: Sequence[Chain], ranges: Sequence[KeyRange]) -> int:
    return sum(run["rows"] for chain in chains for run in chain) // len(ranges)


def _paths(runs: Sequence[Run]) -> list[str]:
    return [file["path"] for run in runs for file in run["files"]]


def undivided(old: Manifest, summed: Aggregated, orders: list[int], job: Job) -> Manifest:
    """For tables summed from a store's, which have lost its years, groups and documents."""
    return replace(
        old,
        orders=orders,
        sums=summed.sums,
        generation=job.generation,
        job=job.fingerprint,
        files=summed.files,
        year_totals=[],
        year_words=[],
        years=None,
        division=None,
    )
