"""The `sources` table: which files a store has counted, so that none is counted twice."""

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallygram.counting.jobs import Job, Task
from tallygram.errors import TallygramError, warn
from tallygram.execution.tasks import grouped
from tallygram.files.outputs import write_whole
from tallygram.files.paths import checksum, display_name, is_remote, open_raw, printable
from tallygram.store.manifest import TableFile
from tallygram.store.tables import Tables
from tallygram.text.inputs.sources import Source, gone_from
from tallygram.text.strings import Strings, as_arrow

_BYTES_PER_TASK, _FILE_BYTES = 4 << 30, 200_000  # even an empty file weighs something
# Files on an object store are not fetched again just for a checksum; their date stands in.
_NO_CHECKSUM = -1
_GONE_SHOWN = 3


class Ledger:
    def __init__(self, tables: Tables) -> None:
        self.folder = tables.folder
        lines = ((hash(path), *numbers) for path, *numbers in tables.sources())
        listed = np.fromiter(lines, (np.int64, 4))
        listed = listed[listed[:, 0].argsort(kind="stable")]
        self._hashes, self._numbers = listed[:, 0].copy(), listed[:, 1:]

    def has_counted(self, source: Source) -> bool:
        """Refuses a file that was counted and has changed since."""
        key = hash(printable(source.path))
        entries = self._numbers[
            self._hashes.searchsorted(key) : self._hashes.searchsorted(key, "right")
        ]
        for size, modified, crc32 in entries.tolist():
            if size == source.size and (
                modified == source.modified or crc32 == _checksum(source) >= 0
            ):
                return True
        if len(entries):
            raise TallygramError(
                f"{display_name(source.path)} has changed since it was counted into "
                f"{display_name(self.folder)}, and its old counts cannot be taken out; "
                "put new text in a new file, or count everything again with --force"
            )
        return False


def warn_of_gone(tables: Tables, inputs: Sequence[str]) -> None:
    """Whoever deletes a file and appends its folder again may expect its counts to go too."""
    if not inputs or not (gone := gone_from(inputs, (path for path, *_ in tables.sources()))):
        return
    names = ", ".join(map(display_name, gone[:_GONE_SHOWN]))
    if len(gone) > _GONE_SHOWN:
        names += f" and {len(gone) - _GONE_SHOWN:,} more"
    verb, stay, them = ("is", "stays", "it") if len(gone) == 1 else ("are", "stay", "them")
    warn(
        f"{names} {verb} gone from the input, but {stay} counted in {display_name(tables.folder)}; "
        f"to take {them} out, count everything again with --force in place of --append"
    )


def record_sources(
    job: Job, sources: Iterable[Source], stores: Sequence[Tables]
) -> list[TableFile]:
    """The new store's ledger: the old stores' files, and then the new sources'."""
    old = [tables.path(file) for tables in stores for file in tables.manifest.table("sources")]

    def tasks() -> Iterator[Task[dict[str, Any]]]:
        files = (source for source in sources if source.size is not None)
        new = grouped(files, lambda source: (source.size or 0) + _FILE_BYTES, _BYTES_PER_TASK)
        for number, batch in enumerate(chain[str | list[Source]](old, new)):
            path = f"sources/part-{number:06}-{job.generation}.parquet"
            yield Task(f"sources-{number}", partial(_write, batch, job.staging, path))

    return [TableFile(**file) for file in job.run("Noting sources", tasks(), "tasks")]


def _write(sources: str | list[Source], folder: str, path: str) -> dict[str, Any]:
    if isinstance(sources, str):
        with open_raw(sources) as file:
            table = pq.ParquetFile(file).read(use_threads=False)
    else:
        numbers = np.array([(s.size, s.modified, _checksum(s)) for s in sources], np.int64)
        _check_unchanged(sources)
        paths = Strings.of(printable(source.path) for source in sources).arrow()
        columns = [paths, *map(as_arrow, numbers.T)]
        table = pa.Table.from_arrays(columns, ["path", "bytes", "modified_ns", "crc32"])
    return asdict(write_small_table(folder, path, table))


def write_small_table(folder: str, path: str, table: pa.Table) -> TableFile:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", store_schema=False)
    data = sink.getvalue()
    write_whole(f"{folder}/{path}", data)
    return TableFile(path, len(table), data.size, zlib.crc32(data), [], [])


def _check_unchanged(sources: list[Source]) -> None:
    """Else the ledger would vouch for text that was never counted."""
    for source in sources:
        status = None if is_remote(source.path) else os.stat(source.path)
        if status and (status.st_size, status.st_mtime_ns) != (source.size, source.modified):
            raise TallygramError(
                f"{display_name(source.path)} changed while it was being counted, so nothing was "
                "written; count again once it is finished, or count a copy"
            )


def _checksum(source: Source) -> int:
    return _NO_CHECKSUM if is_remote(source.path) else checksum(source.path)
