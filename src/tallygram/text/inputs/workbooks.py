"""Turns a sheet of an Excel workbook into CSV, for the readers of that."""

import csv
import io
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

from tallygram.files.paths import as_damage
from tallygram.files.streams import stream_of
from tallygram.text.inputs.documents import package
from tallygram.text.inputs.records import MOST_TITLE_ROWS, match_column

_ROWS_AT_ONCE = 1000


def as_csv(stream: Any, name: str, column: str) -> io.BufferedReader:
    """The first visible sheet that has this column, or else the first of all."""
    return stream_of(_blocks(stream, name, column))


def _blocks(stream: Any, name: str, column: str) -> Iterator[bytes]:
    import openpyxl

    with as_damage(name, (Exception,), "is not an Excel workbook, or is damaged"):
        book = openpyxl.load_workbook(package(stream, name), read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        widths = {sheet: sheet.max_column or 0 for sheet in sheets}
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs record too few rows
        chosen = next((sheet for sheet in sheets if _has_column(sheet, column)), sheets[0])
        rows = _rows(chosen, widths[chosen])
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            csv.writer(text := io.StringIO()).writerows(batch)
            yield text.getvalue().encode()


def _has_column(sheet: Any, column: str) -> bool:
    return any(match_column(column, row) for row in islice(_rows(sheet), MOST_TITLE_ROWS))


def _rows(sheet: Any, width: int = 0) -> Iterator[list[str]]:
    """None is narrower than those above it, though Excel leaves out a row's empty end."""
    for row in sheet.iter_rows(values_only=True):
        width = max(width, len(row))
        yield [*map(_cell, row), *[""] * (width - len(row))]


def _cell(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")  # openpyxl leaves this escape as it is
    is_whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if is_whole else value)
