"""Finds the stretches of a text that the corpus holds word for word."""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, U8, Matrix, Out
from tallygram.kernels.jit import kernel
from tallygram.text_index.layout import START, start_of, suffix_at, token_at
from tallygram.text_index.suffix_ranges import Shards

# A run of one repeated phrase has a match at every token. Longer ones than this are thinned out.
_LONG = 32


class Span(NamedTuple):
    """`tokens` tokens of the text, from token `start` of a sentence of a record of a file.

    The corpus has them `occurrences` times, one of which is in `source`. Numbers count from 1, and
    a file of text has no records.
    """

    file: str
    record: int | None
    sentence: int
    start: int
    tokens: int
    occurrences: int
    source: str
    source_record: int | None
    source_sentence: int
    text: str


class Overlap(NamedTuple):
    """`copied` of the text's `tokens` lie in a span. Markers are not counted."""

    spans: list[Span]
    tokens: int
    copied: int

    @property
    def share(self) -> float:
        return self.copied / max(self.tokens, 1)


def copied_stretches(shards: Shards, ids: I32, words: int, least: int) -> tuple[I64, I64]:
    """The starts and ends of matches of `least` tokens or more that cannot be made longer.

    Markers, and ids of `words` or more, match nothing.
    """
    ids = np.where((ids > START) & (ids < words), ids, np.int32(-1))
    stretches = np.empty((len(ids), 2), np.int64)
    starts, ends = stretches[: _stretches(*shards, ids, least, stretches)][::-1].T
    return starts.copy(), ends.copy()


@kernel
def _stretches(data: U8, shards: Matrix, ids: I32, least: int, found: Out[Matrix]) -> int:
    """Fill rows of `found` with the matches' starts and ends, last first; return how many.

    It goes backwards, so that a phrase which the corpus lacks rules out all the earlier starts
    whose match would have to hold it. A match is left out only if a long one overlaps an earlier
    one by half, and it lies within those two.
    """
    size, start = 0, len(ids) - least
    while start >= 0:
        end = start + _longest(data, shards, ids, start, len(ids))
        if end - start < least:
            start = end - least
            continue
        start = _earliest(data, shards, ids, start, end)
        found[size, 0], found[size, 1] = start, end
        size += 1
        middle = start + max((end - start) // 2, least)
        earlier = _earliest(data, shards, ids, start, middle) if end - start > _LONG else start
        start = min(earlier, start - 1)
    return size


@kernel
def _earliest(data: U8, shards: Matrix, ids: I32, start: int, end: int) -> int:
    """The corpus holds `ids[start:end]`. How early could that start, and still be held?"""
    step, is_growing = 1, True
    while step:
        tried = start - step
        is_held = tried >= 0 and _longest(data, shards, ids, tried, end) == end - tried
        start -= step * is_held
        is_growing &= is_held
        step = step * 2 if is_growing else step // 2
    return start


@kernel
def _longest(data: U8, shards: Matrix, ids: I32, start: int, end: int) -> int:
    """How many tokens from the front of `ids[start:end]` some shard holds in a row.

    The best suffix is a neighbour of where the phrase would sort. Between two suffixes that agree
    with it on `below` and `above` tokens, all agree on the fewer, and these are not read again.
    """
    longest = 0
    for shard in range(len(shards)):
        low = start_of(data, shards, shard, ids[start])
        high = start_of(data, shards, shard, ids[start] + 1)
        below = above = 1
        while low < high:
            middle, agreed, token = (low + high) >> 1, min(below, above), 0
            position = suffix_at(data, shards, shard, middle)
            while start + agreed < end:
                token = token_at(data, shards, shard, position + agreed)
                if token != ids[start + agreed]:
                    break
                agreed += 1
            if start + agreed == end:
                return agreed
            longest = max(longest, agreed)
            if token < ids[start + agreed]:
                low, below = middle + 1, agreed
            else:
                high, above = middle, agreed
    return longest


def covered(starts: I64, ends: I64) -> int:
    """Stretches may overlap, but none lies within another."""
    return int(np.minimum(ends - starts, np.diff(ends, prepend=0)).sum())
