"""Takes the quoting off delimited lines, and puts tabs between their cells.

Spreadsheets, DuckDB and pandas double a quote within a quoted cell, and Spark puts a backslash
before it. SRILM and our own exports quote nothing, so between tabs a quote may be a token like any
other. The first block that can be read in only one of these ways decides for the rest of its file.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from tallygram.errors import TallygramError, warn
from tallygram.files.paths import display_name
from tallygram.text.inputs.utf8 import Origin

_SPARKS_NAME = re.compile(r"part-\d+-[\w-]+-c\d+\.[^\\/]*$").search


class _Style(NamedTuple):
    """In `content`, % stands for the characters that a cell cannot hold."""

    content: bytes
    unescaped: Callable[[bytes], bytes]


_DOUBLED = _Style(rb'[^"%]*+(?:""[^"%]*+)*+', lambda cell: cell.replace(b'""', b'"'))
_BACKSLASHED = _Style(
    rb'[^"\\%]*+(?:\\[^%\0][^"\\%]*+)*+', partial(re.compile(rb'\\(["\\])').sub, lambda m: m[1])
)


class Unquoter:
    """For the blocks of one file, in order. A line break within a cell becomes a CR."""

    def __init__(self, name: str, delimiter: bytes = b"\t", is_quoted: bool = False) -> None:
        self._name, self._delimiter = name, delimiter
        self._styles = [_BACKSLASHED, _DOUBLED] if _SPARKS_NAME(name) else [_DOUBLED, _BACKSLASHED]
        self._is_quoted = is_quoted or delimiter != b"\t"
        self.is_literal = False

    def plain(self, block: bytes, origin: Origin) -> bytes:
        if self._delimiter != b"\t":
            block = block.replace(b"\t", b" ")
        if self.is_literal or b'"' not in block:
            return block.replace(self._delimiter, b"\t")
        faults = []
        for style in self._styles:
            pieces = _quoted_cell(style, self._delimiter).split(block)
            if (fault := self._misfit(pieces)) is None:
                return self._unquoted(block, pieces, style)
            faults.append(fault)
        if self._is_quoted:
            raise TallygramError(
                f"{origin.after(max(faults))}: a quoted cell is not closed, or has a bare quote "
                "inside; quote all the cells in one way, with each inner quote doubled"
            )
        self.is_literal = True
        return block

    def _misfit(self, pieces: list[bytes]) -> int | None:
        """The line of a quote that cannot be quoting. Every second piece is a quoted cell."""
        rest = b"x".join(pieces[::2])
        if self._is_quoted:
            stray = re.search(rb'"(?<![^%s\n]")' % re.escape(self._delimiter), rest)
            return stray and rest.count(b"\n", 0, stray.start())
        # No n-gram has a space at its edge, so that is a line such as: " Yes "
        simple = (cell for cell in pieces[1::2] if b'"' not in cell)
        is_literal = b'"' in rest or any(cell != cell.strip() for cell in simple)
        return 0 if is_literal else None

    def _unquoted(self, block: bytes, pieces: list[bytes], style: _Style) -> bytes:
        rest, cells = pieces[::2], pieces[1::2]
        if any(b'"' in cell for cell in cells):
            self._styles, self._is_quoted = [style], True
        elif not self._is_quoted and not _have_cause(cells, b"".join(rest)):
            if all(b"," in cell for cell in cells) and b"," not in b"".join(rest):
                warn(
                    f"the quotes in {display_name(self._name)} were kept as text; if a spreadsheet "
                    "put them round the cells with commas, save the file as CSV"
                )
            return block
        pieces[::2] = [piece.replace(self._delimiter, b"\t") for piece in rest]
        pieces[1::2] = [style.unescaped(cell).replace(b"\n", b"\r") for cell in cells]
        return b"".join(pieces)


def _have_cause(cells: list[bytes], rest: bytes) -> bool:
    """Whether a program would have quoted just these cells, which hold no quote themselves.

    R quotes all text, and DuckDB and Spark what could pass for a comment.
    """
    return not re.search(rb"[^-+.\deE\s]", rest) or all(b"#" in cell for cell in cells)


@cache
def _quoted_cell(style: _Style, delimiter: bytes) -> re.Pattern[bytes]:
    content = style.content.replace(b"%", rb"\t\n" if delimiter == b"\t" else b"")
    edge = re.escape(delimiter) + rb"\r\n"
    return re.compile(rb'"(?<![^%s]")(%s)"(?![^%s])' % (edge, content, edge))
