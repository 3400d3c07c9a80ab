"""Works out the back-offs that make each history of a level sum to one."""

import numpy as np

from tallygram.arrays import F64
from tallygram.columns.blocks import Column, Readable, Workspace, mapped
from tallygram.model.trie.families import Families, families

# Sums of 32-bit probabilities cannot show less than this to be left over.
_LEAST_LEFT = 1e-7


def linear(log10: np.ndarray) -> F64:
    return np.exp(log10 * np.float64(np.log(10)), dtype=np.float64)


def predicted(log10: Readable, words: Readable, bos: int) -> Readable:
    """Plain probabilities, with 0 for <s>."""
    return mapped(lambda values, ids: linear(values) * (ids != bos), log10, words)


def left_over(group: Families, probabilities: Readable) -> F64:
    """For each history, the probability of the words that have no row."""
    return np.maximum(1 - group.sums(probabilities), _LEAST_LEFT)


def normalising_backoffs(
    space: Workspace, offsets: Readable, own: Readable, lower: Readable
) -> Column:
    """As log10. `own` and `lower` are each row's p(w|h) and p(w|h'), or 0 if it does not count."""
    ratios = space.map(
        lambda group: np.log10(left_over(group, own) / left_over(group, lower)),
        families(space, offsets),
    )
    return space.stored(ratios, np.float32)
