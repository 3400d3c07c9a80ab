"""Opens a store and reads its tables, a row group at a time."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tallygram.errors import TallygramError
from tallygram.runtime.arrays import I32, I64
from tallygram.runtime.files import absolute, display_name, filesystem, is_remote
from tallygram.store.manifest import Manifest, TableFile
from tallygram.store.publishing import finish_swap
from tallygram.text.sources import MANIFEST
from tallygram.text.strings import Strings, as_numpy

_Result = TypeVar("_Result")
FIRST_KEYS = "tallygram.first_keys"
# A token that matches, and is not a marker, is a word; any other is punctuation.
WORD_PATTERN = r"[\p{L}\p{N}]"


class Group(NamedTuple):
    """One row group, which starts at row `start` of its table."""

    file: TableFile
    number: int
    start: int
    rows: int
    first: list[str]


class WordColumn(NamedTuple):
    words: Strings
    indices: I32


@dataclass(frozen=True)
class Tables:
    """One generation of a store."""

    folder: str
    manifest: Manifest
    stamp: tuple[int, int] | None = None

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Tables":
        folder = absolute(path)
        for last_try in False, False, True:
            finish_swap(folder)
            stamp = _stamp(folder)
            try:
                tables = cls(folder, Manifest.read(folder), stamp)
                tables._check_sizes()
                return tables
            except TallygramError:
                # A writer may have swapped the folder under us.
                if last_try or (stamp is not None and stamp == _stamp(folder)):
                    raise
        raise AssertionError("unreachable")

    @property
    def is_current(self) -> bool:
        return _stamp(self.folder) == self.stamp

    def path(self, file: TableFile) -> str:
        return f"{self.folder}/{file.path}"

    def check_order(self, order: int, what: str) -> None:
        orders = self.manifest.orders
        if order == 0:
            raise TallygramError(f"{what} has no tokens")
        if order not in orders:
            held = f"up to {orders[-1]}" if len(orders) == orders[-1] else f"only {orders}"
            raise TallygramError(
                f"{what} needs {order}-grams, but {display_name(self.folder)} has orders {held}; "
                "use a shorter phrase, or count with a higher --order"
            )

    def check_dated(self) -> None:
        if not self.manifest.years:
            raise TallygramError(
                f"{display_name(self.folder)} has no years; count with --year-column or "
                "--year-pattern, or import Google Books without --no-years"
            )

    def files_with(self, table: str, prefix: list[str]) -> list[TableFile]:
        """The files that may hold rows which begin with these words. Never none, if any exist."""
        files, size = self.manifest.table(table), len(prefix)
        return [f for f in files if f.first[:size] <= prefix <= f.last[:size]] or files[:1]

    def _check_sizes(self) -> None:
        sizes = _sizes(self.folder, [file.path for file in self.manifest.files])
        for file, size in zip(self.manifest.files, sizes, strict=True):
            if size != file.bytes:
                fault = "is missing" if size is None else f"has {size} bytes, not {file.bytes}"
                raise self.damaged(file, fault)

    def damaged(self, file: TableFile, fault: str) -> TallygramError:
        return TallygramError(
            f"{display_name(self.path(file))} {fault}; restore the store, or count again"
        )

    @contextmanager
    def parquet(self, file: TableFile, dictionaries: Sequence[str] = ()) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        store, inner = filesystem(self.path(file))
        try:
            with store.open_input_file(inner) as source:
                yield pq.ParquetFile(
                    source,
                    read_dictionary=dictionaries,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
        except (
            pa.ArrowException,
            OSError,
            LookupError,
            json.JSONDecodeError,
            UnicodeError,
        ) as error:
            raise self.damaged(file, f"cannot be read ({error})") from None

    def groups(self, file: TableFile, start: int = 0) -> list[Group]:
        groups = []
        with self.parquet(file) as parquet:
            metadata = parquet.metadata
            listed = (metadata.metadata or {}).get(FIRST_KEYS.encode())
            firsts = json.loads(listed) if listed else [[]] * metadata.num_row_groups
            for number, first in enumerate(firsts):
                rows = metadata.row_group(number).num_rows
                groups.append(Group(file, number, start, rows, first))
                start += rows
        if sum(group.rows for group in groups) != file.rows:
            raise self.damaged(file, f"does not have the {file.rows} rows in the manifest")
        return groups

    def table_groups(self, table: str) -> Iterator[Group]:
        start = 0
        for file in self.manifest.table(table):
            yield from self.groups(file, start)
            start += file.rows

    def read(
        self, group: Group, words: Sequence[str], numbers: Sequence[str] = ("count",)
    ) -> tuple[list[WordColumn], list[I64]]:
        """A null number is read as 0."""
        with self.parquet(group.file, words) as parquet:
            table = parquet.read_row_group(group.number, [*words, *numbers], use_threads=False)
            table.validate(full=True)
            columns = [table[name].combine_chunks() for name in words]
            values = [table[name] for name in numbers]
        return (
            [WordColumn(Strings.of_arrow(c.dictionary), as_numpy(c.indices)) for c in columns],
            [
                as_numpy(c.fill_null(0) if c.null_count else c).astype(np.int64, copy=False)
                for c in values
            ],
        )


def across_swaps(current: Callable[[], Tables], call: Callable[[], _Result]) -> _Result:
    """If the store is replaced during a call, its files vanish; then ask the new one."""
    while True:
        tables = current()
        try:
            return call()
        except TallygramError:
            if tables.is_current:
                raise


def word_columns(order: int) -> list[str]:
    return [f"w{position}" for position in range(1, order + 1)]


def _stamp(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(f"{folder}/{MANIFEST}")
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _sizes(folder: str, paths: list[str]) -> list[int | None]:
    if not is_remote(folder):
        local = (f"{folder}/{path}" for path in paths)
        return [os.path.getsize(path) if os.path.isfile(path) else None for path in local]
    from pyarrow import fs

    store, inner = filesystem(folder)
    listing = store.get_file_info(fs.FileSelector(inner, recursive=True))
    sizes = {file.path: file.size for file in listing}
    return [sizes.get(f"{inner}/{path}") for path in paths]
