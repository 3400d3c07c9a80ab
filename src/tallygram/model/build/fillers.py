"""Gives imported tables the rows that a trie needs and that they lack.

A missing prefix or suffix gets a filler row, with the least count that its extensions imply.
"""

import os
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tallygram.model.trie.count_trie import FILLER
from tallygram.runtime.budget import Budget
from tallygram.runtime.libraries import duckdb
from tallygram.store.manifest import TableFile
from tallygram.store.sql import plain_errors, quoted, scan_sql
from tallygram.store.tables import Tables, word_columns

# DuckDB can run out of memory while it both groups and sorts on disk, and is slow there. So a table
# is filled a range of first words at a time. Each range reads all of the longer table.
ROW_BYTES = 300
_MOST_RANGES = 64


@dataclass(frozen=True)
class FilledTables(Tables):
    scratch: str = field(default="")

    def path(self, file: TableFile) -> str:
        return f"{self.scratch}/{file.path}"

    def is_checked_whole(self, file: TableFile) -> bool:
        return True

    def check(self, file: TableFile) -> None:
        """These were written a moment ago, and have no checksums."""


def filled(tables: Tables, order: int, scratch: str, budget: Budget) -> Tables:
    """The tables up to `order`, from the top down, each with a column that marks its fillers."""
    settings: dict = {
        "memory_limit": f"{budget.usable * 3 // 4}B",
        "threads": budget.workers,
        "temp_directory": f"{scratch}/spill",
        "preserve_insertion_order": False,
    }
    result, files = FilledTables(tables.folder, tables.manifest, scratch=scratch), list[TableFile]()
    with duckdb.connect(config=settings) as connection, plain_errors():
        connection.execute("SET enable_progress_bar = false")
        for length in range(order, 0, -1):
            table, sentences = f"ngrams{length}", tables.manifest.totals.sentences
            listed = tables.manifest.table(table)
            above = [file for file in files if file.table == f"ngrams{length + 1}"]
            own = scan_sql(connection, tables, listed, {})
            longer = scan_sql(connection, result, above, {}) if above else None
            rows = sum(file.rows for file in listed + above)
            ranges = min(-(-rows * ROW_BYTES // budget.usable), _MOST_RANGES)
            for number, within in enumerate(_conditions(tables, table, ranges)):
                file = TableFile(f"{table}-{number}.parquet", 0, 0, 0, [], [])
                query, path = (
                    _with_fillers(own, longer, length, sentences, within),
                    result.path(file),
                )
                ((rows,),) = connection.execute(
                    f"COPY ({query}) TO {quoted(path)} (COMPRESSION zstd)"
                ).fetchall()
                files.append(replace(file, rows=rows, bytes=os.path.getsize(path)))
    return replace(result, manifest=replace(tables.manifest, files=files))


def _conditions(tables: Tables, table: str, ranges: int) -> list[str]:
    """Tests of `w1` that cut the table into at most this many ranges of like size, in order."""
    firsts = [group.first[0] for group in tables.table_groups(table) if group.first]
    cuts = {firsts[len(firsts) * number // ranges] for number in range(1, ranges if firsts else 0)}
    return [
        f"w1 >= {quoted(start)}" + (f" AND w1 < {quoted(end)}" if end else "")
        for start, end in pairwise(["", *sorted(cuts), ""])
    ]


def _with_fillers(own: str, longer: str | None, length: int, sentences: int, within: str) -> str:
    words = ", ".join(word_columns(length))
    if longer is None:
        return f"SELECT {words}, count, 0 AS {FILLER} FROM ({own}) WHERE {within} ORDER BY {words}"
    # Google's tables have no rows for the markers, but its totals tell how many there were.
    least = f"CASE WHEN w1 IN ('<s>', '</s>') THEN {sentences:d} ELSE 0 END" if length == 1 else "0"
    return f"""
        SELECT
            {words},
            coalesce(max(own), least(greatest(sum(before), sum(after), {least}), 9e18))::BIGINT
                AS count,
            (max(own) IS NULL)::INTEGER AS {FILLER}
        FROM (
            SELECT {words}, count AS own, 0::BIGINT AS before, 0::BIGINT AS after FROM ({own})
            UNION ALL SELECT {words}, NULL, count, 0 FROM ({longer})
            UNION ALL SELECT {", ".join(word_columns(length + 1)[1:])}, NULL, 0, count
            FROM ({longer})
        )
        WHERE {within} GROUP BY {words} ORDER BY {words}
    """
