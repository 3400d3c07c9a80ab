"""Scores one text in a single call of the batch's kernels, as a call costs more than a text."""

import struct
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, U8
from tallygram.kernels.intrinsics import LANES, as_array, load64, on_stack
from tallygram.kernels.jit import allocating_kernel, inlined, kernel
from tallygram.model.file.container import MARK_POSITION, ModelFile
from tallygram.model.query.scorer import score_into
from tallygram.model.trie.layout import Trie
from tallygram.text.markers import NO_MARKER
from tallygram.text.tokenizers.scanner import MOST_GROWTH, Scanner, scan_bytes, scan_one
from tallygram.text.vocabulary import find_into

# A token's log10, the length matched, and whether it is unknown.
RECORD = struct.Struct("<fB?xx")
# A text of up to this many bytes is worked on in the stack, which costs no allocation.
SHORT_TEXT = 2000
_LF = ord("\n")
_PLACES = SHORT_TEXT + 2
_PADDED = SHORT_TEXT + 2 * LANES
_TOKEN_BYTES = MOST_GROWTH * SHORT_TEXT + LANES
_BOS, _EOS, _UNK, _DATA, _BYTES, _OFFSETS, _WORDS, _SLOTS, _SLOT_COUNT, _MARK = range(10)


class TextModel(NamedTuple):
    scanner: Scanner
    trie: Trie
    # The markers' ids, the vocabulary's place and the file's mark. An array adds to a call's cost.
    facts: I64

    @classmethod
    def of(cls, model: ModelFile, bos: int, eos: int, unk: int) -> "TextModel":
        names = "data", "bytes", "offsets", "words", "slots", "slot_count"
        parts = map(model.description["vocabulary"].get, names)
        mark = int.from_bytes(model.data[MARK_POSITION:][:8], "little", signed=True)
        facts = np.array([bos, eos, unk, *parts, mark], np.int64)
        return cls(model.tokenizer.scanner, model.trie, facts)


@inlined
def has_its_header(model: TextModel) -> bool:
    return bool(load64(model.trie.data, MARK_POSITION) == model.facts[_MARK])


@inlined
def _identify(model: TextModel, tokens: U8, offsets: I64, bos: bool, eos: bool, ids: I32) -> int:
    """Fill `ids` with the strings (tokens, offsets) from place 1 on, and return where they end."""
    data, facts, end = model.trie.data, model.facts, len(offsets)
    word_data = as_array(data, facts[_DATA], facts[_BYTES], np.uint8)
    word_offsets = as_array(data, facts[_OFFSETS], facts[_WORDS] + 1, np.int64)
    slots = as_array(data, facts[_SLOTS], facts[_SLOT_COUNT], np.int32)
    find_into(tokens, offsets, word_data, word_offsets, slots, facts[_UNK], ids[1:end])
    ids[0], ids[end] = facts[_BOS] if bos else NO_MARKER, facts[_EOS]  # NO_MARKER is also STOP
    return end + (eos and facts[_EOS] != NO_MARKER)


@allocating_kernel
def ids_of_text(model: TextModel, text: bytes, bos: bool, eos: bool) -> np.ndarray:
    """<s> or else STOP, the id of each of the text's tokens, and any </s>."""
    tokens, offsets = scan_bytes(text, model.scanner)
    ids = np.empty(len(offsets) + 1, np.int32)
    return ids[: _identify(model, tokens, offsets, bos, eos, ids)]


@allocating_kernel
def ids_of_lines(model: TextModel, text: bytes) -> np.ndarray:
    """The id of each token, where each ends with a line break."""
    tokens, offsets = np.empty(len(text) + LANES, np.uint8), np.zeros(len(text) + 1, np.int64)
    count = size = 0
    for place in range(len(text)):
        tokens[size] = text[place]
        size, count = size + (text[place] != _LF), count + (text[place] == _LF)
        offsets[count] = size if text[place] == _LF else offsets[count]
    ids = np.empty(count + 2, np.int32)
    return ids[1 : _identify(model, tokens, offsets[: count + 1], False, False, ids)]


@allocating_kernel
def records_of(log10: F32, matched: U8, ids: I32, unk: int) -> I64:
    """A RECORD for each of `ids` but the first. One array is far quicker to hand to Python."""
    records = np.empty(len(ids) - 1, np.int64)
    for place in range(1, len(ids)):
        bits = np.int64(np.float32(log10[place]).view(np.uint32))
        records[place - 1] = (
            bits | np.int64(matched[place]) << 32 | np.int64(ids[place] == unk) << 40
        )
    return records


@kernel
def total_of(records: I64) -> float:
    """The sum of their log10."""
    total = 0.0
    for record in records:
        total += float(np.int32(record).view(np.float32))
    return total


@allocating_kernel
def score_tokens(model: TextModel, text: bytes, bos: bool, eos: bool) -> I64:
    """A RECORD for each scored token."""
    ids = ids_of_text(model, text, bos, eos)
    log10, matched = np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8)
    score_into(model.trie, ids, log10, matched)
    return records_of(log10, matched, ids, model.facts[_UNK])


@kernel
def score_short_text(model: TextModel, text: bytes, bos: bool, eos: bool) -> float:
    """The total of `score_tokens`, for a text of at most SHORT_TEXT bytes.

    NaN if the file's header has changed, as it does first when another is copied over it.
    """
    tokens, offsets = on_stack(1, _TOKEN_BYTES, np.uint8)[0], on_stack(1, _PLACES, np.int64)[0]
    ids, log10 = on_stack(1, _PLACES, np.int32)[0], on_stack(1, _PLACES, np.float32)[0]
    padded = on_stack(1, _PADDED, np.uint8)[0]  # the scanner is quicker with room to read past
    for place in range(len(text)):
        padded[place] = text[place]
    count = scan_one(padded, len(text), model.scanner, tokens, offsets)
    end = _identify(model, tokens, offsets[: count + 1], bos, eos, ids)
    score_into(model.trie, ids[:end], log10, tokens)  # the tokens make room for the lengths
    total = 0.0
    for place in range(1, end):
        total += log10[place]
    return total if has_its_header(model) else np.nan
