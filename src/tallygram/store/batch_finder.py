"""The `Finder` of a folder of stores, which adds up those of its batches."""

from collections.abc import Iterator, Sequence

import numpy as np

from tallygram.arrays import I64
from tallygram.store.batches import Batches
from tallygram.store.finder import NO_ORDER, Continuations, Finder
from tallygram.store.parquet_search import NgramFinder
from tallygram.store.tables import Tables
from tallygram.store.unigrams import summed_words
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens

# With more batches than this, even a count is worth handing to a thread.
_MOST_INSTANT = 64


class BatchFinder(Finder):
    def __init__(self, tables: Tables, finders: list[Finder]) -> None:
        self.tables, self._finders = tables, finders
        if all(finder.is_instant for finder in finders):
            self.is_instant = len(finders) <= _MOST_INSTANT
            self.phrases_per_task = finders[0].phrases_per_task
        self.prepared_bytes = sum(finder.prepared_bytes or 0 for finder in finders) or None

    def counts(self, tokens: Strings, starts: I64, order: int, workers: int = 1) -> I64:
        each = (finder.counts(tokens, starts, order, workers) for finder in self._finders)
        return sum(each, np.zeros(len(starts), np.int64))

    def phrase_counts(self, phrases: Tokens, workers: int) -> I64:
        each = (finder.phrase_counts(phrases, workers) for finder in self._finders)
        return sum(each, np.zeros(len(phrases.bounds) - 1, np.int64)).clip(NO_ORDER)

    def count(self, tokens: Sequence[str]) -> int:
        return sum([finder.count(tokens) for finder in self._finders])

    def text_count(self, text: bytes) -> int:
        return max(sum([finder.text_count(text) for finder in self._finders]), NO_ORDER)

    def continuations(self, prefix: Sequence[str], suffix: Sequence[str] = ()) -> Continuations:
        each = (finder.continuations(prefix, suffix) for finder in self._finders)
        words, counts = summed_words((w.take(ids), counts) for w, ids, counts in each if len(ids))
        for finder in self._finders:
            finder.check_unchanged()
        return Continuations(words, np.arange(len(words), dtype=np.int32), counts)

    def unigrams(self) -> Iterator[tuple[Strings, I64]]:
        yield summed_words(batch for finder in self._finders for batch in finder.unigrams())

    def beats_sql(self, gap: int, order: int) -> bool:
        return all(finder.beats_sql(gap, order) for finder in self._finders)


def parquet_finder(tables: Tables) -> Finder:
    if isinstance(tables, Batches):
        return BatchFinder(tables, list(map(NgramFinder, tables.stores)))
    return NgramFinder(tables)
