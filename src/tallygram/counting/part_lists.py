"""Lists a corpus's documents or groups, with the columns that describe them.

A part is a document, or a group of those that agree in some columns. Parts are numbered in the
order first met: the old stores' own, and then the text's. Until it is written, a table is columns
of text, with "" for a gap.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from tallygram.counting.chunks import Listing, PieceArrays, TextPiece
from tallygram.counting.jobs import Job
from tallygram.counting.ledger import write_small_table
from tallygram.counting.scratch import ArrayFile, mapped_arrays, write_arrays
from tallygram.errors import TallygramError, warn
from tallygram.files.paths import display_name, printable
from tallygram.options import Grouping
from tallygram.store.manifest import Division
from tallygram.store.tables import Tables
from tallygram.text.inputs.delimited import cell_column
from tallygram.text.inputs.metadata import Sheet, as_cells
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.records import match_column
from tallygram.text.inputs.years import year_of
from tallygram.text.strings import as_arrow

Columns = dict[str, list[str]]
_OWN_COLUMNS = {"document", "part", "name", "file", "record", "words", "documents"}


def division_for(
    old: Sequence[Tables], reader: Reader, given: Grouping
) -> tuple[Division | None, Sheet | None]:
    """What is not given is as in the old store."""
    fields, by = _names(given.get("metadata_columns")), _names(given.get("by"))
    metadata, by_document = given.get("metadata"), given.get("by_document")
    if by and by_document:
        raise TallygramError("give --by or --by-document; by document, any column can group")
    if old and (stored := old[0].manifest.division):
        fields, by = fields or stored.fields, by or ([] if by_document else stored.by)
        if stored.has_sheet and metadata is None:
            raise TallygramError("the store has metadata; give --metadata for new files too")
    elif not (fields or by or metadata or by_document):
        return None, None
    sheet = None if metadata is None else Sheet(metadata, reader.encoding)
    listed = [*fields, *(sheet.columns if sheet else [])]
    fields = fields + [name for name in by if not match_column(name, listed)]
    if sheet and (twice := [name for name in fields if match_column(name, sheet.columns)]):
        raise TallygramError(f"{twice[0]!r} is in both {sheet.name} and --metadata-columns")
    return Division(by, fields, sheet is not None, []), sheet


class PartList(TypedDict):
    file: dict[str, Any]
    columns: list[str]
    # For each old store, the new number of each part; and for each piece, each document's part.
    numbers: list[ArrayFile]
    # Each part's year, or -1.
    years: ArrayFile | None


def _names(given: str | Iterable[str] | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return list({name.strip().casefold(): name.strip() for name in names if name.strip()}.values())


def list_parts(
    job: Job, division: Division, sheet: Sheet | None, pieces: list[TextPiece], stores: list[Tables]
) -> PartList:
    parts = _GroupList() if division.by else _DocumentList()
    numbers: list[ArrayFile] = []
    for columns, sizes in chain(map(_stored, stores), _described(pieces, division, sheet)):
        path = f"{job.scratch.folder}/parts-{len(numbers)}"
        numbers.append(write_arrays(path, [parts.add(columns, sizes)]))
    columns, sizes = parts.finished()
    for name in division.fields if sizes.size else ():
        if (kept := match_column(_free(name), [*columns])) and not any(columns[kept]):
            offer = f"; {sheet.name} has {', '.join(sheet.columns)}" if sheet else ""
            raise TallygramError(f"no document has a value in a column {name!r}{offer}")
    if sheet:
        counted = (source[0] for tables in stores for source in tables.sources())
        sheet.warn_of_unused_rows({*columns.get("file", ()), *counted})
    years = None
    if any(columns.get("year", ())):
        dated = np.array([int(year or -1) for year in columns["year"]], np.int32)
        years = write_arrays(f"{job.scratch.folder}/parts-years", [dated])
    table = {division.scheme.key: as_arrow(np.arange(sizes.shape[1], dtype=np.int32))}
    if division.by:
        table |= {"words": as_arrow(sizes[0]), "documents": as_arrow(sizes[1])}
    else:
        names = _document_names(columns["file"], columns["record"])
        table |= {"name": cell_column(names).cast(pa.string()), "words": as_arrow(sizes[0])}
        if not any(columns["record"]):
            del columns["record"]
    table |= {name: _typed(cells) for name, cells in columns.items()}
    path = f"{division.scheme.parts}/part-000000-{job.generation}.parquet"
    file = write_small_table(job.staging, path, pa.Table.from_arrays([*table.values()], [*table]))
    described = [name for name in columns if name not in _OWN_COLUMNS]
    return PartList(file=asdict(file), columns=described, numbers=numbers, years=years)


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


def _stored(tables: Tables) -> tuple[Columns, np.ndarray]:
    division = tables.manifest.division
    assert division is not None
    table = tables.parts()
    words = np.array(table["words"].to_pylist(), np.int64)
    documents = table["documents"].to_pylist() if division.by else np.ones_like(words)
    names = [n for n in table.column_names if n in ("file", "record") or n not in _OWN_COLUMNS]
    columns = {name: as_cells(table[name].cast(pa.string())) for name in names}
    if not division.by:
        columns.setdefault("record", [""] * len(words))
    return columns, np.stack([words, np.array(documents, np.int64)])


def _described(
    pieces: Sequence[TextPiece], division: Division, sheet: Sheet | None
) -> Iterator[tuple[Columns, np.ndarray]]:
    """Each piece's documents, with their columns. By group, an empty one has -1 documents."""
    file, record, undated = "", 0, set[str]()
    for piece in pieces:
        arrays = PieceArrays(*mapped_arrays(piece["file"]))
        listing = Listing(*json.loads(arrays.listing.tobytes()))
        sizes = np.stack([arrays.document_words, np.ones(piece["documents"], np.int64)])
        sizes[1, :1] -= piece["continues_document"]
        records = []
        for name, is_record, is_new in zip(
            listing.files, listing.are_records, sizes[1].tolist(), strict=True
        ):
            file, record = name, (record if name == file else 0) + is_new
            records.append(str(record) if is_record else "")
        given = dict(zip(division.fields, listing.fields, strict=True))
        if sheet:
            rows = {name: sheet.cells(name) for name in dict.fromkeys(listing.files)}
            for place, column in enumerate(sheet.columns):
                given[column] = [rows[name][place] for name in listing.files]
        if division.by:
            given = {name: given[match_column(name, [*given]) or name] for name in division.by}
            sizes[1, (arrays.document_sizes == 0) & (sizes[1] > 0)] = -1
        columns = {_free(name): cells for name, cells in given.items()}
        own_year = match_column("year", [*columns])
        if len(arrays.document_parts):
            if own_year and (cells := columns.pop(own_year)) and not division.by:
                columns[f"input_{own_year}"] = cells
            # A record with no text has been given the year 0.
            pairs = zip(arrays.document_parts.tolist(), arrays.document_sizes.tolist(), strict=True)
            columns["year"] = [str(year) if year or size else "" for year, size in pairs]
        elif own_year:
            years = {cell: year_of(cell) for cell in set(columns[own_year])}
            undated |= {cell for cell, year in years.items() if cell and year < 0}
            columns["year"] = [str(years[c]) * (years[c] >= 0) for c in columns.pop(own_year)]
        if not division.by:
            paths = {name: printable(name) for name in set(listing.files)}
            columns = {"file": [paths[n] for n in listing.files], "record": records} | columns
        yield columns, sizes
    if undated:
        warn(f"there is no single year in {min(undated)!r}, so such documents are left undated")


def _free(name: str) -> str:
    return f"input_{name}" if name.casefold() in _OWN_COLUMNS else name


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


def check_alike(stores: Sequence[Tables], division: Division | None, is_dated: bool) -> None:
    def way(division: Division | None, is_dated: bool) -> str:
        if division is None:
            return "without documents or groups"
        if not division.by:
            return "by document"
        names = [name.casefold() for name in division.by]
        return "by " + ", ".join(dict.fromkeys(names + ["year"] * is_dated))

    for tables in stores:
        theirs = way(tables.manifest.division, bool(tables.manifest.years))
        if theirs != (ours := way(division, is_dated)):
            raise TallygramError(
                f"{display_name(tables.folder)} was counted {theirs}, and cannot be added to "
                f"counts {ours}; count all the text in one way"
            )
