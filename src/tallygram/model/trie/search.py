"""The one search of a model file, which finds the children of rows by their words.

A search is bound by cache misses, so a batch goes through its stages together. Each stage starts
the loads that the next one needs, and their waits overlap.
"""

from tallygram.arrays import I64, U8, Matrix, Out
from tallygram.columns.bit_records import read_bits
from tallygram.kernels.intrinsics import LANES, equal_lanes, prefetch, trailing_zeros, unsigned
from tallygram.kernels.jit import inlined
from tallygram.model.trie.layout import (
    NO_ROW,
    TAG_BITS,
    Layout,
    children_of,
    guide_key,
    layout_of,
    record_bit,
    word_at,
)

SEARCH_LINES = 4
_UNGUIDED = 8
_FEW = 40


@inlined
def descend(
    data: U8,
    layouts: Matrix,
    order: int,
    is_mixed: bool,
    orders: I64,
    words: I64,
    batch: Out[Matrix],
    count: int,
) -> int:
    """Move `count` searches from their rows to the children, and return how many found one.

    The first two lines of `batch` hold each search's place and its row; those that fail are
    dropped. A search looks for `words[place]` under a row of this `order`, or of `orders[place]`
    if the batch `is_mixed`, which callers give as a constant.
    """
    places, rows, ends, guides = batch[0], batch[1], batch[2], batch[3]
    # A few searches leave time to load the likeliest places before they are known to be needed.
    is_few = count <= _FEW

    # Each stage is a short loop of its own: the processor overlaps the misses of only as many
    # searches as fit in its window of instructions.
    for index in range(count):
        above = orders[unsigned(places[index])] if is_mixed else order
        level = layout_of(layouts, above)
        rows[index], ends[index] = children_of(data, level, rows[index], layouts[above + 1, 0])
    for index in range(count):
        place = unsigned(places[index])
        level = layout_of(layouts, (orders[place] if is_mixed else order) + 1)
        key = guide_key(rows[index], ends[index], words[place], level.word_scale)
        # A small family needs no guide, so it reads entry 0, which stays in the cache.
        entry = (key >> level.guide_shift) & ((rows[index] + _UNGUIDED - ends[index]) >> 63)
        guides[index] = 8 * level.guide + entry * level.guide_bits
    for index in range(count):
        level = layout_of(layouts, (orders[unsigned(places[index])] if is_mixed else order) + 1)
        prefetch(data, guides[index] >> 3)
        if is_few:
            prefetch(data, level.tags + rows[index])
            prefetch(data, record_bit(level, rows[index]) >> 3)
    for index in range(count):
        level = layout_of(layouts, (orders[unsigned(places[index])] if is_mixed else order) + 1)
        bit, width, end = guides[index], level.guide_bits, ends[index]
        # All ones for a small family. A mask, unlike a branch, is never mispredicted.
        is_small = (end - rows[index] - _UNGUIDED - 1) >> 63
        end = min(end, read_bits(data, bit + width, width) | (is_small & end))
        rows[index], ends[index] = min(max(rows[index], read_bits(data, bit, width)), end), end
    for index in range(count):
        level = layout_of(layouts, (orders[unsigned(places[index])] if is_mixed else order) + 1)
        prefetch(data, level.tags + rows[index])
        prefetch(data, level.tags + rows[index] + LANES - 1)
        if is_few:
            prefetch(data, record_bit(level, rows[index]) >> 3)
            prefetch(data, record_bit(level, (rows[index] + ends[index]) >> 1) >> 3)
            prefetch(data, record_bit(level, ends[index]) >> 3)
    tagged = 0
    for index in range(count):
        place, end, slot = unsigned(places[index]), ends[index], unsigned(tagged)
        level = layout_of(layouts, (orders[place] if is_mixed else order) + 1)
        row = _first_tagged(data, level, rows[index], end, words[place])
        places[slot], rows[slot], ends[slot] = place, row, end
        tagged += row != NO_ROW
    for index in range(tagged):
        level = layout_of(layouts, (orders[unsigned(places[index])] if is_mixed else order) + 1)
        prefetch(data, record_bit(level, rows[index]) >> 3)
        prefetch(data, record_bit(level, rows[index] + 2) >> 3)
    found = 0
    for index in range(tagged):
        place, row = unsigned(places[index]), rows[index]
        level = layout_of(layouts, (orders[place] if is_mixed else order) + 1)
        word = words[place]
        while read_bits(data, record_bit(level, row), level.word_bits) != word >> TAG_BITS:
            row = _first_tagged(data, level, row + 1, ends[index], word)
            if row == NO_ROW:
                break
        places[unsigned(found)], rows[unsigned(found)] = place, row
        found += row != NO_ROW
    return found


@inlined
def _first_tagged(data: U8, level: Layout, start: int, end: int, word: int) -> int:
    """The first row in the range that may have `word`, to judge by its tag; or NO_ROW."""
    while end - start > LANES:
        middle = (start + end) >> 1
        start, end = (middle, end) if word_at(data, level, middle) <= word else (start, middle)
    lanes = equal_lanes(data, level.tags + start, word) & ((1 << (end - start)) - 1)
    return (start + trailing_zeros(lanes)) | ((lanes - 1) >> 63)  # a mask, never mispredicted
