"""Works out the 64-bit keys by which KenLM knows words and n-grams. Sums wrap round."""

import numpy as np

from tallygram.arrays import I32, I64, U8, Out
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import inlined, kernel
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import eight_bytes

_MURMUR = 0xC6A4A7935BD1E995 - (1 << 64)
_KEY_FACTOR, _WORD_FACTOR = 8978948897894561157, 17894857484156487943 - (1 << 64)


@inlined
def _folded(value: int) -> int:
    return value ^ ((value >> 47) & 0x1FFFF)


@inlined
def word_hash(text: U8, start: int, end: int) -> int:
    """Appleby's MurmurHash2 for 64-bit machines, with seed 0."""
    value = (end - start) * _MURMUR
    while start + 8 <= end:
        value = (value ^ (_folded(eight_bytes(text, start, end) * _MURMUR) * _MURMUR)) * _MURMUR
        start += 8
    if start < end:
        value = (value ^ eight_bytes(text, start, end)) * _MURMUR
    return _folded(_folded(value) * _MURMUR)


@inlined
def extended(key: int, word: int) -> int:
    """The key of an n-gram with `word` put before it. A single word's key is its id."""
    return (key * _KEY_FACTOR) ^ ((word + 1) * _WORD_FACTOR)


@inlined
def home_of(key: int, buckets: int) -> int:
    return np.int64(unsigned(key) % unsigned(buckets))  # type: ignore[return-value]


def word_hashes(words: Strings) -> np.ndarray:
    hashes = np.empty(len(words), np.int64)
    _hash_words(words.data, words.offsets, hashes)
    return hashes.view(np.uint64)


def extended_keys(keys: np.ndarray, words: I32) -> np.ndarray:
    longer = np.empty(len(keys), np.int64)
    _extend(keys.view(np.int64), words, longer)
    return longer.view(np.uint64)


@kernel
def _hash_words(text: U8, offsets: I64, hashes: Out[I64]) -> None:
    """Fill `hashes` with that of each of the `Strings` (text, offsets)."""
    for word in range(len(hashes)):
        hashes[word] = word_hash(text, offsets[word], offsets[word + 1])


@kernel
def _extend(keys: I64, words: I32, longer: Out[I64]) -> None:
    """Fill `longer` with each key, extended by its word."""
    for row in range(len(keys)):
        longer[row] = extended(keys[row], words[row])
