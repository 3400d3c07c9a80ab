"""Lists the likeliest words after a text, or samples its continuation."""

import math
import re

import numpy as np

from tallygram.arrays import I64
from tallygram.errors import check_range
from tallygram.model.query.draws import LN10, Sampling, most_likely
from tallygram.model.query.predictor import Predictor
from tallygram.text.strings import Strings
from tallygram.text.token_stream import sequences_of
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import BOS, EOS, MISSING, Vocabulary

_ENDS_IN_OPENER = re.compile(r"""\s["'“‘„«(\[¿¡]+\Z""").search


def next_words(
    predictor: Predictor, context: str, top: int | None, bos: bool, starts_with: str
) -> list[tuple[str, float]]:
    words, log10, _ = predictor.predict(_context(predictor, context, bos))
    if top is not None:
        check_range("top", top, 0)
    total = 1.0
    if not predictor.is_normalised and np.isfinite(best := log10.max(initial=-np.inf)):
        log10 -= best
        total = float(np.exp(log10 * np.float32(LN10)).sum(dtype=np.float64))
    allowed = starting_with(predictor.tokenizer, words, starts_with) if starts_with else None
    scores = log10 if allowed is None else log10[allowed]
    best_places = most_likely(scores, top or len(scores))
    places = best_places if allowed is None else allowed[best_places]
    return [
        (words[place], math.pow(10, min(score, 99)) / total)
        for place, score in zip(places.tolist(), log10[places].tolist(), strict=True)
    ]


def starting_with(tokenizer: Tokenizer, words: Strings, typed: str) -> I64:
    """A piece matches by its text, or if none does, by how it is spelled."""
    start = tokenizer.normalise(typed)
    if tokenizer.definition and len(matches := tokenizer.pieces.starting_with(start)):
        return np.flatnonzero(Vocabulary.of(matches).find(words) != MISSING)
    return words.starting_with(start if tokenizer.name != "words" else start.replace("’", "'"))


def continued(
    predictor: Predictor, prompt: str, bos: bool, most: int, sampling: Sampling, state: I64
) -> str:
    """The prompt and up to `most` tokens more, to the end of one sentence."""
    context, join = _context(predictor, prompt, bos), predictor.tokenizer.join
    drawn = predictor.sample(context, most, sampling, state)
    given = [token for token in context if token not in (BOS, EOS)]
    text, opening = join(given + [word for word in drawn if word != EOS]), join(given)
    # The prompt stays as typed, though the tokenizer may have lowered or respaced it.
    if prompt and text.startswith(opening) and "s>" not in prompt:
        text = (prompt if opening.endswith(" ") else prompt.rstrip()) + text[len(opening) :]
    return text


def _context(predictor: Predictor, text: str, bos: bool) -> list[str]:
    if isinstance(text, str) and "s>" not in text and not text.replace(" ", "").isalnum():
        # The model never saw one sequence run on into the next.
        # An opening quotation mark starts a sentence only once a capital follows it.
        capital = "A" if _ENDS_IN_OPENER(text) else ""
        sequences = sequences_of(text + capital, predictor.tokenizer)
        if len(sequences) > 1:
            last = sequences[-1].rstrip()
            text, bos = (last[:-1] if capital else last) + " " * text.endswith(" "), True
    tokens = predictor.tokenizer.phrase(text) if text != "" else []
    if not predictor.uses_bos:
        return [token for token in tokens if token != BOS]
    return [BOS, *tokens] if bos and tokens[:1] != [BOS] else tokens
