"""Sums one key range of many runs, into a file of each table or into a shorter run.

A range may cut inside a frequent prefix, so skew does not matter. A shorter n-gram sorts before
its extensions and belongs to the range where it sorts; that range reads the rest of its count
from the running totals beyond its end, so no task needs another's result.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallygram.counting.runs import Run, RunReader, write_run
from tallygram.counting.scratch import Scratch
from tallygram.counting.sums import sum_rows
from tallygram.counting.table_files import Output, Written, write_tables
from tallygram.store.parts import DOCUMENTS
from tallygram.store.rows import Rows

_SAMPLES_PER_RANGE = 24
_SAMPLES_PER_RUN = 4
# A key and the weight that it stands for. The key's words are joined with NUL, which no token
# holds, so that it sorts as the list would and takes a third of the memory.
Sample = tuple[str, float]


class KeyRange(NamedTuple):
    start: list[str]
    end: list[str] | None  # None for the last range

    def needs(self, run: Run, prefix_sums: bool) -> bool:
        if self.end is None:
            return run["last"] >= self.start
        shared = _inherited_length(self) if prefix_sums else len(self.end)
        return run["last"] >= self.start and run["first"][: shared + 1] <= self.end[: shared + 1]


def sample_runs(runs: Sequence[Run], range_weight: int) -> list[Sample]:
    samples = []
    for number, run in enumerate(runs):
        share = _SAMPLES_PER_RANGE * run["weight"] // range_weight
        count = min(share + _SAMPLES_PER_RUN, run["rows"])
        # Each run starts its samples at another offset, or like runs would sample like keys.
        offset = (number * 0.618) % 1
        reader, weight = RunReader(run), run["weight"] / count
        rows = (int((sample + offset) / count * reader.rows) for sample in range(count))
        samples += [("\0".join(reader.key(row)), weight) for row in rows]
    return samples


def choose_ranges(samples: list[Sample], count: int) -> list[KeyRange]:
    """Up to `count` ranges of about equal weight."""
    samples = sorted(samples, key=lambda sample: sample[0])
    weights = np.cumsum([weight for _, weight in samples])
    chosen = np.searchsorted(weights, np.arange(1, count) * (weights[-1:].sum() / count))
    bounds = [key.split("\0") for key in sorted({samples[index][0] for index in chosen})]
    return list(map(KeyRange, [[], *bounds], [*bounds, None]))


def merge_range(runs: Sequence[Run], keys: KeyRange, name: str, scratch: Scratch) -> list[Run]:
    """Sum one range into a run, when there are too many runs to sum in one round."""
    rows = sum_rows(_read_range(runs, keys, runs[0]["order"], False), scratch, is_last=False)
    return [write_run(f"{scratch.folder}/{name}.run", rows)] if len(rows) else []


def write_range(
    runs: Sequence[Run],
    keys: KeyRange,
    is_one_run: bool,
    number: int,
    output: Output,
    scratch: Scratch,
) -> Written:
    """`is_one_run` says that `runs` are links of the table's only run, and so need no summing."""
    rows = _read_range(runs, keys, output.orders[-1], output.prefix_sums)
    if output.scheme.parts and not rows.parts:
        rows = rows.in_parts(rows.counts, rows.counts)  # there are none
    if rows.parts and output.scheme == DOCUMENTS:
        rows.parts.documents[:] = 1  # even one that was cut has a single row in the end
    if not is_one_run and output.scheme == DOCUMENTS:
        # Only a document that was cut is in two runs, so there is next to nothing to sum.
        rows = rows.take(rows.sorting()).with_repeats_added()
    elif not is_one_run:
        rows = sum_rows(rows, scratch)
    tables = _prefixes(rows, keys, output.orders) if output.prefix_sums else [rows]
    return write_tables(tables, number, output)


def _read_range(runs: Sequence[Run], keys: KeyRange, order: int, prefix_sums: bool) -> Rows:
    """With `prefix_sums`, also a row for what each run has of the last prefixes beyond the end."""
    end_key, slices, prefixes, counts = keys.end or [], [], [], []
    lengths = range(len(end_key) - 1, _inherited_length(keys), -1) if prefix_sums else ()
    for reader in map(RunReader, runs):
        start = reader.position(keys.start)
        end = reader.position(end_key) if end_key else reader.rows
        slices.append(reader.slice(start, end))
        for length in lengths:
            prefix_end = reader.position([*end_key[: length - 1], end_key[length - 1] + "\0"])
            if prefix_end > end:
                prefixes.append(end_key[:length])
                counts.append(reader.total(prefix_end) - reader.total(end))
            end = prefix_end
    return Rows.joined([*slices, Rows.of_ngrams(order, prefixes, counts)])


def _inherited_length(keys: KeyRange) -> int:
    """How many prefixes of the range's end sort before its start, and so are not its own."""
    end = keys.end or []
    return sum(end[:length] < keys.start for length in range(1, len(end)))


def _prefixes(rows: Rows, keys: KeyRange, orders: list[int]) -> Iterator[Rows]:
    for order in orders:
        table = rows.summed(order)
        if len(table) and table.key(0) < keys.start:  # a prefix that an earlier range owns
            table = replace(table, keys=table.keys[:, 1:].copy(), counts=table.counts[1:])
        yield table
