"""Escapes, as CSV would, the quotes of a TSV file that are only text.

Spreadsheets quote a cell that holds a quote, a tab or a line break. Other programs quote nothing,
so a cell may open a quotation that a later row closes. Each row is judged by its fields.
"""

import csv
import re
from collections.abc import Iterator
from copy import copy
from itertools import chain, islice, tee
from operator import ne

_CELL = r'(?:"(?:[^"\t]++|"")*+"|[^"\t]*+)'
_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+[\r\n]*").fullmatch


def escape_stray_quotes(lines: Iterator[str], width: int, sampled: int) -> Iterator[str]:
    """`width` is the number of columns.

    A cell such as "Yes." could be of either kind. It keeps its quotes if one of the first
    `sampled` lines shows that the file's writer quotes nothing.
    """
    (lines,) = tee(lines, 1)
    is_literal = any(islice(map(ne, _escaped(copy(lines), width, False), copy(lines)), sampled))
    return _escaped(lines, width, is_literal)


def _escaped(lines: Iterator[str], width: int, is_literal: bool) -> Iterator[str]:
    for line in lines:
        # Once the writer is known, only a quote that opens a cell could be misread.
        if '"' not in line or (is_literal and line[0] != '"' and '\t"' not in line):
            yield line
        elif span := _quoted_lines(line, lines, width, is_literal):
            yield line
            yield from islice(lines, span - 1)
        else:
            yield '"' + line.rstrip("\r\n").replace('"', '""').replace("\t", '"\t"') + '"\n'


def _quoted_lines(line: str, rest: Iterator[str], width: int, is_literal: bool) -> int:
    """How many lines make up the quoted row that starts at `line`, or 0 if it is not one."""
    if not is_literal and _QUOTED_ROW(line):
        return 1
    if is_literal and line.count("\t") == width - 1 and line.count('"') % 2 == 0:
        return 0
    reader = csv.reader(chain([line], copy(rest)), delimiter="\t", strict=True)
    try:
        row = next(reader)
    except csv.Error:
        return 0
    if reader.line_num == 1:
        cells = line.split("\t")
        return int(len(cells) not in (len(row), width))  # a tab within quotes
    span = [line, *islice(copy(rest), reader.line_num - 1)]
    whole_rows = sum(each.count("\t") == width - 1 for each in span)
    is_row = len(row) >= width and (whole_rows < 2 or any('""' in each for each in span))
    return len(span) * is_row
