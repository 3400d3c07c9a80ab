"""Reads a store's words with their counts: all of them, or the commonest."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tallygram.arrays import I64
from tallygram.store.tables import Tables
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import MISSING, Vocabulary


def unigrams(tables: Tables) -> Iterator[tuple[Strings, I64]]:
    """The words in byte order with their counts, a row group at a time."""
    for group in tables.table_groups("ngrams1"):
        ((words, indices),), (counts,) = tables.read(group, ["w1"])
        yield words.take(indices), counts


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
