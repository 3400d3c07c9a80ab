"""Kneser-Ney for tables that lack their rare n-grams.

This is the Dirichlet form of Yuret, "Smoothing a tera-word language model" (2008). A history
backs off with a weight in proportion to the count that its missing continuations had.
"""

from dataclasses import dataclass

import numpy as np

from tallygram.model.smoothing.interpolation import Estimator, RowWeights, Setting, missing_counts
from tallygram.model.smoothing.registry import Options
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.families import Families
from tallygram.runtime.arrays import F64
from tallygram.runtime.columns import Lazy, Readable, mapped
from tallygram.runtime.windows import scatter

_PAPER_ALPHA = 0.119
_PAPER_TOP = (3.19, 2.81, 3.24, 3.59)
_PAPER_BELOW = (0.156, 0.205, 0.238)


@dataclass(frozen=True)
class Constants:
    # Left neighbours assumed for each occurrence whose own neighbour was cut.
    alpha: float
    # Back-off weight for each missing occurrence, for orders 2 and up.
    scales: tuple[float, ...]

    @classmethod
    def from_paper(cls, order: int) -> "Constants":
        tables = [_PAPER_TOP if n == order else _PAPER_BELOW for n in range(2, order + 1)]
        return cls(_PAPER_ALPHA, tuple(t[min(i, len(t) - 1)] for i, t in enumerate(tables)))


class CutKneserNey(Estimator):
    def __init__(self, setting: Setting, constants: Constants) -> None:
        super().__init__(setting)
        self.constants = constants

    def weights(
        self, parent: Level, level: Level, longer: Level | None, counted: Readable
    ) -> RowWeights:
        space, alpha, adjusted = self.setting.space, self.constants.alpha, counted
        if longer is not None:
            neighbours = scatter(space, level.size, np.int32, longer.suffixes)
            explained = scatter(space, level.size, np.float64, longer.suffixes, longer.counts)
            unexplained = mapped(lambda own, met: np.maximum(own - met, 0), level.counts, explained)
            estimate = mapped(lambda seen, rest: seen + alpha * rest, neighbours, unexplained)
            adjusted = adjusted_counts(level, counted, estimate)
        if level.order == 1:
            listed = sum(block.sum(dtype=np.float64) for block in space.scan(level.counts))
            unknown, unk = max(alpha * (parent.counts.at(0) - listed), 1), self.setting.trie.unk
            unseen = self.setting.unseen
            share = unknown / (1 + len(unseen))

            def with_unknown(own: np.ndarray, words: np.ndarray) -> np.ndarray:
                return own + share * ((words == unk) | (words >= unseen.start))

            return RowWeights(mapped(with_unknown, adjusted, level.words))

        def extra(group: Families) -> F64:
            missing = missing_counts(group, parent, level)
            return np.where(missing > 0, self.constants.scales[level.order - 2] * missing, 1.0)

        return RowWeights(adjusted, extra=extra)

    def finish(self) -> Options:
        return {"cut_alpha": self.constants.alpha, "cut_scales": self.constants.scales}


def adjusted_counts(level: Level, counted: Readable, from_the_left: Readable) -> Readable:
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
