"""Linear interpolation of two models of any kind, token by token.

As in `mix`, a model gives nothing to a word that only the other knows, and <unk> stands for the
words that neither knows. So the result is a distribution whatever the two vocabularies.
"""

from typing import Any

import numpy as np

from tallygram.api.model import Model
from tallygram.arrays import F32
from tallygram.building.mixture import check_mixable, fitted_weights
from tallygram.errors import TallygramError, note, warn
from tallygram.model.query.draws import LN10
from tallygram.model.query.predictor import Prediction, Predictor, TokenScores
from tallygram.model.smoothing.registry import DEFAULT, described
from tallygram.options import PathLike
from tallygram.text.held_out import held_out_tokens
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Interner, Vocabulary

_SPECIAL = UNK, EOS, BOS


class InterpolatedModel(Predictor):
    """`weight` is the first model's share."""

    smoothing = "mixture"

    def __init__(self, first: Predictor, second: Predictor, weight: float) -> None:
        self._parts, self._weight, self.tokenizer = (first, second), weight, first.tokenizer
        self.order = max(first.order, second.order)
        self.uses_bos, self.uses_eos = first.uses_bos, first.uses_eos
        self.is_normalised = first.is_normalised and second.is_normalised
        vocabularies, union = [part.predict([]).words for part in self._parts], Interner(_SPECIAL)
        for words in vocabularies:
            union.add(words)
        self._words = union.words
        # Where each of our words is in each part's predictions.
        self._places = [Vocabulary.of(words).find(self._words) for words in vocabularies]

    @property
    def has_one_vocabulary(self) -> bool:
        return all(MISSING not in places[len(_SPECIAL) :] for places in self._places)

    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        first, second = (part.score(tokens, bos, eos) for part in self._parts)
        unknown = first.unknown & second.unknown
        for scores in first, second:
            scores.log10[scores.unknown & ~unknown] = -np.inf
        matched = np.maximum(first.matched, second.matched)
        return TokenScores(self._mixed(first.log10, second.log10), matched, unknown, first.bounds)

    def predict(self, context: list[str]) -> Prediction:
        first, second = (
            np.where(places == MISSING, -np.inf, part.predict(context).log10[places])
            for part, places in zip(self._parts, self._places, strict=True)
        )
        return Prediction(self._words, self._mixed(first, second), _SPECIAL.index(UNK))

    def _mixed(self, first: F32, second: F32) -> F32:
        with np.errstate(divide="ignore"):
            shares = np.log([self._weight, 1 - self._weight])
        mixed = np.logaddexp(first * LN10 + shares[0], second * LN10 + shares[1]) / LN10
        # Places that are not scored must stay exactly 0.
        return np.where(first == second, first, mixed).astype(np.float32)

    def at_order(self, order: int) -> Predictor:
        raise TallygramError("an interpolated model has no lower orders")

    def knows(self, word: str) -> bool:
        return any(part.knows(word) for part in self._parts)

    def info(self) -> dict[str, Any]:
        return {
            "order": None,
            "vocabulary": len(self._words),
            "parts": [part.smoothing for part in self._parts],
            "weight": self._weight,
        }


def interpolate(
    model: Model, other_model: Model, weight: float | None = None, tune: PathLike | None = None
) -> Model:
    """`weight` × `model` + (1 − `weight`) × `other_model`.

    The weight is given, or fitted to the text in `tune`, or else a half.
    """
    if weight is not None and tune is not None:
        raise TallygramError("give --weight or --tune, not both")
    if weight is not None and not 0 <= weight <= 1:
        raise TallygramError(f"weight must be from 0 to 1, not {weight}")
    first, second = model.predictor, other_model.predictor
    for method in described(first.smoothing), described(second.smoothing):
        if not method.gives_probabilities:
            raise TallygramError(
                f"{method.label.lower()}'s scores are not probabilities, so they cannot be "
                f"interpolated; use {DEFAULT.label}"
            )
    check_mixable("the second model", second, first)
    if tune is not None:
        weight, _ = fitted_weights([first, second], held_out_tokens(tune, first.tokenizer))
        note(f"The best weight for the first model is {weight:.3f}.")
    mixture = InterpolatedModel(first, second, 0.5 if weight is None else weight)
    if not mixture.has_one_vocabulary:
        warn(
            "the two models have different vocabularies, so their perplexities and the mixture's "
            "cannot be compared; train both on one text, with its rare words rewritten to <unk>"
        )
    return Model(mixture)
