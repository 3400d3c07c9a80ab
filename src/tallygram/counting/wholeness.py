"""Tells whether imported counts are whole: whether every n-gram's count is the sum both of its
continuations and of the n-grams that end in it.

Comparing a hash-weighted sum of each side needs one pass and no memory, where a join would need
both. Two unequal tables agree by chance about once in 2**31.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from tallygram.arrays import I32, I64, Matrix, Out
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.store.rows import Rows
from tallygram.text.vocabulary import hashes_of

_MULTIPLIER = 0x2545F4914F6CDD1D
# The places of a table's weights.
_GOING_ON, _PRECEDED, _PREFIXES, _SUFFIXES, _MISPLACED = range(5)


def weights_of(rows: Rows, bos: int, eos: int) -> list[int]:
    """Sums for the rows that can go on, those that can be preceded, prefixes and suffixes; and
    the number of markers out of place. Those of a table's pieces add up, modulo 2**64."""
    packing, weights = rows.packing, np.zeros(5, np.int64)
    places = np.array([packing.place(position) for position in range(packing.order)], np.int64)
    _weigh(rows.keys, places, packing.mask, rows.counts, hashes_of(rows.words), bos, eos, weights)
    return weights.tolist()


def weights_agree(weights: Mapping[int, list[int]]) -> bool:
    """`weights` has those of each order, from 1."""
    sides = [[weight % (1 << 64) for weight in weights[order]] for order in sorted(weights)]
    return not any(side[_MISPLACED] for side in sides) and all(
        (shorter[_GOING_ON], shorter[_PRECEDED]) == (longer[_PREFIXES], longer[_SUFFIXES])
        for shorter, longer in pairwise(sides)
    )


@inlined
def _extended(hashed: int, word: int) -> int:
    hashed = (hashed + word) * _MULTIPLIER
    return hashed ^ (hashed >> 32 & 0xFFFFFFFF)


@kernel
def _weigh(
    keys: Matrix,
    places: Matrix,
    mask: int,
    counts: I64,
    hashes: I32,
    bos: int,
    eos: int,
    weights: Out[I64],
) -> None:
    """`places` has the key and shift of each position of a row, and `hashes` one for each word."""
    going_on = preceded = prefixes = suffixes = misplaced = 0
    for row in range(len(counts)):
        first = word = (keys[places[0, 0], row] >> places[0, 1]) & mask
        whole, prefix, suffix = _extended(0, hashes[unsigned(word)]), 0, 0
        for position in range(1, len(places)):
            misplaced += word == eos
            word = (keys[unsigned(places[position, 0]), row] >> places[position, 1]) & mask
            misplaced += word == bos
            hashed = hashes[unsigned(word)]
            prefix, whole, suffix = whole, _extended(whole, hashed), _extended(suffix, hashed)
        going_on += (whole | 1) * counts[row] * (word != eos)
        preceded += (whole | 1) * counts[row] * (first != bos)
        prefixes += (prefix | 1) * counts[row]
        suffixes += (suffix | 1) * counts[row]
    weights[_GOING_ON], weights[_PRECEDED], weights[_MISPLACED] = going_on, preceded, misplaced
    weights[_PREFIXES], weights[_SUFFIXES] = prefixes, suffixes
