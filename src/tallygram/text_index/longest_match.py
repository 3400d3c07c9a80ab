"""Walks along a text, keeping every ending of it that the corpus holds.

Endings of several lengths often occur in just the same places. They are one *level*, so even a
match of thousands of tokens has only a few. Each level's relative frequencies are interpolated
with the estimate from the shorter levels.
"""

import math
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, F64, I32, I64, Matrix, Out
from tallygram.kernels.intrinsics import on_stack
from tallygram.kernels.jit import inlined, kernel
from tallygram.text_index.layout import END, START
from tallygram.text_index.suffix_ranges import (
    DEPTH,
    HIGH,
    LOW,
    RANGE_COLUMNS,
    WORD,
    Shards,
    copy_range,
    narrow,
    start_range,
)

# Only a long run of one repeated phrase has more. Levels of middling length are then dropped.
MOST_LEVELS = 128
_LEVEL_ROOM = MOST_LEVELS + 1


class Walk(NamedTuple):
    # For each token: its log10, and the length of the longest match that ends with it.
    log10: Out[F32]
    matched: Out[I32]
    # For each level after the last token, longest first: its shortest ending's ranges, a row for
    # each shard; its occurrences; and its weight.
    ranges: Out[Matrix]
    counts: Out[I64]
    trusts: Out[F64]


def walk(shards: Shards, ids: I32, history: int, base: F64, interpolates: bool) -> Walk:
    """Look back at most `history` tokens, and never past END or a negative id.

    `base` is each word's probability with no context.
    """
    log10, matched = np.empty(len(ids), np.float32), np.empty(len(ids), np.int32)
    ranges = shards.empty_phrases(_LEVEL_ROOM)
    counts, trusts = np.zeros(_LEVEL_ROOM, np.int64), np.empty(_LEVEL_ROOM)
    out = Walk(log10, matched, ranges.reshape(-1, RANGE_COLUMNS), counts, trusts)
    levels = _walk(shards, ids, history, base, interpolates, out)
    return Walk(log10, matched, ranges[:levels], counts[:levels], trusts[:levels])


@inlined
def _trust(count: int, shortest: int, longest: int) -> float:
    """The weight of a level's own frequencies.

    It rests on counts alone, since these add up across shards and numbers of distinct words do not.
    The constants were fitted to held-out English novels.
    """
    return count / (count + 4 * count**0.7 * shortest / (longest - shortest + 1) ** 1.25)


@kernel
def _walk(index: Shards, ids: I32, history: int, base: F64, interpolates: bool, out: Walk) -> int:
    """Fill `out`, and return the number of levels left."""
    (data, shards), (log10, matched, ranges, counts, trusts) = index, out
    # For each level: the length of its longest ending, and the occurrences that this token follows.
    work = on_stack(2, _LEVEL_ROOM, np.int64)
    lengths, hits = work[0], work[1]
    levels, width = 0, len(shards)
    for token in range(len(ids)):
        word, lengths[levels] = ids[token], 0
        for shard in range(width):
            start_range(ranges, levels * width + shard, shard)
        for row in range((levels + 1) * width):
            ranges[row, WORD] = word
        narrow(data, shards, ranges[: (levels + 1) * width])

        probability, matched[token] = base[word] if 0 <= word < len(base) else 0.0, 0
        for level in range(levels, -1, -1):
            hits[level] = 0
            for row in range(level * width, (level + 1) * width):
                hits[level] += ranges[row, HIGH] - ranges[row, LOW]
            if level < levels:
                trust = trusts[level]
                probability = trust * hits[level] / counts[level] + (1 - trust) * probability
            if hits[level]:
                matched[token] = lengths[level] + 1
        log10[token] = 0 if word < 0 or word == START else math.log10(probability)

        kept = 0
        for level in range(0 if word == END else levels + 1):
            shortest = ranges[level * width, DEPTH]
            is_spare = levels == MOST_LEVELS and level == MOST_LEVELS // 2
            if hits[level] == 0 or shortest > history or is_spare:
                continue
            if kept == 0 or hits[level] != counts[kept - 1]:
                lengths[kept], counts[kept] = min(lengths[level] + 1, history), hits[level]
                kept += 1
            for shard in range(width):
                copy_range(ranges, level * width + shard, (kept - 1) * width + shard)
            trust = _trust(hits[level], shortest, lengths[kept - 1])
            trusts[kept - 1] = trust if interpolates else 1.0
        levels = kept
    return levels
