"""Reads a file of any supported format, or a part of one, as passages."""

import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import numpy as np

from tallygram.errors import TallygramError
from tallygram.runtime import files
from tallygram.text import cuts, decoding
from tallygram.text.dating import year_in_path, years_in_column
from tallygram.text.decoding import UTF8, Encoding, Origin
from tallygram.text.passages import WHOLE, Passage, coalesced, cut_stream, from_records, null_flags
from tallygram.text.sources import Source, is_hidden, walk
from tallygram.text.strings import Strings
from tallygram.text.tokenizer import Tokenizer

_FORMATS = {
    ".jsonl": "json", ".ndjson": "json", ".json": "json", ".parquet": "parquet", ".csv": "csv",
    ".tsv": "tsv", ".zip": "zip", ".tar": "tar", ".tgz": "tar", ".txz": "tar", ".tbz2": "tar",
}  # fmt: skip


class Part(NamedTuple):
    """A whole file; or, with an `end`, a range of its bytes or of its Parquet row groups."""

    source: Source
    start: int = 0
    end: int | None = None
    continues: bool = False
    unfinished: bool = False


@dataclass(frozen=True)
class Reader:
    tokenizer: Tokenizer
    encoding: Encoding = UTF8
    text_column: str | None = None
    year_column: str | None = None
    year_pattern: str | None = None

    @property
    def is_dated(self) -> bool:
        return bool(self.year_column or self.year_pattern)

    def check_dated(self, source: Source) -> None:
        """Refuse at once a file that cannot have a year."""
        if self.year_pattern and self.format(source.path) not in ("zip", "tar"):
            year_in_path(self.year_pattern, source.label)

    def format(self, name: str) -> str:
        """Told by the name's ending. Asking for a column makes a bare name JSON Lines."""
        ending = files.suffix(name)
        return _FORMATS.get(ending, "json" if self.text_column and not ending else "text")

    def divide(self, source: Source, size: int) -> list[tuple[Part, int]] | None:
        """Parts of about `size` bytes with their sizes, or None if it must be read in one go."""
        kind = self.format(source.path)
        is_packed = source.path.lower().endswith(files.COMPRESSED_SUFFIXES)
        if source.size is None or is_packed or kind not in ("text", "json", "parquet"):
            return None
        with files.open_raw(source.path) as file:
            if kind == "parquet":
                return _divide_parquet(file, source, size)
            if files.compression(file) or not self.encoding.is_utf8:
                return None
            edges = [cuts.Cut(0, soft=False)]
            count = -(-source.size // size)
            for position in (source.size * number // count for number in range(1, count)):
                cut = self._cut_after(file, position, kind)
                if cut and edges[-1].offset < cut.offset < source.size:
                    edges.append(cut)
        ends = [*edges[1:], cuts.Cut(source.size, soft=False)]
        return [
            (
                Part(source, start.offset, end.offset, start.soft, end.soft),
                end.offset - start.offset,
            )
            for start, end in zip(edges, ends, strict=True)
        ]

    def _cut_after(self, file: IO[bytes], position: int, kind: str) -> cuts.Cut | None:
        file.seek(position)
        if kind == "json":
            line = file.readline(decoding.LONGEST_RECORD)
            return cuts.Cut(position + len(line), soft=False) if line.endswith(b"\n") else None
        cut = cuts.find_cut(file.read(2 * cuts.WINDOW), self.tokenizer)
        return cut and cuts.Cut(position + cut.offset, cut.soft)

    def read_all(self, inputs: list[str]) -> Iterator[Passage]:
        return coalesced(self.read_each(map(Part, walk(inputs))))

    def read_each(self, parts: Iterable[Part]) -> Iterator[Passage]:
        for part in parts:
            with files.open_raw(part.source.path) as file:
                yield from self.read(part, file)

    def read(self, part: Part, file: io.BufferedReader) -> Iterator[Passage]:
        """`file` is the part's source, from `open_raw`."""
        for passage in self._read_part(part, file):
            if self.year_pattern:
                # An archive's member has its own name after the archive's.
                label = part.source.label + passage.origins[0].name.removeprefix(part.source.path)
                years = np.full(len(passage.documents), year_in_path(self.year_pattern, label))
                passage = replace(passage, years=years)
            yield passage

    def _read_part(self, part: Part, file: io.BufferedReader) -> Iterator[Passage]:
        name = part.source.path
        if part.end is None:
            yield from self._read_whole(file, name)
        elif self.format(name) == "parquet":
            yield from self.read_records(file, Origin(name), range(part.start, part.end))
        else:
            file.seek(part.start)
            stream = io.BufferedReader(_Limited(file, part.end - part.start))
            edges = replace(
                WHOLE,
                continues=part.continues,
                unfinished=part.unfinished,
                is_first=part.start == 0,
                is_last=part.end == part.source.size,
            )
            text = stream if part.start else self.encoding.open(stream, name)
            yield from self.read_text(text, Origin(name, uncounted_bytes=part.start), edges)

    def _read_whole(self, file: Any, name: str, in_archive: bool = False) -> Iterator[Passage]:
        kind = self.format(name)
        with files.decompressed(file, files.display_name(name)) as stream:
            if kind == "parquet" and stream is file and not in_archive:
                yield from self.read_records(file, Origin(name))
            elif kind == "parquet" or (in_archive and kind in ("zip", "tar")):
                raise TallygramError(f"{files.display_name(name)} must be unpacked first")
            elif kind in ("zip", "tar"):
                for member, member_name in archive_members(stream, name, kind):
                    yield from self._read_whole(member, member_name, in_archive=True)
            else:
                yield from self.read_text(self.encoding.open(stream, name), Origin(name), WHOLE)

    def read_text(self, stream: IO[bytes], origin: Origin, edges: Passage) -> Iterator[Passage]:
        if self.format(origin.name) == "text":
            if self.year_column:
                raise TallygramError(
                    f"{files.display_name(origin.name)} is plain text and has no columns; "
                    "use --year-pattern to take the year from its name"
                )
            if edges.is_first and not files.suffix(origin.name):
                decoding.refuse_json_lines(stream, origin.name, "give --text-column text")
            return cut_stream(stream, origin, self.tokenizer, self.encoding, edges)
        return self.read_records(stream, origin)

    def read_records(
        self, stream: IO[bytes], origin: Origin, groups: range | None = None
    ) -> Iterator[Passage]:
        from tallygram.text import records

        kind, wanted = self.format(origin.name), [self.text_column or "text"]
        wanted += [self.year_column] if self.year_column else []
        if kind == "parquet":
            batches = records.read_parquet(stream, origin.name, wanted, self.encoding, groups)
        elif kind == "json":
            batches = records.read_json_lines(stream, origin, wanted, self.encoding)
        else:
            delimiter = "," if kind == "csv" else "\t"
            batches = records.read_delimited(stream, origin, wanted, self.encoding, delimiter)
        for (texts, *dates), start in batches:
            start = replace(start, unit="JSON line") if start.unit == "line" else start
            nulls = null_flags(texts)
            years = years_in_column(dates[0], nulls, start) if dates else None
            yield from from_records(Strings.of_arrow(texts), start, self.tokenizer, nulls, years)


def _divide_parquet(file: IO[bytes], source: Source, size: int) -> list[tuple[Part, int]] | None:
    from tallygram.text.records import open_parquet

    metadata = open_parquet(file, source.path).metadata
    sizes = [metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups)]
    if not sizes or max(sizes) > size:
        return None
    parts, start, held = [], 0, 0
    for end, group_size in enumerate(sizes, 1):
        held += group_size
        if held >= size * 0.8 or end == len(sizes):
            parts.append(
                (Part(source, start, end), (source.size or 0) * held // max(sum(sizes), 1))
            )
            start, held = end, 0
    return parts


def archive_members(stream: Any, name: str, kind: str) -> Iterator[tuple[io.BufferedReader, str]]:
    """The visible files of a zip or tar archive, with their names. Nothing is unpacked to disk."""
    try:
        if kind == "zip":
            with zipfile.ZipFile(stream) as archive:
                for entry in archive.infolist():
                    if not entry.is_dir() and not is_hidden(entry.filename):
                        yield _member(archive.open(entry), name, entry.filename)
            return
        with tarfile.open(fileobj=stream, mode="r|") as tape:
            while item := tape.next():
                tape.members.clear()  # type: ignore[attr-defined]  # it would keep every entry
                if item.isfile() and not is_hidden(item.name):
                    yield _member(tape.extractfile(item), name, item.name)
            # tarfile takes a cut between entries for the end, which is really blocks of zeros.
            ending = tape.fileobj.read(tarfile.BLOCKSIZE)
            if ending != bytes(tarfile.BLOCKSIZE):
                raise EOFError("the archive has no end marker")
            while stream.read(decoding.BLOCK_BYTES):  # reaches the compressed stream's checksum
                pass
    except _ARCHIVE_ERRORS as error:
        raise files.damaged_archive(files.display_name(name), error) from None


_ARCHIVE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, EOFError, RuntimeError, zlib.error)


def _member(stream: Any, archive: str, name: str) -> tuple[io.BufferedReader, str]:
    path = os.path.join(archive, name.lstrip("/"))
    return io.BufferedReader(_Limited(stream, 1 << 62, archive)), path


class _Limited(io.RawIOBase):
    """At most `size` bytes of a file, or of a member of `archive`."""

    def __init__(self, stream: IO[bytes], size: int, archive: str = "") -> None:
        self._stream, self._left, self._archive = stream, size, archive

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto(memoryview(buffer)[: self._left])  # type: ignore[attr-defined]
        except _ARCHIVE_ERRORS as error:
            raise files.damaged_archive(files.display_name(self._archive), error) from None
        self._left -= size
        return size
