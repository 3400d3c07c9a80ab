"""The shape that every method shares.

    p(w|h) = (own(hw) + spared(h) * p(w|h')) / total(h)        backoff(h) = spared(h) / total(h)

A method says what weight each row has, how much of it the row keeps as its own, and what a
history adds to the total beyond its rows' weights. A weight that is reserved for the words with no
row raises the back-off alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, F64, I32, U8, Out
from tallygram.columns.blocks import Column, Readable, Workspace, mapped
from tallygram.kernels.jit import kernel
from tallygram.model.smoothing.registry import Options
from tallygram.model.trie.count_trie import CountTrie, Level
from tallygram.model.trie.families import Families, families

NO_DISCOUNTS = np.zeros(4)
_NONE_RESERVED = np.zeros(1)
# A share of the lower order that 32-bit sums still give to four digits.
_ENOUGH_LEFT = 1e-3


class RowWeights(NamedTuple):
    values: Readable
    # Taken from a weight of 0, 1, 2, and 3 or more.
    discounts: F64 = NO_DISCOUNTS
    extra: Callable[[Families], F64] = Families.zeros
    # For each history, a weight that goes only to the words that have no row.
    missing: Readable | None = None
    # Whether the weight of dropped rows does so too.
    reserves_dropped: bool = False
    # Rows that share in it all the same: a filler's count is only the least that it can have.
    sharing: Readable | None = None


class Setting(NamedTuple):
    """What a method's `estimator` is given."""

    space: Workspace
    trie: CountTrie
    options: Options  # the method's own


class Estimator(ABC):
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        # For each order from 2 up, the rows that a limit on the size has chosen to keep.
        self.chosen: Mapping[int, Readable] = {}
        # What tuning fits: a factor on the counts that the tables lack.
        self.missing_weight = 1.0

    @abstractmethod
    def weights(
        self, parent: Level, level: Level, longer: Level | None, counted: Readable
    ) -> RowWeights:
        """`counted` is the level's counts, with 0 for rows whose word is never predicted."""

    def finish(self) -> Options:
        """After the last level: gives any warnings, and returns the details for the header."""
        return self.setting.options


def interpolate(
    space: Workspace, offsets: Column, weights: RowWeights, lower: Readable, kept: Readable | None
) -> tuple[Column, Column]:
    """The level's probabilities and its parents' back-offs, neither yet as logarithms."""
    probabilities, backoffs = Column(space, np.float32), Column(space, np.float32)
    all_kept = np.ones(2 * space.block, np.uint8)

    held = lower if kept is None else mapped(np.multiply, lower, kept)
    if sharing := weights.sharing:
        held = mapped(lambda values, shares: values * ~shares, held, sharing)

    def smooth(group: Families) -> None:
        spared = weights.extra(group)
        totals = spared.copy()
        read = lru_cache(1)(lambda *span: weights.values.read(*span).astype(np.float64))
        pieces = group.reusable_pieces()
        for start, end, parents in pieces():
            flags = all_kept if kept is None else kept.read(start, end).view(np.uint8)
            _add_weights(parents, read(start, end), flags, weights.discounts, totals, spared)
        reserved = _NONE_RESERVED
        if weights.missing is not None:
            reserved = reserved + weights.missing.read(group.start, group.end)
            totals += reserved
        if weights.reserves_dropped and kept is not None:
            dropped = group.sums(mapped(lambda own, stays: own * ~stays, weights.values, kept))
            spared, reserved = np.maximum(spared - dropped, 0), reserved + dropped
        if reserved.any():
            left = 1 - group.sums(held)
            spared += reserved * (left < _ENOUGH_LEFT)
            reserved *= (left >= _ENOUGH_LEFT) / np.maximum(left, _ENOUGH_LEFT)
        _back_off(reserved, totals, spared, shares := np.empty(len(totals), np.float32))
        backoffs.put(group.start, shares)
        for start, end, parents in pieces():
            result, shorter = np.empty(end - start, np.float32), lower.read(start, end)
            _mix(parents, read(start, end), weights.discounts, totals, spared, shorter, result)
            if sharing:
                result += sharing.read(start, end) * (reserved / totals).take(parents) * shorter
            probabilities.put(start, result)

    space.each(smooth, families(space, offsets))
    return probabilities, backoffs


@kernel
def _add_weights(
    parents: I32, weights: F64, kept: U8, discounts: F64, totals: Out[F64], spared: Out[F64]
) -> None:
    """Add each row's weight to its parent's total, and what it gives up to its parent's `spared`.

    A row that is not `kept` gives up all its weight.
    """
    for row in range(len(parents)):
        weight = weights[row]
        totals[parents[row]] += weight
        spared[parents[row]] += discounts[int(min(weight, 3))] if kept[row] else weight


@kernel
def _back_off(reserved: F64, totals: Out[F64], spared: Out[F64], backoffs: Out[F32]) -> None:
    """Each is by parent, but `reserved` may be one zero. A parent with no rows spares all of 1."""
    has_reserved = len(reserved) == len(totals)
    for parent in range(len(totals)):
        nothing_follows = totals[parent] == 0
        spared[parent] += nothing_follows
        totals[parent] += nothing_follows
        passed = spared[parent] + (reserved[parent] if has_reserved else 0.0)
        backoffs[parent] = passed / totals[parent]


@kernel
def _mix(
    parents: I32, weights: F64, discounts: F64, totals: F64, spared: F64, lower: F32, out: Out[F32]
) -> None:
    """The formula above. `totals` and `spared` are by parent; `lower` is each row's p(w|h')."""
    for row in range(len(parents)):
        own = weights[row] - discounts[int(min(weights[row], 3))]
        out[row] = (own + spared[parents[row]] * lower[row]) / totals[parents[row]]
