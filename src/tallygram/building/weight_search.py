"""Finds the weight of the missing counts under which held-out text is likeliest."""

from collections.abc import Callable
from functools import cache

import numpy as np

# In powers of two.
_LOWEST, _HIGHEST = -6.0, 10.0
_FIRST_STEP, _CLOSE_ENOUGH = 1.5, 0.2
_MOST_TRIALS = 10


def best_weight(loss: Callable[[float], float]) -> float:
    """Each trial smooths the whole model, so parabolas through the best three choose the next."""
    loss_at = cache(lambda power: loss(2.0**power))
    tried = [0.0, _FIRST_STEP]
    while len(tried) < _MOST_TRIALS:
        place = tried.index(best := min(sorted(tried, key=abs), key=loss_at))
        if place in (0, len(tried) - 1):
            step = tried[-1] - tried[0]
            power = min(max(best + (step if place else -step), _LOWEST), _HIGHEST)
        else:
            near = tried[place - 1 : place + 2]
            bend, slope, _ = np.polyfit(near, list(map(loss_at, near)), 2).tolist()
            power = min(max(-slope / (2 * bend), near[0]), near[2]) if bend > 0 else best
        if min(abs(power - other) for other in tried) < _CLOSE_ENOUGH:
            break
        tried = sorted([*tried, power])
    return 2.0 ** min(sorted(tried, key=abs), key=loss_at)
