"""What follows a context: the whole distribution, and exact samples from it."""

import math
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, F64, I32, I64, U8, Matrix, Out
from tallygram.kernels.intrinsics import on_stack
from tallygram.kernels.jit import inlined, kernel
from tallygram.model.file.container import ModelFile
from tallygram.model.query.decoder_step import step
from tallygram.model.query.draws import LN10, uniform
from tallygram.model.trie.layout import (
    NO_ROW,
    Layout,
    Trie,
    backoff_at,
    children_of,
    layout_of,
    probability_at,
    word_at,
)
from tallygram.model.trie.search import SEARCH_LINES, descend
from tallygram.store.rows import MAX_ORDER

_CACHED_FAMILIES = 1 << 16
_LEAST_ARENA = 1 << 22
_MOST_REJECTIONS = 100
_BATCH = 256


class Sampler(NamedTuple):
    """For one temperature. It caches running totals, so each thread needs its own."""

    sharpness: float
    barred: I32
    eos: int
    # Maps a family to its running totals in `arena`. Its last line holds how much of that is used.
    cache: Out[Matrix]
    masses: Out[F64]  # each cached family's log weight
    arena: Out[F64]

    @classmethod
    def of(cls, model: ModelFile, sharpness: float, barred: list[int]) -> "Sampler":
        cache = np.zeros((_CACHED_FAMILIES + 1, 2), np.int64)
        arena = np.empty(_LEAST_ARENA + model.order * len(model.vocabulary.words))
        masses = np.empty(_CACHED_FAMILIES)
        return cls(sharpness, np.array(barred, np.int32), model.eos, cache, masses, arena)


@inlined
def _follows_longer(data: U8, layouts: Matrix, context: I64, length: int, word: int) -> bool:
    """Whether `word` has a row after more than the last `length` words."""
    work, batch = on_stack(2, MAX_ORDER, np.int64), on_stack(SEARCH_LINES, MAX_ORDER, np.int64)
    lengths, words, count = work[0], work[1], 0
    for longer in range(length + 1, len(context)):
        lengths[count], words[count] = longer, word
        batch[0, count], batch[1, count] = count, context[longer]
        count += context[longer] >= 0
    return descend(data, layouts, 0, True, lengths, words, batch, count) > 0


@inlined
def _family(data: U8, layouts: Matrix, context: I64, length: int) -> tuple[Layout, int, int]:
    """The level and the rows of the words seen after the last `length` words."""
    level = layout_of(layouts, length + 1)
    if length == 0:
        return level, 0, level.rows
    if context[length] < 0:
        return level, 0, 0
    start, end = children_of(data, layout_of(layouts, length), context[length], level.rows)
    return level, start, min(end, start + layouts[1, 0])


@inlined
def _word(data: U8, layouts: Matrix, level: Layout, length: int, row: int) -> int:
    return min(word_at(data, level, row), layouts[1, 0] - 1) if length else row


@inlined
def _backoff(trie: Trie, context: I64, length: int) -> float:
    if context[length] >= 0:
        return trie.step_charge + backoff_at(
            trie.data, layout_of(trie.layouts, length), context[length]
        )
    return trie.step_charge if context[length] == NO_ROW else 0.0


@inlined
def _backoffs_above(trie: Trie, context: I64, length: int) -> float:
    total = 0.0
    for longer in range(length + 1, len(context)):
        total += _backoff(trie, context, longer)
    return total


@kernel
def list_backoffs(trie: Trie, context: I64, paid: Out[F64]) -> None:
    """`paid[k]` is the cost of backing off from the last k words of `context`."""
    for length in range(1, len(context)):
        paid[length] = _backoff(trie, context, length)


@kernel
def fill_distribution(trie: Trie, context: I64, scores: Out[F32]) -> None:
    """`scores` is by word id. Longer histories come later, and overwrite the shorter."""
    data, layouts = trie.data, trie.layouts
    for length in range(len(context)):
        backoffs = np.float32(_backoffs_above(trie, context, length))
        level, start, end = _family(data, layouts, context, length)
        for row in range(start, end):
            word = _word(data, layouts, level, length, row)
            scores[word] = probability_at(data, level, row) + backoffs


@kernel
def find_ties(trie: Trie, context: I64, following: int, backoffs: Out[F32], tied: Out[U8]) -> None:
    """Flag each word that has a row after `context` or before `following`; list its back-off.

    Both arrays are by word id. The model's order is at least 2.
    """
    data, layouts = trie.data, trie.layouts
    # A row of the top order is no history, so it changes nothing that follows.
    for length in range(1, len(context) - 1):
        level, start, end = _family(data, layouts, context, length)
        for row in range(start, end):
            tied[_word(data, layouts, level, length, row)] = 1
    words, batch = on_stack(1, _BATCH, np.int64)[0], on_stack(SEARCH_LINES, _BATCH, np.int64)
    unigrams = layout_of(layouts, 1)
    for first in range(0, len(tied), _BATCH):
        count = min(_BATCH, len(tied) - first)
        for place in range(count):
            words[place], batch[0, place], batch[1, place] = following, place, first + place
            backoffs[first + place] = backoff_at(data, unigrams, first + place)
        for index in range(descend(data, layouts, 1, False, words, words, batch, count)):
            tied[first + batch[0, index]] = 1


@kernel
def draw_words(
    trie: Trie, sampler: Sampler, context: Out[I64], state: Out[I64], words: Out[I32]
) -> int:
    """Sample by rejection, stopping early if a draw keeps failing.

    Propose a row from among all the histories' families, weighted by its backed-off score, and
    accept it if no longer history has the same word. Each word then has one way to be accepted,
    with exactly its own score as the weight. Fills `words` up to any </s>, and returns how many.
    """
    data, layouts = trie.data, trie.layouts
    sharpness, barred, eos, cache, masses, arena = sampler
    # For each length of history: its family's rows, their place in `arena`, and their weight.
    work, weights = on_stack(3, MAX_ORDER, np.int64), on_stack(1, MAX_ORDER, np.float64)[0]
    starts, ends, places = work[0], work[1], work[2]
    for count in range(len(words)):
        if cache[-1, 0] + len(context) * layouts[1, 0] > len(arena):
            for slot in range(len(cache)):
                cache[slot, 0] = 0
        heaviest = -math.inf
        for length in range(len(context)):
            level, start, end = _family(data, layouts, context, length)
            weights[length] = _backoffs_above(trie, context, length)
            if start == end or not weights[length] > -math.inf:
                weights[length] = -math.inf
                continue
            key = 32 * start + length + 1
            slot = ((key * 0x2545F4914F6CDD1D) >> 40) & (len(masses) - 1)
            if cache[slot, 0] != key:
                cache[slot, 0], cache[slot, 1] = key, cache[-1, 0]
                cache[-1, 0] += end - start
                totals, best, total = arena[cache[slot, 1] : cache[-1, 0]], -1e30, 0.0
                for row in range(start, end):
                    word = _word(data, layouts, level, length, row)
                    is_barred = (word == barred[0]) | (word == barred[1]) | (word == barred[2])
                    log10 = -math.inf if is_barred else probability_at(data, level, row)
                    totals[row - start], best = log10, max(best, log10)
                for index in range(end - start):
                    total += math.exp((totals[index] - best) * LN10 * sharpness)
                    totals[index] = total
                masses[slot] = best * LN10 * sharpness + math.log(total)
            starts[length], ends[length], places[length] = start, end, cache[slot, 1]
            weights[length] = weights[length] * LN10 * sharpness + masses[slot]
            heaviest = max(heaviest, weights[length])
        total = 0.0
        for length in range(len(context)):
            total += math.exp(weights[length] - heaviest)
            weights[length] = total
        if not 0 < total < math.inf:
            return count

        for _ in range(_MOST_REJECTIONS):
            length = _pick(weights[: len(context)], uniform(state))
            start, end, place = starts[length], ends[length], places[length]
            row = start + _pick(arena[place : place + end - start], uniform(state))
            word = _word(data, layouts, layout_of(layouts, length + 1), length, row)
            if not _follows_longer(data, layouts, context, length, word):
                break
        else:
            return count
        words[count] = word
        step(trie, context, word, context)
        if word == eos:
            return count + 1
    return len(words)


@inlined
def _pick(totals: F64, fraction: float) -> int:
    """The first place whose running total passes this fraction of the whole."""
    return min(int(np.searchsorted(totals, fraction * totals[-1], "right")), len(totals) - 1)
