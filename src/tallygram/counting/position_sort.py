"""Sorts a run's positions by the n-gram at each. One sort gives every order.

Threads deal the positions out by first word, and then each sorts a range of first words. A pass
packs the next few words of a position into a 64-bit key, above the position itself, and sorts
within the groups that earlier passes left equal.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, U8, Out, offsets_of
from tallygram.columns.group_sort import sort_groups
from tallygram.counting.run_text import RunText, Stretch
from tallygram.execution.tasks import parallel_each
from tallygram.kernels.intrinsics import prefetch, unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.store.rows import Packing

LOOKAHEAD = 24
# A range of about this many positions stays in the processor's cache from pass to pass.
RANGE_POSITIONS = 1 << 17
_BLOCK_BITS = 7


class SortedPositions(NamedTuple):
    # Each has its position in the low `bits`, and above them the rank of any document.
    keys: I64
    bits: int
    # How many words each n-gram has in common with the one before. One more, a 0, ends the list.
    shared: U8


def sort_positions(text: RunText, packing: Packing, threads: int) -> SortedPositions:
    ids, order, documents = text.ids, packing.order, text.documents
    bits = len(ids).bit_length()
    step = (63 - bits) // packing.bits
    keys, starts = _dealt(text, min(step, order - 1), packing.bits, bits, threads)
    shared = np.zeros(len(keys) + 1, np.uint8)
    if documents:
        blocks = documents.ends.searchsorted(np.arange(0, len(ids), 1 << _BLOCK_BITS), "right")

    def sort_range(words: tuple[int, int]) -> None:
        start, end = starts[words[0]], starts[words[1]]
        own_keys, own_shared = keys[start:end], shared[start : end + 1]
        own_shared[1:-1] = 1
        shared[starts[words[0] : words[1]]] = 0
        for depth in range(1, order, step):
            count = min(step, order - depth)
            if depth > 1:
                _load_words(ids, own_shared, depth, count, packing.bits, bits, own_keys)
            sort_groups(own_keys, (own_shared < depth).view(np.uint8))
            _extend_shared(own_keys, depth, count, packing.bits, bits, own_shared)
        own_keys &= (1 << bits) - 1
        if documents:
            _add_documents(blocks, documents.ends, documents.ranks, bits, own_keys)

    edges = starts.searchsorted(np.arange(0, len(keys), RANGE_POSITIONS)).tolist()
    ranges = list(pairwise(sorted({*edges, len(starts) - 1})))
    # The commonest words first, so that no thread is left with one at the end.
    ranges.sort(key=lambda words: starts[words[0]] - starts[words[1]])
    parallel_each(sort_range, ranges, threads)
    return SortedPositions(keys, bits, shared)


def _dealt(text: RunText, count: int, word_bits: int, bits: int, threads: int) -> tuple[I64, I64]:
    """Keys with the `count` words after the first, and where those of each first word start."""
    totals, earlier = np.zeros(len(text.words), np.int64), []
    for stretch in text.stretches:
        earlier.append(totals.take(stretch.words))
        totals[stretch.words] = earlier[-1] + stretch.counts
    totals[0] = 0
    starts = offsets_of(totals)
    keys = np.empty(starts[-1], np.int64)

    def deal(pair: tuple[Stretch, I64]) -> None:
        (start, own_ids, words, _), places = pair
        places += starts.take(words)
        _deal(text.ids, start, own_ids, count, word_bits, bits, places, keys)

    parallel_each(deal, zip(text.stretches, earlier, strict=True), threads)
    return keys, starts


@inlined
def _words_at(ids: I32, position: int, count: int, word_bits: int, alive: int) -> int:
    """`count` words packed, with zeros once the sequence has ended. It has if `alive` is 0."""
    key = 0
    for offset in range(count):
        word = ids[unsigned(position + offset)] & alive
        alive = -int(word != 0)
        key = (key << word_bits) | word
    return key


@kernel
def _deal(
    ids: I32,
    start: int,
    own_ids: I32,
    count: int,
    word_bits: int,
    bits: int,
    places: Out[I64],
    keys: Out[I64],
) -> None:
    """Give a key to each word of the stretch of `ids` at `start`, whose piece has `own_ids`.

    `places[i + 1]` is where in `keys` the next position of the piece's word i belongs.
    """
    for index in range(len(own_ids)):
        ahead = own_ids[unsigned(min(index + LOOKAHEAD, len(own_ids) - 1))] + 1
        prefetch(keys, 8 * places[unsigned(ahead)])
        word, position = unsigned(own_ids[index] + 1), start + index
        if word:
            key = _words_at(ids, position + 1, count, word_bits, -1)
            keys[unsigned(places[word])] = (key << bits) | position
            places[word] += 1


@kernel
def _load_words(
    ids: I32, shared: U8, depth: int, count: int, word_bits: int, bits: int, keys: Out[I64]
) -> None:
    """Replace the words in each key with the `count` that come `depth` after its position.

    A key that has fewer than `depth` in common with both neighbours, by `shared`, is in its place
    already. It reads the start of `ids` instead, which costs no cache miss.
    """
    mask, word_mask = (1 << bits) - 1, (1 << word_bits) - 1
    for index in range(len(keys)):
        ahead = min(index + LOOKAHEAD, len(keys) - 1)
        is_tied = max(shared[unsigned(ahead)], shared[unsigned(ahead + 1)]) >= depth
        prefetch(ids, 4 * ((keys[unsigned(ahead)] & mask & -int(is_tied)) + depth))
        position, is_tied = keys[index] & mask, max(shared[index], shared[index + 1]) >= depth
        alive = -int((keys[index] >> bits) & word_mask != 0)
        key = _words_at(ids, (position & -int(is_tied)) + depth, count, word_bits, alive)
        keys[index] = (key << bits) | position


@kernel
def _extend_shared(
    keys: I64, depth: int, count: int, word_bits: int, bits: int, shared: Out[U8]
) -> None:
    """Where `shared` has reached `depth`, go on through the `count` words in the sorted `keys`."""
    for word in range(count):
        shift = bits + (count - 1 - word) * word_bits
        for index in range(len(keys) - 1):
            is_equal = (keys[index] ^ keys[index + 1]) >> shift == 0
            shared[index + 1] += is_equal & (shared[index + 1] == depth + word)


@kernel
def _add_documents(blocks: I64, ends: I64, ranks: I64, bits: int, keys: Out[I64]) -> None:
    """Put the rank of each position's document above it.

    Document d ends at `ends[d]`, and `blocks` has the document at the start of each block of text.
    """
    for index in range(len(keys)):
        document = blocks[unsigned(keys[index] >> _BLOCK_BITS)]
        while ends[unsigned(document)] <= keys[index]:
            document += 1
        keys[index] |= ranks[unsigned(document)] << bits
