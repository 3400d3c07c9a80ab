"""Reads weighted pairs of nearby words from a store's tables.

Two words `d` apart are the ends of a (d + 1)-gram, so each table gives the pairs at one distance.
A pair's weight is how often word2vec would expect to train on it in one pass over the text.
"""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, F64, I32, I64, Out
from tallygram.execution.progress import Advance
from tallygram.execution.tasks import parallel_map
from tallygram.kernels.jit import kernel
from tallygram.store.tables import Group, Tables
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import Vocabulary


class Pairs(NamedTuple):
    """`keys` hold one word's id in each half. A pair may be listed more than once."""

    keys: I64
    weights: F32


class Learning(NamedTuple):
    """The options of `embed` that its stages need."""

    dimensions: int
    window: int
    negative: int
    workers: int
    random: np.random.Generator


def kept_shares(counts: I64, sample: float) -> F64:
    """The share of each word's occurrences that word2vec's subsampling keeps."""
    if sample == 0:
        return np.ones(len(counts))
    rarity = sample * counts.sum(dtype=np.float64) / counts
    return np.minimum(np.sqrt(rarity) + rarity, 1)


def read_pairs(
    tables: Tables, words: Strings, shares: F64, most: int, how: Learning, advance: Advance
) -> Pairs:
    """If there are over `most`, a random choice of the light ones stands for them all."""
    vocabulary, window, random = Vocabulary.of(words), how.window, how.random

    def read(task: tuple[int, Group]) -> Pairs:
        distance, group = task
        (first, last), (counts,) = tables.read(group, ["w1", f"w{distance + 1}"])
        pairs = Pairs(np.empty(len(counts), np.int64), np.empty(len(counts), np.float32))
        size = _sum_pairs(
            vocabulary.find(first.words)[first.indices],
            vocabulary.find(last.words),
            last.indices,
            counts,
            shares,
            (window + 1 - distance) / window,
            np.full(len(last.words), -1),
            *pairs,
        )
        advance(group.rows)
        return Pairs(pairs.keys[:size], pairs.weights[:size])

    tasks = [(d, g) for d in range(1, window + 1) for g in tables.table_groups(f"ngrams{d + 1}")]
    rows = [group.rows for _, group in tasks]
    room = min(sum(rows), most + max(rows, default=0))
    keys, weights = np.empty(room, np.int64), np.empty(room, np.float32)
    size, floor = 0, 0.0
    for more in parallel_map(read, tasks, how.workers):
        start, size = size, size + len(more.keys)
        keys[start:size], weights[start:size] = more
        if floor:
            size = start + _thin(keys[start:size], weights[start:size], floor, random.random())
        while size > most:
            floor = max(1.5 * floor, float(weights[: size : size // 1000 + 1].min()), 1e-9)
            size = _thin(keys[:size], weights[:size], floor, random.random())
    return Pairs(keys[:size], weights[:size])


@kernel
def _sum_pairs(
    firsts: I32,
    last_ids: I32,
    lasts: I32,
    counts: I64,
    shares: F64,
    nearness: float,
    places: Out[I64],
    keys: Out[I64],
    weights: Out[F32],
) -> int:
    """Sum the rows (firsts, last_ids[lasts], counts) into the `Pairs` (keys, weights).

    Rows come sorted by first word, so a pair can only repeat its last word's latest one, whose
    place is in `places`. `shares` is what subsampling keeps of each word.
    """
    size = 0
    for row in range(len(counts)):
        first, last = firsts[row], last_ids[lasts[row]]
        if first < 0 or last < 0 or counts[row] <= 0:
            continue
        key, place = (first << 32) | last, places[lasts[row]]
        if place < 0 or keys[place] != key:
            place = places[lasts[row]] = size
            keys[place], weights[place] = key, 0
            size += 1
        weights[place] += counts[row] * nearness * shares[first] * shares[last]
    return size


@kernel
def _thin(keys: Out[I64], weights: Out[F32], floor: float, carried: float) -> int:
    """Keep a pair lighter than `floor` with a chance of weight / floor, and raise it to `floor`."""
    size = 0
    for place in range(len(keys)):
        carried += min(weights[place] / floor, 1.0)
        if carried >= 1:
            carried -= 1
            keys[size], weights[size] = keys[place], max(weights[place], floor)
            size += 1
    return size
