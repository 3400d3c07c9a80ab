"""Makes a store of the totals of some years, groups or documents of another, or of its batches."""

from dataclasses import replace

import numpy as np

from tallygram.arrays import I64
from tallygram.counting.aggregation import aggregate, undivided
from tallygram.counting.jobs import Job
from tallygram.counting.scratch import write_arrays
from tallygram.counting.store_runs import table_runs, whole_store_runs
from tallygram.errors import TallygramError
from tallygram.store.batches import Batches
from tallygram.store.manifest import Manifest, Totals
from tallygram.store.selection import documents_where, part_numbers
from tallygram.store.tables import Tables
from tallygram.text.inputs.years import parse_years
from tallygram.text.strings import as_numpy


def chosen_parts(tables: Tables, years: str | tuple[int, int] | None, where: str | None) -> I64:
    conditions = [] if where is None else [where]
    if years is not None:
        tables.check_dated()
        (start, end), (first, last) = parse_years(years), tables.manifest.years or (0, 0)
        if end < first or last < start:
            raise TallygramError(f"no counts are from {start}-{end}; the store has {first}-{last}")
        conditions += [f"year>={start}", f"year<={end}"]
    return documents_where(tables, " and ".join(conditions))


def summed_counts(tables: Batches, order: int, job: Job) -> Manifest:
    orders = list(range(1, order + 1))
    summed = aggregate(job, whole_store_runs(job, tables.stores, order), job.tables(orders, True))
    return undivided(tables.manifest, summed, orders, job)


def subset_counts(tables: Tables, parts: I64, order: int, job: Job) -> Manifest:
    old, scheme = tables.manifest, tables.manifest.scheme
    numbers = np.full(part_numbers(tables)[-1] + 1, -1)
    numbers[parts] = 0
    own = tables.part_numbers if isinstance(tables, Batches) and scheme.is_listed else None
    kept = [
        write_arrays(f"{job.scratch.folder}/parts-{n}", [numbers[own[n]] if own else numbers])
        for n in range(len(tables.stores))
    ]
    if not (runs := table_runs(job, tables.stores, scheme, order, kept, as_totals=True)):
        raise TallygramError(f"no counts are from the {scheme.parts} that were chosen")
    orders = [n for n in old.orders if n <= order]
    summed = aggregate(job, runs, job.tables(orders, False))
    totals = Totals(**summed.totals)
    years = set() if scheme.is_listed else set(parts.tolist())
    lines = [line for line in old.year_totals if line[1] in years]
    unigrams, bigrams = (sum(count for n, _, count, _ in lines if n == length) for length in (1, 2))
    documents = sum(volumes for n, _, _, volumes in lines if n == 1)
    if scheme.is_listed:
        table = tables.parts(["words", *scheme.columns[1:]])
        unigrams = int(as_numpy(table["words"])[parts].sum())
        documents = int(as_numpy(table[1])[parts].sum()) if scheme.documents else len(parts)
    sentences = totals.sentences or (max(bigrams - unigrams, 0) if old.totals.sentences else 0)
    # What a cut has dropped still counts towards the size.
    tokens = max(totals.tokens, unigrams + 2 * sentences * old.markers)
    totals = replace(totals, tokens=tokens, sentences=sentences, documents=documents)
    return replace(undivided(old, summed, orders, job), totals=totals)
