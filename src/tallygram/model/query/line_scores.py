"""Scores each line of a file, with the detail of each token on request."""

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Unpack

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

_MOSTLY_UNKNOWN = 0.2
# Spells each line's tokens with their scores, which have a place for <s> if the flag is set.
Detail = Callable[[Tokens, TokenScores, bool], list[str]]


class ScoredLines(NamedTuple):
    """`columns` are log10, tokens and oov, any detail, and then a table's other columns."""

    columns: list[list[Any]]
    other_names: list[str]


def score_lines(
    predictor: Predictor,
    file: PathLike = STDIN,
    *,
    detail: Detail | None = None,
    bos: bool = True,
    eos: bool = True,
    context: str = "",
    workers: int | None = None,
    **reading: Unpack[RowReading],
) -> Iterator[ScoredLines]:
    def score(batch: TextRows) -> ScoredLines:
        columns = score_columns(predictor, batch.texts, bos, eos, context, detail)
        others = [cells.to_pylist() for cells in batch.others.values()]
        return ScoredLines(columns + others, list(batch.others))

    tokens = oov = 0
    with text_rows(os.fspath(file), predictor.tokenizer, **reading) as (batches, is_pipe):
        threads = workers or 1 if is_pipe else worker_count(workers)
        for scored in parallel_map(score, batches, threads):
            tokens, oov = tokens + sum(scored.columns[1]), oov + sum(scored.columns[2])
            yield scored
    warn_if_unknown(predictor.tokenizer, oov, tokens)


def score_columns(
    predictor: Predictor,
    lines: Strings,
    bos: bool,
    eos: bool,
    context: str,
    detail: Detail | None = None,
) -> list[list[Any]]:
    """One batch of `score_lines`."""
    tokens, scores = scored_texts(predictor, lines, bos, eos, context)
    has_bos = bos and predictor.uses_bos
    sums = sequence_sums(scores, has_bos)
    columns = [sums.log10.tolist(), sums.tokens.tolist(), sums.oov.tolist()]
    return [*columns, detail(tokens, scores, has_bos)] if detail else columns


def warn_if_unknown(tokenizer: Tokenizer, oov: int, tokens: int) -> None:
    if oov > _MOSTLY_UNKNOWN * tokens:
        warn(
            f"{oov / tokens:.0%} of the tokens are unknown to the model; check that the text "
            "has the language, case and spacing it was trained on "
            f"(tokenizer: {tokenizer})"
        )
