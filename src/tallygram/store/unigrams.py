"""Reads a store's words with their counts: all of them, or the commonest."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tallygram.arrays import I64
from tallygram.store.tables import Tables
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import MISSING, Interner, Vocabulary, sort_words


def unigrams(tables: Tables) -> Iterator[tuple[Strings, I64]]:
    """The words in byte order with their counts: of one store, a row group at a time."""
    if tables.stores[0] is not tables:
        yield summed_words(batch for store in tables.stores for batch in unigrams(store))
        return
    for group in tables.table_groups("ngrams1"):
        ((words, indices),), (counts,) = tables.read(group, ["w1"])
        yield words.take(indices), counts


def summed_words(batches: Iterable[tuple[Strings, I64]]) -> tuple[Strings, I64]:
    """Each word once, in byte order, with the sum of its counts. No batch has a word twice."""
    interner, totals = Interner(), np.zeros(0, np.int64)
    for words, counts in batches:
        ids = interner.add(words)
        if len(totals) < interner.size:
            totals = np.append(totals, np.zeros(interner.size, np.int64))
        totals[ids] += counts
    words, ranks = sort_words(interner.words)
    return words, totals.take(ranks.argsort())


def commonest_words(
    batches: Iterable[tuple[Strings, I64]], most: int, but: Sequence[str], least: int = 0
) -> tuple[Strings, I64]:
    """In byte order, with counts of `least` or more. Of words that tie, the first win."""
    words, counts = Strings.of([]), np.empty(0, np.int64)
    barred = Vocabulary.of(Strings.of(but))
    for more_words, more in batches:
        rows = np.flatnonzero((barred.find(more_words) == MISSING) & (more >= least))
        words = Strings.joined([words, more_words.take(rows)])
        counts = np.append(counts, more[rows])
        if len(counts) > most:
            kept = np.sort(np.argsort(-counts, kind="stable")[:most])
            words, counts = words.take(kept), counts[kept]
    return words, counts
