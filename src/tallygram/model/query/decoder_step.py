"""Scores one word after a context, and gives the context that follows, as a decoder needs.

In a context, entry k is the row of the last k words, NO_ROW if they have none, or TOO_LONG if
there are not k words. Entry 0 is unused. A row that can change no later score is forgotten, so
that contexts which score alike are equal.
"""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Matrix, Out
from tallygram.kernels.intrinsics import as_row, on_stack, prefetch, unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.model.trie.layout import (
    NO_ROW,
    Trie,
    backoff_at,
    children_of,
    is_filler,
    layout_of,
    probability_at,
    record_bit,
)
from tallygram.model.trie.search import SEARCH_LINES, descend

TOO_LONG = -2
_SEARCHES = 256


class Stepped(NamedTuple):
    """For each word: its score, the length matched, and a line for the context that follows."""

    log10: Out[F32]
    matched: Out[U8]
    after: Out[Matrix]


@kernel
def step(trie: Trie, context: I64, word: int, after: Out[I64]) -> float:
    """A batch of one. `after` may be `context` itself."""
    words, scores = on_stack(1, 1, np.int32)[0], on_stack(1, 1, np.float32)[0]
    top = len(trie.layouts) - 2
    before, following = as_row(context, top), as_row(after, top)
    words[0], matched = word, on_stack(1, 1, np.uint8)[0]
    step_each(trie, 0, before, words, Stepped(scores, matched, following))
    return scores[0]


@kernel
def step_in_buffers(trie: Trie, context: bytearray, word: int, after: bytearray) -> float:
    """For contexts in bytearrays, which are cheaper to make and to pass than arrays."""
    before, following = as_row(context, len(context) // 8), as_row(after, len(after) // 8)
    return step(trie, before[0], word, following[0])


@kernel
def step_each(trie: Trie, unk: int, contexts: Matrix, words: I32, out: Stepped) -> None:
    """Each of the `words` after its line of `contexts`. An id out of range is `unk`."""
    (data, layouts, step_charge, _), (scores, matched, after) = trie, out
    top, unigrams = len(layouts) - 2, layout_of(layouts, 1)
    work, batch = on_stack(3, _SEARCHES, np.int64), on_stack(SEARCH_LINES, _SEARCHES, np.int64)
    # Each history of each context has a place, for its length, its word and the row they lead to.
    lengths, wanted, children = work[0], work[1], work[2]
    places, rows = batch[0], batch[1]
    for first in range(0, len(words), _SEARCHES // top):
        last, count = min(first + _SEARCHES // top, len(words)), 0
        for owner in range(first, last):
            word = words[owner] if 0 <= words[owner] < unigrams.rows else unk
            children[unsigned((owner - first) * top)] = word  # the empty history needs no search
            prefetch(data, record_bit(unigrams, word) >> 3)
            for length in range(1, top):
                place, history = unsigned((owner - first) * top + length), contexts[owner, length]
                lengths[place], wanted[place], children[place] = length, word, NO_ROW
                places[unsigned(count)], rows[unsigned(count)] = place, history
                count += unsigned(history) < unsigned(layouts[length, 0])
        for index in range(descend(data, layouts, 0, True, lengths, wanted, batch, count)):
            children[unsigned(places[index])] = rows[index]

        for owner in range(first, last):
            # Only a model that charges for every step tells unseen words from none.
            known = 0
            for length in range(1, top if step_charge else 0):
                known += contexts[owner, length] != TOO_LONG
            paid, is_scored, longest = 0.0, False, 0
            # Longest first, so that an entry of `after` is written once its history has been read.
            for length in range(top - 1, -1, -1):
                row = children[unsigned((owner - first) * top + length)]
                following = NO_ROW if (step_charge != 0) & (length <= known) else TOO_LONG
                if row != NO_ROW:
                    level = layout_of(layouts, length + 1)
                    if not is_scored:
                        paid += (known - length) * step_charge if known > length else 0.0
                        scores[owner], is_scored = paid + probability_at(data, level, row), True
                    if not longest and (length == 0 or not is_filler(data, level, row)):
                        longest = length + 1
                    if length + 1 < top and _matters(data, layouts, length + 1, row):
                        following = row
                elif unsigned(contexts[owner, length]) < unsigned(layouts[length, 0]):
                    paid += backoff_at(data, layout_of(layouts, length), contexts[owner, length])
                if length + 1 < top:
                    after[owner, length + 1] = following
            matched[owner], after[owner, 0] = longest, TOO_LONG


@inlined
def _matters(data: U8, layouts: Matrix, order: int, row: int) -> bool:
    level = layout_of(layouts, order)
    start, end = children_of(data, level, row, layouts[order + 1, 0])
    return start < end or backoff_at(data, level, row) != 0
