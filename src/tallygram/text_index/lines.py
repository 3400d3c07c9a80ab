"""Writes out a concordance's lines, a bounded batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import I64, Matrix, offsets_of, spans
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_map
from tallygram.libraries import pa, pc
from tallygram.text.strings import Strings, as_arrow, concatenated
from tallygram.text.vocabulary import BOS, EOS
from tallygram.text.written_forms import restored
from tallygram.text_index.files import IndexFiles
from tallygram.text_index.layout import END, START
from tallygram.text_index.written_text import damaged_text

BATCH_TOKENS = 1 << 19
_MOST_THREADS = 8
_UNDERSCORE = ord("_")


class Occurrence(NamedTuple):
    """`sentence` counts the sequences of the record, or of a source that has none, from 1."""

    source: str
    record: int | None
    sentence: int
    left: str
    match: str
    right: str


class Concordance(list[Occurrence]):
    """The lines that are shown, of `total`. `documents` has the number of each one's document."""

    total: int
    documents: list[int]


class Searched(NamedTuple):
    """An index, the length of the pattern there, and the number of its first document."""

    files: IndexFiles
    length: int
    first_document: int = 0


class Lines:
    """The lines that were chosen, of `total`. Only their positions are held."""

    def __init__(
        self,
        searched: Sequence[Searched],
        owners: I64,
        starts: I64,
        width: int,
        total: int,
        check: Callable[[], None],
    ) -> None:
        """Line i is at `starts[i]` of the index `searched[owners[i]]`."""
        self.searched, self.starts, self.total = searched, starts, total
        self._owners, self.width, self.check = owners, width, check

    def __len__(self) -> int:
        return len(self.starts)

    def batches(self) -> Any:
        """A `pyarrow.RecordBatchReader`, with the columns of `Occurrence`."""
        return pa.RecordBatchReader.from_batches(_schema(), self._batches())

    def listed(self) -> Concordance:
        lines = Concordance()
        for batch in self._batches():
            lines += map(Occurrence, *(column.to_pylist() for column in batch.columns))
        lines.total = self.total
        documents = np.empty(len(self), np.int64)
        for (files, _, first), rows in self._by_index(0, len(self)):
            documents[rows] = first + files.documents.at_each(self.starts[rows])
        lines.documents = documents.tolist()
        return lines

    def _batches(self) -> Iterator[Any]:
        length = max(searched.length for searched in self.searched)
        size = max(BATCH_TOKENS // (2 * self.width + length + 4), 1)
        threads = min(worker_count(None), _MOST_THREADS) if len(self) > size else 1
        for batch in parallel_map(self._batch, spans(len(self), size), threads):
            self.check()
            yield batch

    def _by_index(self, start: int, end: int) -> Iterator[tuple[Searched, I64]]:
        """These rows in the order of the text, so that each frame of it is unpacked once."""
        order = start + np.lexsort((self.starts[start:end], self._owners[start:end]))
        for rows in np.split(order, np.flatnonzero(np.diff(self._owners[order])) + 1):
            if len(rows):
                yield self.searched[self._owners[rows[0]]], rows

    def _batch(self, span: tuple[int, int]) -> Any:
        groups = list(self._by_index(*span))
        batches = [_written(searched, self.starts[rows], self.width) for searched, rows in groups]
        places = np.concatenate([rows for _, rows in groups]).argsort()
        return pa.concat_batches(batches).take(as_arrow(places)).cast(_schema())


def _written(searched: Searched, starts: I64, width: int) -> Any:
    try:
        sources, records, sentences = places_of(searched.files, starts)
        texts = _texts(searched.files, starts, searched.length, width)
    finally:
        searched.files.check_unchanged()
    known = as_arrow(records)
    known = pc.if_else(known.cast("bool"), known, pa.nulls(len(known), "int64"))
    return pa.record_batch(
        [sources.arrow(), known, as_arrow(sentences), *texts], Occurrence._fields
    )


def _texts(files: IndexFiles, starts: I64, length: int, width: int) -> list[Any]:
    """The columns left, match and right."""
    shards, ends = files.shards, starts + length
    extents = files.documents.extents(files.documents.at_each(starts))
    ids, sizes = shards.surroundings(starts, length, width, *extents)
    tokens, edges = files.names.words.take(ids), offsets_of(sizes.ravel())
    opens, closes = (
        shards.tokens(starts, starts + 1) == START,
        shards.tokens(ends - 1, ends) == END,
    )
    if files.text is None:
        words, join = tokens.tolist(), files.manifest.tokenizer.join
        parts = Strings.of(join(words[a:b]) for a, b in pairwise(edges.tolist())).arrow()
    else:
        # Markers have no entries. Each earlier sequence has two, and this one has one.
        firsts = starts - 2 * shards.sequences_at(starts) - np.where(opens, 0, 1) - sizes[:, 0]
        forms = restored(files.text.entries(firsts, sizes.sum(axis=1)), tokens)
        parts = _trimmed(Strings(forms.data, _cuts(forms, tokens, sizes)))
    left, match, right = (parts.take(as_arrow(np.arange(n, len(parts), 3))) for n in range(3))
    return [left, _marked(match, opens, closes), right]


def places_of(files: IndexFiles, positions: I64) -> tuple[Strings, I64, I64]:
    """Each position's source, its record or 0, and its sentence."""
    documents = files.documents.at_each(positions)
    distinct, which = np.unique(documents, return_inverse=True)
    before = files.shards.sequences_at(files.documents.first_tokens[distinct])[which]
    return *files.documents.names(documents), files.shards.sequences_at(positions) - before + 1


def _schema() -> Any:
    kinds = Occurrence.__annotations__.items()
    return pa.schema({name: "string" if kind is str else "int64" for name, kind in kinds})


def _cuts(forms: Strings, tokens: Strings, sizes: Matrix) -> I64:
    """Where each line's three parts start. An underscore that ends italics stays with its word."""
    edges = offsets_of(sizes.ravel())
    cuts, lines = forms.offsets[edges], np.arange(len(edges) - 1) // 3
    inner = np.flatnonzero((edges[3 * lines] < edges[:-1]) & (edges[:-1] < edges[3 * lines + 3]))
    if len(forms.data):
        inner = inner[forms.data.take(cuts[inner], mode="clip") == _UNDERSCORE]
        inner = inner[tokens.data.take(tokens.offsets[edges[inner]], mode="clip") != _UNDERSCORE]
        if len(inner):
            cuts[inner] += forms.take(edges[inner]).matching(r"^_($|[^\pL\pN])")
    return cuts


def _trimmed(parts: Strings) -> Any:
    try:
        (texts := parts.arrow()).validate(full=True)
    except pa.ArrowInvalid:
        raise damaged_text() from None
    return pc.utf8_trim_whitespace(texts)


def _marked(matches: Any, opens: np.ndarray, closes: np.ndarray) -> Any:
    """With the markers that they begin and end with."""
    if not (opens | closes).any():
        return matches
    before, after = map(Strings.of(["", BOS, EOS]).take, (1 * opens, 2 * closes))
    joined = concatenated(before, Strings.of_arrow(matches), after, between=" ").arrow()
    return pc.replace_substring(pc.utf8_trim(joined, " "), f"{BOS}  {EOS}", f"{BOS} {EOS}")
