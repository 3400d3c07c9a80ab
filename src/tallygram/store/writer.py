"""Sorted rows in, one Parquet file of a store out."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tallygram.runtime.arrays import I32, I64, Out, spans
from tallygram.runtime.intrinsics import unsigned
from tallygram.runtime.jit import kernel
from tallygram.runtime.outputs import write_whole
from tallygram.store.manifest import TableFile
from tallygram.store.rows import Rows
from tallygram.store.tables import FIRST_KEYS, word_columns
from tallygram.text.strings import as_arrow

# Larger row groups share their dictionaries among more rows; smaller ones are quicker to look in.
GROUP_ROWS = 600_000


def write_table(folder: str, path: str, rows: Rows, values: Mapping[str, Any]) -> TableFile:
    """`values` are the Arrow columns that follow the words."""
    names = word_columns(rows.packing.order)
    word_type = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(
        [pa.field(name, word_type, nullable=False) for name in names]
        + [pa.field(name, column.type, name == "volumes") for name, column in values.items()]
    )
    group_count = max(-(-len(rows) // GROUP_ROWS), 1)
    groups = spans(len(rows), max(-(-len(rows) // group_count), 1))
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        # Without Arrow's own schema, every reader sees plain strings and not categories.
        store_schema=False,
        write_statistics=[names[0], *values],
        write_batch_size=1 << 16,
        dictionary_pagesize_limit=1 << 30,
        max_rows_per_page=GROUP_ROWS,
        write_page_checksum=True,
    ) as writer:
        for start, end in groups:
            columns = [_encode(rows, position, start, end) for position in range(len(names))]
            columns += [column[start:end] for column in values.values()]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
        first_keys = [rows.key(start) for start, _ in groups]
        writer.add_key_value_metadata({FIRST_KEYS: json.dumps(first_keys)})
    data = sink.getvalue()
    write_whole(f"{folder}/{path}", data)
    first, last = (rows.key(0), rows.key(len(rows) - 1)) if len(rows) else ([], [])
    return TableFile(path, len(rows), data.size, zlib.crc32(data), first, last)


def _encode(rows: Rows, position: int, start: int, end: int) -> Any:
    """A column with a dictionary of only its own words, since pyarrow writes all it is given."""
    key, shift = rows.packing.place(position)
    indices, used = np.empty(end - start, np.int32), np.empty(end - start + 1, np.int32)
    numbers = np.zeros(len(rows.words), np.int32)
    size = _number_words(
        rows.keys[key, start:end], shift, rows.packing.mask, numbers, indices, used
    )
    dictionary = rows.words.arrow().take(as_arrow(used[:size])).cast(pa.string())
    return pa.DictionaryArray.from_arrays(as_arrow(indices), dictionary, safe=False)


@kernel
def _number_words(
    keys: I64, shift: int, mask: int, numbers: Out[I32], indices: Out[I32], used: Out[I32]
) -> int:
    """Number words by first appearance. `numbers` holds number + 1, or 0 if not yet seen."""
    size = 0
    for row in range(len(keys)):
        word = unsigned((keys[row] >> shift) & mask)
        number = numbers[word]
        if number == 0:
            used[size] = word
            size += 1
            number = numbers[word] = size
        indices[row] = number - 1
    return size
