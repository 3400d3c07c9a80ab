"""Reads the n-grams and counts of JSON Lines, or of one JSON array of objects."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.json

from tallygram.errors import TallygramError
from tallygram.formats.counts.columns import Columns, as_lines, word_text
from tallygram.text.inputs.json_arrays import array_items, is_json_array
from tallygram.text.inputs.json_lines import json_records
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.utf8 import Encoding, Origin, line_blocks


def read_json(
    stream: Any, origin: Origin, columns: Columns, encoding: Encoding
) -> Iterator[Passage]:
    """Each block chooses its own columns, since Spark leaves out the key of a null."""

    def lines(names: list[str], column: Callable[[str], Any], start: Origin) -> Passage:
        *words, count = (names[place] for place in columns.required(names, origin.name))
        texts = [word_text(column(name), name, start, encoding) for name in words]
        return as_lines([*texts, column(count)], start)

    def of_objects(objects: list[Any], start: Origin) -> Passage:
        if not all(isinstance(each, dict) for each in objects):
            raise TallygramError(f"{start}: each record must be an object with named fields")
        names = list(dict.fromkeys(chain.from_iterable(objects)))
        return lines(names, lambda name: _column(objects, name, start), start)

    def of_block(block: bytes, start: Origin) -> Passage:
        # Arrow takes text such as 2020-01-01 for a date, and cannot say which line is at fault.
        with suppress(pa.ArrowException, TallygramError):
            options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
            table = pyarrow.json.read_json(pa.BufferReader(block), options)
            return lines(table.column_names, lambda name: table[name].combine_chunks(), start)
        return of_objects([record for _, record in json_records(block, start)], start)

    if is_json_array(stream.peek(4096)):
        return (of_objects(*batch) for batch in array_items(stream, origin.name, encoding))
    return (of_block(*block) for block in line_blocks(stream, origin, encoding) if block[0].strip())


def _column(objects: list[dict[str, Any]], name: str, origin: Origin) -> Any:
    values = [each.get(name) for each in objects]
    try:
        if any(isinstance(value, list | dict) for value in values):
            return pa.array(values, pa.list_(pa.string()))
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    except (pa.ArrowException, UnicodeError):
        raise TallygramError(
            f"{origin} or a later one: {name!r} must hold text, or else lists of tokens"
        ) from None
