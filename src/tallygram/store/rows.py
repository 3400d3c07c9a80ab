"""N-grams in memory, with their word ids packed into 64-bit keys that sort as the words do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.errors import TallygramError
from tallygram.runtime.arrays import I32, I64, U8, Matrix, Out
from tallygram.runtime.jit import kernel
from tallygram.store.series import Series
from tallygram.text.strings import Strings

MAX_ORDER = 16
_KEY_BITS = 63  # keys stay positive, so signed order is the words' order
Key = Sequence[str]


@dataclass(frozen=True)
class Packing:
    """Words fill each key from its top bits down, and a row takes as many keys as it needs."""

    order: int
    bits: int

    @classmethod
    def of(cls, order: int, vocabulary: int) -> "Packing":
        return cls(order, vocabulary.bit_length())

    @property
    def words_per_key(self) -> int:
        return _KEY_BITS // self.bits

    @property
    def keys(self) -> int:
        return -(-self.order // self.words_per_key)

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def spare_bits(self) -> int:
        """The unused low bits of the last key."""
        return self.place(self.order - 1)[1]

    def place(self, position: int) -> tuple[int, int]:
        """The key that holds a row's word at this position, and its shift there."""
        key, slot = divmod(position, self.words_per_key)
        return key, _KEY_BITS - (slot + 1) * self.bits

    def pack(self, ids: Sequence[int]) -> list[int]:
        keys = [0] * self.keys
        for position, word in enumerate(ids):
            key, shift = self.place(position)
            keys[key] |= word << shift
        return keys

    def attach(self, keys: Matrix, values: I64) -> list[I64]:
        """The keys with a value for each row: in the spare bits if it fits, else after them."""
        fits = len(values) and values.min() >= 0 and values.max() >> self.spare_bits == 0
        return [*keys[:-1], keys[-1] | values] if fits else [*keys, values]

    def detach(self, columns: Sequence[I64]) -> tuple[Matrix, I64]:
        keys = np.stack(columns[: self.keys])
        if len(columns) > self.keys:
            return keys, np.array(columns[-1])
        values = keys[-1] & ((1 << self.spare_bits) - 1)
        keys[-1] ^= values
        return keys, values


@dataclass(frozen=True)
class Rows:
    """`words` is sorted and starts with "", whose id 0 pads rows shorter than the order."""

    words: Strings
    packing: Packing
    keys: Matrix  # one line for each key, one column for each row
    counts: I64
    series: Series | None = None

    @classmethod
    def of_ids(cls, words: Strings, order: int, ids: Sequence[np.ndarray], counts: I64) -> "Rows":
        packing = Packing.of(order, len(words))
        keys = np.zeros((packing.keys, len(counts)), np.int64)
        for position, column in enumerate(ids):
            key, shift = packing.place(position)
            keys[key] |= column.astype(np.int64) << shift
        return cls(words, packing, keys, counts)

    @classmethod
    def of_ngrams(cls, order: int, ngrams: Sequence[Key], counts: Sequence[int]) -> "Rows":
        words = sorted({"", *(word for ngram in ngrams for word in ngram)})
        number = {word: index for index, word in enumerate(words)}
        ids = np.zeros((order, len(ngrams)), np.int64)
        for row, ngram in enumerate(ngrams):
            ids[: len(ngram), row] = [number[word] for word in ngram]
        return cls.of_ids(Strings.of(words), order, list(ids), np.array(counts, np.int64))

    def __len__(self) -> int:
        return len(self.counts)

    def ids(self, position: int) -> I64:
        key, shift = self.packing.place(position)
        return (self.keys[key] >> shift) & self.packing.mask

    def key(self, row: int) -> list[str]:
        places = map(self.packing.place, range(self.packing.order))
        ids = [(int(self.keys[key, row]) >> shift) & self.packing.mask for key, shift in places]
        return [self.words[word] for word in ids if word]

    def take(self, rows: np.ndarray) -> "Rows":
        keys, series = self.keys.take(rows, axis=1), self.series and self.series.take(rows)
        return Rows(self.words, self.packing, keys, self.counts.take(rows), series)

    def where(self, wanted: np.ndarray) -> "Rows":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def used_words(self) -> I64:
        used = np.zeros(self.packing.mask + 1, np.uint8)
        used[0] = 1
        for key, shift in map(self.packing.place, range(self.packing.order)):
            _mark_used(self.keys[key], shift, self.packing.mask, used)
        return np.flatnonzero(used.view(bool))

    def repack(self, new_ids: I32, packing: Packing, keys: Matrix) -> None:
        """Write these rows, renumbered, into zeroed `keys`."""
        for position in range(min(packing.order, self.packing.order)):
            (old, old_shift), (new, shift) = self.packing.place(position), packing.place(position)
            _move_words(self.keys[old], old_shift, self.packing.mask, new_ids, keys[new], shift)

    def summed(self, length: int) -> "Rows":
        """These sorted rows cut to `length` words, with equal neighbours added up."""
        packing = Packing(length, self.packing.bits)
        kept_bits = np.array(packing.pack([packing.mask] * length), np.int64)
        starts, counts = np.empty(len(self) + 1, np.int64), np.empty(len(self) + 1, np.int64)
        size = _sum_neighbours(self.keys, kept_bits, self.counts, starts, counts)
        if size < 0:
            raise TallygramError("a count has passed the limit of 2**63 - 1")
        keys = self.keys[: packing.keys].take(starts[:size], axis=1)
        keys[-1] &= kept_bits[-1]
        starts[size] = len(self)
        series = self.series and self.series._replace(
            offsets=self.series.offsets[starts[: size + 1]]
        )
        return Rows(self.words, packing, keys, counts[:size], series)


@kernel
def _mark_used(keys: I64, shift: int, mask: int, used: Out[U8]) -> None:
    for key in keys:
        used[(key >> shift) & mask] = 1


@kernel
def _move_words(
    old: I64, old_shift: int, mask: int, new_ids: I32, keys: Out[I64], shift: int
) -> None:
    for row in range(len(old)):
        keys[row] |= np.int64(new_ids[(old[row] >> old_shift) & mask]) << shift


@kernel
def _sum_neighbours(
    keys: Matrix, kept_bits: I64, counts: I64, starts: Out[I64], sums: Out[I64]
) -> int:
    """Find where each group of equal rows starts, and its sum. Returns -1 on overflow."""
    group, total, signs = -1, 0, 0
    for row in range(len(counts)):
        differences = np.int64(row == 0)
        for key in range(len(kept_bits)):
            differences |= (keys[key, row] ^ keys[key, max(row - 1, 0)]) & kept_bits[key]
        # Arithmetic, since a branch here would be mispredicted half the time.
        is_new = int(differences != 0)
        starts[group + 1] = row
        group += is_new
        total = (total & (is_new - 1)) + counts[row]
        sums[group] = total
        signs |= total
    return group + 1 if signs >= 0 else -1
