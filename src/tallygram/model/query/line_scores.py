"""Scores each line of a file, with the detail of each token on request."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Unpack

from tallygram.errors import warn
from tallygram.execution.budget import worker_count
from tallygram.execution.tasks import parallel_map
from tallygram.files.paths import STDIN
from tallygram.model.query.contexts import scored_texts
from tallygram.model.query.evaluation import sequence_sums
from tallygram.model.query.predictor import Predictor, TokenScores
from tallygram.options import PathLike, RowReading
from tallygram.text.inputs.text_rows import TextRows, text_rows
from tallygram.text.strings import Strings
from tallygram.text.tokenizers.scanner import Tokens
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import EOS

_MOSTLY_UNKNOWN = 0.2


def score_lines(
    predictor: Predictor,
    file: PathLike = STDIN,
    *,
    words: bool = False,
    bos: bool = True,
    eos: bool = True,
    context: str = "",
    workers: int | None = None,
    **reading: Unpack[RowReading],
) -> Iterator[tuple[list[str], list[tuple[Any, ...]]]]:
    """Batches of (log10, tokens, oov) for each line, with each token's detail if `words`.

    A table's other columns follow those, and their names come with each batch.
    """

    def score(batch: TextRows) -> tuple[list[str], list[tuple[Any, ...]]]:
        rows = score_rows(predictor, batch.texts, bos, eos, context, words)
        if batch.others:
            others = zip(*(cells.to_pylist() for cells in batch.others.values()), strict=True)
            rows = [row + more for row, more in zip(rows, others, strict=True)]
        return list(batch.others), rows

    tokens = oov = 0
    with text_rows(os.fspath(file), predictor.tokenizer, **reading) as (batches, is_pipe):
        threads = workers or 1 if is_pipe else worker_count(workers)
        for names, rows in parallel_map(score, batches, threads):
            tokens, oov = tokens + sum(row[1] for row in rows), oov + sum(row[2] for row in rows)
            yield names, rows
    warn_if_unknown(predictor.tokenizer, oov, tokens)


def score_rows(
    predictor: Predictor, lines: Strings, bos: bool, eos: bool, context: str, words: bool = False
) -> list[tuple[Any, ...]]:
    """One batch of `score_lines`."""
    tokens, scores = scored_texts(predictor, lines, bos, eos, context)
    has_bos = bos and predictor.uses_bos
    sums = sequence_sums(scores, has_bos)
    columns = [sums.log10.tolist(), sums.tokens.tolist(), sums.oov.tolist()]
    if words:
        columns.append(_details(tokens, scores, has_bos))
    return list(zip(*columns, strict=True))


def warn_if_unknown(tokenizer: Tokenizer, oov: int, tokens: int) -> None:
    if oov > _MOSTLY_UNKNOWN * tokens:
        warn(
            f"{oov / tokens:.0%} of the tokens are unknown to the model; check that the text "
            "has the language, case and spacing it was trained on "
            f"(tokenizer: {tokenizer})"
        )


def _details(tokens: Tokens, scores: TokenScores, has_bos: bool) -> list[list[dict[str, Any]]]:
    words, values = tokens.words.tolist(), list(zip(*(v.tolist() for v in scores[:3]), strict=True))
    return [
        [
            {"token": token, "log10": log10, "matched": matched, "oov": oov}
            for token, (log10, matched, oov) in zip(
                [*words[first:last], EOS], values[start + has_bos : end - 1], strict=False
            )
        ]
        for (first, last), (start, end) in zip(
            pairwise(tokens.bounds.tolist()), pairwise(scores.bounds.tolist()), strict=True
        )
    ]
