"""Ranks and draws from a whole distribution, whatever kind of model gave it."""

import math
from dataclasses import dataclass

import numpy as np

from tallygram.arrays import F32, I64, Out
from tallygram.errors import TallygramError, check_range
from tallygram.kernels.jit import kernel

LN10 = math.log(10)


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < float("inf"):
            raise TallygramError(f"temperature must be 0 or more, not {self.temperature}")
        if self.top_k is not None:
            check_range("top-k", self.top_k, 1)
        if not 0 < self.top_p <= 1:
            raise TallygramError(f"top-p must be above 0 and at most 1, not {self.top_p}")


def most_likely(scores: np.ndarray, top: int) -> I64:
    """The best places first, ties in order, leaving out the impossible."""
    # A sample's top-th best score bounds the true one, and spares a pass of selection over all.
    sample = scores[:: max(len(scores) // (top * 256 + 1), 1)]
    least = np.partition(sample, -top)[-top] if 0 < top <= len(sample) else -np.inf
    places = np.flatnonzero(scores >= least if least > -np.inf else scores > least)
    return places[np.argsort(-scores[places], kind="stable")[:top]]


def draw_from(log10: F32, sampling: Sampling, state: I64) -> int | None:
    """A place, or None if all are impossible. `top_p` applies to what `top_k` leaves."""
    temperature, top_k, top_p = sampling.temperature, sampling.top_k, sampling.top_p
    best = log10.max(initial=-np.inf)
    if not np.isfinite(best):
        return None
    if temperature == 0:
        return int(log10.argmax())
    sharpness = np.float32(min(LN10 / temperature, 1e30))
    places = None if top_k is None else most_likely(log10, top_k)
    with np.errstate(over="ignore"):  # towards minus infinity, which is a weight of 0
        weights = np.exp(((log10 if places is None else log10[places]) - best) * sharpness)
    needed, wanted = top_p * weights.sum(dtype=np.float64), 64
    while places is None and top_p < 1:
        ranked = most_likely(log10, wanted := 4 * wanted)
        if weights[ranked].sum(dtype=np.float64) >= needed or len(ranked) < wanted:
            places, weights = ranked, weights[ranked]
    totals = np.cumsum(weights, dtype=np.float64)
    if top_p < 1:
        totals = totals[: totals.searchsorted(needed) + 1]
    choice = int(totals.searchsorted(uniform.unchecked(state) * totals[-1], "right"))
    return choice if places is None else int(places[choice])


@kernel
def uniform(state: Out[I64]) -> float:
    """SplitMix64, so that a seed gives the same text under any version of numpy."""
    value = np.uint64(state[0]) + np.uint64(0x9E3779B97F4A7C15)
    state[0] = np.int64(value)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((value ^ (value >> np.uint64(31))) >> np.uint64(11)) / (1 << 53)
