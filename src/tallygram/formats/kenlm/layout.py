"""Works out where everything lies in a KenLM binary, from its kind and its numbers of n-grams.

This is version 5 of the format. Numbers are little-endian, and floats have 32 bits. The parts
follow each other without gaps, and no position is stored: each follows from the header.

**Header.** `SIGNATURE`, `SETTINGS`, 8 bytes for each order's number of rows, and zeros up to a
multiple of 8. The kinds are 0, probing; 1, probing with rest costs; and 2 to 5, a trie, with 1
added if it is quantised and 2 if its pointers are compressed.

**Words** are known by their 64-bit MurmurHash2, with seed 0. `<unk>` has id 0 and no entry. If the
header says so, the spellings follow the last table, in the order of the ids, each with a zero byte
after it. Other programs append data of their own, which nothing here reads.

**N-grams** are reached from their last word, leftwards. So every suffix of a row is a row: one that
the model lacked is added, with the score that backing off gives. A back-off of -0.0 says that no
longer row begins with this one, so that a decoder may forget it; any other zero is +0.0.

**Probing.** A table has `buckets` for its rows. A search starts at the key modulo their number, and
goes on, round the end, until it meets the key or a key of 0. In order:

- a version (0) and the number of ids, of 4 bytes each;
- the words' table: hash (8), id (4);
- for each id, and one more than the header counts: probability, back-off;
- a table for each middle order: key (8), probability, back-off;
- the top order's table: key (8), probability.

The key is made from the ids by `hashes.extended`. A probability is never positive, so its sign is
free, and is cleared if a longer row ends with this one. A rest cost is a third float after the
back-off, which only scores fragments of a sentence.

**Trie.** In order:

- the number of hashes (8), then the hashes in ascending order, with room for one more. A word's id
  is its place among them, from 1;
- if quantised: a version (2), the bits of a probability and of a back-off, and 5 bytes unused; then
  for each order from 2 the floats that the probabilities' codes stand for and, below the top, the
  back-offs'. Back-off codes 0 and 1 are -0.0 and +0.0;
- for each id, and two more: probability, back-off, pointer (8);
- for each higher order its records, packed from the lowest bit up, with one record and 8 bytes to
  spare. A record is the n-gram's first word; its probability without the sign and its back-off, or
  else the back-off's code and the probability's; and a pointer. The top order has neither back-off
  nor pointer.

The rows that put one more word before a row run from its pointer to the next row's, by ascending
id. With compressed pointers, a middle order's records keep only the low bits. Before them come a
version (0) and the most bits that could be taken off, one byte each; then, from 8 bytes after the
next multiple of 8, the first row that has each value of the high bits or more, in 8 bytes. This
part takes 15 bytes more than those rows do.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MAGIC = b"mmap lm http://kheafield.com/code "
# The numbers show that the writer's machine spells them as the reader's does.
SIGNATURE = struct.pack("<56s3f3IQ", MAGIC + b"format version 5\n", 0, 1, -0.5, 1, 0xFFFFFFFF, 0, 1)
# Order, buckets for each row, kind, whether the words are spelled, and 1 for a trie or else 0.
SETTINGS = struct.Struct("<B3xfI?3xI")
QUANTIZER_VERSION = 2
UNK_ID = 0
# The bits of the back-off -0.0, and also a float's sign.
DEAD_END = SIGN = 0x80000000


@dataclass(frozen=True)
class BinaryKind:
    """The kind of a file. Bits of 0 mean that values are not quantised."""

    is_trie: bool = False
    probability_bits: int = 0
    backoff_bits: int = 0
    # The most high bits to take off a pointer, or None if pointers are not compressed.
    chopped_bits: int | None = None
    multiplier: float = 1.5
    has_rest_costs: bool = False
    has_words: bool = True

    @property
    def number(self) -> int:
        if not self.is_trie:
            return int(self.has_rest_costs)
        return 2 + bool(self.probability_bits) + 2 * (self.chopped_bits is not None)

    def __str__(self) -> str:
        return (
            ("trie" if self.is_trie else "probing")
            + " with rest costs" * self.has_rest_costs
            + ", quantised" * bool(self.probability_bits)
            + ", compressed pointers" * (self.chopped_bits is not None)
            + ", without its words" * (not self.has_words)
        )


class Section(NamedTuple):
    """The words' hashes, or one order. Positions are bytes; `stride` and shifts are bits."""

    start: int  # of whatever comes before the records
    records: int
    end: int
    rows: int  # of a hash table, its buckets
    stride: int
    word_bits: int = 0
    probability_shift: int = 0
    probability_bits: int = 0
    backoff_shift: int = 0
    backoff_bits: int = 0
    pointer_shift: int = 0
    pointer_bits: int = 0
    children: int = 0  # the next order's rows
    # Where the floats are that codes stand for, or 0.
    probability_table: int = 0
    backoff_table: int = 0
    # Where the first rows are for each value of the pointers' high bits, and how many.
    highs: int = 0
    high_count: int = 0


def header(packing: BinaryKind, ngrams: Sequence[int]) -> bytes:
    settings = packing.multiplier, packing.number, packing.has_words, packing.is_trie
    counts = struct.pack(f"<{len(ngrams)}Q4x", *ngrams)
    return SIGNATURE + SETTINGS.pack(len(ngrams), *settings) + counts


def file_size(packing: BinaryKind, ngrams: Sequence[int], word_bytes: int) -> int:
    return sections_of(packing, ngrams)[-1].end + (word_bytes + ngrams[0]) * packing.has_words


def sections_of(packing: BinaryKind, ngrams: Sequence[int]) -> list[Section]:
    """The words' hashes, and then each order."""
    start = len(header(packing, ngrams))
    return (_trie_sections if packing.is_trie else _probing_sections)(packing, ngrams, start)


def buckets(packing: BinaryKind, rows: int) -> int:
    """KenLM multiplies in single precision, which shows in large tables."""
    return max(rows + 1, int(np.float32(packing.multiplier) * np.float32(rows)))


def _probing_sections(packing: BinaryKind, ngrams: Sequence[int], start: int) -> list[Section]:
    size = buckets(packing, ngrams[0])
    sections = [Section(start, start + 8, start + 8 + 12 * size, size, 96)]
    for order, rows in enumerate(ngrams, 1):
        size, key = (rows + 1, 0) if order == 1 else (buckets(packing, rows), 64)
        backoff = 32 * (order < len(ngrams))
        start, stride = sections[-1].end, key + 32 + backoff * (1 + packing.has_rest_costs)
        end = start + size * stride // 8
        sections.append(Section(start, start, end, size, stride, 0, key, 32, key + 32, backoff))
    return sections


def _trie_sections(packing: BinaryKind, ngrams: Sequence[int], start: int) -> list[Section]:
    words, is_quantized = ngrams[0], bool(packing.probability_bits)
    hashes = Section(start, start + 8, start + 8 + 8 * words, words - 1, 64)
    probability_bytes = (4 << packing.probability_bits) * is_quantized
    table_bytes = probability_bytes + (4 << packing.backoff_bits) * is_quantized
    start = hashes.end + 8 * is_quantized + (len(ngrams) - 2) * table_bytes + probability_bytes
    end = start + 16 * (words + 2)
    fields = 0, 0, 32, 32, 32, 64, 56
    sections = [hashes, Section(hashes.end, start, end, words, 128, *fields, ngrams[1])]
    for order, rows in enumerate(ngrams[1:], 2):
        is_middle, start, word = order < len(ngrams), sections[-1].end, words.bit_length()
        probability = packing.probability_bits or 31
        backoff = (packing.backoff_bits or 32) * is_middle
        children = ngrams[order] if is_middle else 0
        pointer, high_count = children.bit_length(), 0
        if is_middle and packing.chopped_bits is not None:
            pointer = _kept_pointer_bits(rows, children, packing.chopped_bits)
            high_count = (children >> pointer) + 1
        records = start + (8 * high_count + 15) * bool(high_count)
        stride, table = word + probability + backoff + pointer, (order - 2) * table_bytes
        table += hashes.end + 8
        sections.append(
            Section(
                start,
                records,
                end=records + ((rows + 1) * stride + 7) // 8 + 8,
                rows=rows,
                stride=stride,
                word_bits=word,
                probability_shift=word + backoff * is_quantized,
                probability_bits=probability,
                backoff_shift=word + probability * (not is_quantized),
                backoff_bits=backoff,
                pointer_shift=stride - pointer,
                pointer_bits=pointer,
                children=children,
                probability_table=table * is_quantized,
                backoff_table=(table + probability_bytes) * (is_quantized and is_middle),
                highs=start + -start % 8 + 8,
                high_count=high_count,
            )
        )
    return sections


def _kept_pointer_bits(rows: int, children: int, most_chopped: int) -> int:
    """The width that takes least room, with its list of high bits. Of equals, the widest."""
    whole = children.bit_length()
    widths = range(whole, max(whole - most_chopped, 0) - 1, -1)
    return min(widths, key=lambda width: 64 * (children >> width) + (rows + 1) * width)
