"""Prints rows as a table, CSV, TSV or JSON lines, a batch at a time."""

import csv
import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from json.encoder import encode_basestring
from operator import is_not
from typing import IO, Any

import click

from tallygram.cli.cells import CONTROL, LEAST_FIXED, cell, json_text, padded, text_width
from tallygram.errors import note
from tallygram.files.cells import guarded, tsv_cell

Row = Sequence[Any]
Columns = Sequence[Sequence[Any]]
_NUMBERS = int, float
_STARTED = time.monotonic()
# Fewer rows take less time to spell than Arrow's functions do to import.
LONG_BATCH = 5_000
_MEASURED_ROWS = 10_000
# The first bytes of control characters. Seeking each in turn is far quicker than the pattern.
_CONTROL_STARTS = [*range(0x20), 0x7F, 0xC2]


class Spelled(list[str]):
    """A column of text that is known to need no escaping; for JSON, one that is JSON already."""


def print_rows(
    names: Sequence[str], batches: Iterable[Sequence[Row]], style: str, out: IO[str] | None = None
) -> None:
    print_columns(names, (list(zip(*rows, strict=True)) for rows in batches), style, out)


def print_columns(
    names: Sequence[str],
    batches: Iterable[Any],
    style: str,
    out: IO[str] | None = None,
    to_the_right: str | None = None,
) -> None:
    """A batch is `Columns`, or Arrow's. A table takes its widths from the first rows.

    `to_the_right` names a column of text that a table aligns as it does numbers.
    """
    out = out or sys.stdout
    table, header = _Table(names, to_the_right), [(name,) for name in names]
    guards = 0
    if style == "csv":
        guards += _write_csv(header, out)
    elif style == "tsv":
        out.write(_tsv_lines(header))
    for batch in batches:
        if not len(batch) or not len(batch[0]):
            continue
        if style == "table" and not table.widths:
            out.write(table.header(as_lists(batch, _MEASURED_ROWS)))
        if _is_long_arrow(batch):
            guards += _write_long(batch.columns, names, style, table, out)
        elif style == "csv":
            guards += _write_csv(as_lists(batch), out)
        elif style == "tsv":
            out.write(_tsv_lines(as_lists(batch)))
        elif style == "json":
            out.write(_json_lines(names, as_lists(batch)))
        else:
            out.write(table.lines(as_lists(batch)))
        out.flush()
    if style == "table" and not table.widths:
        out.write(table.header([() for _ in names]))
    if guards:
        note(
            f"Put an apostrophe before {amount(guards, 'cells')} that a spreadsheet would run as a "
            "formula. TSV, JSON Lines, Parquet and .xlsx keep the exact text."
        )


def as_lists(batch: Any, most: int | None = None) -> Columns:
    if isinstance(batch, list):
        return batch
    return [column[:most].to_pylist() for column in batch.columns]


def _is_long_arrow(batch: Any) -> bool:
    if isinstance(batch, list) or len(batch) < LONG_BATCH:
        return False
    from tallygram.cli.long_batches import can_spell

    return all(map(can_spell, batch.schema.types))


def _write_long(
    columns: list[Any], names: Sequence[str], style: str, table: "_Table", out: IO[str]
) -> int:
    from tallygram.cli import long_batches

    guards = 0
    if style == "csv":
        text, guards = long_batches.csv_lines(columns)
    elif style == "tsv":
        text = long_batches.tsv_lines(columns)
    elif style == "json":
        text = long_batches.json_lines(names, columns)
    else:
        text = long_batches.table_lines(columns, table.widths, table.are_left)
    out.write(text)
    return guards


def _kind(values: Row) -> type | None:
    """The type of them all, if they have one. Such a column needs little work for each cell."""
    kinds = set(map(type, values))
    return kinds.pop() if len(kinds) == 1 else None


def _is_plain_text(values: Row) -> bool:
    if isinstance(values, Spelled):
        return True
    if _kind(values) is not str:
        return False
    encoded = "".join(values).encode(errors="surrogatepass")
    return not any(start in encoded for start in _CONTROL_STARTS) or not any(
        map(CONTROL.search, values)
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
    if isinstance(values, Spelled) or kind is int or (kind is float and math.isfinite(sum(values))):
        return values
    return list(map(encode_basestring if kind is str else json_text, values))


class _Table:
    def __init__(self, names: Sequence[str], to_the_right: str | None) -> None:
        self._names, self._to_the_right = names, to_the_right
        self.widths: list[int] = []
        self.are_left: list[bool] = []

    def header(self, columns: Columns) -> str:
        """Sets the widths by these first rows."""
        named = list(zip(self._names, columns, strict=True))
        self.are_left = [
            name != self._to_the_right and any(isinstance(value, str) for value in cells)
            for name, cells in named
        ]
        # Text that ends the line is not padded.
        named = named[:-1] if self.are_left[-1] else named
        self.widths = [max(map(text_width, map(cell, [name, *cells]))) for name, cells in named]
        self.widths += [0] * self.are_left[-1]
        return self.lines([(name,) for name in self._names])

    def lines(self, columns: Columns) -> str:
        fields, cells = zip(*map(_field, columns, self.widths, self.are_left), strict=True)
        return "\n".join([*(line.rstrip(" ") for line in _lines("  ".join(fields), cells)), ""])


def _field(values: Row, width: int, is_left: bool) -> tuple[str, Row]:
    """A % format for the column, and what to give it."""
    kind = _kind(values)
    if kind is int and not is_left:
        return f"%{width}d", values
    if kind is float and not is_left and all(abs(value) >= LEAST_FIXED for value in values):
        return f"%{width}.6f", values
    cells = values if _is_plain_text(values) else list(map(cell, values))
    return "%s", [padded(text, width, is_left) for text in cells] if width else cells


def amount(number: int, things: str) -> str:
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def cost(size: int | None = None) -> str:
    """The bytes that a command wrote and the time that it took, for its summary."""
    from tallygram.execution.budget import format_size

    written = "" if size is None else f"{format_size(size)}, "
    return f"({written}{time.monotonic() - _STARTED:.1f} s)"


def summarise(message: str) -> None:
    click.echo(message, err=True)
