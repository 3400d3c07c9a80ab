"""Reads JSON, Parquet or text as blocks of documents, and writes them back with new fields."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import IO, Any, NamedTuple

import numpy as np

from tallygram.errors import TallygramError
from tallygram.execution.tasks import grouped
from tallygram.files import paths as files
from tallygram.files.cells import tsv_cell
from tallygram.files.outputs import compressor
from tallygram.files.paths import STDIN, display_name
from tallygram.filters.criteria import Verdict
from tallygram.libraries import pa, pq
from tallygram.text.inputs import json_lines, parquet_rows, records, utf8
from tallygram.text.inputs.json_arrays import array_items, is_json_array
from tallygram.text.inputs.reader import Reader
from tallygram.text.inputs.sources import Source
from tallygram.text.inputs.utf8 import Origin, line_blocks
from tallygram.text.strings import Strings, as_arrow

_GROUP_BYTES = 16 << 20
_LINE_BREAK = re.compile(r"[\r\n][ \t\r\n]*")


class Copy(NamedTuple):
    """An input, its output, and the formats of both."""

    number: int  # among the files of all the shards
    source: Source
    path: str
    kind: str
    wanted: str

    @classmethod
    def of(cls, number: int, source: Source, path: str, reader: Reader) -> "Copy":
        kind = wanted = reader.line_format(source.path)
        if files.suffix(path) != files.suffix(source.path):
            wanted = replace(reader, input_format=None).line_format(path)
        if kind not in ("json", "parquet", "text"):
            fault = f"filter reads JSON Lines, Parquet and text, not {kind}"
        elif path != STDIN and (kind == "parquet") != (wanted == "parquet"):
            fault = "it and its output must both be Parquet, or neither"
        elif wanted not in ("json", "parquet", "text", "tsv") or (kind, wanted) == ("json", "tsv"):
            fault = f"filter cannot write it as {wanted}; name the output .jsonl"
        else:
            return cls(number, source, path, kind, wanted)
        raise TallygramError(f"{display_name(source.path)}: {fault}")


class DocumentBlock(NamedTuple):
    copy: Copy
    before: int  # how many of the file's documents come earlier
    origin: Origin
    # Lines without their ends, and the bytes that they came from; or an Arrow record batch, twice.
    rows: Any
    stored: Any

    @property
    def size(self) -> int:
        return self.stored.nbytes if self.copy.kind == "parquet" else len(self.stored)


@dataclass(frozen=True)
class BlockCodec:
    text_column: str
    encoding: utf8.Encoding
    # The name and Arrow type of each new field.
    fields: dict[str, str]

    def __post_init__(self) -> None:
        if self.text_column in self.fields:
            raise TallygramError("the new column would replace the text; choose another --column")

    def read(self, copy: Copy) -> Iterator[DocumentBlock]:
        """At least one block, even of an empty file."""
        name, before = copy.source.path, 0
        with files.open_raw(name) as raw:
            read = self._batches if copy.kind == "parquet" else self._lines
            for origin, rows, stored in read(raw, name, copy.kind):
                yield DocumentBlock(copy, before, origin, rows, stored)
                before += len(rows)

    def _lines(self, raw: Any, name: str, kind: str) -> Iterator[tuple[Origin, Any, Any]]:
        with files.decompressed(raw, name) as stream:
            text = self.encoding.open(stream, name)
            if kind != "json":
                utf8.refuse_json_lines(text, name, "give --text-column text")
            blocks = line_blocks(text, Origin(name), self.encoding, 2 * utf8.BLOCK_BYTES)
            if kind == "json" and is_json_array(text.peek(4096)):
                blocks = self._array_as_lines(text, name)
            for block, origin in chain([next(blocks, (b"", Origin(name)))], blocks):
                if kind == "json":
                    lines = [line for line in map(bytes.rstrip, io.BytesIO(block)) if line]
                else:
                    lines = [line.rstrip(b"\r\n") for line in io.BytesIO(block)]
                yield origin, lines, block

    def _array_as_lines(self, stream: IO[bytes], name: str) -> Iterator[tuple[bytes, Origin]]:
        """A line break in JSON is never within a string, so a space can take its place."""
        key = json.dumps(self.text_column)
        for items, origin in array_items(stream, name, self.encoding, as_written=True):
            objects = (item if item[0] == "{" else f"{{{key}: {item}}}" for item in items)
            yield "".join(_LINE_BREAK.sub(" ", each) + "\n" for each in objects).encode(), origin

    def _batches(self, raw: Any, name: str, _kind: str) -> Iterator[tuple[Origin, Any, Any]]:
        parquet = parquet_rows.open_parquet(raw, name)
        schema = parquet.schema_arrow
        self._check_new(schema.names, name)
        batches = parquet_rows.parquet_batches(parquet, name, None)
        first = next(batches, None) or (pa.RecordBatch.from_pylist([], schema), Origin(name))
        for batch, origin in chain([first], batches):
            yield origin, batch, batch

    def texts(self, blocks: list[DocumentBlock]) -> Any:
        """Those of all the blocks, as one Arrow column."""
        if len(blocks) > 1 and all(block.copy.kind == "json" for block in blocks):
            # One parse is far cheaper than many. Only a file's own can name a fault in it, or
            # tell a null from a column that is missing or spelled otherwise.
            lines = [line for block in blocks for line in block.rows]
            with suppress(TallygramError):
                texts = self._texts(blocks[0]._replace(rows=lines, stored=b"\n".join(lines)))
                if not texts.null_count:
                    return texts
        columns = [self._texts(block).cast(pa.large_string()) for block in blocks]
        return columns[0] if len(columns) == 1 else pa.concat_arrays(columns)

    def _texts(self, block: DocumentBlock) -> Any:
        copy, _, origin, rows, stored = block
        if copy.kind == "parquet":
            found = records.field_names(rows.schema)
            (name,) = records.find_columns([self.text_column], found, origin.name)
            return parquet_rows.text_column(records.field(rows, name), name, origin, self.encoding)
        if copy.kind == "text" or not rows:
            return Strings.of_bytes(rows).arrow()
        (texts,) = json_lines.parse_json_lines(stored, origin, [self.text_column], self.encoding)
        json_lines.check_one_to_a_line(len(texts), len(rows), stored, origin)
        for key in self._spellings:
            for line in (line for line in rows if key in line) if key in stored else ():
                record = json.loads(
                    line.decode("utf-8-sig", "replace"), parse_int=str, strict=False
                )
                self._check_new(record, origin.name)
        return texts

    @cached_property
    def _spellings(self) -> set[bytes]:
        return {*self._keys, *(json.dumps(n, ensure_ascii=False).encode() for n in self.fields)}

    @cached_property
    def _keys(self) -> list[bytes]:
        return [json.dumps(name).encode() for name in self.fields]

    def _check_new(self, found: Iterable[str], name: str) -> None:
        for column in sorted(self.fields.keys() & found):
            raise TallygramError(
                f"{display_name(name)} already has a column {column!r}, whose values would be "
                "lost; give the new one another name with --column"
            )

    def encoded(self, block: DocumentBlock, verdict: Verdict) -> Any:
        """The kept documents with their new fields, for `write`."""
        copy, rows, kept = block.copy, block.rows, np.flatnonzero(verdict.is_kept)
        if copy.kind == "parquet":
            for (name, kind), values in zip(self.fields.items(), verdict.columns, strict=True):
                rows = rows.append_column(name, pa.array(values, pa.type_for_alias(kind)))
            # Hugging Face's copy of the schema would lack the new columns.
            notes = {k: v for k, v in (rows.schema.metadata or {}).items() if k != b"huggingface"}
            return rows.replace_schema_metadata(notes).take(as_arrow(kept))
        places = kept.tolist()
        lines = [rows[place] for place in places]
        columns = [[column[place] for place in places] for column in verdict.columns]
        if copy.kind == "text" and copy.wanted == "json":
            objects = ({self.text_column: line.decode()} for line in lines)
            lines = [json.dumps(each, ensure_ascii=False).encode() for each in objects]
        elif copy.wanted == "tsv":
            lines = [tsv_cell(line.decode()).encode() for line in lines]
        for key, values in zip(self._keys, columns, strict=True):
            pairs = zip(lines, values, strict=True)
            if "json" in (copy.kind, copy.wanted):
                lines = [_into_object(line, key, value) for line, value in pairs]
            else:
                lines = [b"%s\t%s" % (line, _cell(value)) for line, value in pairs]
        return compressor(copy.path)(b"\n".join([*lines, b""]))


def write(copy: Copy, pieces: Iterator[Any], target: IO[bytes]) -> None:
    if copy.kind != "parquet":
        target.writelines(pieces)
        return
    first = next(pieces)
    with pq.ParquetWriter(target, first.schema, compression="zstd") as writer:
        for batches in grouped(chain([first], pieces), lambda batch: batch.nbytes, _GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(batches))


def _into_object(line: bytes, key: bytes, value: Any) -> bytes:
    """The line's own bytes are kept, so no number or escape in it is respelled."""
    opening = line[:-1].rstrip()
    if isinstance(value, str):
        spelled = json.dumps(value, ensure_ascii=False).encode()
    else:
        spelled = b"%r" % value if value is not None and math.isfinite(value) else b"null"
    return b"%s%s%s: %s}" % (opening, b"" if opening.endswith(b"{") else b", ", key, spelled)


def _cell(value: Any) -> bytes:
    if isinstance(value, str):
        return tsv_cell(value).encode()
    return b"" if value is None else b"%r" % value
