"""Kernels that walk a prepared file for counts, continuations and longest matches.

An id below 0 matches nothing.
"""

import numpy as np

from tallygram.arrays import I32, I64, Matrix, Out
from tallygram.kernels.intrinsics import on_stack, prefetch
from tallygram.kernels.jit import allocating_kernel, inlined, kernel
from tallygram.model.from_store.count_codes import PreparedTrie, count_at
from tallygram.model.query.single_text import TextModel, has_its_header, ids_of_lines, ids_of_text
from tallygram.model.trie.layout import NO_ROW, children_of, layout_of, record_bit, word_at
from tallygram.model.trie.search import SEARCH_LINES, descend
from tallygram.store.longest_matches import DirectScoring, LongestMatches, score_matches
from tallygram.text.markers import STOP

BATCH = 256


@kernel
def step_down(trie: PreparedTrie, order: int, words: I64, batch: Out[Matrix], count: int) -> int:
    """`descend`, compiled once for all of these walks."""
    return descend(trie.data, trie.layouts, order, False, words, words, batch, count)


@kernel
def count_ngrams(trie: PreparedTrie, ids: I32, starts: I64, ends: I64, counts: Out[I64]) -> None:
    """`counts[i]` gets the count of `ids[starts[i] : ends[i]]`."""
    words, batch = on_stack(1, BATCH, np.int64)[0], on_stack(SEARCH_LINES, BATCH, np.int64)
    places, rows, top = batch[0], batch[1], len(trie.layouts) - 2
    for first in range(0, len(counts), BATCH):
        count, order = 0, 1
        for query in range(first, min(first + BATCH, len(counts))):
            counts[query] = 0
            if 0 < ends[query] - starts[query] <= top and ids[starts[query]] >= 0:
                places[count], rows[count] = query - first, ids[starts[query]]
                prefetch(trie.data, record_bit(layout_of(trie.layouts, 1), rows[count]) >> 3)
                count += 1
        while count:
            going = 0
            for index in range(count):
                place, row = places[index], rows[index]
                position = starts[first + place] + order
                if position == ends[first + place]:
                    counts[first + place] = count_at(trie, order, row)
                else:
                    words[place], places[going], rows[going] = ids[position], place, row
                    going += ids[position] >= 0
            count = step_down(trie, order, words, batch, going) if going else 0
            order += 1


@allocating_kernel
def count_text(text: bytes, is_cut: bool, reader: TextModel, trie: PreparedTrie) -> tuple[int, int]:
    """A phrase's count and its number of tokens, in one call, since calls cost the most.

    If it `is_cut` already, each token ends with a line break. The count is -1 if the file's
    header has changed.
    """
    ids = ids_of_lines(reader, text) if is_cut else ids_of_text(reader, text, False, False)[1:]
    work = on_stack(3, 1, np.int64)
    work[0, 0], work[1, 0] = 0, len(ids)
    count_ngrams(trie, ids, work[0], work[1], work[2])
    return work[2, 0] if has_its_header(reader) else -1, len(ids)


@inlined
def family_of(trie: PreparedTrie, prefix: I32) -> tuple[int, int]:
    """The range of the rows that continue `prefix`, which is shorter than the top order."""
    data, layouts, _ = trie
    if len(prefix) == 0:
        return 0, layouts[1, 0]
    word, batch = on_stack(1, 1, np.int64)[0], on_stack(SEARCH_LINES, 1, np.int64)
    row = prefix[0] + 0
    for order in range(1, len(prefix)):
        word[0], batch[0, 0], batch[1, 0] = prefix[order], 0, row
        is_found = row >= 0 and word[0] >= 0 and step_down(trie, order, word, batch, 1) > 0
        row = batch[1, 0] if is_found else NO_ROW
    if row < 0:
        return 0, 0
    start, end = children_of(
        data, layout_of(layouts, len(prefix)), row, layouts[len(prefix) + 1, 0]
    )
    return start, min(end, start + layouts[1, 0])


@allocating_kernel
def fill_gap(trie: PreparedTrie, ids: I32, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """The words seen between `ids[:gap]` and `ids[gap:]`, and the counts of those n-grams.

    Each word that continues the first part is followed down through the second.
    """
    words, batch = on_stack(1, BATCH, np.int64)[0], on_stack(SEARCH_LINES, BATCH, np.int64)
    data, layouts, _ = trie
    places, rows, level = batch[0], batch[1], layout_of(layouts, gap + 1)
    start, end = family_of(trie, ids[:gap])
    found, counts, size = np.empty(end - start, np.int32), np.empty(end - start, np.int64), 0
    for first in range(start, end, BATCH):
        count = min(BATCH, end - first)
        for place in range(count):
            places[place], rows[place] = place, first + place
        for position in range(gap, len(ids)):
            for index in range(count):
                words[places[index]] = ids[position]
            count *= ids[position] >= 0
            count = step_down(trie, position + 1, words, batch, count)
        for index in range(count):
            row = first + places[index]
            found[size] = min(word_at(data, level, row), layouts[1, 0] - 1) if gap else row
            counts[size] = count_at(trie, len(ids) + 1, rows[index])
            size += counts[size] > 0
    return found[:size], counts[:size]


@kernel
def match_in_trie(
    trie: PreparedTrie, scoring: DirectScoring, ids: I32, out: LongestMatches
) -> None:
    """Fill `out` for each place of `ids`."""
    (lengths, counts, totals), markers, top = out, scoring.markers, scoring.top
    work, batch = on_stack(2, BATCH, np.int64), on_stack(SEARCH_LINES, BATCH, np.int64)
    # By the place in the block where an n-gram starts: its next word, and its count so far.
    words, shorter, places, rows = work[0], work[1], batch[0], batch[1]
    for place in range(len(ids)):
        lengths[place], counts[place], totals[place] = ids[place] != STOP, 0, 1
    # From the end, since what starts earlier is longer and must overwrite the rest.
    for end in range(len(ids), 0, -BATCH):
        first, count = max(end - BATCH, 0), 0
        for place in range(end - first):
            places[count], rows[count] = place, ids[first + place]
            count += ids[first + place] >= 0
        for order in range(1, top + 1):
            going = 0
            for index in range(count):
                place, row = places[index], rows[index]
                seen, last = count_at(trie, order, row), first + place + order - 1
                if order == 1:
                    for marker in range(len(markers)):
                        seen = markers[marker, 1] if row == markers[marker, 0] else seen
                    counts[last] = seen
                elif seen > 0:
                    lengths[last], counts[last], totals[last] = order, seen, shorter[place]
                    if shorter[place] < seen or scoring.orders_disagree:
                        low, high = family_of(trie, ids[first + place : last])
                        total = 0.0
                        for sibling in range(low, high):
                            total += count_at(trie, order, sibling)
                        totals[last] = max(totals[last], total)
                words[place] = ids[last + 1] if last + 1 < len(ids) else STOP
                shorter[place], places[going], rows[going] = seen, place, row
                going += words[place] >= 0
            count = step_down(trie, order, words, batch, going) if order < top else 0


@allocating_kernel
def score_in_trie(trie: PreparedTrie, scoring: DirectScoring, ids: I32) -> tuple[np.ndarray, ...]:
    """The log10 at each place of `ids`, the length that it matched, and whether it is unknown."""
    found = LongestMatches(np.empty(len(ids), np.uint8), np.empty(len(ids)), np.empty(len(ids)))
    match_in_trie(trie, scoring, ids, found)
    log10, unknown = score_matches(scoring, ids, found)
    return log10, found.lengths, unknown
