"""Reads named fields of JSON Lines, or of one JSON array, in batches of bounded size."""

import codecs
import io
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import IO, Any

from tallygram.errors import TallygramError
from tallygram.files.paths import printable
from tallygram.libraries import pa, pc
from tallygram.text.inputs import utf8
from tallygram.text.inputs.json_arrays import array_items, is_json_array, json_fault
from tallygram.text.inputs.records import (
    BETWEEN_TEXTS,
    Records,
    SparseField,
    fields_named,
    find_columns,
    match_column,
)
from tallygram.text.inputs.utf8 import Encoding, Origin, line_blocks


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
        named = ([*fields_named(schema, arrays, name)] for name in wanted)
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
        for name, value in _inner_fields(inner, depth - 1).items()
    }
    return record | {name: value for name, value in nested.items() if record.get(name) is None}


def _inner_fields(value: Any, depth: int) -> dict[str, Any]:
    """Of a list of objects, each field is a list."""
    if isinstance(value, dict):
        return _flattened(value, depth)
    if not isinstance(value, list):
        return {}
    items = [_flattened(item, depth) for item in value if isinstance(item, dict)]
    return {name: [item.get(name) for item in items] for name in {n: 0 for i in items for n in i}}


def _json_columns(
    objects: list[dict[str, Any]],
    origin_of: Callable[[int], Origin],
    wanted: Sequence[str],
    encoding: Encoding,
) -> list[Any]:
    depth = max(name.count(".") for name in wanted)
    rows = [_flattened(record, depth) for record in objects]
    found = dict.fromkeys(chain.from_iterable(rows))
    # A null or an empty list in place of an object stands for each of its fields.
    nulls = tuple(f"{key}." for key, value in rows[0].items() if value in (None, []))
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


def _json_text(
    value: object, column: str, origin: Origin, encoding: Encoding, is_inner: bool = False
) -> str | None:
    if value is None:
        return None
    if isinstance(value, list):
        # A message may be in parts, of which some are pictures or calls.
        items = (i.get("text") if is_inner and isinstance(i, dict) else i for i in value)
        texts = (_json_text(item, column, origin, encoding, True) for item in items)
        return BETWEEN_TEXTS.join(filter(None, texts))
    if isinstance(value, dict) and value:
        likeliest = next(key for key in ("content", "text", "value", *value) if key in value)
        raise TallygramError(
            f"{origin}: {column!r} holds an object, not text; name one of its fields, "
            f"as in {f'{column}.{likeliest}'!r}"
        )
    if not isinstance(value, str):
        kind = "list of " * is_inner + type(value).__name__
        raise TallygramError(f"{origin}: {column!r} holds a {kind}, not text")
    try:
        return value.encode("utf-16", "surrogatepass").decode("utf-16", encoding.errors)
    except UnicodeError as error:  # half of an escaped surrogate pair
        raise encoding.fault(error, origin) from None
