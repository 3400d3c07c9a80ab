"""Writes the SQL that sums a table over a folder's batches.

Each is a GROUP BY on the words, through which DuckDB pushes any condition on them.
"""

from collections.abc import Callable
from itertools import groupby
from typing import Any, cast

from tallygram.store.batches import BATCH, Batches, BatchFile
from tallygram.store.manifest import TableFile
from tallygram.store.parts import SCHEMES, TOTALS, Scheme
from tallygram.store.sql.literals import literal
from tallygram.store.tables import Tables, word_columns

# Gives the SQL that reads some files as they are.
Read = Callable[[list[TableFile]], str]


def rows_of(tables: Tables, files: list[TableFile], read: Read) -> str:
    """The rows of these files of one table, as a single store would hold them."""
    name = files[0].table.rstrip("0123456789")
    scheme = next((scheme for scheme in SCHEMES if scheme.table == name), None)
    if not isinstance(tables, Batches) or scheme is None:
        return read(files)
    words = ", ".join(word_columns(int(files[0].table.removeprefix(name))))
    keys = words if scheme == TOTALS else f"{words}, {scheme.key}"
    sums = "".join(
        f", sum({column})::BIGINT AS {column}" for column in ["count", *scheme.columns[1:]]
    )
    if not scheme.is_listed:
        return f"SELECT {keys}{sums} FROM ({read(files)}) GROUP BY ALL"
    rows = _renumbered(tables, scheme, cast(list[BatchFile], files), read)
    # A document is in one batch only.
    rows = f"SELECT {keys}{sums} FROM ({rows}) GROUP BY ALL" if scheme.documents else rows
    return f"SELECT *, (sum(count) OVER (PARTITION BY {words}))::BIGINT AS total FROM ({rows})"


def _renumbered(tables: Batches, scheme: Scheme, files: list[BatchFile], read: Read) -> str:
    selects = []
    for batch, own in groupby(files, lambda file: file.batch):
        numbers, key = tables.part_numbers[batch].tolist(), scheme.key
        new = f"{literal(numbers)}[{key} + 1]" if scheme.documents else f"{key} + {numbers[0]:d}"
        selects.append(
            f"SELECT * EXCLUDE (total) REPLACE (({new})::INTEGER AS {key}) FROM ({read(list(own))})"
        )
    return " UNION ALL ".join(selects)


def listing(tables: Batches) -> str:
    """The view `batches`."""
    each = [store.manifest for store in tables.stores]
    columns: dict[str, list[Any]] = {
        name: [vars(manifest.totals)[name] for manifest in each] for name in vars(each[0].totals)
    }
    columns["files"] = [manifest.sources["files"] for manifest in each]
    columns["bytes"] = [sum(file.bytes for file in manifest.files) for manifest in each]
    numbers = ", ".join(f"unnest({literal(v)})::BIGINT AS {name}" for name, v in columns.items())
    return f"SELECT unnest({literal(tables.names)}) AS {BATCH}, {numbers}"
