"""Writes the SQL that reads a table's files, and sees that they are checked before it does."""

import re
import uuid
from collections import deque
from collections.abc import Callable
from typing import Any

from tallygram.errors import TallygramError
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_each
from tallygram.files.paths import filesystem, is_remote
from tallygram.store.manifest import TableFile
from tallygram.store.sql.literals import literal
from tallygram.store.tables import Tables

# What the latest queries have read by page. Arrow does not say which file has a damaged one.
_paged: deque[tuple[Tables, list[TableFile]]] = deque(maxlen=32)


def check_files(tables: Tables, files: list[TableFile]) -> None:
    threads = worker_count(None) if len(files) > 1 and is_remote(tables.folder) else 1
    parallel_each(tables.check, files, threads)
    if not all(map(tables.is_checked_whole, files)) and (tables, files) not in list(_paged)[-1:]:
        _paged.append((tables, files))


def fault_in(tables: Tables | None, table: str) -> str:
    """Returned and not raised, since DuckDB would add a traceback to it."""
    try:
        if tables is not None:
            check_files(tables, tables.manifest.table(table))
    except (TallygramError, OSError) as error:
        return str(error)
    return ""


def scan(
    connection: Any,
    tables: Tables,
    files: list[TableFile],
    datasets: dict[str, Any],
    fault: str = "",
) -> str:
    """`fault` is SQL for a reason to refuse, which is asked for before any file is opened."""

    def guarded(source: str) -> str:
        return f"unless({fault}, {source})" if fault else source

    paths = [tables.path(file) for file in files]
    if all(map(tables.is_checked_whole, files)):
        return parquet_scan(paths, guarded)
    # Arrow checks each page that it reads, and needs no extension for an object store.
    import pyarrow.dataset

    with tables.parquet(files[0]) as first:
        schema = first.schema_arrow
    name, inner = f"files_{uuid.uuid4().hex}", [filesystem(path)[1] for path in paths]
    checking = pyarrow.dataset.ParquetFileFormat(page_checksum_verification=True)
    datasets[name] = pyarrow.dataset.dataset(inner, schema, checking, filesystem(paths[0])[0])
    connection.register(name, datasets[name])
    return f"FROM query_table({guarded(literal(name))})"


def parquet_scan(paths: list[str], guarded: Callable[[str], str] = str) -> str:
    # A view can take no parameter, and DuckDB reads every path as a glob.
    patterns = literal([re.sub(r"[*?[]", r"[\g<0>]", path) for path in paths])
    return f"FROM read_parquet({guarded(patterns)}, hive_partitioning = false)"


def name_damaged_file() -> None:
    """After a page has failed its checksum, raises the error that says in which file."""
    for tables, files in reversed(list(_paged)):
        parallel_each(tables.check_afresh, files if tables.is_current else [], 1)
