"""Linear interpolation of two models of any kind, token by token."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tallygram.api.model import Model
from tallygram.errors import TallygramError, note, warn
from tallygram.model.layout import STUPID_BACKOFF
from tallygram.model.protocol import Prediction, Predictor, TokenScores
from tallygram.model.sampling import LN10
from tallygram.runtime.arrays import F32, I32
from tallygram.runtime.files import PathLike
from tallygram.text.markers import without_blanks
from tallygram.text.reader import Reader
from tallygram.text.scanner import Tokens
from tallygram.text.sources import as_paths
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Interner, Vocabulary

_SPECIAL = UNK, EOS, BOS
_BISECTIONS = 30


class _Part(NamedTuple):
    predictor: Predictor
    places: I32  # of each of the mixture's words in this part's predictions, or MISSING
    # What it pays for a word it lacks, since all such words and <unk> share its <unk> evenly.
    unknown_log10: float

    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        scores = self.predictor.score(tokens, bos, eos)
        scores.log10[scores.unknown] += self.unknown_log10
        return scores

    def predict(self, context: list[str]) -> F32:
        _, own, unk = self.predictor.predict(context)
        own[unk] += self.unknown_log10
        return own[np.where(self.places == MISSING, unk, self.places)]


class Mixture(Predictor):
    """A distribution over the words of either model. `weight` is the first one's share."""

    smoothing = "interpolated"

    def __init__(self, first: Predictor, second: Predictor, weight: float) -> None:
        self.weight, self.tokenizer = weight, first.tokenizer
        self.order = max(first.order, second.order)
        self.uses_bos, self.uses_eos = first.uses_bos, first.uses_eos
        self.is_normalised = first.is_normalised and second.is_normalised
        vocabularies = [predictor.predict([]).words for predictor in (first, second)]
        union = Interner(_SPECIAL)
        for words in vocabularies:
            union.add(words)
        self._words, self._parts = union.words, list[_Part]()
        for predictor, words in zip((first, second), vocabularies, strict=True):
            places = Vocabulary.of(words).find(self._words)
            lacked = np.count_nonzero(places[len(_SPECIAL) :] == MISSING)
            self._parts.append(_Part(predictor, places, -float(np.log10(lacked + 1))))

    @property
    def has_one_vocabulary(self) -> bool:
        return not any(part.unknown_log10 for part in self._parts)

    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores:
        first, second = (part.score(tokens, bos, eos) for part in self._parts)
        return TokenScores(
            self._mixed(first.log10, second.log10),
            np.maximum(first.matched, second.matched),
            first.unknown & second.unknown,
            first.bounds,
        )

    def predict(self, context: list[str]) -> Prediction:
        log10 = self._mixed(*(part.predict(context) for part in self._parts))
        log10[[_SPECIAL.index(BOS), _SPECIAL.index(BOS if self.uses_eos else EOS)]] = -np.inf
        return Prediction(self._words, log10, _SPECIAL.index(UNK))

    def _mixed(self, first: F32, second: F32) -> F32:
        with np.errstate(divide="ignore"):
            shares = np.log([self.weight, 1 - self.weight])
        mixed = np.logaddexp(first * LN10 + shares[0], second * LN10 + shares[1]) / LN10
        # Places that are not scored must stay exactly 0.
        return np.where(first == second, first, mixed).astype(np.float32)

    def best_weight(self, inputs: PathLike | Iterable[PathLike]) -> float:
        """The weight that gives this text its lowest perplexity."""
        tokenizer, paths, gaps = self.tokenizer, as_paths(inputs), [np.empty(0, np.float32)]
        for passage in Reader(tokenizer).read_all(paths):
            texts, bounds = tokenizer.sequences(passage.documents)
            tokens, _ = without_blanks(tokenizer.scan(texts), bounds, tokenizer)
            first, second = (part.score(tokens, True, True).log10 for part in self._parts)
            if len(tokens.words):
                with np.errstate(invalid="ignore"):
                    gaps.append(np.where(first == second, 0, first - second))
        if len(gaps) == 1:
            raise TallygramError(f"there are no words to tune on in {', '.join(paths)}")
        # The log-likelihood is concave in the weight, so its slope changes sign at most once.
        excess = 10 ** np.concatenate(gaps).astype(np.float64).clip(-30, 30) - 1
        low, high = 0.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            is_rising = (excess / (1 + middle * excess)).sum() > 0
            low, high = (middle, high) if is_rising else (low, middle)
        return (low + high) / 2

    def at_order(self, order: int) -> Predictor:
        raise TallygramError("an interpolated model has no lower orders")

    def knows(self, word: str) -> bool:
        return any(part.predictor.knows(word) for part in self._parts)

    def info(self) -> dict[str, Any]:
        return {
            "order": None,
            "vocabulary": len(self._words),
            "parts": [part.predictor.smoothing for part in self._parts],
            "weight": self.weight,
        }


def interpolate(
    model: Model,
    other_model: Model,
    weight: float | None = None,
    tune: PathLike | Iterable[PathLike] | None = None,
) -> Model:
    """`weight` × `model` + (1 − `weight`) × `other_model`.

    The weight is given, or fitted to the text in `tune`, or else a half.
    """
    if weight is not None and tune is not None:
        raise TallygramError("give --weight or --tune, not both")
    if weight is not None and not 0 <= weight <= 1:
        raise TallygramError(f"weight must be from 0 to 1, not {weight}")
    first, second = model.predictor, other_model.predictor
    _check_mixable(first, second)
    mixture = Mixture(first, second, 0.5 if weight is None else weight)
    if not mixture.has_one_vocabulary:
        warn(
            "the two models have different vocabularies, so this perplexity cannot be compared "
            "with that of the one with fewer words; train both on text with the same <unk>s"
        )
    if tune is not None:
        mixture.weight = mixture.best_weight(tune)
        note(f"The best weight for the first model is {mixture.weight:.3f}.")
    return Model(mixture)


def _check_mixable(first: Predictor, second: Predictor) -> None:
    if STUPID_BACKOFF in (first.smoothing, second.smoothing):
        raise TallygramError(
            "stupid backoff's scores are not probabilities, so they cannot be interpolated; "
            "use Kneser-Ney"
        )
    if first.tokenizer != replace(second.tokenizer, split=first.tokenizer.split):
        raise TallygramError(
            f"the models read text differently ({first.tokenizer}; {second.tokenizer}); "
            "train both with the same --tokenizer and --lowercase"
        )
    if (first.uses_bos, first.uses_eos) != (second.uses_bos, second.uses_eos):
        raise TallygramError(
            "only one of the models uses both <s> and </s>; build the other with its markers"
        )
