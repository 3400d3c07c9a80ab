"""Interpolated Witten-Bell (Witten and Bell 1991, method C).

    p(w|h) = (count(hw) + spared(h) * p(w|h')) / (count(h) + types(h))

`types(h)` is the number of different words seen after h. `spared(h)` is that, plus the count of
any continuations that were pruned or cut.
"""

from tallygram.columns.blocks import Readable, mapped
from tallygram.model.smoothing.interpolation import Estimator, RowWeights
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.missing_counts import missing_after


class WittenBell(Estimator):
    def weights(
        self, parent: Level, level: Level, longer: Level | None, counted: Readable
    ) -> RowWeights:
        is_seen = mapped(lambda counts: counts > 0, counted)
        return RowWeights(
            counted, extra=lambda group: group.sums(is_seen) + missing_after(group, parent, level)
        )


estimator = WittenBell
