"""Spells a long Arrow batch as `rows.py` does a list, with no Python for most cells.

Arrow spells the cells that need nothing done. Each distinct one of the rest goes through the
function that `rows.py` would use. A test holds the two to the same text.
"""

import csv
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tallygram.cli.cells import LEAST_FIXED, cell, json_text, padded
from tallygram.files.cells import FORMULA_STARTS, guarded, tsv_cell
from tallygram.libraries import pa, pc
from tallygram.text.strings import Strings, as_arrow, as_numpy, concatenated

_CONTROLS, _BEYOND_ASCII = bytes([*range(0x20), 0x7F]), bytes(range(0x80, 0x100))
# Between these, Arrow and Python give a fraction the same digits.
_LEAST_ALIKE, _MOST_ALIKE = 1e-4, 1e9
_DECIMALS = 6
# Gives the line, since `writerow` returns what `write` does.
_csv_line = csv.writer(SimpleNamespace(write=str), lineterminator="\n").writerow


def can_spell(kind: Any) -> bool:
    checks = pa.types.is_integer, pa.types.is_float64, pa.types.is_boolean, _is_text
    return any(check(kind) for check in checks)


def tsv_lines(columns: Sequence[Any]) -> str:
    return _lines([_spelled(column, _CONTROLS, tsv_cell) for column in columns], "\t")


def csv_lines(columns: Sequence[Any]) -> tuple[str, int]:
    """Also how many cells were guarded."""

    def spell(value: Any) -> str:
        """An empty cell is quoted only if it is alone, so others get a neighbour to cut off."""
        return _csv_line([guarded(value), *[0] * has_neighbour])[: -1 - 2 * has_neighbour]

    cells, guards, has_neighbour = [], 0, len(columns) > 1
    for column in columns:
        is_risky = np.zeros(len(column), bool)
        if _is_text(column.type):
            texts = Strings.of_arrow(column)
            firsts = np.append(texts.data, np.uint8(0))[texts.offsets[:-1]]
            is_risky = _among(firsts, FORMULA_STARTS) | (np.diff(texts.offsets) == 0)
            risky = column.take(as_arrow(np.flatnonzero(is_risky))).value_counts().flatten()
            pairs = zip(*(each.to_pylist() for each in risky), strict=True)
            guards += sum(times for value, times in pairs if guarded(value) is not value)
        cells.append(_spelled(column, _CONTROLS + b',"', spell, is_risky))
    return _lines(cells, ","), guards


def json_lines(names: Sequence[str], columns: Sequence[Any]) -> str:
    parts: list[str | Strings] = []
    for name, column in dict(zip(names, columns, strict=True)).items():
        parts += f"{', ' if parts else '{'}{json_text(name)}: ", json_cells(column)
    return _text(concatenated(*parts, "}\n"))


def json_cells(column: Any) -> Strings:
    return _spelled(column, _CONTROLS + b'"\\', json_text, around='"')


def table_lines(columns: Sequence[Any], widths: list[int], are_left: list[bool]) -> str:
    cells = []
    for column, width, is_left in zip(columns, widths, are_left, strict=True):
        plain, is_odd = _plain(column, _CONTROLS + _BEYOND_ASCII, _fixed)
        pad = pc.ascii_rpad if is_left else pc.ascii_lpad
        plain = Strings.of_arrow(pad(plain.arrow(), width))
        spell = partial(_table_cell, width=width, is_left=is_left)
        cells.append(_respelled(column, plain, is_odd, spell))
    lines = pc.ascii_rtrim(concatenated(*cells, between="  ").arrow(), " ")
    return _text(concatenated(Strings.of_arrow(lines), "\n"))


def _table_cell(value: Any, width: int, is_left: bool) -> str:
    return padded(cell(value), width, is_left)


def _is_text(kind: Any) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _among(data: np.ndarray, wanted: bytes) -> np.ndarray:
    flags = np.zeros(256, bool)
    flags[list(wanted)] = True
    return flags.take(data)


def _spelled(
    column: Any, signs: bytes, spell: Callable[[Any], str], also: Any = False, around: str = ""
) -> Strings:
    """`spell` is given the texts that hold one of the `signs`. The others get `around` them."""
    plain, is_odd = _plain(column, signs, _shortest)
    if around and _is_text(column.type):
        plain = concatenated(around, plain, around)
    return _respelled(column, plain, is_odd | also, spell)


def _plain(column: Any, signs: bytes, of_floats: Callable[[Any], Any]) -> tuple[Strings, Any]:
    """Arrow's spelling, and the cells for which that will not do."""
    is_odd = np.zeros(len(column), bool)
    if column.null_count:
        is_odd = as_numpy(column.is_null().cast("int8")) != 0
    if pa.types.is_floating(column.type):
        values = np.frombuffer(column.buffers()[1], float, len(column), 8 * column.offset)
        with np.errstate(all="ignore"):
            plain, is_usual = of_floats(values)
        return plain, is_odd | ~is_usual
    plain = Strings.of_arrow(column.cast("large_string"))
    if _is_text(column.type):
        places = np.flatnonzero(_among(plain.data, signs))
        is_odd[plain.offsets.searchsorted(places, "right") - 1] = True
    return plain, is_odd | pa.types.is_boolean(column.type)


def _shortest(values: np.ndarray) -> tuple[Strings, np.ndarray]:
    is_usual = (abs(values) >= _LEAST_ALIKE) & (abs(values) < _MOST_ALIKE) & (values % 1 != 0)
    return Strings.of_arrow(as_arrow(values).cast("large_string")), is_usual


def _fixed(values: np.ndarray) -> tuple[Strings, np.ndarray]:
    scaled = abs(values) * 10**_DECIMALS
    # Multiplying has rounded once already, which may have moved a value across a half.
    is_usual = (abs(values) >= LEAST_FIXED) & (scaled < 1e13) & (abs(scaled % 1 - 0.5) > 0.01)
    digits = as_arrow(np.rint(np.where(is_usual, scaled, 0)).astype(np.int64)).cast("large_string")
    digits = pc.ascii_lpad(digits, _DECIMALS + 1, "0")
    digits = Strings.of_arrow(pc.binary_replace_slice(digits, -_DECIMALS, -_DECIMALS, "."))
    return concatenated(Strings.of(["", "-"]).take((values < 0).view(np.int8)), digits), is_usual


def _respelled(column: Any, plain: Strings, is_odd: Any, spell: Callable[[Any], str]) -> Strings:
    if not len(odd := np.flatnonzero(is_odd)):
        return plain
    distinct = column.take(as_arrow(odd)).dictionary_encode(null_encoding="encode")
    places = np.arange(len(plain))
    places[odd] = len(plain) + as_numpy(distinct.indices)
    return Strings.joined([plain, Strings.of(map(spell, distinct.dictionary.to_pylist()))]).take(
        places
    )


def _lines(cells: list[Strings], between: str) -> str:
    return _text(concatenated(*cells[:-1], concatenated(cells[-1], "\n"), between=between))


def _text(lines: Strings) -> str:
    return str(lines.data.data, "utf-8")
