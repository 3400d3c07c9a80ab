"""Lists the n-grams that match a pattern, depth first and in batches of bounded size."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I64, offsets_of, spans
from tallygram.libraries import pc
from tallygram.store.tables import are_words
from tallygram.text.patterns import Choice, Pattern
from tallygram.text.strings import Strings, as_numpy
from tallygram.text.vocabulary import BOS, EOS, Vocabulary
from tallygram.text_index.layout import END, START
from tallygram.text_index.suffix_ranges import Shards, counts_of

BATCH_RANGES = 1 << 15
# Up to this many are each searched for. More are picked out of the words that do follow.
_FEW_WORDS = 32
# One place in a pattern: the ids that may stand there, or else a flag for each word.
Slot = np.ndarray


class Matches(NamedTuple):
    ngrams: np.ndarray
    ranges: np.ndarray
    counts: I64

    def take(self, rows: np.ndarray | slice) -> "Matches":
        return Matches(*(values[rows] for values in self))


def slots_of(
    pattern: Pattern, vocabulary: Vocabulary, ignore_case: bool, non_words: tuple[str, ...] | None
) -> list[Slot]:
    """With `non_words`, a wildcard stands only for words."""
    words = vocabulary.words

    def slot(place: str | None) -> Slot:
        if place is None:
            return are_words(words, non_words) if non_words else np.ones(len(words), bool)
        if isinstance(place, Choice):
            flags = words.matching(f"{'(?i)' * ignore_case}^(?:{place.regex})$")
            flags[[START, END]] = BOS in place.markers, EOS in place.markers
            return flags if flags.sum() > _FEW_WORDS else np.flatnonzero(flags)
        if not ignore_case:
            return vocabulary.find(Strings.of([place]))
        lowered, (token,) = (pc.utf8_lower(s.arrow()) for s in (words, Strings.of([place])))
        return np.flatnonzero(as_numpy(pc.equal(lowered, token).cast("int8")))

    return list(map(slot, pattern))


def search(shards: Shards, slots: list[Slot], least: Callable[[], int]) -> Iterator[Matches]:
    """`least` is the lowest count still wanted, at least 1. It may rise as results come in."""
    ranges = shards.empty_phrases(1)
    stack = [iter([Matches(np.empty((1, 0), np.int32), ranges, counts_of(ranges))])]
    while stack:
        if (matches := next(stack[-1], None)) is None:
            stack.pop()
        elif len(stack) > len(slots):
            yield matches
        else:
            stack.append(_extensions(shards, matches, slots[len(stack) - 1], least))


def _extensions(
    shards: Shards, matches: Matches, slot: Slot, least: Callable[[], int]
) -> Iterator[Matches]:
    """The commonest go first, since they raise `least` soonest."""
    order = np.argsort(-matches.counts)
    matches = matches.take(order[(matches.ngrams[order, -1:] != END).all(axis=1)])
    work = offsets_of(np.minimum(matches.counts, len(slot)))
    start = 0
    while start < len(matches.counts) and matches.counts[start] >= least():
        end = max(int(work.searchsorted(work[start] + BATCH_RANGES)) - 1, start + 1)
        batch, start = matches.take(slice(start, end)), end
        parents, words = _candidates(shards, batch, slot, least())
        for first, last in spans(len(words), max(BATCH_RANGES // len(shards.table), 1)):
            ngrams, ranges, _ = batch.take(parents[first:last])
            shards.extend(ranges, words[first:last])
            longer = Matches(
                np.column_stack([ngrams, words[first:last]]), ranges, counts_of(ranges)
            )
            if (wanted := longer.counts >= least()).any():
                yield longer.take(wanted)


def _candidates(shards: Shards, batch: Matches, slot: Slot, least: int) -> tuple[I64, I64]:
    """Rows of the batch, and a word to try after each."""
    if slot.dtype != bool:
        rows = np.arange(len(batch.counts))
        return np.repeat(rows, len(slot)), np.tile(slot, len(rows))
    rows, words, counts = shards.following(batch.ranges)
    keys, inverse = np.unique(rows * len(slot) + words, return_inverse=True)
    rows, words = np.divmod(keys[np.bincount(inverse, counts) >= least], len(slot))
    return rows[slot[words]], words[slot[words]]
