"""Finds n-grams straight from Parquet: binary search for the file, the block of rows and the row.

Dictionaries and blocks are decoded when first needed, and the latest are kept. Each is small, so a
store far larger than that cache is only a little slower.
"""

import json
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, U8, Out, spans
from tallygram.execution.tasks import parallel_each
from tallygram.files.paths import is_remote
from tallygram.kernels.jit import kernel
from tallygram.store.finder import Continuations, Finder
from tallygram.store.manifest import TableFile
from tallygram.store.parquet_pages import PagedGroup, PageError, ReadAt
from tallygram.store.tables import PAGE_KEYS, Tables, word_columns
from tallygram.store.unigrams import unigrams
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import compare

CACHE_BYTES = 512 << 20
_BYTES_PER_BLOCK = 200


class SortedNgrams(NamedTuple):
    """Row r is the `order` words that `ids` numbers from `r * width` on."""

    words: Strings
    ids: I32
    order: int
    width: int

    @classmethod
    def of_keys(cls, keys: Sequence[Sequence[str]], order: int) -> "SortedNgrams":
        words = Strings.of(word for key in keys for word in key)
        return cls(words, np.arange(len(words), dtype=np.int32), order, order)

    def search(self, tokens: Strings, starts: I64, length: int) -> tuple[I64, U8]:
        """For the `length` tokens at each start: the last row not after them, and if it matches.

        Rows are compared by their first `length` words. The row is -1 if all sort after.
        """
        rows, found = np.empty(len(starts), np.int64), np.empty(len(starts), np.uint8)
        words = self.words
        _search(
            words.data, words.offsets, self.ids, self.width,
            tokens.data, tokens.offsets, starts, length, rows, found,
        )  # fmt: skip
        return rows, found

    def beginning(self, key: Strings) -> tuple[int, int]:
        """The range of the rows that begin as `key` does, whose last word is empty."""
        start = np.zeros(1, np.int64)
        before, last = (self.search(key, start, n)[0][0] for n in (self.order, self.order - 1))
        return int(before) + 1, int(last) + 1

    def holding(self, key: Strings) -> range:
        """If these are the first rows of files or blocks: those that may hold such rows."""
        first, end = self.beginning(key)
        return range(max(first - 1, 0), end)


class RowBlock(NamedTuple):
    """Rows `start` to `end` of a row group."""

    group: int
    start: int
    end: int


class _Footer(NamedTuple):
    file: TableFile
    # For each row group: each column's position and size, and the number of rows.
    groups: list[tuple[list[tuple[int, int]], int]]
    blocks: list[RowBlock]
    keys: SortedNgrams  # each block's first row

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_BLOCK * len(self.blocks) + len(self.keys.words.data)


class _OpenGroup(NamedTuple):
    paged: PagedGroup
    # From an object store, the whole group is fetched once and kept: its position and bytes.
    position: int
    fetched: memoryview

    @property
    def nbytes(self) -> int:
        return self.paged.nbytes + len(self.fetched)


class NgramFinder(Finder):
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._cache: OrderedDict[tuple[Any, ...], Any] = OrderedDict()
        self._held = 0
        self._lock = threading.Lock()
        self._listed: dict[int, tuple[list[TableFile], SortedNgrams]] = {}

    def counts(self, tokens: Strings, starts: I64, order: int, workers: int = 1) -> I64:
        counts = np.zeros(len(starts), np.int64)
        files, first_keys = self._files(order)

        def by_group() -> Iterator[tuple[_Footer, list[tuple[RowBlock, I64]]]]:
            for file, in_file in _bucketed(first_keys, tokens, starts, np.arange(len(starts))):
                footer = self._footer(files[file])
                buckets = _bucketed(footer.keys, tokens, starts, in_file)
                asked = [(footer.blocks[block], queries) for block, queries in buckets]
                for _, in_group in groupby(asked, lambda pair: pair[0].group):
                    yield footer, list(in_group)

        def answer(task: tuple[_Footer, list[tuple[RowBlock, I64]]]) -> None:
            footer, asked = task
            group = self._group(footer, asked[0][0].group)
            for block, queries in asked:
                ngrams = self._block(footer.file, group, block)
                rows, found = ngrams.search(tokens, starts[queries], order)
                counts[queries] = group.paged.counts[ngrams.ids[order :: order + 1][rows]] * found

        parallel_each(answer, by_group(), workers)
        return counts

    def unigrams(self) -> Iterator[tuple[Strings, I64]]:
        return unigrams(self.tables)

    def continuations(self, prefix: Sequence[str], suffix: Sequence[str] = ()) -> Continuations:
        if suffix:
            return _joined(list(self._scanned(list(prefix), list(suffix))))
        order, key = len(prefix) + 1, Strings.of([*prefix, ""])
        files, first_keys = self._files(order)
        parts = []
        for file in first_keys.holding(key):
            footer = self._footer(files[file])
            blocks = [footer.blocks[block] for block in footer.keys.holding(key)]
            for number, in_group in groupby(blocks, lambda block: block.group):
                group, pieces = self._group(footer, number), []
                for block in in_group:
                    ngrams = self._block(footer.file, group, block)
                    pieces.append(ngrams.ids.reshape(-1, order + 1)[slice(*ngrams.beginning(key))])
                ids, codes = (np.concatenate([piece[:, c] for piece in pieces]) for c in (-2, -1))
                parts.append(Continuations(group.paged.words, ids, group.paged.counts[codes]))
        return _joined(parts)

    def _scanned(self, prefix: list[str], suffix: list[str]) -> Iterator[Continuations]:
        """Rows with the same ending lie apart, so this reads all that begin with `prefix`."""
        order, gap = len(prefix) + len(suffix) + 1, len(prefix)
        for file in self.tables.files_with(f"ngrams{order}", prefix):
            for group, following in pairwise([*self.tables.groups(file), None]):
                assert group is not None
                last = following.first if following else file.last
                if not group.first[:gap] <= prefix <= last[:gap]:
                    continue
                columns, (counts,) = self.tables.read(group, word_columns(order))
                between, fits = columns.pop(gap), np.ones(group.rows, bool)
                for (words, indices), word in zip(columns, prefix + suffix, strict=True):
                    fits &= indices == words.index(word)
                words = between.words.take(between.indices[fits])
                yield Continuations(words, np.arange(len(words), dtype=np.int32), counts[fits])

    def _files(self, order: int) -> tuple[list[TableFile], SortedNgrams]:
        if order not in self._listed:
            files = [file for file in self.tables.manifest.table(f"ngrams{order}") if file.rows]
            self._listed[order] = files, SortedNgrams.of_keys([f.first for f in files], order)
        return self._listed[order]

    def _footer(self, file: TableFile) -> _Footer:
        return self._cached((file.path,), lambda: _read_footer(self.tables, file))

    def _group(self, footer: _Footer, number: int) -> _OpenGroup:
        def read() -> _OpenGroup:
            chunks, rows = footer.groups[number]
            position, fetched = chunks[0][0], memoryview(b"")
            if is_remote(self.tables.folder):
                with self.tables.opened(footer.file) as source:
                    source.seek(position)
                    fetched = memoryview(source.read(sum(chunks[-1]) - position))
            with self._reader(footer.file, position, fetched) as read_at:
                return _OpenGroup(PagedGroup.read(read_at, chunks, rows), position, fetched)

        return self._cached((footer.file.path, number), read)

    def _block(self, file: TableFile, group: _OpenGroup, block: RowBlock) -> SortedNgrams:
        def read() -> I32:
            with self._reader(file, group.position, group.fetched) as read_at:
                return group.paged.rows(read_at, block.start, block.end)

        order = len(file.first)
        return SortedNgrams(
            group.paged.words, self._cached((file.path, block), read), order, order + 1
        )

    @contextmanager
    def _reader(self, file: TableFile, first: int, fetched: memoryview) -> Iterator[ReadAt]:
        try:
            if len(fetched):
                yield lambda position, size: fetched[position - first :][:size]
            else:
                with self.tables.opened(file) as source:
                    yield lambda position, size: source.read_at(size, position)
        except PageError as error:
            raise self.tables.damaged(file, f"cannot be read ({error})") from None

    def _cached(self, key: tuple[Any, ...], read: Callable[[], Any]) -> Any:
        with self._lock:
            if key in self._cache:
                self._cache.move_to_end(key)
                return self._cache[key]
        value = read()
        with self._lock:
            self._held += value.nbytes * (key not in self._cache)
            self._cache[key] = value
            while self._held > CACHE_BYTES:
                self._held -= self._cache.popitem(last=False)[1].nbytes
        return value


def _joined(parts: list[Continuations]) -> Continuations:
    if len(parts) == 1:
        return parts[0]
    words = Strings.joined([Strings.of([]), *(part.words.take(part.ids) for part in parts)])
    counts = np.concatenate([np.empty(0, np.int64), *(part.counts for part in parts)])
    return Continuations(words, np.arange(len(words), dtype=np.int32), counts)


def listed_blocks(tables: Tables, file: TableFile) -> list[tuple[RowBlock, list[str]]]:
    """Each block of a file of counts, and the first row that look-ups take it to have."""
    _, _, blocks, keys = _read_footer(tables, file)
    words = keys.words.tolist()
    return [(b, words[n * keys.order : (n + 1) * keys.order]) for n, b in enumerate(blocks)]


def _read_footer(tables: Tables, file: TableFile) -> _Footer:
    """A file that lists no keys for its pages has one block for each row group."""
    with tables.parquet(file) as parquet:
        metadata, groups = parquet.metadata, tables.groups_in(file, parquet)
        listed = metadata.metadata.get(PAGE_KEYS.encode())
        whole = {"rows": file.rows, "keys": [group.first for group in groups]}
        pages: Any = json.loads(listed) if listed else whole
        blocks = [
            RowBlock(g.number, *span) for g in groups for span in spans(g.rows, pages["rows"])
        ]
        if [*map(len, pages["keys"])] != [len(file.first)] * len(blocks):
            raise tables.damaged(file, "does not list the first row of each page")
        places = []
        for group in groups:
            chunks = map(metadata.row_group(group.number).column, range(len(file.first) + 1))
            extents = [(c.dictionary_page_offset or 0, c.total_compressed_size) for c in chunks]
            places.append((extents, group.rows))
    return _Footer(file, places, blocks, SortedNgrams.of_keys(pages["keys"], len(file.first)))


def _bucketed(
    first_keys: SortedNgrams, tokens: Strings, starts: I64, queries: I64
) -> Iterator[tuple[int, I64]]:
    """The queries that fall to each file or block, given the first row of each."""
    owners, _ = first_keys.search(tokens, starts[queries], first_keys.order)
    if len(queries) > 1:
        order = np.argsort(owners, kind="stable")
        distinct, firsts = np.unique(owners[order], return_index=True)
        owners, buckets = distinct, np.split(queries[order], firsts[1:])
    else:
        buckets = [queries]
    return ((o, bucket) for o, bucket in zip(owners.tolist(), buckets, strict=False) if o >= 0)


@kernel
def _search(
    data: U8,
    offsets: I64,
    ids: I32,
    width: int,
    text: U8,
    text_offsets: I64,
    starts: I64,
    length: int,
    rows: Out[I64],
    found: Out[U8],
) -> None:
    """`SortedNgrams.search`: the rows are `ids` of the words (data, offsets), and each query starts
    at one of the tokens (text, text_offsets).
    """
    for query in range(len(starts)):
        low, high, found[query] = 0, len(ids) // width, 0
        while low < high:
            middle, sign = (low + high) >> 1, 0
            for position in range(length):
                word, token = ids[middle * width + position], starts[query] + position
                first, last = text_offsets[token], text_offsets[token + 1]
                sign = compare(data, offsets[word], offsets[word + 1], text, first, last)
                if sign:
                    break
            if sign > 0:
                high = middle
            else:
                low, found[query] = middle + 1, sign == 0
        rows[query] = low - 1
