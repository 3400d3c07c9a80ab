"""Scores texts as the continuations of another, whose own tokens are left out of the result."""

import numpy as np

from tallygram.model.query.predictor import Predictor, TokenScores
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer


def scored_texts(
    predictor: Predictor, texts: Strings, bos: bool, eos: bool, context: str = ""
) -> tuple[Tokens, TokenScores]:
    """Each text is one sequence, or goes on with the one that `context` begins."""
    tokenizer = predictor.tokenizer
    if not context:
        tokens = tokenizer.tokenize_each(texts)
        return tokens, predictor.score(tokens, bos, eos)
    history = context_tokens(tokenizer, context)
    history = history[max(len(history) - predictor.order + 1, 0) :]
    if tokenizer.definition:
        texts = Strings.of(_spaced(context, text) for text in texts.tolist())
    tokens, repeated = tokenizer.tokenize_each(texts), np.arange(len(history))
    (words, bounds), added = tokens, np.arange(len(texts) + 1) * len(history)
    places = np.arange(len(words)) + len(history)
    places = np.insert(places, bounds[:-1].repeat(len(history)), np.tile(repeated, len(texts)))
    whole = Tokens(Strings.joined([Strings.of(history), words]).take(places), bounds + added)
    scores = predictor.score(whole, bos, eos)
    unscored = (scores.bounds[:-1, None] + (bos and predictor.uses_bos) + repeated).ravel()
    log10, matched, unknown = (np.delete(each, unscored) for each in scores[:3])
    return tokens, TokenScores(log10, matched, unknown, scores.bounds - added)


def context_tokens(tokenizer: Tokenizer, context: str) -> list[str]:
    """A subword piece carries the space before it, so a last space belongs to what follows."""
    is_spaced = tokenizer.definition and isinstance(context, str)
    return tokenizer.tokenize(context.rstrip(" ") if is_spaced else context)


def _spaced(context: str, text: str) -> str:
    is_apart = context.endswith(" ") or text[:1].isalnum()
    return " " + text.lstrip(" ") if is_apart else text
