"""Prints rows as a table, CSV, TSV or JSON lines, a batch at a time."""

import csv
import json
import math
import re
import sys
import time
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import is_not
from typing import IO, Any

import click

from tallygram.errors import note
from tallygram.files.cells import guarded, tsv_cell

Row = Sequence[Any]
_STARTED = time.monotonic()
_LEAST_FIXED = 1e-3
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def print_rows(
    columns: Sequence[str], batches: Iterable[Sequence[Row]], style: str, out: IO[str] | None = None
) -> None:
    """A table takes its column widths from the first batch."""
    out = out or sys.stdout
    table = _Table(columns)
    guards = 0
    if style == "csv":
        guards += _write_csv([columns], out)
    elif style == "tsv":
        out.write(_tsv_line(columns))
    for rows in batches:
        if style == "csv":
            guards += _write_csv(rows, out)
        elif style == "tsv":
            out.write("".join(map(_tsv_line, rows)))
        elif style == "json":
            out.write("".join(json_line(dict(zip(columns, row, strict=True))) for row in rows))
        elif rows:
            out.write(table.format(rows))
        out.flush()
    if style == "table" and not table.widths:
        out.write(table.format([]))
    if guards:
        note(
            f"Put an apostrophe before {amount(guards, 'cells')} that a spreadsheet would run as a "
            "formula. TSV, JSON Lines, Parquet and .xlsx keep the exact text."
        )


def _write_csv(rows: Sequence[Row], out: IO[str]) -> int:
    """Returns how many cells were guarded."""
    safe = [list(map(guarded, row)) for row in rows]
    csv.writer(out, lineterminator="\n").writerows(safe)
    return sum(map(is_not, chain.from_iterable(safe), chain.from_iterable(rows)))


def json_line(value: Any) -> str:
    try:
        return _ENCODER.encode(value) + "\n"
    except ValueError:
        return _ENCODER.encode(_finite(value)) + "\n"


def _plain(value: Any) -> Any:
    return float(value) if hasattr(value, "as_integer_ratio") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _tsv_line(row: Row) -> str:
    return "\t".join(map(tsv_cell, row)) + "\n"


def cell(value: Any) -> str:
    if type(value) is float:
        return f"{value:.6f}" if abs(value) >= _LEAST_FIXED or value == 0 else f"{value:.3e}"
    if type(value) is int:
        return str(value)
    # Corpus text must not be able to drive the terminal.
    return "" if value is None else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


class _Table:
    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self.widths: list[int] = []
        self._is_text: list[bool] = []

    def format(self, rows: Sequence[Row]) -> str:
        values = list(zip(*rows, strict=True)) or [() for _ in self._columns]
        header = ""
        if not self.widths:
            named = zip(self._columns, values, strict=True)
            self.widths = [max(map(text_width, map(cell, [name, *rest]))) for name, rest in named]
            self._is_text = [any(isinstance(value, str) for value in column) for column in values]
            header = self._lines([(name,) for name in self._columns])
        return header + self._lines(values)

    def _lines(self, values: Sequence[Row]) -> str:
        fields, columns = zip(*map(_field, values, self.widths, self._is_text), strict=True)
        lines = map("  ".join(fields).__mod__, zip(*columns, strict=True))
        return "".join([line.rstrip(" ") + "\n" for line in lines])


def _field(values: Row, width: int, is_text: bool) -> tuple[str, Row]:
    """A % format for the column, and what to give it. Plain numbers need no work for each."""
    kinds = set(map(type, values))
    if kinds == {int}:
        return f"%{width}d", values
    if kinds == {float} and min(map(abs, values)) >= _LEAST_FIXED:
        return f"%{width}.6f", values
    cells = list(map(cell, values))
    if is_text:
        return "%s", [text + " " * (width - text_width(text)) for text in cells]
    return f"%{width}s", cells


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0
        if unicodedata.combining(character)
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )


def amount(number: int, things: str) -> str:
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def cost(size: int | None = None) -> str:
    """The bytes that a command wrote and the time that it took, for its summary."""
    from tallygram.execution.budget import format_size

    written = "" if size is None else f"{format_size(size)}, "
    return f"({written}{time.monotonic() - _STARTED:.1f} s)"


def summarise(message: str) -> None:
    click.echo(message, err=True)
