"""What look-ups, counts and direct models ask of a store, from Parquet or a prepared file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tallygram.runtime.arrays import I32, I64
from tallygram.store.tables import Tables
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens, scan

# For a phrase of a length that the store does not hold.
NO_ORDER = -1


class Continuations(NamedTuple):
    """Word `words[ids[i]]` has `counts[i]`. They come in byte order."""

    words: Strings
    ids: I32
    counts: I64


class Finder(ABC):
    tables: Tables
    # Whether it answers in microseconds, and can fill a gap that does not come last.
    is_prepared = False
    prepared_bytes: int | None = None

    @abstractmethod
    def counts(self, tokens: Strings, starts: I64, order: int, workers: int = 1) -> I64:
        """The count of the n-gram of this order at each start."""

    @abstractmethod
    def continuations(self, prefix: Sequence[str], suffix: Sequence[str] = ()) -> Continuations:
        """The words seen after `prefix`, and before `suffix`."""

    @abstractmethod
    def unigrams(self) -> Iterator[tuple[Strings, I64]]:
        """The words in byte order with their counts, in batches."""

    def count(self, tokens: Sequence[str]) -> int:
        return int(self.counts(Strings.of(tokens), np.zeros(1, np.int64), len(tokens))[0])

    def phrase_counts(self, phrases: Tokens, workers: int) -> I64:
        """Each phrase's count, or NO_ORDER."""
        words, bounds = phrases
        orders, counts = bounds[1:] - bounds[:-1], np.full(len(bounds) - 1, NO_ORDER)
        for order in set(orders.tolist()).intersection(self.tables.manifest.orders):
            (chosen,) = (orders == order).nonzero()
            counts[chosen] = self.counts(words, bounds[chosen], order, workers)
        return counts

    def text_count(self, text: bytes) -> int:
        """`phrase_counts` of one text, as the store's scanner cuts it."""
        phrase = scan(Strings.of_bytes([text]), self.tables.manifest.tokenizer.scanner)
        return int(self.phrase_counts(phrase, 1)[0])

    def check_unchanged(self) -> None:  # noqa: B027
        """For whoever has read the words of `Continuations`, which may lie in a mapped file."""
