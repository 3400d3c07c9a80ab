"""Fits the constants of cut-counts Kneser-Ney to held-out text.

A row's weight is linear in alpha. So one pass over the tables takes, for each held-out token
and order, the few numbers that give its probability under any constants.
"""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from tallygram.errors import TallygramError
from tallygram.model.smoothing.cut_counts import Constants, CutKneserNey
from tallygram.model.smoothing.interpolation import Setting, missing_counts
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.families import NOT_FOUND, families, find_children
from tallygram.runtime.arrays import F64, I32, I64
from tallygram.runtime.columns import Workspace, mapped, of_array
from tallygram.runtime.windows import gather
from tallygram.text.markers import STOP

_ROUNDS = 4
_GOLDEN_STEPS = 14
_REACH = 3.0  # each round may move a constant by a factor of e to this power


class _Evidence(NamedTuple):
    """For each token, at one order. The pairs are the values at alpha = 0 and at alpha = 1."""

    own: F64
    total: F64
    missing: F64


def fitted_constants(setting: Setting, stream: I32) -> Constants:
    """`stream` holds the held-out ids, with markers. Unknown words are not fitted to."""
    is_scored = ~np.isin(stream, [STOP, setting.trie.bos, setting.trie.unk])
    if not is_scored.any():
        raise TallygramError("the text to tune on has no words that the counts know")
    evidence = [_Evidence(*(a[..., is_scored] for a in e)) for e in _collect(setting, stream)]

    def loss(logs: F64) -> float:
        alpha, *scales = np.exp(logs)
        probability = np.zeros(1)
        for (own, total, missing), scale in zip(evidence, [0, *scales], strict=True):
            spared = np.where(missing > 0, scale * missing, float(scale > 0))
            weight = own[0] + alpha * (own[1] - own[0])
            probability = (weight + spared * probability) / (
                total[0] + alpha * (total[1] - total[0]) + spared
            )
        return -np.log(np.maximum(probability, 1e-300)).sum()

    start = Constants.from_paper(setting.trie.order)
    logs = np.log([start.alpha, *start.scales])
    for _ in range(_ROUNDS):
        for step in np.eye(len(logs)):
            logs = logs + step * _least(lambda x, step=step, logs=logs: loss(logs + x * step))
            logs = np.clip(logs, -9, [0, *[9] * (len(logs) - 1)])
    alpha, *scales = np.exp(logs).tolist()
    return Constants(alpha, tuple(scales))


def _least(function: Callable[..., float]) -> float:
    """Golden-section search near 0, and 0 itself if nothing is better."""
    low, high, ratio = -_REACH, _REACH, (5**0.5 - 1) / 2
    for _ in range(_GOLDEN_STEPS):
        left, right = high - ratio * (high - low), low + ratio * (high - low)
        low, high = (low, right) if function(left) < function(right) else (left, high)
    return min((0.0, (low + high) / 2), key=function)


def _collect(setting: Setting, stream: I32) -> Iterator[_Evidence]:
    space, levels = setting.space, setting.trie.levels()
    words = len(setting.trie.vocabulary.words)
    parent, histories = next(levels), np.zeros(len(stream), np.int64)
    for level, longer in pairwise(chain(levels, [None])):
        assert level is not None
        asked = np.flatnonzero((histories != NOT_FOUND) & (stream != STOP))
        rows = np.full(len(stream), NOT_FOUND)
        rows[asked] = stream[asked]
        if level.order > 1 and len(asked):
            wanted = of_array(histories[asked]), of_array(stream[asked])
            rows[asked] = find_children(space, parent, level, *wanted, words).read(0, len(asked))
        yield _level_evidence(setting, parent, level, longer, histories, rows)
        parent, histories = level, np.concatenate([[NOT_FOUND], rows[:-1]])


def _level_evidence(
    setting: Setting, parent: Level, level: Level, longer: Level | None, histories: I64, rows: I64
) -> _Evidence:
    space, trie = setting.space, setting.trie
    assert parent.offsets is not None
    counted = mapped(lambda counts, words: counts * (words != trie.bos), level.counts, level.words)
    own, total = [], []
    for alpha in 0, 1:
        method = CutKneserNey(setting, Constants(alpha, (1,) * level.order))
        weights = method.weights(parent, level, longer, counted).values
        own.append(_picked(space, space.scan(weights), rows))
        sums = (group.sums(weights) for group in families(space, parent.offsets))
        total.append(_picked(space, sums, histories))
    missing = (missing_counts(group, parent, level) for group in families(space, parent.offsets))
    return _Evidence(np.array(own), np.array(total), _picked(space, missing, histories))


def _picked(space: Workspace, blocks: Iterator[np.ndarray], rows: I64) -> F64:
    """The value at each row of a column that comes in blocks; 0 for NOT_FOUND."""
    column = space.stored(chain([np.zeros(1)], blocks), np.float64)
    return gather(space, column, of_array(rows + 1)).read(0, len(rows))
