"""Adds token scores up by sequence and by document, for text of any length and on all cores."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F64, I64
from tallygram.execution.tasks import parallel_map
from tallygram.model.query.predictor import Predictor, TokenScores
from tallygram.text.inputs.passages import Passage
from tallygram.text.strings import Strings
from tallygram.text.token_stream import tokenized
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer


class Sums(NamedTuple):
    """One entry for each sequence, or for each document."""

    log10: F64
    known_log10: F64  # leaves out unknown words' own scores
    tokens: I64
    oov: I64
    # Against another model: the lead in log10 over the tokens that both know, and their number.
    lead: F64
    shared: I64

    def differences(self) -> F64:
        """Of the two cross-entropies, in bits. NaN where the models share no token."""
        with np.errstate(all="ignore"):
            return -self.lead / self.shared / math.log10(2)

    def perplexities(self) -> F64:
        """NaN where there are no tokens."""
        with np.errstate(all="ignore"):
            return 10 ** (-self.log10 / self.tokens)


class Evaluation(NamedTuple):
    """A perplexity is None if there were no tokens to take it over."""

    perplexity: float | None
    perplexity_without_oov: float | None
    tokens: int
    oov: int


def totals(values: np.ndarray, bounds: I64, dtype: type) -> np.ndarray:
    """The sum of each stretch of `values`."""
    sums: np.ndarray = np.zeros(len(bounds) - 1, dtype)
    is_filled = bounds[:-1] < bounds[1:]
    if is_filled.any():
        sums[is_filled] = np.add.reduceat(values[: bounds[-1]], bounds[:-1][is_filled], dtype=dtype)
    return sums


def sequence_sums(scores: TokenScores, has_bos: bool) -> Sums:
    known = np.where(scores.unknown, np.float32(0), scores.log10)
    return Sums(
        totals(scores.log10, scores.bounds, np.float64),
        totals(known, scores.bounds, np.float64),
        np.diff(scores.bounds) - 1 - has_bos,
        np.diff(np.flatnonzero(scores.unknown).searchsorted(scores.bounds)),
        np.zeros(len(scores.bounds) - 1),
        np.zeros(len(scores.bounds) - 1, np.int64),
    )


def leads(
    model: Predictor, against: Predictor, tokens: Tokens, scores: TokenScores
) -> tuple[F64, np.ndarray]:
    """For each place of `scores`: the model's lead in log10, and whether both know its token.

    The smaller vocabulary has the likelier <unk>, so an unknown word counts for neither.
    """
    other, sizes = against.score(tokens, True, True), np.diff(scores.bounds)
    within = np.arange(scores.bounds[-1]) - (scores.bounds[:-1] + model.uses_bos).repeat(sizes)
    scored = np.diff(tokens.bounds) + (model.uses_eos and against.uses_eos)
    places = within + (other.bounds[:-1] + against.uses_bos).repeat(sizes)
    is_shared = (within >= 0) & (within < scored.repeat(sizes))
    is_shared &= ~(scores.unknown | other.unknown.take(places, mode="clip"))
    # The end of a sentence is no evidence if none of its words was.
    is_word = is_shared & (within < np.diff(tokens.bounds).repeat(sizes))
    is_shared &= (totals(is_word, scores.bounds, np.int64) > 0).repeat(sizes)
    with np.errstate(invalid="ignore"):
        lead = scores.log10.astype(np.float64) - other.log10.take(places, mode="clip")
    return np.where(is_shared, lead, 0), is_shared


class _Piece(NamedTuple):
    passage: Passage
    tokens: Tokens
    documents: I64
    # Tokens at the front that only repeat the end of the last piece, as history.
    repeated: int = 0


def document_sums(
    model: Predictor,
    tokenizer: Tokenizer,
    passages: Iterable[Passage],
    workers: int,
    against: Predictor | None = None,
) -> Iterator[Sums]:
    """The sums of consecutive documents, a batch at a time."""

    def tokenize(passage: Passage) -> _Piece:
        return _Piece(*tokenized(passage, tokenizer)[:3])

    def score(piece: _Piece) -> tuple[Passage, Sums]:
        scores = model.score(piece.tokens, True, True)
        drops_end = piece.passage.unfinished and model.uses_eos
        compared = () if against is None else leads(model, against, piece.tokens, scores)
        for values in scores.log10, scores.unknown, *compared:
            values[: piece.repeated + model.uses_bos] = 0
            values[len(values) - 1 - drops_end :] = 0
        sums = sequence_sums(scores, model.uses_bos)
        for values, column in zip(compared, (sums.lead, sums.shared), strict=False):
            column += totals(values, scores.bounds, column.dtype.type)
        sums.tokens[:1] -= piece.repeated
        sums.tokens[-1:] -= drops_end
        return piece.passage, Sums(*(totals(s, piece.documents, s.dtype.type) for s in sums))

    pieces = _with_history(parallel_map(tokenize, passages, workers), model.order - 1)
    so_far: Sums | None = None
    for passage, sums in parallel_map(score, pieces, workers):
        so_far = sums if so_far is None else Sums(*map(np.add, so_far, sums))
        if passage.is_last:
            yield so_far
            so_far = None


def _with_history(pieces: Iterable[_Piece], length: int) -> Iterator[_Piece]:
    history = Strings.of([])
    for piece in pieces:
        if piece.passage.continues:
            bounds = piece.tokens.bounds + len(history)
            bounds[0] = 0
            tokens = Tokens(Strings.joined([history, piece.tokens.words]), bounds)
            piece = piece._replace(tokens=tokens, repeated=len(history))
        if piece.passage.unfinished:
            words, bounds = piece.tokens
            history = words.slice(max(bounds[-2], len(words) - length), len(words))
        yield piece


def pooled(batches: Iterable[Sums]) -> Evaluation:
    log10 = known_log10 = 0.0
    tokens = oov = 0
    for sums in batches:
        log10, known_log10 = log10 + sums.log10.sum(), known_log10 + sums.known_log10.sum()
        tokens, oov = tokens + int(sums.tokens.sum()), oov + int(sums.oov.sum())
    return Evaluation(
        _perplexity(log10, tokens), _perplexity(known_log10, tokens - oov), tokens, oov
    )


def _perplexity(log10: float, tokens: int) -> float | None:
    if tokens == 0:
        return None
    return float(10 ** (-log10 / tokens)) if -log10 / tokens < 308 else math.inf
