"""Sends a query's result to standard output, or to a Parquet, CSV, TSV, JSON or Excel file."""

import io
import json
import math
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import click

from tallygram.cli.rows import as_lists, print_columns, print_rows
from tallygram.errors import TallygramError, check_choice
from tallygram.files.outputs import check_new_file, new_file
from tallygram.files.paths import STDIN, absolute
from tallygram.libraries import duckdb, pa, pq

_BATCH_ROWS, _ARROW_ROWS = 10_000, 1 << 16
# Arrow gives the very values of these that DuckDB would.
_PLAIN_TYPES = re.compile("VARCHAR|BOOLEAN|DOUBLE|U?(TINYINT|SMALLINT|INTEGER|BIGINT)")
_MARK = "tallygram result"
_STYLES = {".csv": "csv", ".tsv": "tsv", ".jsonl": "json", ".json": "json"}
_ARROW_TYPES = {str: "string", int: "int64", int | None: "int64", float: "float64"}
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_576, 32_767


class Streamed:
    """Arrow batches, as `deliver` takes them. DuckDB would hide the errors that reading raises."""

    def __init__(self, batches: Any) -> None:
        self.batches = batches
        self.columns, self.types = batches.schema.names, batches.schema.types

    def to_arrow_reader(self, _rows: int) -> Any:
        return self.batches


def deliver(
    relation: Any, style: str, output: str | None, force: bool | None, is_short: bool = False
) -> None:
    """Rows that are known to be few, by `is_short`, are spared the import of Arrow."""
    from tallygram.store.sql.database import plain_errors

    if relation is None:  # a statement with no result
        return
    with plain_errors():
        if output is None or output == STDIN:
            batches = _batches(relation, is_short)
            first = list(islice(batches, 1))
            try:
                with plain_errors():
                    print_columns(relation.columns, chain(first, batches), style)
            except TallygramError as error:  # rows are out, so no caller may start again
                raise click.ClickException(str(error)) from None
            return
        ending = os.path.splitext(output)[1].lower()
        check_choice("kind of output", ending, [".parquet", ".xlsx", *_STYLES])
        is_ours = partial(_is_result, ending=ending, columns=relation.columns)
        check_new_file(absolute(output), bool(force), "a result like this", is_ours)
        with new_file(absolute(output)) as file:
            if ending == ".parquet":
                _write_parquet(relation, file)
            elif ending == ".xlsx":
                _write_excel(relation, file)
            else:
                text = io.TextIOWrapper(file, "utf-8", newline="")
                print_columns(relation.columns, _batches(relation, is_short), _STYLES[ending], text)
                text.detach()


def _is_result(path: str, ending: str, columns: list[str]) -> bool:
    """Text can carry no mark, so it must have the very columns that are to be written."""
    with suppress(OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
        if ending == ".xlsx":
            with zipfile.ZipFile(path) as book:
                return _MARK.encode() in book.read("docProps/core.xml")
        if ending == ".parquet":
            return _MARK.encode() in pq.read_metadata(path).metadata
        with open(path, encoding="utf-8", newline="") as file:
            first = file.readline(1 << 25)
        if _STYLES[ending] == "json":
            return list(json.loads(first)) == columns
        print_rows(columns, [], _STYLES[ending], header := io.StringIO())
        return first == header.getvalue()
    return False


def deliver_rows(
    columns: dict[str, Any],
    rows: Any,
    style: str,
    output: str | None,
    force: bool | None,
    is_short: bool = False,
) -> None:
    """`rows` are a list, or a relation of these columns, which have Python's types."""
    if not isinstance(rows, list):
        deliver(rows, style, output, force, is_short)
    elif output in (None, STDIN):
        print_rows(list(columns), [rows], style)
    else:
        schema = pa.schema({name: _ARROW_TYPES[kind] for name, kind in columns.items()})
        table = pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in rows], schema)
        deliver(Streamed(table.to_reader()), style, output, force)


def _batches(relation: Any, is_short: bool) -> Iterator[Any]:
    are_plain = all(_PLAIN_TYPES.fullmatch(str(kind)) for kind in relation.types)
    if isinstance(relation, Streamed) or (are_plain and not is_short):
        yield from _read(relation, relation.to_arrow_reader(_ARROW_ROWS))
        return
    remaining = relation.iter_rows()
    while rows := list(islice(remaining, _BATCH_ROWS)):
        yield list(zip(*rows, strict=True))


def _read(relation: Any, batches: Any) -> Iterator[Any]:
    """An error that a query meets on its way comes through Arrow as one of input and output."""
    try:
        yield from batches
    except OSError as error:
        raise error if isinstance(relation, Streamed) else duckdb.Error(str(error)) from None


def _write_parquet(relation: Any, file: IO[bytes]) -> None:
    batches = relation.to_arrow_reader(1 << 18)
    # sum() gives a 128-bit integer, which other programs would read as a decimal or a float.
    kinds = zip(batches.schema, map(str, relation.types), strict=True)
    schema = pa.schema(f.with_type(pa.int64()) if kind == "HUGEINT" else f for f, kind in kinds)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        writer.add_key_value_metadata({_MARK: ""})
        try:
            for batch in _read(relation, batches):
                writer.write_batch(batch.cast(schema))
        except pa.ArrowInvalid as error:
            raise TallygramError(f"the result cannot be written as Parquet: {error}") from None


def _write_excel(relation: Any, file: IO[bytes]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(".tallygram-xlsx", ".", os.path.dirname(file.name)) as scratch:
        # Zipped in memory, since an archive whose file has failed complains when it is collected.
        # Excel's limit on rows bounds its size.
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(archive := io.BytesIO(), options)
        book.set_properties({"comments": _MARK})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        rows = (
            row for batch in _batches(relation, True) for row in zip(*as_lists(batch), strict=True)
        )
        for number, row in enumerate(chain([relation.columns], rows)):
            for column, value in enumerate(row):
                if type(value) in (int, float, Decimal) and math.isfinite(value):
                    failed = sheet.write_number(number, column, value)
                else:  # always as text, so that "=1+1" is no formula and "1/2" no date
                    failed = value is not None and sheet.write_string(number, column, str(value))
                if failed:
                    raise TallygramError(
                        f"Excel holds {_EXCEL_ROWS:,} rows and {_EXCEL_CHARACTERS:,} characters in "
                        "a cell; write .parquet or .csv instead"
                    )
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
    file.write(archive.getbuffer())
