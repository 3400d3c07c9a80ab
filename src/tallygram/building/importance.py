"""Ranks n-grams by what each is worth, and chooses those worth most.

An n-gram's loss is Stolcke's ("Entropy-based pruning of backoff language models", 1998): the
relative entropy, in nats, that dropping it alone would add. Its worth is the greatest loss of any
n-gram that contains it. So whatever is kept has its prefix and its suffix. Unigrams always stay.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallygram.building.backoffs import left_over
from tallygram.columns.blocks import Column, Readable, Workspace, mapped, row_numbers
from tallygram.columns.windows import constant, gather, scatter
from tallygram.model.smoothing.interpolation import RowWeights, interpolate
from tallygram.model.smoothing.kneser_ney import discounts_of
from tallygram.model.smoothing.registry import DISCOUNT_FALLBACK
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.families import Families, families, inherited
from tallygram.model.trie.missing_counts import missing_after

_LEAST_PROBABILITY = 1e-99
# A worth is the bits of a 32-bit loss, which sort as it does. Rows that may not be kept have this.
_BARRED = -1
_HALF = 16


class Losses(NamedTuple):
    """The rows of one order above the first."""

    values: Readable
    parent_offsets: Readable
    suffixes: Readable  # as rows of the level below


def entropy_losses(
    space: Workspace, offsets: Readable, histories: Readable, own: Readable, lower: Readable
) -> Column:
    """`histories` is each parent's p(h); `own` and `lower` are each row's p(w|h) and p(w|h')."""
    losses = Column(space, np.float32)

    def measure(group: Families) -> None:
        weights = histories.read(group.start, group.end)
        left, left_below = left_over(group, own), left_over(group, lower)
        for start, end, parents in group.pieces():
            p, q = (
                np.maximum(column.read(start, end), _LEAST_PROBABILITY, dtype=np.float64)
                for column in (own, lower)
            )
            rest, rest_below = left.take(parents), left_below.take(parents)
            backoff = (rest + p) / (rest_below + q)
            loss = p * np.log(p / (backoff * q)) + rest * np.log(rest / (backoff * rest_below))
            losses.put(start, np.maximum(loss * weights.take(parents), 0))

    space.each(measure, families(space, offsets))
    return losses


def count_losses(
    space: Workspace, levels: Sequence[Level], allowed: Sequence[Readable | None]
) -> list[Losses]:
    """For a trie of counts, from its root. `allowed` marks the rows that may be kept, by order.

    Kneser-Ney's lower orders say neither how likely a history is, nor what follows it once the
    longer n-grams are gone. So the losses are those of plain absolute discounting.
    """
    root, unigrams = levels[:2]
    total = max(root.counts.at(0), 1)
    below = space.computed(mapped(lambda counts: counts / total, unigrams.counts), np.float32)
    result = []
    for parent, level in pairwise(levels[1:]):
        assert parent.offsets is not None
        discounts = discounts_of(space, level.counts) or DISCOUNT_FALLBACK.default
        cut = partial(missing_after, parent=parent, level=level)
        weights = RowWeights(level.counts, np.array([0.0, *discounts]), cut)
        lower = space.computed(gather(space, below, level.suffixes), np.float32)
        below, _ = interpolate(space, parent.offsets, weights, lower, None)
        histories = mapped(lambda counts: counts / total, parent.counts)
        losses: Readable = entropy_losses(space, parent.offsets, histories, below, lower)
        if (flags := allowed[level.order]) is not None:
            losses = mapped(lambda loss, may: np.where(may, loss, np.float32(-1)), losses, flags)
        result.append(Losses(losses, parent.offsets, level.suffixes))
    return result


class Ranking:
    """A choice is a column of flags for each order from 2 up. A negative loss bars its row."""

    def __init__(self, space: Workspace, losses: Sequence[Losses]) -> None:
        self._space = space
        self._worths: list[Column] = []
        longer: Losses | None = None
        for level in reversed(losses):
            worth = mapped(lambda loss: np.maximum(loss.view(np.int32), _BARRED), level.values)
            if longer is not None:
                parents = inherited(
                    space, longer.parent_offsets, row_numbers(level.values.size, np.int64)
                )
                above_barred = mapped(lambda worths: worths - _BARRED, self._worths[0])
                for rows in parents, longer.suffixes:
                    most = scatter(
                        space, worth.size, np.int32, rows, above_barred, combine=np.maximum
                    )
                    worth = mapped(lambda own, most: np.maximum(own, most + _BARRED), worth, most)
            self._worths.insert(0, space.computed(worth, np.int32))
            longer = level
        self._coarse = self._tallies(None)
        # How many rows may be kept.
        self.size = int(self._coarse.sum())

    def at_least(self, loss: float) -> int:
        """How many rows are worth this much."""
        least = np.float32(min(loss, 1e30)).view(np.int32)
        blocks = (block for worths in self._worths for block in self._space.scan(worths))
        return sum(int(np.count_nonzero(block >= least)) for block in blocks)

    def best(self, count: int) -> list[Readable]:
        """Exactly `count` rows. Among equals the shorter come first, so none lacks its parts."""
        if count == 0:
            return [constant(worths.size, False, bool) for worths in self._worths]
        high, count = _holding(self._coarse, count)
        low, ties = _holding(self._tallies(high), count)
        least, chosen = (high << _HALF) | low, list[Readable]()
        for worths in self._worths:
            flags = Column(self._space, bool)
            for block in self._space.scan(worths):
                kept, equal = block > least, np.flatnonzero(block == least)[:ties]
                kept[equal], ties = True, ties - len(equal)
                flags.put(flags.size, kept)
            chosen.append(flags)
        return chosen

    def _tallies(self, high: int | None) -> np.ndarray:
        """Of the worths' high halves; or of the low halves of those with this high one."""
        tallies = np.zeros(1 << _HALF, np.int64)
        for worths in self._worths:
            for block in self._space.scan(worths):
                if high is None:
                    halves = block[block != _BARRED] >> _HALF
                else:
                    halves = block[block >> _HALF == high] & ((1 << _HALF) - 1)
                tallies += np.bincount(halves, minlength=len(tallies))
        return tallies


def _holding(tallies: np.ndarray, count: int) -> tuple[int, int]:
    """The bin of the `count`th row from the top, and that row's place within it, from 1."""
    from_top = np.cumsum(tallies[::-1])
    place = int(from_top.searchsorted(count))
    number = len(tallies) - 1 - place
    return number, count - int(from_top[place] - tallies[number])
