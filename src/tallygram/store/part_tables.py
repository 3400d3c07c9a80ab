"""Gathers documents or groups, of text or of other stores, into the one table that lists them.

Until it is finished, a table is columns of text, with "" for a gap.
"""

import os
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from tallygram.store.manifest import Division
from tallygram.store.tables import Tables
from tallygram.text.inputs.delimited import cell_column
from tallygram.text.inputs.metadata import as_cells
from tallygram.text.inputs.records import match_column
from tallygram.text.strings import as_arrow

Columns = dict[str, list[str]]
OWN_COLUMNS = {"document", "part", "name", "file", "record", "words", "documents"}


def part_list(division: Division) -> "_DocumentList | _GroupList":
    return _GroupList() if division.by else _DocumentList()


def part_table(division: Division, columns: Columns, sizes: np.ndarray) -> pa.Table:
    """Of what a `part_list` has `finished`."""
    table = {division.scheme.key: as_arrow(np.arange(sizes.shape[1], dtype=np.int32))}
    if division.by:
        table |= {"words": as_arrow(sizes[0]), "documents": as_arrow(sizes[1])}
    else:
        names = _document_names(columns["file"], columns["record"])
        table |= {"name": cell_column(names).cast(pa.string()), "words": as_arrow(sizes[0])}
    table |= {
        name: _typed(cells) for name, cells in columns.items() if name != "record" or any(cells)
    }
    return pa.Table.from_arrays([*table.values()], [*table])


# `sizes` has a line each for words and documents. A row that continues a document has 0 of those.
class _DocumentList:
    def __init__(self) -> None:
        self._columns: Columns = {}
        self._sizes, self._count = [np.empty((2, 0), np.int64)], 0

    def add(self, columns: Columns, sizes: np.ndarray) -> np.ndarray:
        """Returns each row's part."""
        skipped = int(sizes.size > 0 and sizes[1, 0] == 0)
        if skipped:
            self._sizes[-1][0, -1] += sizes[0, 0]
        numbers = np.arange(sizes.shape[1]) + self._count - skipped
        self._append({name: cells[skipped:] for name, cells in columns.items()}, sizes[:, skipped:])
        return numbers

    def _append(self, columns: Columns, sizes: np.ndarray) -> None:
        for name, cells in columns.items():
            name = match_column(name, [*self._columns]) or name
            if name not in self._columns:
                self._columns[name] = [""] * self._count
            self._columns[name] += cells
        self._count += sizes.shape[1]
        for cells in self._columns.values():
            cells += [""] * (self._count - len(cells))
        if sizes.size:
            self._sizes.append(sizes)

    def finished(self) -> tuple[Columns, np.ndarray]:
        return self._columns, np.concatenate(self._sizes, axis=1)


class _GroupList:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._numbers: dict[tuple[str, ...], int] = {}
        self._sizes = np.zeros((2, 0), np.int64)

    def add(self, columns: Columns, sizes: np.ndarray) -> np.ndarray:
        self._names, known = self._names or [*columns], self._numbers
        keys = zip(*columns.values(), strict=True)
        # A record with no text makes no group.
        numbers = np.array(
            [
                known.setdefault(key, len(known)) if is_used else -1
                for key, is_used in zip(keys, (sizes[1] >= 0).tolist(), strict=True)
            ],
            np.int64,
        )
        self._sizes = np.pad(self._sizes, [(0, 0), (0, len(known) - self._sizes.shape[1])])
        for totals, line in zip(self._sizes, sizes, strict=True):
            np.add.at(totals, numbers[numbers >= 0], line[numbers >= 0])
        return numbers.clip(0)

    def finished(self) -> tuple[Columns, np.ndarray]:
        columns = {name: [key[n] for key in self._numbers] for n, name in enumerate(self._names)}
        return columns, self._sizes


def stored_parts(tables: Tables) -> tuple[Columns, np.ndarray]:
    division = tables.manifest.division
    assert division is not None
    table = tables.parts()
    words = np.array(table["words"].to_pylist(), np.int64)
    documents = table["documents"].to_pylist() if division.by else np.ones_like(words)
    names = [n for n in table.column_names if n in ("file", "record") or n not in OWN_COLUMNS]
    columns = {name: as_cells(table[name].cast(pa.string())) for name in names}
    if not division.by:
        columns.setdefault("record", [""] * len(words))
    return columns, np.stack([words, np.array(documents, np.int64)])


def _document_names(files: list[str], records: list[str]) -> list[str]:
    """The path from the folder that all the files share, and any record's number."""
    paths = {path.replace(os.sep, "/") for path in files}
    first, last = min(paths), max(paths)
    start = first.rfind("/") + 1
    while not last.startswith(first[:start]):
        start = first.rfind("/", 0, start - 1) + 1
    return [
        f"{file[start:]}:{record}" if record else file[start:]
        for file, record in zip(files, records, strict=True)
    ]


def _typed(cells: list[str]) -> Any:
    """Numbers only if they spell the same text, so that 007 stays 007."""
    column = cell_column(cells).cast(pa.string())
    for kind in (pa.int64(), pa.float64()) if any(cells) else ():
        with suppress(pa.ArrowInvalid):
            if column.cast(kind).cast(pa.string()).equals(column) and not {"nan", "inf"} & {*cells}:
                return column.cast(kind)
    return column
