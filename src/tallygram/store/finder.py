"""What look-ups, counts and direct models ask of a store, from Parquet or a prepared file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64
from tallygram.store.longest_matches import DirectScoring, LongestMatches, score_matches
from tallygram.store.tables import Tables
from tallygram.text.markers import NO_MARKER, STOP, marked
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens, scan
from tallygram.text.vocabulary import BOS, EOS, UNK, Interner

# For a phrase of a length that the store does not hold.
NO_ORDER = -1
# For each place: its log10, the length matched, and if it is unknown. Then any sequences' bounds.
Scores = tuple[np.ndarray, ...]


class Continuations(NamedTuple):
    """Word `words[ids[i]]` has `counts[i]`. They come in byte order."""

    words: Strings
    ids: I32
    counts: I64


class Finder(ABC):
    tables: Tables
    # Whether it answers in microseconds, whatever it is asked, and so need not be waited for.
    is_instant = False
    # How many phrases of a batch each thread should ask for. None if it shares a batch out itself.
    phrases_per_task: int | None = None
    prepared_bytes: int | None = None
    # What `scores` calls <s>, </s> and <unk>.
    marker_ids = 0, 1, 2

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

    def beats_sql(self, gap: int, order: int) -> bool:
        """At finding the words for this place of an n-gram. Tables are sorted from the left."""
        return gap == order - 1 > 0

    def scores(self, tokens: Tokens, bos: bool, eos: bool, scoring: DirectScoring) -> Scores:
        """The relative frequency of each token's longest match, with these markers around."""
        interner = Interner([BOS, EOS, UNK])
        ids = interner.add(tokens.words)
        counts = self.counts(interner.words, np.arange(interner.size), 1)
        counts[:3] = scoring.markers[:, 1]
        if self.tables.manifest.closed:  # else a word with no row may yet be in longer n-grams
            ids[(counts[ids] == 0) & (ids > 2)] = 2
        ids, bounds = marked(ids, tokens.bounds, 0 if bos else NO_MARKER, 1 if eos else NO_MARKER)
        before = np.arange(len(ids)) - np.repeat(bounds[:-1], np.diff(bounds))
        found = self._matches(interner.words, ids, counts, np.minimum(before, scoring.top - 1))
        log10, unknown = score_matches(scoring, ids, found)
        return log10, found.lengths, unknown, bounds

    def text_scores(self, text: bytes, bos: bool, eos: bool, scoring: DirectScoring) -> Scores:
        """Those of just the scored tokens of one text, as the store's scanner cuts it."""
        tokens = scan(Strings.of_bytes([text]), self.tables.manifest.tokenizer.scanner)
        return tuple(each[int(bos) : -1] for each in self.scores(tokens, bos, eos, scoring)[:3])

    def check_unchanged(self) -> None:  # noqa: B027
        """For whoever has read the words of `Continuations`, which may lie in a mapped file."""

    def _matches(self, words: Strings, ids: I32, unigrams: I64, history: I64) -> LongestMatches:
        """`unigrams` has each word's count, and `history` how far back each place may look."""

        @cache
        def family_total(*prefix: str) -> float:
            return self.continuations(prefix).counts.cumsum(dtype=np.float64)[-1]

        manifest = self.tables.manifest
        stream, is_word = words.take(np.maximum(ids, 0)), ids != STOP
        shorter = unigrams[ids] * is_word
        found = LongestMatches(
            is_word.astype(np.uint8), shorter.astype(np.float64), np.ones(len(ids))
        )
        for order in range(2, history.max(initial=0) + 2):
            places = np.flatnonzero(is_word & (history >= order - 1))
            if manifest.closed:
                places = places[(shorter[places - 1] > 0) & (shorter[places] > 0)]
            longer = np.zeros(len(ids), np.int64)
            longer[places] = self.counts(stream, places - order + 1, order)
            places = places[longer[places] > 0]
            found.lengths[places], found.counts[places] = order, longer[places]
            found.totals[places] = shorter[places - 1]
            is_doubtful = (shorter[places - 1] < longer[places]) | manifest.orders_disagree
            for place in places[is_doubtful].tolist():
                total = family_total(*stream.slice(place - order + 1, place).tolist())
                found.totals[place] = max(found.totals[place], total)
            shorter = longer
        return found
