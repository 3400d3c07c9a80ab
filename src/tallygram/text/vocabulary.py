"""Numbers words through a hash table that lives in flat arrays, so a model file can hold it.

In the kernels, (text, text_offsets) are the `Strings` asked about, and (data, offsets) and `slots`
are the `Vocabulary`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, U8, Out, offsets_of
from tallygram.kernels.intrinsics import (
    LANES,
    equal_bytes,
    load64,
    on_stack,
    prefetch,
    store64,
    trailing_zeros,
    unsigned,
)
from tallygram.kernels.jit import inlined, kernel
from tallygram.libraries import pc
from tallygram.text.strings import Strings, as_numpy

BOS, EOS, UNK = "<s>", "</s>", "<unk>"
MISSING = -1
_MULTIPLIER = 0x2545F4914F6CDD1D
_LOOKAHEAD = 24
_TOGETHER = 128


class Vocabulary(NamedTuple):
    """Word i is `words[i]`. `slots` has a power-of-two size and holds id + 1, or 0 if free."""

    words: Strings
    slots: I32

    @classmethod
    def of(cls, words: Strings, slots: I32 | None = None) -> "Vocabulary":
        """Index distinct words. `slots`, if given, is `slot_count` zeros."""
        slots = np.zeros(slot_count(len(words)), np.int32) if slots is None else slots
        _index(words.data, words.offsets, slots)
        return cls(words, slots)

    def find(self, tokens: Strings, missing: int = MISSING) -> I32:
        ids = np.empty(len(tokens), np.int32)
        words = self.words
        find_into(tokens.data, tokens.offsets, words.data, words.offsets, self.slots, missing, ids)
        return ids


def slot_count(words: int) -> int:
    return 1 << (2 * words).bit_length()


class Interner:
    """Gives each new word the next id."""

    def __init__(self, first_words: Sequence[str] = ()) -> None:
        self.size = 0
        self._data = np.empty(1 << 12, np.uint8)
        self._offsets = np.zeros(1 << 10, np.int64)
        self._slots = np.zeros(1 << 10, np.int32)
        self.add(Strings.of(first_words))

    @property
    def words(self) -> Strings:
        offsets = self._offsets[: self.size + 1]
        return Strings(self._data[: offsets[-1]], offsets)

    @property
    def nbytes(self) -> int:
        return int(self._offsets[self.size]) + 8 * self.size + self._slots.nbytes

    def add(self, tokens: Strings) -> I32:
        self._make_room(len(tokens), len(tokens.data))
        ids = np.empty(len(tokens), np.int32)
        self.size = _intern(
            tokens.data, tokens.offsets, self._data, self._offsets, self._slots, self.size, ids
        )
        return ids

    def _make_room(self, tokens: int, token_bytes: int) -> None:
        words = self.words
        if len(words.data) + token_bytes + 8 > len(self._data):
            self._data = _enlarged(words.data, token_bytes + 8)
        if self.size + tokens >= len(self._offsets):
            self._offsets = _enlarged(words.offsets, tokens)
        if 2 * self.size + tokens >= len(self._slots):
            self._slots = np.zeros(slot_count(2 * self.size + tokens), np.int32)
            Vocabulary.of(words, self._slots)


def _enlarged(array: np.ndarray, needed: int) -> np.ndarray:
    larger = np.empty(2 * (len(array) + needed), array.dtype)
    larger[: len(array)] = array
    return larger


def hashes_of(words: Strings) -> I32:
    hashes = np.empty(len(words), np.int32)
    _hash_all(words.data, words.offsets, hashes)
    return hashes


def sort_words(words: Strings) -> tuple[Strings, I32]:
    """The words in byte order, and each word's place in that order."""
    order = as_numpy(pc.sort_indices(words.arrow())).view(np.int64)
    ranks = np.empty(len(words), np.int32)
    ranks[order] = np.arange(len(words), dtype=np.int32)
    return words.take(order), ranks


def unite(vocabularies: Sequence[Strings]) -> tuple[Strings, list[I32]]:
    """The sorted union of sorted vocabularies, and for each the new ids of its words."""
    words = Strings.joined(vocabularies)
    bounds = offsets_of([len(vocabulary) for vocabulary in vocabularies])
    order, spare = np.arange(len(words), dtype=np.int32), np.empty(len(words), np.int32)
    merged = bounds
    while len(merged) > 2:
        if len(merged) % 2 == 0:
            merged = np.append(merged, merged[-1])
        _merge_pairs(words.data, words.offsets, merged, order, spare)
        order, spare, merged = spare, order, merged[::2].copy()
    size = _number_distinct(words.data, words.offsets, order, spare)
    return words.take(order[:size]), np.split(spare, bounds[1:-1])


@inlined
def eight_bytes(data: U8, position: int, end: int) -> int:
    """Up to eight bytes of `data[position:end]`, padded with zeros."""
    size = min(end - position, 8)
    if position + 8 <= len(data):
        return load64(data, position) & (((1 << (4 * size)) << (4 * size)) - 1)
    value = 0
    for index in range(size):
        value |= data[position + index] << (8 * index)
    return value


@inlined
def _hash(data: U8, start: int, end: int) -> int:
    value = eight_bytes(data, start, end) * _MULTIPLIER
    if start + 16 <= len(data):  # no branch could predict whether a word has a second part
        second = eight_bytes(data, start + 8, max(end, start + 8))
        longer = (value ^ (value >> 29) ^ second) * _MULTIPLIER
        value ^= (value ^ longer) & ((start + 8 - end) >> 63)
        start += 8
    while start + 8 < end:
        start += 8
        value = (value ^ (value >> 29) ^ eight_bytes(data, start, end)) * _MULTIPLIER
    return (((value ^ (value >> 32)) * _MULTIPLIER) >> 32) & 0x7FFFFFFF


@inlined
def compare(left: U8, start: int, end: int, right: U8, other: int, other_end: int) -> int:
    """Negative, zero or positive, as the left string sorts before, with or after the right."""
    while True:
        ours, theirs = eight_bytes(left, start, end), eight_bytes(right, other, other_end)
        if ours != theirs:
            shift = trailing_zeros(ours ^ theirs) & ~7
            return ((ours >> shift) & 0xFF) - ((theirs >> shift) & 0xFF)
        start += 8
        other += 8
        if start >= end or other >= other_end:
            return (end - start) - (other_end - other)


@inlined
def _probe(
    text: U8, start: int, end: int, slot: int, data: U8, offsets: I64, slots: I32
) -> tuple[int, int]:
    """The id of the word `text[start:end]` or MISSING, and the slot where the search ended."""
    while True:
        slot &= len(slots) - 1
        word = slots[unsigned(slot)] - 1
        if word == MISSING:
            return word, slot
        if _spells(text, start, end, data, offsets[unsigned(word)], offsets[unsigned(word + 1)]):
            return word, slot
        slot += 1


@kernel
def _hash_all(text: U8, text_offsets: I64, hashes: Out[I32]) -> None:
    """Fill `hashes` with each token's hash, of 31 bits."""
    for token in range(len(hashes)):
        hashes[token] = _hash(text, text_offsets[token], text_offsets[token + 1])


@inlined
def _look_ahead(hashes: I32, token: int, data: U8, offsets: I64, slots: I32) -> None:
    """Start the cache misses of tokens to come: their slots, then offsets, then bytes."""
    if token + _LOOKAHEAD < len(hashes):
        mask = len(slots) - 1
        prefetch(slots, 4 * (hashes[token + _LOOKAHEAD] & mask))
        prefetch(offsets, 8 * slots[unsigned(hashes[token + _LOOKAHEAD // 2] & mask)] - 8)
        word = slots[unsigned(hashes[token + _LOOKAHEAD // 4] & mask)] - 1
        prefetch(data, offsets[min(unsigned(word), unsigned(len(offsets) - 1))])


@inlined
def _spells(text: U8, start: int, end: int, data: U8, first: int, last: int) -> bool:
    """Whether `text[start:end]` is `data[first:last]`, whose bounds may be damaged."""
    size = end - start
    if (size > LANES) | (start + LANES > len(text)) | (first < 0) | (first > len(data) - LANES):
        fits = last - first == size and 0 <= first <= last <= len(data)
        return fits and compare(text, start, end, data, first, last) == 0
    same = trailing_zeros(~equal_bytes(text, start, data, first))
    return (last - first == size) & (same >= size)


@kernel
def find_into(
    text: U8, text_offsets: I64, data: U8, offsets: I64, slots: I32, missing: int, ids: Out[I32]
) -> None:
    """Fill `ids` with each token's id, or `missing`.

    Several tokens try a slot each, in stages without branches, so that their cache misses overlap.
    Those that meet another word go round again with the next slot.
    """
    work, mask = on_stack(3, _TOGETHER, np.int64), len(slots) - 1
    tokens, hashes, words = work[0], work[1], work[2]
    for first in range(0, len(ids), _TOGETHER):
        count = min(_TOGETHER, len(ids) - first)
        for index in range(count):
            token = tokens[index] = first + index
            start, end = text_offsets[unsigned(token)], text_offsets[unsigned(token + 1)]
            hashes[index] = _hash(text, start, end)
            prefetch(slots, 4 * (hashes[index] & mask))
        for step in range(len(slots)):
            taken = 0
            for index in range(count):
                token, hashed, place = tokens[index], hashes[index], unsigned(taken)
                word = slots[unsigned((hashed + step) & mask)] - 1
                prefetch(offsets, 8 * word)
                ids[unsigned(token)] = missing
                tokens[place], hashes[place], words[place] = token, hashed, word
                taken += unsigned(word) < unsigned(len(offsets) - 1)
            for index in range(taken):
                prefetch(data, offsets[unsigned(words[index])])
            count = 0
            for index in range(taken):
                token, word, place = tokens[index], words[index], unsigned(count)
                start, end = text_offsets[unsigned(token)], text_offsets[unsigned(token + 1)]
                ids[unsigned(token)], tokens[place], hashes[place] = word, token, hashes[index]
                low, high = offsets[unsigned(word)], offsets[unsigned(word + 1)]
                count += not _spells(text, start, end, data, low, high)
            if count == 0:
                break


@kernel
def _intern(
    text: U8,
    text_offsets: I64,
    data: Out[U8],
    offsets: Out[I64],
    slots: Out[I32],
    size: int,
    ids: Out[I32],
) -> int:
    """Fill `ids`, adding new words after the `size` known, for which there must be room."""
    _hash_all(text, text_offsets, ids)
    for token in range(len(ids)):
        _look_ahead(ids, token, data, offsets, slots)
        start, end = text_offsets[token], text_offsets[token + 1]
        word, slot = _probe(text, start, end, ids[token], data, offsets, slots)
        if word == MISSING:
            word = size
            size += 1
            slots[slot] = size
            offsets[size] = offsets[word] + end - start
            for done in range(0, end - start, 8):
                store64(data, offsets[word] + done, eight_bytes(text, start + done, end))
        ids[token] = word
    return size


@kernel
def _index(data: U8, offsets: I64, slots: Out[I32]) -> None:
    """Enter every word in `slots`, which comes zeroed."""
    mask = len(slots) - 1
    # Short words are the common ones, so they get first choice of slots.
    for longer_than, longest in (-1, 3), (3, 6), (6, 1 << 40):
        for word in range(len(offsets) - 1):
            if longer_than < offsets[word + 1] - offsets[word] <= longest:
                slot = _hash(data, offsets[word], offsets[word + 1]) & mask
                while slots[slot]:
                    slot = (slot + 1) & mask
                slots[slot] = word + 1


@inlined
def _compare_words(data: U8, offsets: I64, left: int, right: int) -> int:
    return compare(data, offsets[left], offsets[left + 1], data, offsets[right], offsets[right + 1])


@kernel
def _merge_pairs(data: U8, offsets: I64, bounds: I64, order: I32, merged: Out[I32]) -> None:
    """Merge each two neighbouring stretches of `order`, which list words in byte order."""
    for pair in range(0, len(bounds) - 1, 2):
        left, middle, end = bounds[pair], bounds[pair + 1], bounds[pair + 2]
        right = middle
        for place in range(left, end):
            take_left = right == end or (
                left < middle and _compare_words(data, offsets, order[left], order[right]) <= 0
            )
            merged[place] = order[left if take_left else right]
            left += take_left
            right += not take_left


@kernel
def _number_distinct(data: U8, offsets: I64, order: Out[I32], ids: Out[I32]) -> int:
    """Drop repeats from the sorted `order`, and give each word its place in what remains."""
    size = 0
    for place in range(len(order)):
        word = order[place]
        if size == 0 or _compare_words(data, offsets, order[size - 1], word) != 0:
            order[size] = word
            size += 1
        ids[word] = size - 1
    return size
