"""Scores each word by the longest counted n-gram that ends in it.

A match has three values: its length, its count, and the count of its history. The last is the sum
of the history's continuations where that is greater: they are added up if its own row is missing or
lighter than the n-gram, and always in a store whose orders disagree.
"""

import math
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F64, I32, U8, Matrix, Out
from tallygram.kernels.jit import allocating_kernel
from tallygram.text.markers import STOP


class LongestMatches(NamedTuple):
    """One entry for each place of a stream. A STOP has length 0."""

    lengths: Out[U8]
    counts: Out[F64]
    totals: Out[F64]


class DirectScoring(NamedTuple):
    top: int  # the longest match
    charge: float  # for a step down
    least: int  # the count of a word that was never seen
    total: float  # of all words
    # A line each for <s>, </s> and <unk>: its id, and the count that stands in for its own.
    markers: Matrix
    orders_disagree: bool


@allocating_kernel
def score_matches(
    scoring: DirectScoring, ids: I32, found: LongestMatches
) -> tuple[np.ndarray, np.ndarray]:
    """The log10 at each place of `ids`, and whether its word is unknown."""
    log10, unknown = np.empty(len(ids), np.float32), np.empty(len(ids), np.bool_)
    history, (bos, eos, unk) = 0, scoring.markers[:, 0]
    for place in range(len(ids)):
        word, length, count = ids[place], found.lengths[place], found.counts[place]
        score = 0.0
        if length > 1:
            score = math.log10(count / found.totals[place])
        elif word not in (STOP, bos):
            score = np.log10(max(count, scoring.least) / scoring.total)
        if word != STOP and length <= history:
            score += (history + 1 - length) * scoring.charge
        is_unseen = length == 1 and count == 0 and word not in (bos, eos)
        log10[place], unknown[place] = score, word == unk or is_unseen
        history = 0 if word == STOP else min(history + 1, scoring.top - 1)
    return log10, unknown
