"""Scores one word after a state of a KenLM binary, and gives the state that follows.

Entry k of a state is the kth word back, with the back-off of the last k words above it; or
TOO_LONG from where no more words can matter. Entry 0 is unused. These are KenLM's own states.
"""

import numpy as np

from tallygram.arrays import I32, I64, U8, Matrix, Out
from tallygram.formats.kenlm.hashes import extended, home_of
from tallygram.formats.kenlm.layout import DEAD_END, SIGN, UNK_ID
from tallygram.formats.kenlm.records import as_float, bucket_at, is_trie, longer_row, section_of
from tallygram.kernels.intrinsics import as_row, on_stack, prefetch
from tallygram.kernels.jit import inlined, kernel
from tallygram.model.query.decoder_step import TOO_LONG, Stepped
from tallygram.store.rows import MAX_ORDER

WORD_BITS = 31
_WORD = (1 << WORD_BITS) - 1
_STATE_SIZE = MAX_ORDER + 1
_BATCH = 16


@kernel
def step(data: U8, sections: Matrix, state: I64, word: int, after: Out[I64]) -> tuple[float, int]:
    """The log10 and the length matched. `after` may be `state` itself."""
    top, known, found = len(sections) - 1, 0, on_stack(1, _STATE_SIZE, np.int64)[0]
    while known + 1 < top and state[known + 1] >= 0:
        known += 1
    word = word if 0 <= word < section_of(sections, 1).rows else UNK_ID
    matched = kept = node = bits = 0
    while True:
        is_found, node, probability, backoff = longer_row(data, sections, matched + 1, node, word)
        if not is_found:
            break
        matched += 1
        bits, found[matched] = probability, (backoff << WORD_BITS) | word
        if matched < top and backoff != DEAD_END:
            kept = matched
        if matched > known or (bits & SIGN and not is_trie(sections)):
            break
        word = state[matched] & _WORD
    log10 = as_float(bits if is_trie(sections) else bits | SIGN)
    for length in range(matched, known + 1):
        log10 += as_float(state[length] >> WORD_BITS)
    for length in range(top):
        after[length] = found[length] if 0 < length <= kept else TOO_LONG
    return log10, matched


@kernel
def step_in_buffers(
    data: U8, sections: Matrix, state: bytearray, word: int, after: bytearray
) -> float:
    """For states in bytearrays, which are cheaper to make and to pass than arrays."""
    before, following = as_row(state, len(state) // 8), as_row(after, len(after) // 8)
    return step(data, sections, before[0], word, following[0])[0]


@kernel
def step_each(data: U8, sections: Matrix, states: Matrix, words: I32, out: Stepped) -> None:
    """`step` for each word. `states` and `out.after` have a line for each, or one line for all."""
    last = len(states) - 1
    for first in range(0, len(words), _BATCH):
        end = min(first + _BATCH, len(words))
        if not is_trie(sections):
            for index in range(first, end):
                _start_loads(data, sections, states[min(index, last)], words[index])
        for index in range(first, end):
            line = min(index, last)
            scored = step(data, sections, states[line], words[index], out.after[line])
            out.log10[index], out.matched[index] = scored


@inlined
def _start_loads(data: U8, sections: Matrix, state: I64, word: int) -> None:
    """Keys depend only on the words, so every bucket is known before any is read."""
    key = word
    prefetch(data, bucket_at(section_of(sections, 1), key))
    for length in range(1, len(sections) - 1):
        if state[length] < 0:
            break
        table, key = section_of(sections, length + 1), extended(key, state[length] & _WORD)
        prefetch(data, bucket_at(table, home_of(key, table.rows)))
