"""Reads named columns of JSON, JSON Lines, Parquet, CSV and TSV, in batches of bounded size.

A field within an object or a struct is named like article.body. A key spelled so comes first.
"""

import codecs
import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from tallygram.errors import TallygramError
from tallygram.runtime.files import as_damage, display_name, printable
from tallygram.runtime.libraries import pa, pc, pq
from tallygram.text.inputs import utf8
from tallygram.text.inputs.json_arrays import array_items, is_json_array, json_fault
from tallygram.text.inputs.stray_quotes import escape_stray_quotes
from tallygram.text.inputs.utf8 import LONGEST_RECORD, Encoding, Origin, line_blocks
from tallygram.text.strings import Strings

_MOST_TITLE_ROWS = 20
_IsHeader = Callable[[list[str]], object]
_as_damaged_parquet = partial(
    as_damage, errors=(pa.ArrowException, OSError), fault="is not Parquet, or is cut off or damaged"
)


class Records(NamedTuple):
    """Arrow arrays, one for each column asked for."""

    columns: list[Any]
    origin: Origin


class SparseField(str):
    """The name of a field that any number of JSON records may lack."""


def find_columns(wanted: Sequence[str], found: Sequence[str], name: str) -> list[str]:
    """Each wanted name as the file spells it."""
    spelled = [match_column(column, found) for column in wanted]
    if None in spelled:
        place = spelled.index(None)
        option = "--year-column" if place else "--text-column"
        option = "--by or --metadata-columns" if isinstance(wanted[place], SparseField) else option
        raise TallygramError(
            f"{display_name(name)} has no column {wanted[place]!r}; its columns "
            f"are {', '.join(repr(column[:40]) for column in found[:30]) or 'none'}. "
            f"Name one with {option}"
        )
    return [column for column in spelled if column is not None]


def match_column(wanted: str, found: Sequence[str]) -> str | None:
    alike = [column for column in found if column.strip().casefold() == wanted.casefold()]
    return wanted if wanted in found else alike[0] if len(alike) == 1 else None


def field_names(schema: Any) -> list[str]:
    """The names of an Arrow schema's columns, and of the fields within them."""
    names = [each.name for each in schema]
    for each in schema:
        if pa.types.is_struct(each.type):
            names += [f"{each.name}.{name}" for name in field_names(each.type)]
    return list(dict.fromkeys(names))


def field(batch: Any, name: str) -> Any:
    """The column of a record batch that has one of its `field_names`."""
    return next(_fields_named(batch.schema, batch.columns, name))


def _fields_named(fields: Any, columns: list[Any], name: str) -> Iterator[Any]:
    pairs = list(zip(fields, columns, strict=True))
    yield from (column for each, column in pairs if each.name == name)
    for each, column in pairs:
        if pa.types.is_struct(each.type) and name.startswith(each.name + "."):
            yield from _fields_named(each.type, column.flatten(), name[len(each.name) + 1 :])


def read_json_lines(
    stream: IO[bytes], origin: Origin, wanted: Sequence[str], encoding: Encoding
) -> Iterator[Records]:
    """Reads one array too, of objects or of texts."""
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
    if not origin.uncounted_bytes and is_json_array(buffered.peek(4096)):
        for items, start in array_items(buffered, origin.name, encoding):
            objects = [item if isinstance(item, dict) else {wanted[0]: item} for item in items]
            yield Records(_json_columns(objects, start.after, wanted, encoding), start)
        return
    for block, start in line_blocks(buffered, origin, encoding, 2 * utf8.BLOCK_BYTES):
        yield Records(parse_json_lines(block, start, wanted, encoding), start)


def parse_json_lines(
    block: bytes, origin: Origin, wanted: Sequence[str], encoding: Encoding
) -> list[Any]:
    """One value for each line that is not blank."""
    import pyarrow.json

    sample = next((record for _, record in json_records(block, origin) if record), {})
    sample = _flattened(sample, max(name.count(".") for name in wanted))
    types = {name: pa.int64() if type(sample.get(name)) is int else pa.string() for name in wanted}
    schema = pa.schema(_json_type(types | {wanted[0]: pa.string()}))
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        arrays = [column.combine_chunks() for column in table.columns]
        named = ([*_fields_named(schema, arrays, name)] for name in wanted)
        columns = [pc.coalesce(*each) if len(each) > 1 else each[0] for each in named]
        columns[0].validate(full=True)
        if all(column.null_count < len(column) for column in columns):
            return columns
    except pa.ArrowInvalid:
        pass
    # Arrow cannot say which line is at fault, or what the columns are called.
    records = list(json_records(block, origin))
    if not records:
        return [pa.array([], pa.string()) for _ in wanted]
    objects = [record for _, record in records]
    return _json_columns(objects, lambda row: records[row][0], wanted, encoding)


def _json_type(types: dict[str, Any]) -> Any:
    """A struct in which each dotted name is both a key and a path."""
    inner: dict[str, dict[str, Any]] = {}
    for name, kind in types.items():
        if "." in name:
            head, _, rest = name.partition(".")
            inner.setdefault(head, {})[rest] = kind
    return pa.struct({head: _json_type(fields) for head, fields in inner.items()} | types)


def _flattened(record: dict[str, Any], depth: int) -> dict[str, Any]:
    """With the fields of its objects under dotted names too, down to `depth`."""
    if not depth:
        return record
    nested = {
        f"{key}.{name}": value
        for key, inner in record.items()
        if isinstance(inner, dict)
        for name, value in _flattened(inner, depth - 1).items()
    }
    return record | {name: value for name, value in nested.items() if record.get(name) is None}


def _json_columns(
    objects: list[dict[str, Any]],
    origin_of: Callable[[int], Origin],
    wanted: Sequence[str],
    encoding: Encoding,
) -> list[Any]:
    depth = max(name.count(".") for name in wanted)
    rows = [_flattened(record, depth) for record in objects]
    found = dict.fromkeys(chain.from_iterable(rows))
    # A null in place of an object stands for each of its fields.
    nulls = tuple(f"{key}." for key, value in rows[0].items() if value is None)
    found |= {name: None for name in wanted if name.startswith(nulls)}
    sparse = [name for name in wanted if isinstance(name, SparseField)]
    found |= {name: None for name in sparse if match_column(name, [*found]) is None}
    if any(match_column(name, [*found]) is None for name in wanted):
        found |= _flattened(objects[0], depth + 2)  # for the message to offer
    names = find_columns(wanted, [*found], origin_of(0).name)
    texts, *others = ([row.get(name) for row in rows] for name in names)
    try:
        column = pa.array(texts, pa.string())
    except (pa.ArrowException, UnicodeError, OverflowError):
        texts = [_json_text(text, names[0], origin_of(n), encoding) for n, text in enumerate(texts)]
        column = pa.array(texts, pa.string())
    spelled = (
        [value if value is None else printable(str(value)) for value in values] for values in others
    )
    return [column, *(pa.array(values, pa.string()) for values in spelled)]


def check_one_to_a_line(objects: int, lines: int, block: bytes, origin: Origin) -> None:
    """Arrow also takes objects that share a line or span several."""
    if objects != lines:
        list(json_records(block, origin))


def json_records(block: bytes, origin: Origin) -> Iterator[tuple[Origin, dict[str, Any]]]:
    for number, line in enumerate(io.BytesIO(block)):
        if not line.strip():
            continue
        try:
            record = json.loads(line.removeprefix(codecs.BOM_UTF8).decode())
            fault = "" if isinstance(record, dict) else f"found a {type(record).__name__}"
        except (ValueError, RecursionError) as error:
            fault = json_fault(error)
        if fault:
            raise TallygramError(
                f"{origin.after(number)}: not JSON Lines ({fault}); "
                "each line must be one JSON object, or the whole file one array of them"
            )
        yield origin.after(number), record


def _json_text(value: object, column: str, origin: Origin, encoding: Encoding) -> str | None:
    if value is None:
        return None
    if isinstance(value, dict) and value:
        raise TallygramError(
            f"{origin}: {column!r} holds an object, not text; name one of its fields, "
            f"as in {f'{column}.{next(iter(value))}'!r}"
        )
    if not isinstance(value, str):
        raise TallygramError(f"{origin}: {column!r} holds a {type(value).__name__}, not text")
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16", encoding.errors)
    except UnicodeError as error:  # half of an escaped surrogate pair
        raise encoding.fault(error, origin) from None


def open_parquet(file: Any, name: str) -> Any:
    with _as_damaged_parquet(name):
        return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def parquet_batches(
    parquet: Any, name: str, columns: Sequence[str] | None, groups: range | None = None
) -> Iterator[tuple[Any, Origin]]:
    groups = range(parquet.num_row_groups) if groups is None else groups
    before = sum(parquet.metadata.row_group(group).num_rows for group in range(groups.start))
    origin = Origin(name, before + 1, "row")
    with _as_damaged_parquet(name):
        for group in groups:
            described = parquet.metadata.row_group(group)
            row_bytes = max(described.total_byte_size // max(described.num_rows, 1), 64)
            rows = max(4 * utf8.BLOCK_BYTES // row_bytes, 1)
            for batch in parquet.iter_batches(rows, [group], columns, use_threads=False):
                yield batch, origin
                origin = origin.after(len(batch))


def read_parquet(
    file: Any, name: str, wanted: Sequence[str], encoding: Encoding, groups: range | None
) -> Iterator[Records]:
    parquet = open_parquet(file, name)
    names = find_columns(wanted, field_names(parquet.schema_arrow), name)
    for batch, origin in parquet_batches(parquet, name, [*dict.fromkeys(names)], groups):
        texts = text_column(field(batch, names[0]), names[0], origin, encoding)
        yield Records([texts, *(field(batch, other) for other in names[1:])], origin)


def text_column(column: Any, name: str, origin: Origin, encoding: Encoding) -> Any:
    """Parquet does not promise valid UTF-8, even in a string column."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not any(word in str(kind).split("<")[0] for word in ("string", "binary", "null")):
        raise TallygramError(f"{display_name(origin.name)}: {name!r} holds {kind}, not text")
    column = column.cast(kind).cast(pa.large_binary())
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:
        values = [
            value and encoding.checked(value, origin.after(row))
            for row, value in enumerate(column.to_pylist())
        ]
        return pa.array(values, pa.large_binary()).cast(pa.large_string())


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    lines: int  # up to and including the header itself


def candidate_headers(sample: str, delimiter: str) -> Iterator[Header]:
    """Ways to read the first lines as a header: spreadsheets add titles and change separators."""
    for number, line in enumerate(islice(io.StringIO(sample, newline=""), _MOST_TITLE_ROWS)):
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
