"""Reads files of counts: SRILM's, Web 1T's, `uniq -c`'s, and tables in CSV, TSV or Parquet.

Every kind is given out as `ngram TAB count` lines, so that one parser checks them all.
"""

import codecs
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from tallygram.errors import TallygramError
from tallygram.formats.counts.lines import CountsLines
from tallygram.formats.counts.writer import joined
from tallygram.runtime.cells import unguarded
from tallygram.runtime.files import display_name, open_input
from tallygram.store.rows import MAX_ORDER
from tallygram.store.tables import word_columns
from tallygram.text.inputs import records
from tallygram.text.inputs.passages import Passage, cut_stream
from tallygram.text.inputs.sources import Source
from tallygram.text.inputs.utf8 import Origin, line_blocks
from tallygram.text.strings import Strings

WEB_1T_MARKERS = {"<S>": "<s>", "</S>": "</s>", "<UNK>": "<unk>"}
_COUNT_NAMES = ("count", "counts", "freq", "frequency", "match_count", "total")
_NGRAM_NAMES = ("ngram", "n-gram", "phrase", "word", "token", "text")
_WEB_1T_PATH = re.compile(r"(?:^|[\\/])(?:\dgms[\\/][^\\/]+|\dgm-\d{4}(?:\.gz)?)$")
_WEB_1T_EXTRAS = re.compile(r"[\\/]\dgms[\\/](?:vocab_cs(?:\.gz)?|total|\dgm\.idx)$")
_SAMPLED_FILES = 20
_COUNT_LAST = re.compile(rb"[^\t]+[\t ]-?[\d.]+(?:[eE]\+?\d+)?\s*").fullmatch
_COUNT_FIRST = re.compile(rb" *\d+(?: .*|\t[^\t]*)?\s*").fullmatch
_NO_COUNT_FIRST = re.compile(rb"(?m)^(?! *\d+(?:[ \t]|$)|[ \t]*$).+").search


def without_web_1t_extras(sources: Iterator[Source]) -> Iterator[Source]:
    """Its index, its total, and the copy of the unigrams that would count them twice."""
    for source in sources:
        twin = re.sub(r"vocab_cs(?=(\.gz)?$)", "vocab", source.path)
        is_copy = twin != source.path and os.path.exists(twin)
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
    def format(self, name: str) -> str:
        kind = super().format(name)
        return "text" if kind in ("csv", "tsv", "json") else kind

    def divide(self, source: Source, size: int) -> Any:
        if self.format(source.path) == "text" and source.size is not None:
            with open_input(source.path) as file:
                head = file.read(4096)
                if _has_count_first(head) or not _is_bare(head):
                    return None
        return super().divide(source, size)

    def read_text(self, stream: Any, origin: Origin, edges: Passage) -> Iterator[Passage]:
        if edges.is_first and _has_count_first(stream.peek(4096)[:4096]):
            for block, start in line_blocks(stream, origin, self.encoding):
                yield _with_counts_last(block, start)
            return
        if not edges.is_first or _is_bare(stream.peek(4096)[:4096]):
            yield from cut_stream(stream, origin, self.tokenizer, self.encoding, edges)
            return
        table = records.Delimited(stream, origin.name, self.encoding, "csv", _choose_columns)
        names = _required_columns(table.header.names, origin.name)
        # A quote is a token like any other, unless the file shows that it doubles them.
        is_quoted = table.header.delimiter != "\t" or bool(
            re.search(r'(?m)(^|\t)"[^\t\n]*""[^\t\n]*"\t|\A"', table.sample)
        )
        for columns, start in table.read(names, is_quoted):
            if table.header.delimiter != "\t":
                columns = [*map(unguarded, columns[:-1]), columns[-1]]
            yield _as_lines(columns, start)

    def read_records(
        self, stream: IO[bytes], origin: Origin, groups: range | None = None
    ) -> Iterator[Passage]:
        parquet = records.open_parquet(stream, origin.name)
        names = _required_columns(parquet.schema_arrow.names, origin.name)
        for batch, start in records.parquet_batches(parquet, origin.name, names, groups):
            words = [records.text_column(batch[n], n, start, self.encoding) for n in names[:-1]]
            counts = batch[names[-1]]
            if (
                pa.types.is_floating(counts.type)
                and pc.all(pc.equal(pc.floor(counts), counts)).as_py()
            ):
                counts = counts.cast(pa.decimal256(50, 0), safe=False)  # else spelled like 1e+15
            yield _as_lines([*words, counts], start)


def _is_bare(head: bytes) -> bool:
    """Whether the file starts straight with a count, and so has no header."""
    first = next((line for line in io.BytesIO(head) if line.strip()), b"x 1")
    return _COUNT_LAST(first) is not None and not _has_header(head)


def _has_count_first(head: bytes) -> bool:
    """A line such as `41 1815` fits both ways, and then only the padding of `uniq -c` tells."""
    lines = [line for line in head.removeprefix(codecs.BOM_UTF8).splitlines() if line.strip()]
    lines = lines if head.endswith(b"\n") else lines[:-1] or lines  # the last may be cut short
    if not lines or not all(map(_COUNT_FIRST, lines)) or _has_header(head):
        return False
    return 2 * sum(line.startswith(b" ") or not _COUNT_LAST(line) for line in lines) >= len(lines)


def _with_counts_last(block: bytes, origin: Origin) -> Passage:
    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if bad := _NO_COUNT_FIRST(block):
        line, place = bad[0][:80].decode(errors="replace"), block.count(b"\n", 0, bad.start())
        raise TallygramError(f"{origin.after(place)}: expected a count and an n-gram, not {line!r}")
    text = Strings.of_bytes([block.replace(b"\t", b" ")]).arrow()
    text = pc.replace_substring_regex(text, r"(?m)^ *\d+ *$", "")  # the count of blank lines
    text = pc.replace_substring_regex(text, r"(?m)^ *(\d+) (.*)", "\\2\t\\1")
    return Passage(Strings.of_arrow(text), [origin])


def _has_header(head: bytes) -> bool:
    return any(
        _choose_columns(re.split(r"[,;\t|]", line.strip().replace('"', "")))
        for line in head.decode(errors="replace").split("\n")[:20]
    )


def _choose_columns(names: Sequence[str]) -> list[str]:
    """The columns of words and then that of counts, or none."""

    def first_of(choices: Sequence[str]) -> list[str]:
        return [name for choice in choices if (name := records.match_column(choice, names))][:1]

    words = [name for column in word_columns(MAX_ORDER) for name in first_of([column])]
    words, count = words or first_of(_NGRAM_NAMES), first_of(_COUNT_NAMES)
    return words + count if words and count else []


def _required_columns(names: Sequence[str], file: str) -> list[str]:
    if chosen := _choose_columns(names):
        return chosen
    raise TallygramError(
        f"{display_name(file)} must be lines of an n-gram, a tab and a count, or a table with a "
        f"count column and either ngram or w1, w2, ...; "
        f"it has {', '.join(map(repr, names[:20]))[:200]}"
    )


def _as_lines(columns: list[Any], origin: Origin) -> Passage:
    try:
        *words, counts = (column.cast(pa.large_string()).fill_null("") for column in columns)
    except pa.ArrowException:
        raise TallygramError(f"{display_name(origin.name)}: its counts are not numbers") from None
    ngrams = pc.replace_substring_regex(
        joined(words, " "), r"[\r\n]", "\t"
    )  # for the parser to refuse
    lines = Strings.of_arrow(
        joined([joined([ngrams, pc.utf8_trim_whitespace(counts)], "\t"), ""], "\n")
    )
    return Passage(Strings(lines.data, lines.offsets[[0, -1]]), [origin], has_line_records=True)
