"""Writes sorted rows as one Parquet file of a store."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal.isal_zlib import crc32 as crc32_of

from tallygram.arrays import I32, I64, Out
from tallygram.files.known_files import remember
from tallygram.files.outputs import write_whole
from tallygram.files.paths import is_remote
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import kernel
from tallygram.store.manifest import TableFile
from tallygram.store.rows import Rows
from tallygram.store.tables import FIRST_KEYS, PAGE_KEYS, footer_start, word_columns
from tallygram.text.strings import as_arrow

# Larger row groups share their dictionaries among more rows; smaller ones are quicker to look in.
GROUP_ROWS = 600_000
# A look-up decodes a group's dictionaries, and one page of each column.
PAGE_ROWS = 1 << 14
# Words that seldom repeat gain nothing from a larger dictionary, which is slow to build and takes
# several times its size to read.
DICTIONARY_BYTES = 3 << 20
_BYTES_PER_ENTRY = 24


def write_table(folder: str, path: str, rows: Rows, values: Mapping[str, Any]) -> TableFile:
    """`values` are the Arrow columns that follow the words."""
    names = word_columns(rows.packing.order)
    word_type = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema(
        [pa.field(name, word_type, nullable=False) for name in names]
        + [pa.field(name, column.type, name == "volumes") for name, column in values.items()]
    )
    first_keys, page_keys, is_searched = [], list[list[str]](), list(values) == ["count"]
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
        max_rows_per_page=PAGE_ROWS if is_searched else GROUP_ROWS,
        write_page_checksum=True,
    ) as writer:
        for start, end, columns in _groups(rows):
            columns += [column[start:end] for column in values.values()]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
            first_keys.append(rows.key(start))
            page_keys += map(rows.key, range(start, end, PAGE_ROWS) if is_searched else ())
        writer.add_key_value_metadata({FIRST_KEYS: json.dumps(first_keys)})
        if is_searched:
            pages = {"rows": PAGE_ROWS, "keys": page_keys}
            writer.add_key_value_metadata({PAGE_KEYS: json.dumps(pages, ensure_ascii=False)})
    data = sink.getvalue()
    write_whole(f"{folder}/{path}", data)
    crc32, footer = crc32_of(data), data[footer_start(data.size, data[-8:].to_pybytes()) :]
    if not is_remote(folder):
        remember(f"{folder}/{path}", crc32)
    first, last = (rows.key(0), rows.key(len(rows) - 1)) if len(rows) else ([], [])
    return TableFile(path, len(rows), data.size, crc32, first, last, crc32_of(footer))


def _groups(rows: Rows) -> Iterator[tuple[int, int, list[Any]]]:
    """Each column has a dictionary of only its own words, since pyarrow writes all it is given."""
    start, numbers, words = 0, np.zeros(len(rows.words), np.int32), rows.words.arrow()
    while left := len(rows) - start:
        size, numbered = -(-left // -(-left // GROUP_ROWS)), []
        # The last words vary most, and so are the likeliest to end the group early.
        for key, shift in map(rows.packing.place, reversed(range(rows.packing.order))):
            indices, used = np.empty((2, size), np.int32)
            keys, offsets = rows.keys[key, start : start + size], rows.words.offsets
            size = _number_words(
                keys, shift, rows.packing.mask, offsets, DICTIONARY_BYTES, numbers, indices, used
            )
            numbered.append((indices, used))
        columns = []
        for indices, used in reversed(numbered):
            dictionary = words.take(as_arrow(used[: indices[:size].max() + 1])).cast(pa.string())
            columns.append(
                pa.DictionaryArray.from_arrays(as_arrow(indices[:size]), dictionary, safe=False)
            )
        yield start, start + size, columns
        start += size


@kernel
def _number_words(
    keys: I64,
    shift: int,
    mask: int,
    word_offsets: I64,
    room: int,
    numbers: Out[I32],
    indices: Out[I32],
    used: Out[I32],
) -> int:
    """Number words by first appearance until they fill `room`, and return the rows done.

    A row's word is `key >> shift & mask`, its number goes in `indices`, and the words in `used`.
    `numbers`, by word, comes and goes zeroed, and meanwhile holds number + 1.
    """
    size = row = 0
    while row < len(keys) and room > 0:
        word = (keys[unsigned(row)] >> shift) & mask
        number = numbers[unsigned(word)]
        if number == 0:
            used[size] = word
            size += 1
            number = numbers[word] = size
            room -= word_offsets[word + 1] - word_offsets[word] + _BYTES_PER_ENTRY
        indices[unsigned(row)] = number - 1
        row += 1
    for word in used[:size]:
        numbers[word] = 0
    return row
