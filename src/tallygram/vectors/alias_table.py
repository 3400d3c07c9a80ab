"""Draws places in proportion to their weights, in constant time, by Walker's alias method."""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, Out
from tallygram.kernels.intrinsics import prefetch
from tallygram.kernels.jit import inlined, kernel

_GOLDEN_STEP = 0x9E3779B97F4A7C15 - (1 << 64)
_LOOKAHEAD = 16


class Urn(NamedTuple):
    """Every place is hit equally often. It keeps `shares` of its hits; its alias gets the rest."""

    shares: F32
    aliases: I32

    @classmethod
    def of(cls, weights: F32) -> "Urn":
        """Overwrites `weights`."""
        weights *= len(weights) / weights.sum(dtype=np.float64)
        aliases = np.arange(len(weights), dtype=np.int32)
        _pair_up(weights, aliases)
        return cls(weights, aliases)

    def draws(self, start: int, count: int) -> I64:
        """A stretch of an endless series of draws.

        It steps by the golden ratio rather than at random, so each place comes up almost exactly
        as often as it should, as in a pass over the text.
        """
        places = np.empty(count, np.int64)
        _draw(self.shares, self.aliases, start, places)
        return places


@kernel
def _pair_up(shares: Out[F32], aliases: Out[I32]) -> None:
    """Turn weights with a mean of 1 into an `Urn`. `aliases` comes with each place as its own.

    Each heavy place fills up light ones until it is light itself; the next then fills it.
    """
    light, previous, owed = 0, -1, 0.0
    for heavy in range(len(shares)):
        if shares[heavy] < 1:
            continue
        left = shares[heavy] - owed
        if previous >= 0:
            aliases[previous] = heavy
        while left >= 1 and light < len(shares):
            if shares[light] < 1 and aliases[light] == light:
                aliases[light] = heavy
                left -= 1 - shares[light]
            light += 1
        shares[heavy] = min(left, 1.0)
        previous, owed = heavy, 1 - min(left, 1.0)


@inlined
def _point(number: int, size: int) -> float:
    return ((number * _GOLDEN_STEP >> 12) & ((1 << 52) - 1)) * (size / (1 << 52))


@kernel
def _draw(shares: F32, aliases: I32, start: int, places: Out[I64]) -> None:
    """Fill `places` with the draws from number `start` on, from the `Urn` (shares, aliases)."""
    for index in range(len(places)):
        coming = int(_point(start + index + _LOOKAHEAD, len(shares)))
        prefetch(shares, 4 * coming)
        prefetch(aliases, 4 * coming)
        point = _point(start + index, len(shares))
        place = min(int(point), len(shares) - 1)
        alias = aliases[place]
        places[index] = place if point - place < shares[place] else alias
