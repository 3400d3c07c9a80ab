"""Applies Google's rules once to each distinct stretch of text between spaces, and remembers."""

import string
import threading
from functools import cache

import numpy as np

from tallygram.arrays import I64, U8, Out
from tallygram.kernels.intrinsics import unsigned
from tallygram.kernels.jit import kernel
from tallygram.text.strings import Strings
from tallygram.text.tokenizers import google
from tallygram.text.vocabulary import Interner

# Below this many bytes, the rules take less time than looking their results up.
_WORTH_REMEMBERING = 1 << 14
_MOST_STRETCHES, _MOST_BYTES = 1 << 19, 8 << 20
_SPACE, _STOP, _ZERO, _NINE, _TILDE = b" .09~"
# The bytes of which UTF-8 makes all white space.
_MAY_BE_WHITE = np.isin(range(256), [*range(_SPACE + 1), *range(0x80, 0xC3), 0xE1, 0xE2, 0xE3])
_IS_LETTER = np.isin(range(256), list(string.ascii_letters.encode()))
# After a letter, these are always tokens of their own.
_STANDS_ALONE = np.isin(range(256), list(b',;:!?")'))


class GoogleSpacer:
    """Threads share it, since the rules hold the GIL and so cannot run side by side anyway."""

    def __init__(self, language: str, rules: int) -> None:
        self._language, self._rules, self._lock = language, rules, threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._stretches, self._spaced = Interner(), Strings.of([])

    def spaced(self, sequences: Strings) -> Strings:
        """The sequences with spaces between their tokens."""
        if len(sequences.data) < _WORTH_REMEMBERING:
            return self._by_rules(sequences)
        offsets = np.empty(len(sequences.data) + 2, np.int64)
        bounds = np.empty(len(sequences) + 1, np.int64)
        _cut(sequences.data, sequences.offsets, offsets, bounds)
        with self._lock:
            # Out of reach until both halves are whole again, in case the work is interrupted.
            stretches, known = self._stretches, self._spaced
            self._forget()
            ids = stretches.add(Strings(sequences.data, offsets[: bounds[-1] + 1]))
            new = stretches.words.slice(len(known), stretches.size)
            known = Strings.joined([known, self._by_rules(new)])
            if len(known) < _MOST_STRETCHES and len(known.data) < _MOST_BYTES:
                self._stretches, self._spaced = stretches, known
        spaced = known.take(ids)
        return Strings(spaced.data, spaced.offsets[bounds])

    def _by_rules(self, texts: Strings) -> Strings:
        language, rules = self._language, self._rules
        return Strings.of([google.spaced(text, language, rules) + " " for text in texts.tolist()])


google_spacer = cache(GoogleSpacer)


@kernel
def _cut(text: U8, edges: I64, offsets: Out[I64], bounds: Out[I64]) -> None:
    """Cut the strings (text, edges) after their spaces and before some signs, as (text, offsets)
    with these `bounds`.

    The rules look past a space only from a stop to a digit, as in "No. 5". So there is no cut
    between a stop and what may be a digit or more white space.
    """
    count = offsets[0] = bounds[0] = 0
    for sequence in range(len(edges) - 1):
        start, end = edges[sequence], edges[sequence + 1]
        follows_stop = False
        for position in range(start + 1, end):
            before, byte = text[unsigned(position - 1)], text[unsigned(position)]
            follows_stop = (before == _STOP) | (follows_stop & _MAY_BE_WHITE[before])
            may_go_on = (byte > _TILDE) | ((byte >= _ZERO) & (byte <= _NINE))
            offsets[unsigned(count + 1)] = position
            opens = (before == _SPACE) & (byte > _SPACE) & ~(follows_stop & may_go_on)
            count += opens | (_IS_LETTER[before] & _STANDS_ALONE[byte])
        count += end > start
        offsets[count], bounds[sequence + 1] = end, count
