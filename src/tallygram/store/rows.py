"""N-grams in memory, with their word ids packed into 64-bit keys that sort as the words do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tallygram.arrays import I32, I64, U8, Matrix, Out
from tallygram.errors import TallygramError
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import kernel
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import unite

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

    def spelled(self, keys: Sequence[int], words: Strings) -> list[str]:
        ids = [
            (keys[key] >> shift) & self.mask for key, shift in map(self.place, range(self.order))
        ]
        return [words[word] for word in ids if word]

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


class Parts(NamedTuple):
    """For each row, the part of the corpus that its count is from, such as a year, and how many of
    that part's documents have the n-gram.

    Documents cannot be added up over the pieces of one. So in a run, a document that other runs
    have pieces of gets rows of its own, with a negative number that names it in `documents`.
    """

    numbers: I32
    documents: I64


@dataclass(frozen=True)
class Rows:
    """`words` is sorted and starts with "", whose id 0 pads rows shorter than the order.

    With `parts`, an n-gram has a row for each part that it is in, and they sort by its number.
    """

    words: Strings
    packing: Packing
    keys: Matrix  # one line for each key, one column for each row
    counts: I64
    parts: Parts | None = None

    @classmethod
    def of_ids(cls, words: Strings, order: int, ids: Sequence[np.ndarray], counts: I64) -> "Rows":
        packing = Packing.of(order, len(words))
        keys = np.zeros((packing.keys, len(counts)), np.int64)
        for position, column in enumerate(ids):
            key, shift = packing.place(position)
            _put_words(np.ascontiguousarray(column, np.int32), keys[key], shift)
        return cls(words, packing, keys, counts)

    @classmethod
    def of_lines(
        cls, words: Strings, order: int, tokens: I32, firsts: I64, new_ids: I32, counts: I64
    ) -> "Rows":
        """Row i is the `tokens` from `firsts[i]` on, with token t as word `new_ids[t]`."""
        packing = Packing.of(order, len(words))
        keys = np.empty((packing.keys, len(counts)), np.int64)
        _pack_lines(tokens, firsts, new_ids, order, packing.bits, keys)
        return cls(words, packing, keys, counts)

    @classmethod
    def of_ngrams(cls, order: int, ngrams: Sequence[Key], counts: Sequence[int]) -> "Rows":
        words = sorted({"", *(word for ngram in ngrams for word in ngram)})
        number = {word: index for index, word in enumerate(words)}
        ids = np.zeros((order, len(ngrams)), np.int64)
        for row, ngram in enumerate(ngrams):
            ids[: len(ngram), row] = [number[word] for word in ngram]
        return cls.of_ids(Strings.of(words), order, list(ids), np.array(counts, np.int64))

    @classmethod
    def joined(cls, slices: Sequence["Rows"]) -> "Rows":
        """End to end, renumbered to one vocabulary of only the words that they use."""
        used = [rows._used_words() for rows in slices]
        words, new_ids = unite([rows.words.take(u) for rows, u in zip(slices, used, strict=True)])
        packing = Packing.of(slices[0].packing.order, len(words))
        counts = np.concatenate([rows.counts for rows in slices])
        start, keys = 0, np.zeros((packing.keys, len(counts)), np.int64)
        renumbering = np.empty(max(len(rows.words) for rows in slices), np.int32)
        for rows, old, new in zip(slices, used, new_ids, strict=True):
            renumbering[old] = new
            rows._repack(renumbering, packing, keys[:, start : start + len(rows)])
            start += len(rows)
        parts = [*map(np.concatenate, zip(*(r.parts for r in slices if r.parts), strict=True))]
        return cls(words, packing, keys, counts, Parts(*parts) if parts else None)

    def in_parts(self, numbers: np.ndarray, documents: np.ndarray) -> "Rows":
        parts = Parts(np.asarray(numbers, np.int32), np.asarray(documents, np.int64))
        return replace(self, parts=parts)

    def __len__(self) -> int:
        return len(self.counts)

    def ids(self, position: int) -> I64:
        key, shift = self.packing.place(position)
        return (self.keys[key] >> shift) & self.packing.mask

    def key(self, row: int) -> list[str]:
        return self.packing.spelled(self.keys[:, row].tolist(), self.words)

    def take(self, rows: np.ndarray) -> "Rows":
        taken = Rows(self.words, self.packing, self.keys.take(rows, axis=1), self.counts.take(rows))
        return taken.in_parts(*(a.take(rows) for a in self.parts)) if self.parts else taken

    def where(self, wanted: np.ndarray) -> "Rows":
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def sorting(self) -> I64:
        """The row numbers in the order of the n-grams, and then of any parts."""
        packing, index_bits = self.packing, len(self).bit_length()
        fields = [
            (self.keys[key], shift, packing.bits)
            for key, shift in map(packing.place, range(packing.order))
        ]
        if self.parts:
            numbers = self.parts.numbers.astype(np.int64)
            fields.append((numbers, 0, int(numbers.max(initial=0)).bit_length()))
        # From the last field back, as many at a time as fit above the row's place so far. Sorting
        # plain numbers is several times quicker than any indirect sort.
        order = np.arange(len(self))
        while fields:
            digits, used = np.arange(len(self)), index_bits
            while fields and used + fields[-1][2] <= _KEY_BITS:
                line, shift, bits = fields.pop()
                _add_field(line, shift, (1 << bits) - 1, order, digits, used)
                used += bits
            digits.sort()
            digits &= (1 << index_bits) - 1
            order = order.take(digits)
        return order

    def ngram_numbers(self) -> I64:
        """For each of these sorted rows, how many other n-grams come before it."""
        is_new = np.zeros(len(self), bool)
        is_new[1:] = (self.keys[:, 1:] != self.keys[:, :-1]).any(axis=0)
        return np.cumsum(is_new)

    def is_summed(self) -> bool:
        """Whether the rows are sorted, and no two are of the same n-gram and part."""
        lines: list[np.ndarray] = [*self.keys, *(self.parts or ())[:1]]
        rises = np.zeros(max(len(self) - 1, 0), bool)
        for line in reversed(lines):
            rises = (line[1:] > line[:-1]) | (rises & (line[1:] == line[:-1]))
        return bool(rises.all())

    def with_repeats_added(self) -> "Rows":
        """These sorted rows, with one for each n-gram and part. It keeps the first's documents."""
        assert self.parts is not None
        is_new = np.ones(len(self), bool)
        is_new[1:] = self.parts.numbers[1:] != self.parts.numbers[:-1]
        for line in self.keys:
            is_new[1:] |= line[1:] != line[:-1]
        if is_new.all():
            return self
        firsts = np.flatnonzero(is_new)
        totals = np.append(0, self.counts.cumsum())
        return replace(self.take(firsts), counts=np.diff(totals[firsts], append=totals[-1]))

    def _used_words(self) -> I64:
        used = np.zeros(self.packing.mask + 1, np.uint8)
        used[0] = 1
        for key, shift in map(self.packing.place, range(self.packing.order)):
            _mark_used(self.keys[key], shift, self.packing.mask, used)
        return np.flatnonzero(used.view(bool))

    def _repack(self, new_ids: I32, packing: Packing, keys: Matrix) -> None:
        """Write these rows, renumbered, into zeroed `keys`."""
        for position in range(packing.order):
            (old, old_shift), (new, shift) = self.packing.place(position), packing.place(position)
            _move_words(self.keys[old], old_shift, self.packing.mask, new_ids, keys[new], shift)

    def summed(self, length: int) -> "Rows":
        """The prefixes of this length of these sorted rows, each with its total over all parts."""
        kept_bits = np.array(self.prefix_bits(length), np.int64)
        last_word = self.packing.mask << self.packing.place(length - 1)[1]
        starts, sums = (np.empty(len(self) + 2, np.int64) for _ in range(2))
        size = _sum_prefixes(self.keys, kept_bits, last_word, self.counts, starts, sums)
        if size < 0:
            raise too_large()
        return self.prefixes(length, starts[1 : size + 1], sums[1 : size + 1])

    def prefix_bits(self, length: int) -> list[int]:
        return Packing(length, self.packing.bits).pack([self.packing.mask] * length)

    def prefixes(self, length: int, rows: I64, counts: I64) -> "Rows":
        """These rows cut to `length` words, with new counts."""
        kept_bits = self.prefix_bits(length)
        keys = np.empty((len(kept_bits), len(rows)), np.int64)
        for old, bits, new in zip(self.keys, kept_bits, keys, strict=False):
            _take_bits(old, rows, bits, new)
        return Rows(self.words, Packing(length, self.packing.bits), keys, counts)


def too_large() -> TallygramError:
    return TallygramError("a count has passed the limit of 2**63 - 1")


@kernel
def _mark_used(keys: I64, shift: int, mask: int, used: Out[U8]) -> None:
    """`used` has a flag for each word id. Set those of the words at this shift of `keys`."""
    for key in keys:
        used[unsigned((key >> shift) & mask)] = 1


@kernel
def _put_words(ids: I32, keys: Out[I64], shift: int) -> None:
    """Put each row's word at this shift of its key."""
    for row in range(len(ids)):
        keys[row] |= np.int64(ids[row]) << shift


@kernel
def _pack_lines(
    tokens: I32, firsts: I64, new_ids: I32, order: int, bits: int, keys: Out[Matrix]
) -> None:
    """Fill `keys` as `Rows.of_lines` says."""
    for row in range(len(firsts)):
        position, end = firsts[row], firsts[row] + order
        for line in range(keys.shape[0]):
            key, shift = 0, _KEY_BITS - bits
            while shift >= 0 and position < end:
                key |= int(np.int64(new_ids[unsigned(tokens[unsigned(position)])])) << shift
                shift, position = shift - bits, position + 1
            keys[line, row] = key


@kernel
def _move_words(
    old: I64, old_shift: int, mask: int, new_ids: I32, keys: Out[I64], shift: int
) -> None:
    """Copy one word of each row from the keys `old` to `keys`, with id i as `new_ids[i]`."""
    for row in range(len(old)):
        keys[row] |= np.int64(new_ids[unsigned((old[row] >> old_shift) & mask)]) << shift


@kernel
def _add_field(line: I64, shift: int, mask: int, rows: I64, digits: Out[I64], place: int) -> None:
    """Put these bits of each of the `rows` of `line` at this place in `digits`."""
    for index in range(len(rows)):
        digits[index] |= ((line[unsigned(rows[index])] >> shift) & mask) << place


@kernel
def _take_bits(keys: I64, rows: I64, bits: int, taken: Out[I64]) -> None:
    """`taken` gets these `bits` of the keys at `rows`."""
    for index in range(len(rows)):
        taken[index] = keys[unsigned(rows[index])] & bits


@kernel
def _sum_prefixes(
    keys: Matrix, kept_bits: I64, last_word: int, counts: I64, starts: Out[I64], sums: Out[I64]
) -> int:
    """Returns the number of distinct prefixes among the sorted rows, or -1 on overflow.

    A prefix is the `kept_bits` of each key. A row is too short to have one if the `last_word` bits
    of the last such key are 0. Prefix p, from 1, begins at row `starts[p]` and has `sums[p]`.
    """
    size, total, signs, last = 0, 0, 0, len(kept_bits) - 1
    for row in range(len(counts)):
        differences, before = np.int64(row == 0), unsigned(max(row - 1, 0))
        for key in range(len(kept_bits)):
            differences |= (keys[key, row] ^ keys[key, before]) & kept_bits[key]
        # Arithmetic, since a branch here would be mispredicted half the time.
        is_long = int(keys[unsigned(last), row] & last_word != 0)
        is_new = int(differences != 0) & is_long
        starts[unsigned(size + 1)] = row
        size += is_new
        total = (total & (is_new - 1)) + (counts[row] & -is_long)
        sums[unsigned(size)] = total
        signs |= total
    return size if signs >= 0 else -1
