"""Scores text or word ids with a KenLM binary, read where the file lies.

In the kernels, `data` is the file and `sections` is as in `records`.
"""

from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64, U8, Matrix, Out
from tallygram.formats.kenlm.hashes import extended, home_of, word_hash
from tallygram.formats.kenlm.layout import DEAD_END, SIGN, UNK_ID
from tallygram.formats.kenlm.records import (
    as_float,
    bucket_at,
    bucket_values,
    is_trie,
    probed,
    section_of,
    word_id,
)
from tallygram.formats.kenlm.steps import step
from tallygram.kernels.intrinsics import on_stack, prefetch, unsigned
from tallygram.kernels.jit import allocating_kernel, inlined, kernel
from tallygram.model.query.decoder_step import TOO_LONG
from tallygram.model.query.single_text import records_of, total_of
from tallygram.store.rows import MAX_ORDER
from tallygram.text.markers import STOP
from tallygram.text.tokenizers.scanner import Scanner, scan_bytes

_BLOCK = 264
_LINE_BYTES = 64
_LOOKAHEAD = 16


@kernel
def find_words(data: U8, sections: Matrix, text: U8, offsets: I64, ids: Out[I32]) -> None:
    """Fill `ids` with that of each of the `Strings` (text, offsets)."""
    hashes, table = on_stack(1, _BLOCK, np.int64)[0], section_of(sections, 0)
    for first in range(0, len(ids), _BLOCK):
        size = min(_BLOCK, len(ids) - first)
        for index in range(size):
            token = unsigned(first + index)
            hashes[index] = word_hash(text, offsets[token], offsets[token + unsigned(1)])
            if not is_trie(sections):
                prefetch(data, bucket_at(table, home_of(hashes[index], table.rows)))
        for index in range(size):
            ids[unsigned(first + index)] = word_id(data, sections, hashes[index])


@kernel
def score_ids(data: U8, sections: Matrix, ids: I32, log10: Out[F32], matched: Out[U8]) -> None:
    """`ids` are from `find_words`, or STOP, which scores 0."""
    if not is_trie(sections):
        _score_in_stages(data, sections, ids, log10, matched)
        return
    state = on_stack(1, MAX_ORDER, np.int64)[0]
    state[1] = TOO_LONG
    for place in range(len(ids)):
        if ids[place] == STOP:
            log10[place], matched[place], state[1] = 0, 0, TOO_LONG
        else:
            log10[place], matched[place] = step(data, sections, state, ids[place], state)


@inlined
def _score_in_stages(data: U8, sections: Matrix, ids: I32, log10: F32, matched: U8) -> None:
    """A block of tokens goes through the hash tables together, so that its cache misses overlap.

    A row is looked for only if the file says that both of its shorter parts have longer rows.
    """
    work, scores = on_stack(8, _BLOCK, np.int64), on_stack(1, _BLOCK, np.float32)[0]
    # For each place: its word, the length matched, and that of the longest history that goes on.
    words, lengths, reaches = work[0], work[1], work[2]
    # For each search under way: its place, key and bucket, and the bits of what it found.
    places, keys, positions, flags, backoffs = work[3], work[4], work[5], work[6], work[7]
    top, done = len(sections) - 1, 0
    while done < len(ids):
        # Begin a little early, to find the first new place's histories.
        first = max(done - top + 1, 0)
        size, count, table = min(_BLOCK - 1, len(ids) - first), 0, section_of(sections, 1)
        for place in range(size):
            word, entry = ids[unsigned(first + place)], unsigned(count)
            words[place], reaches[place] = word, 0
            places[entry], keys[entry], positions[entry] = place, word, bucket_at(table, word)
            prefetch(data, positions[entry])
            count += word != STOP
        for order in range(1, top + 1):
            for index in range(count):
                here = unsigned(places[index])
                flags[index], backoffs[index] = bucket_values(data, table, positions[index])
                scores[here], lengths[here] = as_float(flags[index] | SIGN), order
            if order == top:
                break
            searched, count, table = count, 0, section_of(sections, order + 1)
            for index in range(searched):
                place, entry = places[index], unsigned(count)
                scores[unsigned(place + 1)] += as_float(backoffs[index])
                reaches[unsigned(place + 1)] = order * (backoffs[index] != DEAD_END)
                places[entry], keys[entry] = place, keys[index]
                count += (reaches[unsigned(place)] == order) & (flags[index] < SIGN)
            for index in range(count):
                keys[index] = extended(keys[index], words[unsigned(places[index] - order)])
                positions[index] = bucket_at(table, home_of(keys[index], table.rows))
            for index in range(min(_LOOKAHEAD, count)):
                _start_probe(data, positions[index])
            searched, count = count, 0
            for index in range(searched):
                _start_probe(data, positions[unsigned(min(index + _LOOKAHEAD, searched - 1))])
                position, is_found = probed(data, table, keys[index], positions[index])
                entry = unsigned(count)
                places[entry], keys[entry], positions[entry] = places[index], keys[index], position
                count += is_found
        for place in range(done - first, size):
            is_word = words[unsigned(place)] != STOP
            log10[unsigned(first + place)] = scores[unsigned(place)] if is_word else 0
            matched[unsigned(first + place)] = lengths[unsigned(place)] * is_word
        done = first + size


@inlined
def _start_probe(data: U8, position: int) -> None:
    prefetch(data, position)
    prefetch(data, position + _LINE_BYTES)


class TextBinary(NamedTuple):
    scanner: Scanner
    data: U8
    sections: Matrix
    bos: int
    eos: int


@allocating_kernel
def score_tokens(model: TextBinary, text: bytes, bos: bool, eos: bool) -> I64:
    """One text in a single call. Gives a record for each scored token."""
    tokens, offsets = scan_bytes(text, model.scanner)
    ids, log10 = np.empty(len(offsets) + 1, np.int32), np.empty(len(offsets) + 1, np.float32)
    find_words(model.data, model.sections, tokens, offsets, ids[1:-1])
    ids[0], ids[-1], end = model.bos if bos else STOP, model.eos, len(offsets) + eos
    score_ids(model.data, model.sections, ids[:end], log10, tokens)
    return records_of(log10, tokens, ids[:end], UNK_ID)


@allocating_kernel
def score_text(model: TextBinary, text: bytes, bos: bool, eos: bool) -> float:
    """The sum of `score_tokens`."""
    return total_of(score_tokens(model, text, bos, eos))
