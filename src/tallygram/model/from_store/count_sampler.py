"""Draws a next word as stupid backoff or MLE weighs it, straight from counts.

As for a model file, a word is proposed from among the continuations of all the histories, and
rejected if a longer history has it too. Here a history is only read once it is chosen: until then
it has the most weight that it could have, and any excess is a rejection too.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F64, I64
from tallygram.kernels.jit import allocating_kernel
from tallygram.model.query.draws import LN10, uniform
from tallygram.store.finder import Continuations, Finder

_MOST_REJECTIONS = 50
_LEAST_KEPT_ROWS, _MOST_KEPT_ROWS = 256, 1 << 22


class _Weighted(NamedTuple):
    following: Continuations
    totals: F64  # running, and in proportion to the weights
    log_weight: float


class CountSampler:
    """For one temperature. Threads may share it."""

    def __init__(
        self,
        finder: Finder,
        total_of: Callable[[list[str], I64], float],
        unigrams: Continuations,
        unigram_total: float,
        temperature: float,
    ) -> None:
        """`total_of` gives the count of a history, given those of its continuations."""
        self.temperature, self._finder, self._total_of = temperature, finder, total_of
        self._sharpness = 1 / temperature
        self._unigrams = self._weighted(unigrams, unigram_total)
        self._kept: dict[tuple[str, ...], _Weighted] = {}
        self._kept_rows = 0

    def draw(
        self, history: list[str], charge: float, barred: Collection[str], state: I64
    ) -> str | None:
        """None if draws keep being rejected, or if nothing can follow."""
        longest, sharpness = len(history), self._sharpness
        # Each of these is by the length of history.
        charges = [steps * charge * LN10 * sharpness for steps in range(longest, 0, -1)] + [0.0]
        weights, read = charges.copy(), {0: self._unigrams}
        weights[0] += self._unigrams.log_weight
        # Frequencies add up to 1 at most, but their roots need not.
        for length in range(1, longest + 1) if sharpness < 1 else ():
            read[length] = self._after(history[-length:])
            weights[length] += read[length].log_weight
        for _ in range(_MOST_REJECTIONS):
            if not math.isfinite(heaviest := max(weights)):
                break
            totals = [*accumulate([math.exp(weight - heaviest) for weight in weights])]
            length = min(bisect_right(totals, uniform(state) * totals[-1]), longest)
            if length not in read:
                read[length] = self._after(history[-length:])
                weights[length] += read[length].log_weight
                if not uniform(state) < math.exp(min(read[length].log_weight, 0)):
                    continue
            (words, ids, _), running, _ = read[length]
            word = words[ids[running.searchsorted(uniform(state) * running[-1], "right")]]
            if word not in barred and not self._follows_longer(history, length, word):
                return word
        return None

    def _follows_longer(self, history: list[str], length: int, word: str) -> bool:
        # In closed counts, what follows a history follows all its shorter ones.
        longest = (
            min(length + 1, len(history)) if self._finder.tables.manifest.closed else len(history)
        )
        return any(
            self._finder.count([*history[-n:], word]) for n in range(length + 1, longest + 1)
        )

    def _after(self, history: list[str]) -> _Weighted:
        if kept := self._kept.get(key := tuple(history)):
            return kept
        following = self._finder.continuations(history)
        rows = len(following.counts)
        if rows >= _LEAST_KEPT_ROWS:  # else it might keep a whole dictionary alive
            words, ids = following.words.take(following.ids), np.arange(rows, dtype=np.int32)
            following = Continuations(words, ids, following.counts)
        weighted = self._weighted(
            following, self._total_of(history, following.counts) if rows else 1
        )
        if rows >= _LEAST_KEPT_ROWS:
            if self._kept_rows > _MOST_KEPT_ROWS:
                self._kept, self._kept_rows = {}, 0
            self._kept[key], self._kept_rows = weighted, self._kept_rows + rows
        return weighted

    def _weighted(self, following: Continuations, total: float) -> _Weighted:
        return _Weighted(following, *_weigh.unchecked(following.counts, total, self._sharpness))


@allocating_kernel
def _weigh(counts: I64, total: float, sharpness: float) -> tuple[np.ndarray, float]:
    """Running totals of (count / total) ** sharpness, at any scale, and the log of their sum."""
    totals, largest, running = np.empty(len(counts)), 1, 0.0
    for count in counts:
        largest = max(largest, count)
    for row in range(len(counts)):
        share = counts[row] / largest
        running += share if sharpness == 1 else share**sharpness
        totals[row] = running
    return totals, np.log(running) + sharpness * np.log(largest / total)
