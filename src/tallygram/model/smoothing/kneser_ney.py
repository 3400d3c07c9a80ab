"""Modified, interpolated Kneser-Ney (Chen and Goodman 1998), for whole, cut or pruned counts.

Whole counts give lmplz's numbers. An n-gram that has no row, because the tables lack it or a limit
on the size dropped it, passes its whole count down to its suffix, and its history keeps that count
for the words with no row (Siivola, Hirsimäki and Virpioja 2007, revised Kneser pruning).
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tallygram.arrays import F64
from tallygram.columns.blocks import Lazy, Readable, Workspace, mapped
from tallygram.columns.windows import scatter
from tallygram.errors import warn
from tallygram.model.smoothing.interpolation import Estimator, RowWeights, Setting
from tallygram.model.smoothing.registry import Options
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.families import Families, families
from tallygram.model.trie.missing_counts import missing_after, missing_before


class KneserNey(Estimator):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._is_whole = setting.trie.tables.manifest.whole
        self._fallback = setting.options["discount_fallback"]
        # By order; None where they should have been estimated, and could not be.
        self._discounts: dict[int, Sequence[float] | None] = {}
        # By order, the count of the n-grams that it lacks after the histories that are held.
        self._lacking: dict[int, int] = {}

    def weights(
        self, parent: Level, level: Level, longer: Level | None, counted: Readable
    ) -> RowWeights:
        space, adjusted, missing = self.setting.space, counted, None
        if longer is not None:
            adjusted = _adjusted_counts(level, counted, self._from_the_left(level, longer))
        if not self._is_whole:
            missing = self._missing(parent, level)
            self._lacking[level.order] = int(sum(block.sum() for block in space.scan(missing)))
        discounts = self._discounts[level.order] = self._estimated(level, adjusted)
        if missing is not None and level.order == 1:
            unknown, unk, missing = float(self._lacking[1]), self.setting.trie.unk, None
            adjusted = mapped(lambda own, ids: own + unknown * (ids == unk), adjusted, level.words)
        return RowWeights(
            adjusted,
            np.array([0.0, *(discounts or self._fallback)]),
            missing=missing and mapped(lambda counts: counts * self.missing_weight, missing),
            reserves_dropped=level.order in self.chosen,
            sharing=level.fillers,
        )

    def _from_the_left(self, level: Level, longer: Level) -> Readable:
        """One for each longer row that ends in a row, and the whole count of any that is gone."""
        space = self.setting.space
        if (chosen := self.chosen.get(longer.order)) is None:
            passed = scatter(space, level.size, np.int32, longer.suffixes)
        else:
            each = mapped(lambda kept, count: np.where(kept, 1, count), chosen, longer.counts)
            # In whole counts no sum passes its row's own count, and so none can overflow.
            kind = np.int64 if self._is_whole else np.float64
            passed = scatter(space, level.size, kind, longer.suffixes, each)
        if self._is_whole:
            return passed
        return mapped(np.add, passed, missing_before(space, level, longer))

    def _missing(self, parent: Level, level: Level) -> Readable:
        def of(group: Families) -> F64:
            can_go_on = parent.words.read(group.start, group.end) != self.setting.trie.eos
            return missing_after(group, parent, level) * can_go_on

        space = self.setting.space
        assert parent.offsets is not None
        return space.stored(space.map(of, families(space, parent.offsets)), np.float64)

    def _estimated(self, level: Level, adjusted: Readable) -> Sequence[float] | None:
        if level.size == 0:
            return self._fallback
        lacking = sum(count for order, count in self._lacking.items() if order <= level.order)
        # Too few small counts are left to go by, and beside large ones discounts hardly matter.
        is_cut_high = not self._is_whole and level.least >= 3
        if is_cut_high and lacking:
            return self._fallback
        found = discounts_of(self.setting.space, adjusted, lacking if level.least == 2 else 0)
        return found or (self._fallback if is_cut_high else None)

    def finish(self) -> Options:
        if orders := [order for order, found in self._discounts.items() if found is None]:
            *others, last = map(str, orders)
            listed = f"orders {', '.join(others)} and {last}" if others else f"order {last}"
            warn(
                f"the counts are too few or too odd to estimate discounts for {listed}, so the "
                f"fallback discounts {', '.join(f'{d:g}' for d in self._fallback)} were used"
            )
        discounts = [list(found or self._fallback) for found in self._discounts.values()]
        details = {"discounts": discounts, "fallback_orders": orders}
        return details if self._is_whole else details | {"missing_weight": self.missing_weight}


estimator = KneserNey


def _adjusted_counts(level: Level, counted: Readable, from_the_left: Readable) -> Readable:
    """`from_the_left`, but rows that begin with <s> have no left neighbour, so keep counts."""

    def read(start: int, end: int) -> np.ndarray:
        values = from_the_left.read(start, end)
        first, last = max(level.openers[0], start), min(level.openers[1], end)
        if first >= last and counted is level.counts:
            return values
        counts = counted.read(start, end)
        values = np.where(counts == 0, counts, values)
        if first < last:
            values[first - start : last - start] = counts[first - start : last - start]
        return values

    return Lazy(level.size, read)


def discounts_of(space: Workspace, counts: Readable, more_ones: int = 0) -> list[float] | None:
    """`more_ones` is how many n-grams with a count of 1 have no row."""

    def tally(block: tuple[int, int]) -> np.ndarray:
        values = counts.read(*block)
        return np.array([np.count_nonzero(values == count) for count in (1, 2, 3, 4)])

    ones, *others = sum(space.map(tally, space.blocks(counts.size)), np.zeros(4, np.int64)).tolist()
    return estimate_discounts([ones + more_ones, *others])


def estimate_discounts(tallies: Sequence[int]) -> list[float] | None:
    """From how many n-grams have a count of 1, 2, 3 and 4. Exact, since 0 is a valid discount."""
    if 0 in tallies[:3]:
        return None
    ratio = Fraction(tallies[0], tallies[0] + 2 * tallies[1])
    discounts = [k - (k + 1) * ratio * Fraction(tallies[k], tallies[k - 1]) for k in (1, 2, 3)]
    return [float(discount) for discount in discounts] if min(discounts) >= 0 else None
