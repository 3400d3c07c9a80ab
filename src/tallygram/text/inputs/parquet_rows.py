"""Reads named columns of a Parquet file, in batches of bounded size."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from tallygram.errors import TallygramError
from tallygram.files.paths import as_damage, display_name
from tallygram.libraries import pa, pq
from tallygram.text.inputs import utf8
from tallygram.text.inputs.records import Records, field, field_names, find_columns, joined_texts
from tallygram.text.inputs.utf8 import Encoding, Origin

_as_damaged_parquet = partial(
    as_damage, errors=(pa.ArrowException, OSError), fault="is not Parquet, or is cut off or damaged"
)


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
                yield _without_views(batch), origin
                origin = origin.after(len(batch))


def _without_views(batch: Any) -> Any:
    """Arrow cannot yet pick rows out of its string_view and binary_view."""
    fields = [each.with_type(_plain(each.type)) for each in batch.schema]
    schema = pa.schema(fields, batch.schema.metadata)
    return batch if schema == batch.schema else batch.cast(schema)


def _plain(kind: Any) -> Any:
    if "_view" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_plain(each.type)) for each in kind])
    if pa.types.is_map(kind):
        return pa.map_(_plain(kind.key_type), _plain(kind.item_type))
    if hasattr(kind, "value_field"):
        return pa.large_list(kind.value_field.with_type(_plain(kind.value_type)))
    views = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
    return views.get(str(kind), kind)


def read_parquet(
    file: Any, name: str, wanted: Sequence[str], encoding: Encoding, groups: range | None
) -> Iterator[Records]:
    parquet = open_parquet(file, name)
    names = find_columns(wanted, field_names(parquet.schema_arrow), name)
    stored = [_stored_name(each, parquet) for each in names]
    for batch, origin in parquet_batches(parquet, name, [*dict.fromkeys(stored)], groups):
        texts = text_column(field(batch, names[0]), names[0], origin, encoding)
        yield Records([texts, *(field(batch, other) for other in names[1:])], origin)


def _stored_name(name: str, parquet: Any) -> str:
    """Parquet has other names for what lies within a list, so the whole list is read."""
    paths = [f"{column.path}." for column in parquet.schema]
    while "." in name and not any(path.startswith(f"{name}.") for path in paths):
        name = name.rpartition(".")[0]
    return name


def text_column(column: Any, name: str, origin: Origin, encoding: Encoding) -> Any:
    """Parquet does not promise valid UTF-8, even in a string column."""
    column = joined_texts(column)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if not any(word in str(kind).split("<")[0] for word in ("string", "binary", "null")):
        inner = field_names([pa.field(name, kind)])[1:]
        way_out = f"; name one of {', '.join(inner[:30])}" * bool(inner)
        raise TallygramError(
            f"{display_name(origin.name)}: {name!r} holds {kind}, not text{way_out}"
        )
    column = column.cast(kind).cast(pa.large_binary())
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:
        values = [
            value and encoding.checked(value, origin.after(row))
            for row, value in enumerate(column.to_pylist())
        ]
        return pa.array(values, pa.large_binary()).cast(pa.large_string())
