"""The one scorer: word ids in, a log10 probability for each out.

Scoring is bound by cache misses, so a block of tokens goes down the trie together, an order at
a time. Each step starts the loads that the next one needs, and their waits overlap.
"""

from typing import NamedTuple

import numpy as np

from tallygram.model.file import ModelFile
from tallygram.model.layout import (
    NO_ROW,
    backoff_at,
    children_of,
    guide_bit,
    is_filler,
    is_guided,
    layout_of,
    narrowed,
    probability_at,
    record_bit,
    search,
)
from tallygram.runtime.arrays import F32, I32, I64, U8, Matrix, Out
from tallygram.runtime.intrinsics import prefetch
from tallygram.runtime.jit import allocating_kernel, kernel
from tallygram.text.markers import NO_MARKER, STOP, mark_into
from tallygram.text.scanner import MOST_GROWTH, scan_into
from tallygram.text.vocabulary import find_into

_BLOCK = 256
_WORK_LINES = 7


class Scores(NamedTuple):
    """One entry for each place of a stream. A STOP scores 0."""

    log10: F32
    matched: U8


def score_stream(model: ModelFile, ids: I32) -> Scores:
    scores = Scores(np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8))
    work = np.empty((_WORK_LINES, _BLOCK + 1), np.int64)
    _score(model.data, model.layouts, model.unseen_history, ids, work, *scores)
    return scores


@kernel
def _score(
    data: U8,
    layouts: Matrix,
    unseen_history: float,
    ids: I32,
    work: Out[Matrix],
    log10: Out[F32],
    matched: Out[U8],
) -> None:
    """`ids` are rows of the first level, or STOP. `work` has a column more than a block."""
    top = len(layouts) - 2
    # For each place in the block: how many words of history it has, and how many of the
    # histories it backs off from have not been found. For each search under way: its place, its
    # row or range of rows, and where its guide entry is.
    history, unseen = work[0], work[1]
    places, rows, ends, guides, listed = work[2], work[3], work[4], work[5], work[6]
    done = 0
    while done < len(ids):
        # Begin a little early, to find the rows of the first new place's histories.
        first = max(done - top + 1, 0)
        size, fresh = min(len(history) - 1, len(ids) - first), done - first
        depth = 0
        for place in range(size):
            is_word = ids[first + place] != STOP
            history[place] = min(depth, top - 1) * is_word
            depth = (depth + 1) * is_word
        history[size] = count = 0
        level = layout_of(layouts, 1)
        # From last to first, so that a match resets a score before its history adds a back-off.
        for place in range(size - 1, -1, -1):
            places[count], rows[count] = place, ids[first + place]
            prefetch(data, record_bit(level, rows[count]) >> 3)
            count += rows[count] != STOP
            if place >= fresh:
                log10[first + place], matched[first + place], unseen[place] = 0, 0, 0

        for order in range(1, top + 1):
            level, below = layout_of(layouts, order), layout_of(layouts, order + 1)
            searches = guided = 0
            for index in range(count):
                place, row = places[index], rows[index]
                if place >= fresh:
                    log10[first + place] = probability_at(data, level, row)
                    unseen[place] = history[place] + 1 - order
                    if order == 1 or not is_filler(data, level, row):
                        matched[first + place] = order
                place += 1
                if history[place] < order:
                    continue
                if place >= fresh:
                    log10[first + place] += backoff_at(data, level, row)
                    unseen[place] -= 1
                start, end = children_of(data, level, row, below.rows)
                bit = guide_bit(below, start, end, ids[first + place])
                has_guide = is_guided(below, start, end)
                prefetch(data, (bit if has_guide else record_bit(below, start)) >> 3)
                prefetch(data, (bit if has_guide else record_bit(below, end + 1)) >> 3)
                places[searches], rows[searches], ends[searches] = place, start, end
                listed[guided], guides[guided] = searches, bit
                guided += has_guide
                searches += start < end
            for index in range(guided):
                entry = listed[index]
                start, end = narrowed(data, below, rows[entry], ends[entry], guides[index])
                rows[entry], ends[entry] = start, end
                prefetch(data, record_bit(below, start) >> 3)
                prefetch(data, record_bit(below, (start + end) >> 1) >> 3)
                prefetch(data, record_bit(below, end + 1) >> 3)
            count = 0
            for index in range(searches):
                place = places[index]
                row = search(data, below, rows[index], ends[index], ids[first + place])
                places[count], rows[count] = place, row
                count += row != NO_ROW

        if unseen_history != 0:
            for place in range(fresh, size):
                if unseen[place] > 0:
                    log10[first + place] += unseen[place] * unseen_history
        done = first + size


@allocating_kernel
def score_text(
    text: bytes,
    bos: int,
    eos: int,
    unk: int,
    classes: U8,
    word_data: U8,
    word_offsets: I64,
    slots: I32,
    data: U8,
    layouts: Matrix,
    unseen_history: float,
) -> float:
    """The batch path's kernels in a single call, since each call costs more than a short text."""
    size = len(text)
    numbers, words = np.empty(size + 7, np.int64), np.empty(2 * size + 3, np.int32)
    text_bounds, token_bounds, stream_bounds = numbers[:2], numbers[2:4], numbers[4:6]
    text_bounds[0], text_bounds[1] = 0, size
    tokens, offsets = np.empty(MOST_GROWTH * size + 8, np.uint8), numbers[6:]
    characters = np.frombuffer(text, np.uint8)
    count = scan_into(characters, text_bounds, classes, tokens, offsets, token_bounds)
    ids = words[:count]
    find_into(tokens, offsets, word_data, word_offsets, slots, unk, ids)
    mark_into(ids, token_bounds, bos, eos, words[count:], stream_bounds)
    stream = words[count : count + stream_bounds[1]]
    log10 = np.empty(len(stream), np.float32)
    work = np.empty((_WORK_LINES, min(len(stream), _BLOCK) + 1), np.int64)
    _score(data, layouts, unseen_history, stream, work, log10, tokens)
    total = 0.0
    for place in range(int(bos != NO_MARKER), len(stream)):
        total += log10[place]
    return total
