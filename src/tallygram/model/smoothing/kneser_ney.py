"""Modified, interpolated Kneser-Ney (Chen and Goodman 1998), with the same numbers as lmplz.

Under a limit on the size, a dropped n-gram passes its whole count down to its suffix, which now
stands in for it (Siivola, Hirsimäki and Virpioja 2007, revised Kneser pruning).
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from tallygram.errors import warn
from tallygram.model.smoothing.cut_counts import Constants, CutKneserNey, adjusted_counts
from tallygram.model.smoothing.held_out_fit import fitted_constants
from tallygram.model.smoothing.interpolation import Estimator, RowWeights, Setting
from tallygram.model.smoothing.registry import Options
from tallygram.model.trie.count_trie import Level
from tallygram.runtime.columns import Readable, Workspace, mapped
from tallygram.runtime.windows import scatter


def estimator(setting: Setting) -> Estimator:
    if setting.trie.tables.manifest.whole:
        return KneserNey(setting)
    if setting.held_out is None:
        return CutKneserNey(setting, Constants.from_paper(setting.trie.order))
    return CutKneserNey(setting, fitted_constants(setting, setting.held_out))


class KneserNey(Estimator):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._fallback = setting.options["discount_fallback"]
        # By order; None where they could not be estimated.
        self._discounts: dict[int, Sequence[float] | None] = {}

    def weights(
        self, parent: Level, level: Level, longer: Level | None, counted: Readable
    ) -> RowWeights:
        space, adjusted = self.setting.space, counted
        if longer is not None:
            if (chosen := self.chosen.get(longer.order)) is None:
                neighbours = scatter(space, level.size, np.int32, longer.suffixes)
            else:
                passed = mapped(lambda kept, count: np.where(kept, 1, count), chosen, longer.counts)
                neighbours = scatter(space, level.size, np.int64, longer.suffixes, passed)
            adjusted = adjusted_counts(level, counted, neighbours)
        discounts = discounts_of(space, adjusted) if level.size else self._fallback
        self._discounts[level.order] = discounts
        taken = np.array([0.0, *(discounts or self._fallback)])
        return RowWeights(adjusted, taken, reserves_dropped=level.order in self.chosen)

    def finish(self) -> Options:
        if orders := [order for order, found in self._discounts.items() if found is None]:
            *others, last = map(str, orders)
            listed = f"orders {', '.join(others)} and {last}" if others else f"order {last}"
            warn(
                f"the counts are too few or too odd to estimate discounts for {listed}, so the "
                f"fallback discounts {', '.join(f'{d:g}' for d in self._fallback)} were used"
            )
        discounts = [list(found or self._fallback) for found in self._discounts.values()]
        return {"discounts": discounts, "fallback_orders": orders}


def discounts_of(space: Workspace, counts: Readable) -> list[float] | None:
    def tally(block: tuple[int, int]) -> np.ndarray:
        values = counts.read(*block)
        return np.array([np.count_nonzero(values == count) for count in (1, 2, 3, 4)])

    tallies = sum(space.map(tally, space.blocks(counts.size)), np.zeros(4, np.int64))
    return estimate_discounts(tallies.tolist())


def estimate_discounts(tallies: Sequence[int]) -> list[float] | None:
    """From how many n-grams have a count of 1, 2, 3 and 4. Exact, since 0 is a valid discount."""
    if 0 in tallies[:3]:
        return None
    ratio = Fraction(tallies[0], tallies[0] + 2 * tallies[1])
    discounts = [k - (k + 1) * ratio * Fraction(tallies[k], tallies[k - 1]) for k in (1, 2, 3)]
    return [float(discount) for discount in discounts] if min(discounts) >= 0 else None
