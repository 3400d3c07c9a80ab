"""Sums and sorts the rows of several runs. DuckDB does it, by the queries below.

`{keys}` stands for the 64-bit columns into which an n-gram's word ids are packed.
"""

import threading
import uuid
from typing import Any

import numpy as np

from tallygram.counting.scratch import Scratch
from tallygram.libraries import duckdb, pa
from tallygram.store.rows import Rows, too_large
from tallygram.text.strings import as_arrow, as_numpy

TOTALS = """
    SELECT {keys}, sum(count)::BIGINT
    FROM runs
    GROUP BY {keys}
    ORDER BY {keys}
"""
BY_PART = """
    SELECT {keys}, sum(count)::BIGINT, part, sum(documents)::BIGINT
    FROM runs
    GROUP BY {keys}, part
    ORDER BY {keys}, part
"""
# A document that was cut between runs has its name, a negative number, in place of a 1.
BY_PART_WITH_NAMES = """
    SELECT {keys}, sum(count)::BIGINT, part,
        (sum(greatest(documents, 0)) + count(DISTINCT documents) FILTER (documents < 0))::BIGINT
    FROM runs
    GROUP BY {keys}, part
    ORDER BY {keys}, part
"""
# While other runs are still to come, such a document keeps its name and a row of its own.
BY_PART_SO_FAR = """
    SELECT {keys}, sum(count)::BIGINT, part,
        (sum(greatest(documents, 0)) + least(documents, 0))::BIGINT
    FROM runs
    GROUP BY {keys}, part, least(documents, 0)
    ORDER BY {keys}, part
"""
_own = threading.local()


def sum_rows(rows: Rows, scratch: Scratch, is_last: bool = True) -> Rows:
    """Each n-gram once, or once for each of its parts."""
    keys = {f"key{number}": line for number, line in enumerate(rows.keys)}
    columns: dict[str, np.ndarray] = keys | {"count": rows.counts}
    query = TOTALS
    if rows.parts:
        columns |= {"part": rows.parts.numbers, "documents": rows.parts.documents}
        query = BY_PART
        if rows.parts.documents.min(initial=0) < 0:
            query = BY_PART_WITH_NAMES if is_last else BY_PART_SO_FAR
    result = _answer(query.format(keys=", ".join(keys)), columns, scratch)
    counts, *parts = map(as_numpy, result.columns[len(keys) :])
    lines = np.empty((len(keys), len(counts)), np.int64)
    for line, column in zip(lines, result.columns, strict=False):
        line[:] = as_numpy(column)
    summed = Rows(rows.words, rows.packing, lines, counts)
    return summed.in_parts(*parts) if parts else summed


def _answer(query: str, columns: dict[str, np.ndarray], scratch: Scratch) -> Any:
    table = pa.table({name: as_arrow(column) for name, column in columns.items()})
    connection = _connection(scratch)
    # A bare stream, because handing DuckDB the table makes it import pandas.
    connection.from_arrow(table.to_reader().__arrow_c_stream__()).create_view("runs")
    try:
        return connection.sql(query).to_arrow_table(len(table) + 1)
    except duckdb.ConversionException:
        raise too_large() from None
    finally:
        connection.execute("DROP VIEW runs")


def _connection(scratch: Scratch) -> Any:
    """Each thread keeps its own, since opening one takes as long as summing 100,000 rows."""
    if getattr(_own, "scratch", None) != scratch:
        settings: dict = {
            "threads": 1,
            "memory_limit": f"{scratch.memory * 2 // 3}B",
            "temp_directory": f"{scratch.folder}/.spill-{uuid.uuid4().hex}",
        }
        _own.connection, _own.scratch = duckdb.connect(config=settings), scratch
    return _own.connection
