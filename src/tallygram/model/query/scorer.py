"""The one scorer, which gives each word id of a stream its log10 probability.

Scoring is bound by cache misses, so a block of tokens goes down the trie together, an order at
a time.
"""

import numpy as np

from tallygram.arrays import F32, I32, U8, Out
from tallygram.kernels.intrinsics import on_stack, prefetch, unsigned
from tallygram.kernels.jit import kernel
from tallygram.model.trie.layout import (
    Trie,
    backoff_at,
    is_filler,
    layout_of,
    probability_at,
    record_bit,
)
from tallygram.model.trie.search import SEARCH_LINES, descend
from tallygram.text.markers import STOP

_BLOCK = 520
_LINES = 3 + SEARCH_LINES


@kernel
def score_into(trie: Trie, ids: I32, log10: Out[F32], matched: Out[U8]) -> None:
    """`ids` are words, or STOP, which scores 0. Each gets its `log10` and length `matched`."""
    work, scores = on_stack(_LINES, _BLOCK, np.int64), on_stack(1, _BLOCK, np.float32)[0]
    data, layouts, step_charge, has_suffixes = trie
    top = len(layouts) - 2
    # For each place in the block: its word, the order of the row that gives its score, and the
    # order of its longest row that is no filler.
    words, orders, lengths = work[0], work[1], work[2]
    batch = work[3:]
    places, rows = batch[0], batch[1]
    done = 0
    while done < len(ids):
        # Begin a little early, to find the rows of the first new place's histories.
        first = max(done - top + 1, 0)
        size, fresh = min(len(words) - 1, len(ids) - first), done - first
        level, count = layout_of(layouts, 1), 0
        orders[size] = 0
        for place in range(size):
            word = words[unsigned(place)] = ids[unsigned(first + place)]
            places[unsigned(count)], rows[unsigned(count)], orders[unsigned(place)] = place, word, 0
            prefetch(data, record_bit(level, word) >> 3)
            count += word != STOP

        for order in range(1, top + 1):
            level = layout_of(layouts, order)
            for index in range(count):
                here = unsigned(places[index])
                scores[here], orders[here] = probability_at(data, level, rows[index]), order
            for index in range(count):
                if order == 1 or not is_filler(data, level, rows[index]):
                    lengths[unsigned(places[index])] = order
            if order == top or count == 0:
                break
            # No row ends in a STOP, nor, if all have their suffixes, where no shorter one does.
            least, hopeful = order if has_suffixes else 1, 0
            for index in range(count):
                here, row = unsigned(places[index] + 1), rows[index]
                scores[here] += backoff_at(data, level, row)
                places[unsigned(hopeful)], rows[unsigned(hopeful)] = here, row
                hopeful += orders[here] >= least
            count = descend(data, layouts, order, False, orders, words, batch, hopeful)

        if step_charge != 0:
            history = 0
            for place in range(size):
                if history >= orders[place]:
                    scores[place] += (history + 1 - orders[place]) * step_charge
                history = 0 if words[place] == STOP else min(history + 1, top - 1)
        for place in range(fresh, size):
            is_word = words[unsigned(place)] != STOP
            log10[unsigned(first + place)] = scores[unsigned(place)] if is_word else 0
            matched[unsigned(first + place)] = lengths[unsigned(place)] * is_word
        done = first + size
