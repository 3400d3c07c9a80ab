"""Reads a file's lines, or its table's texts with the other columns, in batches."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple, Unpack

from tallygram.errors import TallygramError
from tallygram.files.paths import as_damage, decompressed, display_name, is_remote, open_raw
from tallygram.libraries import pa
from tallygram.options import RowReading
from tallygram.text.inputs.formats import TABLES
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.utf8 import Origin, line_blocks, refuse_json_lines
from tallygram.text.inputs.workbooks import as_csv
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.tokenizer import Tokenizer

_JSON_ROWS = 10_000


class TextRows(NamedTuple):
    texts: Strings
    # Arrow arrays by name. Cells of CSV and TSV stay text, so that "007" does.
    others: dict[str, Any]


@contextmanager
def text_rows(
    path: str, tokenizer: Tokenizer, **reading: Unpack[RowReading]
) -> Iterator[tuple[Iterator[TextRows], bool]]:
    """Also says if it is a pipe, whose writer may wait for each answer before it sends more."""
    if " " in path and not is_remote(path) and not os.path.exists(path):
        raise TallygramError(
            f"no such file: {path}; to score that text itself, pipe it in with echo"
        )
    reader = Reader.of(tokenizer, **reading)
    with open_raw(path) as raw, decompressed(raw, display_name(path)) as stream:
        is_pipe, kind = not raw.seekable(), reader.line_format(path)
        if kind in TABLES:
            yield _table_rows(stream, path, kind, reader), is_pipe
            return
        if kind != "text":
            raise TallygramError(
                f"{display_name(path)} is {kind}, and has no lines or rows to score one by one; "
                "`perplexity` reads it whole, and --input-format text takes its lines as they are"
            )
        if reader.text_column:
            raise TallygramError(
                f"{display_name(path)} is plain text and has no columns; if it is a table, "
                "say which kind with --input-format"
            )
        text = reader.encoding.open(stream, path)
        if not reader.input_format:
            refuse_json_lines(text, path, "give --input-format jsonl, or score it with `filter`")
        blocks = line_blocks(text, Origin(path), reader.encoding, promptly=is_pipe)
        lines = (tokenizer.lines(Strings.of_bytes([block])).texts for block, _ in blocks)
        yield (TextRows(texts, {}) for texts in lines), is_pipe


def free_name(name: str, taken: list[str]) -> str:
    """For a table's column, beside the columns of a result."""
    return f"input_{name}" if name.lower() in taken else name


def _table_rows(stream: IO[bytes], path: str, kind: str, reader: Reader) -> Iterator[TextRows]:
    from tallygram.text.inputs import delimited, parquet_rows, records

    wanted, encoding = reader.text_column or "text", reader.encoding
    if kind in ("csv", "tsv", "xlsx"):
        text = as_csv(stream, path, wanted) if kind == "xlsx" else encoding.open(stream, path)
        is_header = partial(records.match_column, wanted)
        table = delimited.Delimited(text, path, encoding, kind, is_header)
        found = table.header.names
        (name,) = records.find_columns([wanted], found, path)
        # Spreadsheets leave empty columns at the right.
        while not found[-1]:
            found = found[:-1]
        if len(set(found)) < len(found):
            raise TallygramError(f"{display_name(path)} has two columns of one name; rename one")
        others = [other for other in found if other != name]
        for (texts, *cells), _ in table.read([name, *others]):
            yield TextRows(Strings.of_arrow(texts), dict(zip(others, cells, strict=True)))
        return
    if kind == "json":
        batches = _json_batches(encoding.open(stream, path), path)
    else:
        batches = parquet_rows.parquet_batches(parquet_rows.open_parquet(stream, path), path, None)
    for batch, origin in batches:
        (name,) = records.find_columns([wanted], records.field_names(batch.schema), path)
        texts = parquet_rows.text_column(records.field(batch, name), name, origin, encoding)
        columns = zip(batch.schema.names, batch.columns, strict=True)
        yield TextRows(Strings.of_arrow(texts), {n: cells for n, cells in columns if n != name})


def _json_batches(stream: IO[bytes], path: str) -> Iterator[tuple[Any, Origin]]:
    """Read whole, since any record may add a column."""
    import pyarrow.json

    with as_damage(path, (pa.ArrowException,), "is not JSON Lines with one type in each column"):
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=1 << 26)
        table = pyarrow.json.read_json(pa.BufferReader(stream.read()), options)
    origin = Origin(path, unit="record")
    for batch in table.to_batches(_JSON_ROWS):
        yield batch, origin
        origin = origin.after(len(batch))
