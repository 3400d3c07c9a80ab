"""Prints rows as a table, CSV, TSV or JSON lines, a batch at a time."""

import csv
import json
import math
import re
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from json.encoder import encode_basestring
from operator import is_not
from typing import IO, Any

import click

from tallygram.errors import note
from tallygram.files.cells import guarded, tsv_cell

Row = Sequence[Any]
Columns = Sequence[Sequence[Any]]
_NUMBERS = int, float
_STARTED = time.monotonic()
_LEAST_FIXED = 1e-3
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# In UTF-8. A search for each in turn is still far quicker than the pattern.
_CONTROL_STARTS = [*range(0x20), 0x7F, 0xC2]


class Json(list[str]):
    """A column whose cells are JSON already."""


def print_rows(
    names: Sequence[str], batches: Iterable[Sequence[Row]], style: str, out: IO[str] | None = None
) -> None:
    print_columns(names, (list(zip(*rows, strict=True)) for rows in batches), style, out)


def print_columns(
    names: Sequence[str], batches: Iterable[Columns], style: str, out: IO[str] | None = None
) -> None:
    """A table takes its column widths from the first batch."""
    out = out or sys.stdout
    table, header = _Table(names), [(name,) for name in names]
    guards = 0
    if style == "csv":
        guards += _write_csv(header, out)
    elif style == "tsv":
        out.write(_tsv_lines(header))
    for columns in batches:
        if not columns or not columns[0]:
            continue
        if style == "csv":
            guards += _write_csv(columns, out)
        elif style == "tsv":
            out.write(_tsv_lines(columns))
        elif style == "json":
            out.write(_json_lines(names, columns))
        else:
            out.write(table.format(columns))
        out.flush()
    if style == "table" and not table.widths:
        out.write(table.format([() for _ in names]))
    if guards:
        note(
            f"Put an apostrophe before {amount(guards, 'cells')} that a spreadsheet would run as a "
            "formula. TSV, JSON Lines, Parquet and .xlsx keep the exact text."
        )


def _kind(values: Row) -> type | None:
    """The type of them all, if they have one. Such a column needs little work for each cell."""
    kinds = set(map(type, values))
    return kinds.pop() if len(kinds) == 1 else None


def _is_plain_text(values: Row) -> bool:
    if _kind(values) is not str:
        return False
    encoded = "".join(values).encode(errors="surrogatepass")
    return not any(start in encoded for start in _CONTROL_STARTS) or not any(
        map(_CONTROL.search, values)
    )


def _lines(template: str, columns: Iterable[Row]) -> Iterator[str]:
    return map(template.__mod__, zip(*columns, strict=True))


def _write_csv(columns: Columns, out: IO[str]) -> int:
    """Returns how many cells were guarded."""
    safe = [cells if _kind(cells) in _NUMBERS else list(map(guarded, cells)) for cells in columns]
    csv.writer(out, lineterminator="\n").writerows(zip(*safe, strict=True))
    return sum(map(is_not, chain.from_iterable(safe), chain.from_iterable(columns)))


def _tsv_lines(columns: Columns) -> str:
    spelled = [
        cells if _kind(cells) in _NUMBERS or _is_plain_text(cells) else list(map(tsv_cell, cells))
        for cells in columns
    ]
    return "".join(_lines("\t".join(["%s"] * len(columns)) + "\n", spelled))


def _json_lines(names: Sequence[str], columns: Columns) -> str:
    named = dict(zip(names, columns, strict=True))
    fields = ", ".join(f"{json_text(name).replace('%', '%%')}: %s" for name in named)
    return "".join(_lines(f"{{{fields}}}\n", map(_json_cells, named.values())))


def _json_cells(values: Row) -> Row:
    kind = _kind(values)
    if isinstance(values, Json) or kind is int or (kind is float and math.isfinite(sum(values))):
        return values
    return list(map(encode_basestring if kind is str else json_text, values))


def json_text(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except ValueError:
        return _ENCODER.encode(_finite(value))


def _plain(value: Any) -> Any:
    return float(value) if hasattr(value, "as_integer_ratio") else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def cell(value: Any) -> str:
    if type(value) is float:
        return f"{value:.6f}" if abs(value) >= _LEAST_FIXED or value == 0 else f"{value:.3e}"
    if type(value) is int:
        return str(value)
    # Corpus text must not be able to drive the terminal.
    return "" if value is None else _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


class _Table:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.widths: list[int] = []
        self._is_text: list[bool] = []

    def format(self, columns: Columns) -> str:
        header = ""
        if not self.widths:
            self._is_text = [any(isinstance(value, str) for value in cells) for cells in columns]
            # Text that ends the line is not padded.
            padded = list(zip(self._names, columns, strict=True))[: -self._is_text[-1] or None]
            self.widths = [max(map(text_width, map(cell, [name, *rest]))) for name, rest in padded]
            self.widths += [0] * self._is_text[-1]
            header = self._lines([(name,) for name in self._names])
        return header + self._lines(columns)

    def _lines(self, columns: Columns) -> str:
        fields, cells = zip(*map(_field, columns, self.widths, self._is_text), strict=True)
        return "\n".join([*(line.rstrip(" ") for line in _lines("  ".join(fields), cells)), ""])


def _field(values: Row, width: int, is_text: bool) -> tuple[str, Row]:
    """A % format for the column, and what to give it."""
    kind = _kind(values)
    if kind is int:
        return f"%{width}d", values
    if kind is float and min(map(abs, values)) >= _LEAST_FIXED:
        return f"%{width}.6f", values
    cells = values if _is_plain_text(values) else list(map(cell, values))
    if is_text and width:
        return "%s", [text + " " * (width - text_width(text)) for text in cells]
    return f"%{width or ''}s", cells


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
