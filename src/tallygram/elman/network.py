"""The Elman network's arithmetic.

    state  = tanh(embeddings[word] @ input + state @ recurrent + hidden_bias)
    logits = state @ projection @ embeddings.T + word_bias

One table serves as both the input embeddings and the softmax's weights, which suits a small
corpus. Training runs these steps under JAX, and everything else under numpy.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import F32, I32, I64

# BOUNDARY is </s> when predicted, and <s> when read. Ordinary words follow, commonest first.
BOUNDARY, UNKNOWN, FIRST_WORD = 0, 1, 2
# Sequences read side by side, and states or logits held at once.
_LANES = 512
_MOST_LOGITS = 1 << 21
_MOST_STATES = 1 << 12


class Weights(NamedTuple):
    embeddings: F32
    input: F32
    recurrent: F32
    hidden_bias: F32
    projection: F32
    word_bias: F32


def shapes(words: int, dimensions: int, hidden: int) -> dict[str, tuple[int, ...]]:
    return {
        "embeddings": (words, dimensions),
        "input": (dimensions, hidden),
        "recurrent": (hidden, hidden),
        "hidden_bias": (hidden,),
        "projection": (hidden, dimensions),
        "word_bias": (words,),
    }


def stimulus(weights: Weights, embedded: Any) -> Any:
    """The part of a step that does not wait for the step before."""
    return embedded @ weights.input + weights.hidden_bias


def advance(weights: Weights, states: Any, stimuli: Any, tanh: Callable[[Any], Any]) -> Any:
    return tanh(stimuli + states @ weights.recurrent)


def read(weights: Weights, states: F32, ids: Any) -> F32:
    """Each state after one more word."""
    return advance(weights, states, stimulus(weights, weights.embeddings[ids]), np.tanh)


def blank_states(weights: Weights, count: int) -> F32:
    return np.zeros((count, len(weights.recurrent)), np.float32)


def log10_softmax(weights: Weights, states: F32, targets: I32 | None = None) -> F32:
    """For each state, the log10 probability of its target, or else of every word."""
    logits = (states @ weights.projection) @ weights.embeddings.T
    logits += weights.word_bias
    logits -= logits.max(axis=1, keepdims=True)
    wanted = logits.copy() if targets is None else logits[np.arange(len(logits)), targets, None]
    wanted -= np.log(np.exp(logits, out=logits).sum(axis=1, keepdims=True))
    return (wanted if targets is None else wanted[:, 0]) * np.float32(np.log10(np.e))


def score_sequences(weights: Weights, ids: I32, starts: I64, ends: I64) -> F32:
    """The log10 probability of each id given those before it in `ids[starts[i] : ends[i]]`.

    A sequence's first id is only read. It scores 0, as does whatever lies between sequences.
    """
    log10 = np.zeros(len(ids), np.float32)
    rows = max(_MOST_LOGITS // len(weights.embeddings), 1)
    waiting: list[tuple[I64, F32]] = []

    def score_waiting() -> None:
        places, states = map(np.concatenate, zip(*waiting, strict=True))
        for first in range(0, len(places), rows):
            some = slice(first, first + rows)
            log10[places[some]] = log10_softmax(weights, states[some], ids[places[some]])
        waiting.clear()

    # Longest first, so the sequences still running are always the first few lanes.
    by_length, held = np.argsort(starts - ends, kind="stable"), 0
    for first in range(0, len(by_length), _LANES):
        lanes = by_length[first : first + _LANES]
        lengths, states = ends[lanes] - starts[lanes], blank_states(weights, len(lanes))
        for step in range(1, lengths[0]):
            places = starts[lanes[: np.count_nonzero(lengths > step)]] + step
            states = read(weights, states[: len(places)], ids[places - 1])
            waiting.append((places, states))
            if (held := held + len(places)) >= _MOST_STATES:
                score_waiting()
                held = 0
    if waiting:
        score_waiting()
    return log10
