"""Reads named columns of CSV and TSV, in batches of bounded size."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from tallygram.errors import TallygramError
from tallygram.libraries import pa, pc
from tallygram.text.inputs import utf8
from tallygram.text.inputs.records import MOST_TITLE_ROWS, Records, find_columns, match_column
from tallygram.text.inputs.stray_quotes import escape_stray_quotes
from tallygram.text.inputs.utf8 import LONGEST_RECORD, Encoding, Origin, line_blocks
from tallygram.text.strings import Strings

_IsHeader = Callable[[list[str]], object]


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    lines: int  # up to and including the header itself


def candidate_headers(sample: str, delimiter: str) -> Iterator[Header]:
    """Ways to read the first lines as a header: spreadsheets add titles and change separators."""
    for number, line in enumerate(islice(io.StringIO(sample, newline=""), MOST_TITLE_ROWS)):
        delimiters = sorted(dict.fromkeys(delimiter + ",;\t|"), key=lambda d: d not in line)
        for each in delimiters if line.strip() and not line.startswith("sep=") else []:
            yield Header(next(csv.reader([line[:100_000]], delimiter=each)), each, number + 1)


class Delimited:
    """A CSV or TSV file. `is_header` picks its header out from the lines that it starts with."""

    def __init__(
        self, stream: IO[bytes], name: str, encoding: Encoding, kind: str, is_header: _IsHeader
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
        self._origin = origin = Origin(name)
        delimiter = "\t" if kind == "tsv" else ","
        self._blocks = (block.decode() for block, _ in line_blocks(stream, origin, encoding))
        self.sample = next(self._blocks, "")
        headers = list(candidate_headers(self.sample, delimiter)) or [Header([], delimiter, 0)]
        self.header = next((header for header in headers if is_header(header.names)), headers[0])

    def read(self, names: Sequence[str]) -> Iterator[Records]:
        """An empty cell is a null."""
        header, places = self.header, [self.header.names.index(name) for name in names]
        texts = (io.StringIO(text, newline="") for text in chain([self.sample], self._blocks))
        lines: Iterator[str] = islice(chain.from_iterable(texts), header.lines, None)
        if header.delimiter == "\t":
            lines = escape_stray_quotes(lines, len(header.names), self.sample.count("\n"))
        reader = csv.reader(lines, delimiter=header.delimiter, strict=True)
        batch: list[list[str]] = []
        size, start = 0, Origin(self._origin.name, unit="record")
        fewest, most = max(places) + 1, len(header.names)
        try:
            for row in filter(any, reader):
                if len(row) < fewest or any(row[most:]):
                    if not "".join(row).strip():
                        continue
                    raise csv.Error(f"{len(row)} fields, but the header has {most}")
                batch.append([row[place] for place in places])
                size += len(row[places[0]]) + 16
                if size >= utf8.BLOCK_BYTES:
                    yield Records(_cells(batch), start)
                    batch, size, start = [], 0, start.after(len(batch))
        except csv.Error as error:
            raise TallygramError(
                f"{self._origin.after(header.lines + reader.line_num - 1)}: {error}; text that "
                f"holds {header.delimiter!r}, quotes or line breaks must be quoted"
            ) from None
        if batch:
            yield Records(_cells(batch), start)


def read_delimited(
    stream: IO[bytes], name: str, wanted: Sequence[str], encoding: Encoding, kind: str
) -> Iterator[Records]:
    table = Delimited(stream, name, encoding, kind, partial(match_column, wanted[0]))
    if table.header.names:
        yield from table.read(find_columns(wanted, table.header.names, name))


def _cells(rows: list[list[str]]) -> list[Any]:
    return list(map(cell_column, zip(*rows, strict=True)))


def cell_column(cells: Sequence[str]) -> Any:
    """An Arrow column, with a null for each empty cell."""
    column, nulls = Strings.of(cells).arrow(), pa.nulls(len(cells), pa.large_string())
    return pc.if_else(pc.binary_length(column).cast(pa.bool_()), column, nulls)
