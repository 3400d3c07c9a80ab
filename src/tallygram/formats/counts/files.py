"""Reads files of counts: SRILM's, Web 1T's, `uniq -c`'s, and tables in CSV, TSV, JSON or Parquet.

Every kind is given out as `ngram TAB count` lines, so that one parser checks them all.
"""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import pyarrow.compute as pc

from tallygram.errors import TallygramError
from tallygram.files.paths import open_input
from tallygram.formats.counts.columns import Columns, as_lines, is_count, word_text
from tallygram.formats.counts.delimited import LIST, blocks_of_rows, read_delimited
from tallygram.formats.counts.lines import CountsLines
from tallygram.formats.counts.quoted_cells import Unquoter
from tallygram.text.inputs import parquet_rows
from tallygram.text.inputs.passages import Passage, cut_stream
from tallygram.text.inputs.sources import Source
from tallygram.text.inputs.utf8 import Origin, line_blocks
from tallygram.text.strings import Strings

WEB_1T_MARKERS = {"<S>": "<s>", "</S>": "</s>", "<UNK>": "<unk>"}
_WEB_1T_PATH = re.compile(r"(?:^|[\\/])(?:\dgms[\\/][^\\/]+|\dgm-\d{4}(?:\.gz)?)$")
_WEB_1T_EXTRAS = re.compile(r"[\\/]\dgms[\\/](?:total|\dgm\.idx)$")
_WEB_1T_UNIGRAMS = re.compile(r"vocab(_cs)?(?:\.gz)?").fullmatch
_SAMPLED_FILES = 20
_HEAD_BYTES = 4096
_COUNT_LAST = re.compile(rb"[^\t]+[\t ]-?[\d.]+(?:[eE]\+?\d+)?\s*").fullmatch
_COUNT_FIRST = re.compile(rb" *\d+(?: .*|\t[^\t]*)?\s*").fullmatch
_COUNT_AFTER_COMMA = re.compile(rb"(?! )[^\t]*[^ ](?!(?<=\d),\d{3}\b)[,;|] ?\d+\s*").fullmatch
_NO_COUNT_FIRST = re.compile(rb"(?m)^(?! *\d+(?:[ \t]|$)|[ \t]*$).+").search
_HAS_LIST = re.compile(rf'"?{LIST}"?\t'.encode()).match
_IS_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^\n]*"\s*:').match


def without_web_1t_extras(sources: Iterator[Source]) -> Iterator[Source]:
    """Its index, its total, and whichever of its two copies of the unigrams comes second."""
    copies: dict[str, str | None] = {}
    for source in sources:
        folder, name = os.path.split(source.path)
        is_copy = (match := _WEB_1T_UNIGRAMS(name)) and copies.setdefault(
            folder, match[1]
        ) != match[1]
        if not is_copy and not _WEB_1T_EXTRAS.search(source.path):
            yield source


def is_web_1t(sources: Iterator[Source]) -> bool:
    """Told by the paths, or by files that have <S> and never <s>."""
    heads = b""
    for source in islice(sources, _SAMPLED_FILES):
        if _WEB_1T_PATH.search(source.path):
            return True
        if source.size is not None:
            with open_input(source.path) as file:
                heads += b"\n" + file.read(1 << 18)
    return bool(re.search(rb"\s</?S>\s", heads)) and not re.search(rb"\s</?s>\s", heads)


@dataclass(frozen=True)
class CountsReader(CountsLines):
    columns: Columns = Columns()  # noqa: RUF009

    def format(self, name: str) -> str:
        kind = super().format(name)
        return "text" if kind in ("csv", "tsv", "json") else kind

    def divide(self, source: Source, size: int) -> Any:
        parts = super().divide(source, size)
        if parts and self.format(source.path) == "text" and not self._is_plain(source.path):
            return None
        return parts

    def _is_plain(self, path: str) -> bool:
        """Whether each line can be parsed as it stands, with no knowledge of those before."""
        with open_input(path) as file:
            stream, unquoter = self.encoding.open(file, path), Unquoter(path)
            lines = _first_lines(stream)
            if any(self.columns) or _has_count_first(lines) or not _is_bare(lines):
                return False
            for block, origin in line_blocks(stream, Origin(path), None):
                if unquoter.plain(block, origin) != block:
                    return False
                if unquoter.is_literal:
                    break
        return True

    def read_text(self, stream: Any, origin: Origin, edges: Passage) -> Iterator[Passage]:
        if not (edges.is_first and edges.is_last):
            return cut_stream(stream, origin, self.tokenizer, self.encoding, edges)
        lines = _first_lines(stream)
        if not any(self.columns) and ((count_first := _has_count_first(lines)) or _is_bare(lines)):
            unquoter, as_passage = (
                Unquoter(origin.name),
                _with_counts_last if count_first else _as_is,
            )
            blocks = blocks_of_rows(stream, origin, self.encoding)
            return (as_passage(unquoter.plain(block, start), start) for block, start in blocks)
        if _IS_JSON(b"".join(lines)):
            from tallygram.formats.counts.json_rows import read_json

            return read_json(stream, origin, self.columns, self.encoding)
        return read_delimited(stream, origin, self.columns, self.encoding)

    def read_records(
        self, stream: IO[bytes], origin: Origin, groups: range | None = None
    ) -> Iterator[Passage]:
        parquet = parquet_rows.open_parquet(stream, origin.name)
        held = parquet.schema_arrow.names
        names = [held[place] for place in self.columns.required(held, origin.name)]
        for batch, start in parquet_rows.parquet_batches(parquet, origin.name, names, groups):
            words = [word_text(batch[name], name, start, self.encoding) for name in names[:-1]]
            yield as_lines([*words, batch[names[-1]]], start)


def _first_lines(stream: Any) -> list[bytes]:
    head = stream.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    lines = [line for line in head.removeprefix(codecs.BOM_UTF8).splitlines() if line.strip()]
    return lines if head.endswith(b"\n") else lines[:-1] or lines  # the last may be cut short


def _is_bare(lines: list[bytes]) -> bool:
    """Whether the file starts straight with an n-gram and its count, and so has no header."""
    if not lines:
        return True
    is_table = all(map(_HAS_LIST, lines)) or all(map(_COUNT_AFTER_COMMA, lines))
    return bool(_COUNT_LAST(lines[0])) and not is_table and not _has_header(lines)


def _has_count_first(lines: list[bytes]) -> bool:
    """A line such as `41 1815` fits both ways, and then only the padding of `uniq -c` tells."""
    if not all(map(_COUNT_FIRST, lines)) or all(map(_COUNT_AFTER_COMMA, lines)):
        return False
    telling = sum(line.startswith(b" ") or not _COUNT_LAST(line) for line in lines)
    return 2 * telling >= len(lines) and not _has_header(lines)


def _as_is(block: bytes, origin: Origin) -> Passage:
    return Passage(Strings.of_bytes([block]), [origin])


def _with_counts_last(block: bytes, origin: Origin) -> Passage:
    if bad := _NO_COUNT_FIRST(block):
        line, place = bad[0][:80].decode(errors="replace"), block.count(b"\n", 0, bad.start())
        raise TallygramError(f"{origin.after(place)}: expected a count and an n-gram, not {line!r}")
    text = Strings.of_bytes([block.replace(b"\t", b" ")]).arrow()
    text = pc.replace_substring_regex(text, r"(?m)^ *\d+ *$", "")  # the count of blank lines
    text = pc.replace_substring_regex(text, r"(?m)^ *(\d+) (.*)", "\\2\t\\1")
    return Passage(Strings.of_arrow(text), [origin])


def _has_header(lines: list[bytes]) -> bool:
    texts = (line.decode(errors="replace").strip().replace('"', "") for line in lines[:20])
    rows = (re.split(r"[,;\t|]", text) for text in texts)
    return any(Columns().among(row) and not is_count(row[-1]) for row in rows)
