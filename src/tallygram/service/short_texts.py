"""Scores short texts one at a time. For a lone sentence, a batch's arrays cost ten times more."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tallygram.api.model import Model
from tallygram.model.compiled import CompiledModel
from tallygram.runtime.arrays import I32, I64, U8
from tallygram.runtime.jit import allocating_kernel
from tallygram.text.scanner import MOST_GROWTH, scan_into
from tallygram.text.vocabulary import find_into

# From a text, bos and eos to one result of /api/score.
TextScorer = Callable[[str, bool, bool], dict[str, Any]]


def text_scorer(model: Model) -> TextScorer | None:
    """None if this kind of model has no quick way."""
    predictor, tokenizer = model.predictor, model.tokenizer
    if not isinstance(predictor, CompiledModel) or predictor.text_scorer() is None:
        return None
    (words, slots), count = predictor.file.vocabulary, _count_tokens.unchecked
    tables = predictor.file.unk, tokenizer.classes, words.data, words.offsets, slots

    def score(text: str, bos: bool, eos: bool) -> dict[str, Any]:
        tokens, oov = count(tokenizer.normalise(text).encode(), *tables)
        tokens += eos and predictor.uses_eos
        return {"log10": model.score(text, bos, eos), "tokens": tokens, "oov": oov}

    return score


@allocating_kernel
def _count_tokens(
    text: bytes, unk: int, classes: U8, word_data: U8, word_offsets: I64, slots: I32
) -> tuple[int, int]:
    """How many tokens a normalised text has, and how many of them are unknown."""
    size = len(text)
    tokens, offsets = np.empty(MOST_GROWTH * size + 8, np.uint8), np.empty(size + 1, np.int64)
    characters, bounds = np.frombuffer(text, np.uint8), np.empty(2, np.int64)
    count = scan_into(characters, np.array([0, size]), classes, tokens, offsets, bounds)
    ids = np.empty(count, np.int32)
    find_into(tokens, offsets, word_data, word_offsets, slots, unk, ids)
    return count, (ids == unk).sum()
