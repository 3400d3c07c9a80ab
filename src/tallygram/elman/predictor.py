"""A network as a `Predictor`. Using one takes only numpy; JAX is for training."""

import os
from typing import Any

import numpy as np

from tallygram.arrays import F32
from tallygram.elman.file import Network, checksum_of, read_network
from tallygram.elman.network import (
    BOUNDARY,
    UNKNOWN,
    blank_states,
    log10_softmax,
    read,
    score_sequences,
)
from tallygram.errors import TallygramError
from tallygram.model.query.predictor import Prediction, Predictor, TokenScores
from tallygram.text.markers import NO_MARKER, STOP, marked
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import BOS, EOS


class ElmanModel(Predictor):
    smoothing = "elman"
    # A network has no order. This is the history replayed where a huge sequence is read in pieces.
    order = 256

    def __init__(self, network: Network, file_size: int | None = None) -> None:
        self.network, self.tokenizer, self._file_size = network, network.tokenizer, file_size
        # Generation asks about ever longer contexts. One tuple, so that threads may share it.
        self._last_read: tuple[list[str], F32] = [], blank_states(network.weights, 1)

    @property
    def checksum(self) -> str:
        return checksum_of(self.network.weights._asdict())

    @classmethod
    def open(cls, path: str) -> "ElmanModel":
        return cls(read_network(path), os.path.getsize(path))

    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        ids = self.network.vocabulary.find(tokens.words, UNKNOWN)
        # In mid-sentence, all that is known is that some word came before.
        opening = BOUNDARY if bos else UNKNOWN
        ids, bounds = marked(ids, tokens.bounds, opening, BOUNDARY if eos else NO_MARKER)
        log10 = score_sequences(self.network.weights, ids, bounds[:-1], bounds[1:] - 1)
        if not bos:
            ids, log10 = np.delete(ids, bounds[:-1]), np.delete(log10, bounds[:-1])
            bounds = bounds - np.arange(len(bounds))
        return TokenScores(log10, (ids != STOP).astype(np.uint8), ids == UNKNOWN, bounds)

    def predict(self, context: list[str]) -> Prediction:
        weights, vocabulary = self.network.weights, self.network.vocabulary
        known, state = self._last_read
        if not known or context[: len(known)] != known:
            known, state = [], read(weights, blank_states(weights, 1), [UNKNOWN])
        fresh = [EOS if word == BOS else word for word in context[len(known) :]]
        for word in vocabulary.find(Strings.of(fresh), UNKNOWN).tolist():
            state = read(weights, state * (word != BOUNDARY), [word])
        self._last_read = list(context), state
        return Prediction(vocabulary.words, log10_softmax(weights, state)[0], UNKNOWN)

    def at_order(self, order: int) -> Predictor:
        raise TallygramError("a network has no lower orders")

    def knows(self, word: str) -> bool:
        return (
            word == BOS or self.network.vocabulary.find(Strings.of([word]), UNKNOWN)[0] != UNKNOWN
        )

    def info(self) -> dict[str, Any]:
        weights = self.network.weights
        return {
            "kind": "network",
            "order": None,
            "vocabulary": len(self.network.vocabulary.words),
            "dimensions": weights.input.shape[0],
            "hidden": weights.input.shape[1],
            "parameters": sum(array.size for array in weights),
            **self.network.training,
            "bytes": self._file_size,
        }
