"""Sorts a shard's suffixes, each of which runs to the end of its sequence.

A counting sort on the first word cuts the work into pieces for threads, and the next few words
ride along in each key. Suffixes that are still tied are then sorted by the rank of the suffix as
far along as they are known to agree. That doubles the depth in each round (Manber and Myers), so
a long repeat costs only a few more rounds.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tallygram.arrays import I32, I64, U8, Out, offsets_of, spans
from tallygram.columns.group_sort import sort_groups
from tallygram.execution.tasks import parallel_each
from tallygram.kernels.intrinsics import prefetch, unsigned
from tallygram.kernels.jit import kernel
from tallygram.text_index.layout import END, Shard

# The ids, the keys, the suffixes and a flag, and a little for the threads' own counts.
BYTES_PER_TOKEN = 19
PIECE_KEYS = 1 << 17
_LOOKAHEAD = 24


@dataclass
class _Ties:
    """Groups of tied suffixes. A key is what to sort by, above the suffix's position."""

    keys: I64
    is_first: U8
    # Its place in the suffix array; -1 once it has gaps, when the ranks tell each group's place.
    place: int


def sort_suffixes(ids: I32, shard: Shard, workers: int) -> tuple[I32, I32]:
    """The shard's `suffixes` and `starts`. Overwrites `ids`, whose memory holds the ranks."""
    position_bits = shard.position_bits
    carried = (63 - position_bits) // shard.token_bits
    keys, starts = _by_first_word(ids, shard, carried, workers)
    ranks, suffixes, pieces = ids, np.empty(len(ids), np.int32), _pieces(keys, starts)
    depth, last_word = 1 + carried, ((1 << shard.token_bits) - 1) << position_bits

    def settle(piece: _Ties) -> None:
        keys, is_first = piece.keys, piece.is_first
        ending = last_word if piece.place >= 0 else -1 << position_bits
        tied = _settle(keys, is_first, position_bits, ending, piece.place, ranks, suffixes)
        piece.keys, piece.is_first, piece.place = keys[:tied], is_first[: tied + 1], -1

    def sort_deeper(piece: _Ties) -> None:
        _load_ranks(ranks, depth, position_bits, piece.keys)
        sort_groups(piece.keys, piece.is_first)

    parallel_each(lambda piece: sort_groups(piece.keys, piece.is_first), pieces, workers)
    while True:
        # Apart from the sorting, so that no rank changes while another thread reads it.
        parallel_each(settle, pieces, workers)
        if not (pieces := [piece for piece in pieces if len(piece.keys)]):
            return suffixes, starts.astype(np.int32)
        parallel_each(sort_deeper, pieces, workers)
        depth *= 2


def _by_first_word(ids: I32, shard: Shard, carried: int, workers: int) -> tuple[I64, I64]:
    threads = max(min(workers, len(ids) // (8 * shard.words)), 1)
    parts = spans(len(ids), -(-len(ids) // threads))
    ends = np.zeros((len(parts), shard.words), np.int32)
    numbers = range(len(parts))
    parallel_each(lambda part: _tally(ids[slice(*parts[part])], ends[part]), numbers, workers)
    np.cumsum(ends, axis=0, out=ends)
    starts, keys = offsets_of(ends[-1]), np.empty(len(ids), np.int64)
    ends += starts[:-1]

    def scatter(part: int) -> None:
        first, end = parts[part]
        _scatter(ids, first, end, carried, shard.token_bits, shard.position_bits, ends[part], keys)

    parallel_each(scatter, numbers, workers)
    return keys, starts


def _pieces(keys: I64, starts: I64) -> list[_Ties]:
    pieces, first_words = [], starts.searchsorted(np.arange(0, len(keys), PIECE_KEYS))
    for first, last in pairwise(sorted({*first_words.tolist(), len(starts) - 1})):
        place, end = int(starts[first]), int(starts[last])
        is_first = np.zeros(end - place + 1, np.uint8)
        is_first[starts[first : last + 1] - place] = 1
        pieces.append(_Ties(keys[place:end], is_first, place))
    return pieces


@kernel
def _tally(ids: I32, counts: Out[I32]) -> None:
    """Add one to `counts[id]` for each of `ids`."""
    for position in range(len(ids)):
        counts[unsigned(ids[position])] += 1


@kernel
def _scatter(
    ids: I32,
    first: int,
    end: int,
    carried: int,
    bits: int,
    position_bits: int,
    ends: Out[I32],
    keys: Out[I64],
) -> None:
    """Deal positions `first` to `end` into `keys`, each below the `carried` words that follow it.

    `ends[word]` is where that word's share of `keys` ends, and counts down. It goes backwards, so
    that the following words are at hand. Past END they are zeros.
    """
    following = 0
    for position in range(min(end + carried, len(ids)) - 1, first - 1, -1):
        word = ids[position]
        following &= -int(word != END)
        if position < end:
            prefetch(keys, 8 * ends[unsigned(ids[max(position - _LOOKAHEAD, 0)])] - 8)
            ends[unsigned(word)] -= 1
            keys[unsigned(ends[unsigned(word)])] = (following << position_bits) | position
        following = (word << (bits * (carried - 1))) | (following >> bits)


@kernel
def _load_ranks(ranks: I32, depth: int, position_bits: int, keys: Out[I64]) -> None:
    """Above the position in each of `keys`, put the rank of the suffix `depth` tokens on."""
    for index in range(len(keys)):
        prefetch(ranks, 4 * (keys[min(index + _LOOKAHEAD, len(keys) - 1)] + depth))
        keys[index] |= ranks[unsigned(keys[index] + depth)] << position_bits


@kernel
def _settle(
    keys: Out[I64],
    is_first: Out[U8],
    position_bits: int,
    ending: int,
    place: int,
    ranks: Out[I32],
    suffixes: Out[I32],
) -> int:
    """Give each suffix its new group's place as its rank, and keep the positions still tied.

    A key with none of the bits in `ending` has reached its sequence's end, and ties with nothing.
    """
    mask, has_gaps, last = (1 << position_bits) - 1, place < 0, len(keys) - 1
    tied, rank, opens = 0, 0, True
    for index in range(len(keys)):
        prefetch(ranks, 4 * (keys[unsigned(min(index + _LOOKAHEAD, last))] & mask))
        key = keys[index]
        position = key & mask
        if has_gaps and is_first[index]:
            place = ranks[unsigned(position)]
        rank = place if opens else rank
        differs = (key ^ keys[unsigned(min(index + 1, last))]) > mask
        closes = (is_first[index + 1] != 0) | differs | (key & ending == 0)
        ranks[unsigned(position)], suffixes[unsigned(place)] = rank, position
        keys[unsigned(tied)], is_first[unsigned(tied)] = position, opens
        tied += 1 - (opens & closes)
        place, opens = place + 1, closes
    is_first[tied] = 1
    return tied
