"""Brings rows from many runs, each with its own vocabulary, into one sorted set through DuckDB."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tallygram.runtime.arrays import spans
from tallygram.store.rows import Packing, Rows
from tallygram.store.series import Series
from tallygram.text.strings import as_arrow, as_numpy
from tallygram.text.vocabulary import unite


@dataclass(frozen=True)
class Scratch:
    """What one task may use."""

    folder: str
    memory: int


def sum_rows(parts: list[Rows], order: int, scratch: Scratch) -> Rows:
    """Sorted, with each n-gram once. Empties `parts`, to free them early."""
    rows = _concatenated(parts, order)
    parts.clear()
    rows = sort_rows(rows, scratch)
    return rows.summed(order)


def _concatenated(parts: Sequence[Rows], order: int) -> Rows:
    used = [part.used_words() for part in parts]
    words, new_ids = unite([part.words.take(ids) for part, ids in zip(parts, used, strict=True)])
    packing = Packing.of(order, len(words))
    counts = np.concatenate([part.counts for part in parts])
    keys = np.zeros((packing.keys, len(counts)), np.int64)
    renumbering = np.empty(max(len(part.words) for part in parts), np.int32)
    start = 0
    for part, old, new in zip(parts, used, new_ids, strict=True):
        renumbering[old] = new
        part.repack(renumbering, packing, keys[:, start : start + len(part)])
        start += len(part)
    series = [part.series for part in parts if part.series]
    return Rows(words, packing, keys, counts, Series.joined(series) if series else None)


def sort_rows(rows: Rows, scratch: Scratch) -> Rows:
    """Sorts keys alone, with the row's number in their spare bits: a payload would slow DuckDB.

    Equal neighbours are then summed in a pass of ours, at half the cost of GROUP BY.
    """
    import duckdb

    if _is_sorted(rows):
        return rows
    columns = rows.packing.attach(rows.keys, np.arange(len(rows)))
    table = pa.table({f"key{index}": as_arrow(column) for index, column in enumerate(columns)})
    settings: dict = {
        "threads": 1,
        "memory_limit": f"{scratch.memory // 2}B",
        "temp_directory": f"{scratch.folder}/.spill-{uuid.uuid4().hex}",
    }
    with duckdb.connect(config=settings) as connection:
        # A bare stream, because handing DuckDB the table makes it import pandas.
        stream = connection.from_arrow(table.to_reader().__arrow_c_stream__())
        start, ordered = 0, [np.empty(len(rows), np.int64) for _ in columns]
        for batch in stream.order("ALL").to_arrow_reader(1 << 16):
            for target, column in zip(ordered, batch.columns, strict=True):
                target[start : start + len(batch)] = as_numpy(column)
            start += len(batch)
    keys, old_places = rows.packing.detach(ordered)
    series = rows.series and rows.series.take(old_places)
    return replace(rows, keys=keys, counts=rows.counts.take(old_places), series=series)


def _is_sorted(rows: Rows) -> bool:
    for start, end in spans(len(rows) - 1, 1 << 16):
        in_order = np.ones(end - start, bool)
        for keys in rows.keys[::-1]:
            before, after = keys[start:end], keys[start + 1 : end + 1]
            in_order = (before < after) | ((before == after) & in_order)
        if not in_order.all():
            return False
    return True
