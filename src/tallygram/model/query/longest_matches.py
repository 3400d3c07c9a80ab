"""A stream of word ids in; out, the longest counted n-gram that ends at each, and its score.

A match has three values: its length, its count, and the count of its history. The last is the sum
of the history's continuations where that is greater: they are added up if its own row is missing or
lighter than the n-gram, and always in a store whose orders disagree.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from tallygram.model.prepared.count_codes import PreparedTrie, count_at
from tallygram.model.prepared.walks import BATCH, family_of, step_down
from tallygram.model.trie.search import SEARCH_LINES
from tallygram.runtime.arrays import F64, I32, I64, U8, Matrix, Out
from tallygram.runtime.intrinsics import on_stack
from tallygram.runtime.jit import allocating_kernel, kernel
from tallygram.store.finder import Finder
from tallygram.text.markers import STOP
from tallygram.text.strings import Strings

# The id of a word that is in no row, where it cannot stand for <unk> either.
NOWHERE = -2


class LongestMatches(NamedTuple):
    """One entry for each place of a stream. A STOP has length 0."""

    lengths: Out[U8]
    counts: Out[F64]
    totals: Out[F64]


class DirectScoring(NamedTuple):
    charge: float  # for a step down
    least: int  # the count of a word that was never seen
    total: float  # of all words
    # A line each for <s>, </s> and <unk>: its id, and the count that stands in for its own.
    markers: Matrix
    orders_disagree: bool


def matches_by_look_up(
    finder: Finder, words: Strings, ids: I32, unigrams: I64, history: I64
) -> LongestMatches:
    """`unigrams` has each word's count, and `history` how far back each place may look."""

    @cache
    def family_total(*prefix: str) -> float:
        return finder.continuations(prefix).counts.cumsum(dtype=np.float64)[-1]

    manifest = finder.tables.manifest
    stream, is_word = words.take(np.maximum(ids, 0)), ids != STOP
    shorter = unigrams[ids] * is_word
    found = LongestMatches(is_word.astype(np.uint8), shorter.astype(np.float64), np.ones(len(ids)))
    for order in range(2, history.max(initial=0) + 2):
        places = np.flatnonzero(is_word & (history >= order - 1))
        if manifest.closed:
            places = places[(shorter[places - 1] > 0) & (shorter[places] > 0)]
        longer = np.zeros(len(ids), np.int64)
        longer[places] = finder.counts(stream, places - order + 1, order)
        places = places[longer[places] > 0]
        found.lengths[places], found.counts[places] = order, longer[places]
        found.totals[places] = shorter[places - 1]
        is_doubtful = (shorter[places - 1] < longer[places]) | manifest.orders_disagree
        for place in places[is_doubtful].tolist():
            total = family_total(*stream.slice(place - order + 1, place).tolist())
            found.totals[place] = max(found.totals[place], total)
        shorter = longer
    return found


@kernel
def match_in_trie(
    trie: PreparedTrie, scoring: DirectScoring, top: int, ids: I32, out: LongestMatches
) -> None:
    """The matches of up to `top` words."""
    (lengths, counts, totals), markers = out, scoring.markers
    work, batch = on_stack(2, BATCH, np.int64), on_stack(SEARCH_LINES, BATCH, np.int64)
    # By the place in the block where an n-gram starts: its next word, and its count so far.
    words, shorter, places, rows = work[0], work[1], batch[0], batch[1]
    for place in range(len(ids)):
        lengths[place], counts[place], totals[place] = ids[place] != STOP, 0, 1
    # From the end, since what starts earlier is longer and must overwrite the rest.
    for end in range(len(ids), 0, -BATCH):
        first, count = max(end - BATCH, 0), 0
        for place in range(end - first):
            places[count], rows[count] = place, ids[first + place]
            count += ids[first + place] >= 0
        for order in range(1, top + 1):
            going = 0
            for index in range(count):
                place, row = places[index], rows[index]
                seen, last = count_at(trie, order, row), first + place + order - 1
                if order == 1:
                    for marker in range(len(markers)):
                        seen = markers[marker, 1] if row == markers[marker, 0] else seen
                    counts[last] = seen
                elif seen > 0:
                    lengths[last], counts[last], totals[last] = order, seen, shorter[place]
                    if shorter[place] < seen or scoring.orders_disagree:
                        low, high = family_of(trie, ids[first + place : last])
                        total = 0.0
                        for sibling in range(low, high):
                            total += count_at(trie, order, sibling)
                        totals[last] = max(totals[last], total)
                words[place] = ids[last + 1] if last + 1 < len(ids) else STOP
                shorter[place], places[going], rows[going] = seen, place, row
                going += words[place] >= 0
            count = step_down(trie, order, words, batch, going) if order < top else 0


@allocating_kernel
def score_matches(
    scoring: DirectScoring, top: int, ids: I32, found: LongestMatches
) -> tuple[np.ndarray, np.ndarray]:
    """The log10 at each place of `ids`, and whether its word is unknown."""
    log10, unknown = np.empty(len(ids), np.float32), np.empty(len(ids), np.bool_)
    history, bos, unk = 0, scoring.markers[0, 0], scoring.markers[2, 0]
    for place in range(len(ids)):
        word, length, count = ids[place], found.lengths[place], found.counts[place]
        score = 0.0
        if length > 1:
            score = math.log10(count / found.totals[place])
        elif word not in (STOP, bos):
            score = np.log10(max(count, scoring.least) / scoring.total)
        if word != STOP and length <= history:
            score += (history + 1 - length) * scoring.charge
        log10[place], unknown[place] = score, word == unk or (length == 1 and count == 0)
        history = 0 if word == STOP else min(history + 1, top - 1)
    return log10, unknown


@allocating_kernel
def score_in_trie(
    trie: PreparedTrie, scoring: DirectScoring, top: int, ids: I32
) -> tuple[np.ndarray, ...]:
    """The log10 at each place of `ids`, the length that it matched, and whether it is unknown."""
    found = LongestMatches(np.empty(len(ids), np.uint8), np.empty(len(ids)), np.empty(len(ids)))
    match_in_trie(trie, scoring, top, ids, found)
    log10, unknown = score_matches(scoring, top, ids, found)
    return log10, found.lengths, unknown
