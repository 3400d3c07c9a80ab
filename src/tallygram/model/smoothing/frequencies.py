"""Relative frequencies, with a fixed charge for backing off.

The charge is log10 alpha in stupid backoff (Brants et al. 2007), and infinite in MLE.
"""

from functools import partial

from tallygram.columns.blocks import Readable
from tallygram.model.smoothing.interpolation import Estimator, RowWeights
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.missing_counts import missing_after


class Frequencies(Estimator):
    def weights(
        self, parent: Level, level: Level, longer: Level | None, counted: Readable
    ) -> RowWeights:
        # The denominator is the history's own count, which takes in continuations that were cut.
        return RowWeights(counted, extra=partial(missing_after, parent=parent, level=level))


estimator = Frequencies
