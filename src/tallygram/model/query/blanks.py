"""Ranks what may stand in a text's blank, by the probability of the whole text.

Only the blank and the `order - 1` tokens after it depend on the word. Most words are in no n-gram
with their neighbours, so what follows costs them all the same but for their own back-off. Only the
others are scored one by one.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F64, I64, spans
from tallygram.errors import TallygramError, check_range, warn
from tallygram.model.query.completion import starting_with
from tallygram.model.query.contexts import context_tokens, scored_texts
from tallygram.model.query.draws import LN10, most_likely
from tallygram.model.query.evaluation import sequence_sums
from tallygram.model.query.fillings import Filling, listed_candidates
from tallygram.model.query.predictor import Gap, Predictor
from tallygram.store.tables import are_words
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS, UNK

_BLANK = re.compile(r"(?<!\\)\*")
_STAND_IN = "able"  # with a vowel first, as elision needs
_TOKENS_AT_ONCE = 1 << 18


class Blank(NamedTuple):
    """The text on each side, and whether the whole starts and ends a sentence."""

    before: str
    after: str
    bos: bool
    eos: bool

    @classmethod
    def of(cls, text: str, tokenizer: Tokenizer, bos: bool, eos: bool) -> "Blank":
        Strings.of([text])  # refuses what is not text
        sides = [side.replace("\\*", "*") for side in _BLANK.split(text)]
        if len(sides) != 2:
            raise TallygramError(
                f"the text must have one * for the blank, and has {len(sides) - 1}; "
                "write any other star as \\*"
            )
        before, after = sides
        if tokenizer.is_literal:  # it would take punctuation for part of the word
            before += " " * (not before[-1:].isalnum())
            after = " " * (not after[:1].isalnum()) + after
        return cls(before, after, bos, eos)

    def gap(self, tokenizer: Tokenizer) -> Gap:
        """Each side is cut as it would be beside a word."""
        word = _STAND_IN[0] if tokenizer.name == "chars" else _STAND_IN
        opening = tokenizer.tokenize(self.before + word)
        whole = tokenizer.tokenize(self.before + word + self.after)
        is_apart = whole[: len(opening)] == opening
        right = whole[len(opening) :] if is_apart else tokenizer.tokenize(self.after)
        if tokenizer.definition:
            return Gap(context_tokens(tokenizer, self.before), right, self.bos, self.eos)
        if not is_apart or opening[-1] != word:
            raise TallygramError(
                "the blank stands for a whole token, so put spaces round the *; "
                "--starts-with gives a word's beginning, and --candidates any part of one"
            )
        return Gap(opening[:-1], right, self.bos, self.eos)


def best_candidates(
    predictor: Predictor,
    blank: Blank,
    given: str | Iterable[str],
    top: int | None,
    starts_with: str,
) -> list[Filling]:
    if not (candidates := list(dict.fromkeys(Strings.of(listed_candidates(given)).tolist()))):
        raise TallygramError("give at least one candidate")
    if markers := {BOS, EOS}.intersection(" ".join(candidates).split()):
        raise TallygramError(f"{min(markers)} is a sentence marker, and cannot be a candidate")
    texts = Strings.of(blank.before + candidate + blank.after for candidate in candidates)
    _, scores = scored_texts(predictor, texts, blank.bos, blank.eos)
    sums = sequence_sums(scores, blank.bos and predictor.uses_bos)
    weights, normalise = sums.log10, predictor.tokenizer.normalise
    words = (word for each in candidates for word in predictor.tokenizer.tokenize(each))
    if sums.oov.any() and (unknown := [w for w in dict.fromkeys(words) if not predictor.knows(w)]):
        warn(f"the model does not know {', '.join(map(repr, unknown[:5]))}")
        weights = weights + sums.oov * _share_of_unknown(predictor)
    shown = [n for n, c in enumerate(candidates) if normalise(c).startswith(normalise(starts_with))]
    places = sorted(shown, key=lambda place: -weights[place])[: _checked(top)]
    return _fillings(Strings.of(candidates), weights, sums.log10, np.array(places, np.int64))


def _share_of_unknown(predictor: Predictor) -> float:
    """As log10. <unk> may stand for many words, each no likelier than the rarest that is known."""
    with suppress(TallygramError):  # a KenLM binary may not list its words
        _, log10, unk = predictor.predict([])
        if np.isfinite(log10[unk]):
            return float(log10[np.isfinite(log10)].min() - log10[unk])
    return 0.0


def best_words(
    predictor: Predictor, blank: Blank, top: int | None, starts_with: str, words_only: bool
) -> list[Filling]:
    words, log10 = _text_scores(predictor, blank.gap(predictor.tokenizer))
    special = [words.index(marker) for marker in (BOS, EOS, UNK)]
    log10[[place for place in special if place >= 0]] = -np.inf
    if words_only:
        log10[~_are_words(predictor.tokenizer, words)] = -np.inf
    shown = starting_with(predictor.tokenizer, words, starts_with) if starts_with else None
    scores = log10 if shown is None else log10[shown]
    places = most_likely(scores, _checked(top) or len(scores))
    return _fillings(words, log10, log10, places if shown is None else shown[places])


def _text_scores(predictor: Predictor, gap: Gap) -> tuple[Strings, F64]:
    """The model's words, and the log10 of the whole text with each."""
    near = gap.within(predictor.order - 1)
    words, own, backoffs, tied = predictor.neighbours(near)
    is_untied = np.isfinite(own)
    is_untied[tied] = False
    # One of the untied words shows what they all pay after the blank.
    untied = np.flatnonzero(is_untied)[:1]
    tried, log10 = np.append(tied, untied), own.astype(np.float64)
    batches = spans(len(tried), max(_TOKENS_AT_ONCE // (len(near.left) + len(near.right) + 3), 1))
    for start, end in batches:
        log10[tried[start:end]] = predictor.gap_scores(near, words, tried[start:end]).sum(
            axis=1, dtype=np.float64
        )
    for word in untied.tolist():
        rest = log10[word] - own[word] - backoffs[word]
        is_untied[word] = False
        np.add(log10, rest + backoffs.astype(np.float64), out=log10, where=is_untied)
    whole = Strings.of([*gap.left, UNK, *gap.right])
    terms = predictor.score(Tokens(whole, np.array([0, len(whole)])), gap.bos, gap.eos).log10
    first = len(gap.left) + (gap.bos and predictor.uses_bos)
    terms[first : first + 1 + len(near.right) + near.eos] = 0
    return words, log10 + terms.sum(dtype=np.float64)


def _fillings(words: Strings, weights: F64, log10: F64, places: I64) -> list[Filling]:
    best = weights.max(initial=-np.inf)
    weights = np.exp((weights - best) * LN10) if best > -np.inf else np.zeros(len(log10))
    shares = weights[places] / max(weights.sum(), 1)
    chosen = map(words.__getitem__, places.tolist())
    return list(map(Filling, chosen, shares.tolist(), log10[places].tolist()))


def _are_words(tokenizer: Tokenizer, tokens: Strings) -> np.ndarray:
    """A piece goes by its text, since the sign for its space may be a letter."""
    if tokenizer.definition:
        tokens = Strings.of(tokenizer.pieces.texts.get(piece, "") for piece in tokens.tolist())
    return are_words(tokens, tokenizer.non_words)


def _checked(top: int | None) -> int | None:
    return None if top is None else check_range("top", top, 0) or None
