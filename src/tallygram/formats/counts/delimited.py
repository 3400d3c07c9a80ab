"""Reads the n-grams and counts of a CSV or TSV file, with a header or without."""

import ast
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallygram.errors import TallygramError
from tallygram.files.cells import unguarded
from tallygram.formats.counts.columns import Columns, as_lines, is_count, word_text
from tallygram.formats.counts.quoted_cells import Unquoter
from tallygram.text.inputs.delimited import Header, candidate_headers
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.utf8 import Encoding, Origin, line_blocks
from tallygram.text.strings import Strings, as_numpy

# A list of tokens as Python, JSON or DuckDB writes it into a cell.
LIST = r"[\[(]\S.*[\])]"
_TOKENS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,\s][^,]*""").findall
_HAS_THOUSANDS = re.compile(r"(?:.* )?\d{1,3}(?:,\d{3})+\s*|\d{1,3}(?:,\d{3})+ .*").fullmatch
_IS_EMPTY = re.compile(r"(?:sep=)?[\s,;|]*").fullmatch
_BESIDE_COUNT = re.compile(r'([\t,;|])[ "]*\d[\d.eE+]*[ ",;|]*$|^[ "]*\d+[ "]*([\t,;|])').search


class _Layout(NamedTuple):
    header: Header
    has_names: bool  # else the header only repeats the first row
    places: list[int]


def blocks_of_rows(
    stream: IO[bytes], origin: Origin, encoding: Encoding
) -> Iterator[tuple[bytes, Origin]]:
    """With LF after each row, however the file ends them."""
    for block, start in line_blocks(stream, origin, encoding):
        yield (
            block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block,
            start,
        )


def read_delimited(
    stream: IO[bytes], origin: Origin, columns: Columns, encoding: Encoding
) -> Iterator[Passage]:
    blocks = blocks_of_rows(stream, origin, encoding)
    first, _ = next(blocks, (b"", origin))
    if not first.strip():
        return
    header, has_names, places = _layout(first.decode(), origin, columns)
    *above, rest = (first + b"\n" * (not first.endswith(b"\n"))).split(b"\n", header.lines)
    is_quoted = has_names and above[-1].startswith(b'"')
    unquoter, has_lists = Unquoter(origin.name, header.delimiter.encode(), is_quoted), None
    for block, start in chain([(rest, origin.after(header.lines))], blocks):
        *words, counts = _cells(unquoter.plain(block, start), header, places, start)
        if has_names and header.delimiter != "\t":
            words = list(map(unguarded, words))
        has_lists = _are_lists(words) if has_lists is None else has_lists
        if has_lists:
            words = [word_text(_parsed_lists(words[0], start), "", start, encoding)]
        yield as_lines([*words, counts], start)


def _layout(sample: str, origin: Origin, columns: Columns) -> _Layout:
    candidates = list(candidate_headers(sample, "\t"))
    # Numbers fit any row, so with those the first row alone may be the header.
    named = Columns(
        *(tuple(n for n in given if not re.fullmatch(r"[\d,]+", n)) for given in columns)
    )
    for header in candidates:
        places = columns.among(header.names) if named.among(header.names) else []
        if places and not is_count(header.names[places[-1]]):
            return _Layout(header, True, places)
    rows = enumerate(sample.split("\n", 99))
    above, line = next(((n, row) for n, row in rows if not _IS_EMPTY(row)), (0, ""))
    beside = None if "\t" in line else _BESIDE_COUNT(line)
    delimiter = beside[1] or beside[2] if beside else (candidates or [Header([], ",", 0)])[0][1]
    plain = Unquoter(origin.name, delimiter.encode()).plain(line.encode(), origin)
    cells = plain.decode().split("\t")
    cells = cells[:2] if not any(columns) and not any(cells[2:]) else cells
    if delimiter == "," and all(map(_HAS_THOUSANDS, sample.strip().split("\n", 99)[:99])):
        raise TallygramError(
            f"{origin}: the comma in {line[:80]!r} may be within a count; write counts without "
            "one, or put the header ngram,count above"
        )
    if cells == ["0", "1"]:
        raise TallygramError(
            f"{origin}: 0 and 1 may be pandas's names for the columns; "
            "if so write ngram and count there, and if not move that row down"
        )
    if not any(columns) and len(cells) == 2 and any(map(is_count, cells)):
        return _Layout(
            Header(cells, delimiter, above), False, [0, 1] if is_count(cells[1]) else [1, 0]
        )
    places = columns.required(cells, origin.name)
    has_names = re.match(r"\s*[^-+\d\s]", cells[places[-1]]) is not None
    return _Layout(Header(cells, delimiter, above + has_names), has_names, places)


def _cells(block: bytes, header: Header, places: list[int], origin: Origin) -> list[Any]:
    """These columns of lines with tabs between their cells. A short row's are empty."""
    lines = pc.split_pattern(Strings.of_bytes([block]).arrow(), "\n").flatten()
    rows = pc.split_pattern(lines, "\t")
    cells = Strings.joined([Strings.of_arrow(rows.flatten()), Strings.of([""])])
    starts, ends = (offsets := as_numpy(rows.offsets))[:-1], offsets[1:]
    beyond = np.minimum(starts + len(header.names), ends)
    if len(long := np.flatnonzero(cells.offsets[ends] > cells.offsets[beyond])):
        raise TallygramError(
            f"{origin.after(long[0])}: {ends[long[0]] - starts[long[0]]} fields, but the "
            f"first row has {len(header.names)}; text that "
            f"holds {header.delimiter!r}, quotes or line breaks must be quoted"
        )
    return [
        cells.take(np.where(starts + place < ends, starts + place, len(cells) - 1)).arrow()
        for place in places
    ]


def _are_lists(words: list[Any]) -> bool:
    """Cells such as [CLS] are tokens, unless some show that they are lists."""
    cells = Strings.of_arrow(words[0])
    if len(words) > 1 or not cells.slice(0, min(len(cells), 9)).matching(f"^{LIST}$").any():
        return False
    is_sure = cells.matching(r"""^.['"]|\S, |\S,['"]""").any()
    return bool(is_sure and cells.matching(rf"^(?:{LIST}|\s*)$").all())


def _parsed_lists(column: Any, origin: Origin) -> Any:
    lists: list[list[str]] = []
    try:
        for cell in column.to_pylist():
            if cell.strip() and cell[0] + cell[-1] not in ("[]", "()"):
                raise ValueError
            lists.append(list(map(_token, _TOKENS(cell[1:-1]))))
        return pa.array(lists, pa.list_(pa.string()))
    except (ValueError, SyntaxError):
        raise TallygramError(
            f"{origin.after(len(lists))}: expected a list of tokens, as the other rows have"
        ) from None


def _token(spelled: str) -> str:
    if spelled[0] not in "'\"":
        return spelled
    if "\\" not in spelled:
        return spelled[1:-1]
    return json.loads(spelled) if spelled[0] == '"' else ast.literal_eval(spelled)
