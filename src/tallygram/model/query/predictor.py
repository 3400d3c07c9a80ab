"""What every kind of model offers. The public `Model` builds all its calls on these."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tallygram.arrays import F32, I64, U8
from tallygram.model.query.draws import Sampling, draw_from
from tallygram.text.markers import NO_MARKER
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS

_Result = TypeVar("_Result")
# Takes one normalised text, `bos` and `eos`.
TextScorer = Callable[[bytes, bool, bool], _Result]
# For each scored token: its log10, the length matched, and whether it is unknown.
TokenRows = Iterator[tuple[float, int, bool]]


class TokenScores(NamedTuple):
    """Sequence i has places `bounds[i]` to `bounds[i + 1]`: <s> if used, its words, </s> if used,
    and one place more. <s> and that last place score 0.
    """

    log10: F32
    matched: U8
    unknown: np.ndarray
    bounds: I64

    def rows(self, has_bos: bool) -> TokenRows:
        """Of one sequence."""
        return zip(*(values[int(has_bos) : -1].tolist() for values in self[:3]), strict=True)


class Prediction(NamedTuple):
    words: Strings
    log10: F32  # -inf for what cannot follow
    unk: int  # the place of <unk>


class Gap(NamedTuple):
    """The tokens on each side of a missing one, and whether they reach the sentence's ends."""

    left: list[str]
    right: list[str]
    bos: bool
    eos: bool

    def within(self, reach: int) -> "Gap":
        left, right = self.left[max(len(self.left) - reach, 0) :], self.right[:reach]
        return Gap(left, right, self.bos and len(left) < reach, self.eos and len(right) < reach)


class Neighbours(NamedTuple):
    """How each of a model's words stands to those around a gap."""

    words: Strings
    log10: F32  # after the left side
    backoffs: F32  # what the next token pays for backing off from the word alone
    # The places of the words that an n-gram ties to either side. For these the two do not hold.
    tied: I64


class Predictor(ABC):
    tokenizer: Tokenizer
    # Text that is scored in pieces repeats `order - 1` words. Only a network looks further back.
    order: int
    smoothing: str
    uses_bos: bool = True
    uses_eos: bool = True
    # Whether its scores are known to add up to one.
    is_normalised: bool = True

    @property
    def is_instant(self) -> bool:
        """Whether a short text takes microseconds, and so need not be waited for."""
        return False

    @property
    def checksum(self) -> str:
        """The same for copies of a model's file, and not after it is made again from other text."""
        return ""

    @abstractmethod
    def score(self, tokens: Tokens, bos: bool, eos: bool) -> TokenScores: ...

    @abstractmethod
    def predict(self, context: list[str]) -> Prediction:
        """`context` begins with <s> if it starts a sentence."""

    @abstractmethod
    def knows(self, word: str) -> bool: ...

    @abstractmethod
    def info(self) -> dict[str, Any]: ...

    def markers(self, bos: bool, eos: bool, start: int, end: int) -> tuple[int, int]:
        """The ids to put round a sequence, given those of <s> and </s>."""
        start = start if bos and self.uses_bos else NO_MARKER
        return start, end if eos and self.uses_eos else NO_MARKER

    def at_order(self, order: int) -> "Predictor":
        """The same model, looking back no further than this lower order allows."""
        lower = copy.copy(self)
        lower.order = order
        return lower

    def gap_sides(self, gap: Gap) -> tuple[list[str], list[str]]:
        """With the markers that the model uses."""
        bos, eos = gap.bos and self.uses_bos, gap.eos and self.uses_eos
        return [BOS] * bos + gap.left, gap.right + [EOS] * eos

    def neighbours(self, gap: Gap) -> Neighbours:
        """A model that cannot tell takes every word as tied."""
        words, log10, _ = self.predict(self.gap_sides(gap)[0])
        return Neighbours(words, log10, np.zeros_like(log10), np.flatnonzero(np.isfinite(log10)))

    def gap_scores(self, gap: Gap, words: Strings, chosen: I64) -> F32:
        """A line for each chosen word: its log10 in the gap, and that of each token after it."""
        sides = Strings.of([*gap.left, "", *gap.right])
        places = np.tile(np.arange(len(sides)), (len(chosen), 1))
        places[:, len(gap.left)] = len(sides) + np.arange(len(chosen))
        tokens = Strings.joined([sides, words.take(chosen)]).take(places.ravel())
        bounds = np.arange(len(chosen) + 1) * len(sides)
        log10 = self.score(Tokens(tokens, bounds), gap.bos, gap.eos).log10
        return log10.reshape(len(chosen), -1)[:, len(self.gap_sides(gap)[0]) :]

    def text_scorer(self) -> TextScorer[float]:
        """Gives one text's total. A model may have a quicker way than as a batch of one."""
        token_rows = self.token_scorer()
        return lambda text, bos, eos: math.fsum([row[0] for row in token_rows(text, bos, eos)])

    def token_scorer(self) -> TextScorer[TokenRows]:
        def score(text: bytes, bos: bool, eos: bool) -> TokenRows:
            scores = self.score(self.tokenizer.scan(Strings.of_bytes([text])), bos, eos)
            return scores.rows(bos and self.uses_bos)

        return score

    def sample(self, context: list[str], most: int, sampling: Sampling, state: I64) -> list[str]:
        """Words up to and including </s>, or until nothing can follow. Never <unk>."""
        words: list[str] = []
        needs_ranks = sampling.top_k is not None or sampling.top_p < 1 or sampling.temperature == 0
        while (room := most - len(words)) and EOS not in words[-1:]:
            history = context + words
            drawn = [] if needs_ranks else self._draw(history, room, sampling.temperature, state)
            if not drawn:
                choices, log10, unk = self.predict(history)
                log10[unk] = -np.inf
                choice = draw_from(log10, sampling, state)
                if choice is None:
                    break
                drawn = [choices[choice]]
            words += drawn
        return words

    def _draw(self, context: list[str], most: int, temperature: float, state: I64) -> list[str]:
        """As many of those as the model can draw with no pass over its vocabulary."""
        return []

    def explain(self, context: list[str], matched: int) -> list[tuple[list[str], float]]:
        """The histories that were backed off from, and the log10 paid for each."""
        paid = self._backoffs(context)
        lengths = range(min(len(context), len(paid) - 1), max(matched, 1) - 1, -1)
        return [(context[-length:], paid[length]) for length in lengths]

    def _backoffs(self, context: list[str]) -> list[float]:
        """Entry k is the log10 paid for backing off from the last k words, if the model does."""
        return []
