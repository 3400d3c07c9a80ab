"""Reads a model file's levels back as columns, and scores whole n-grams with one."""

from collections.abc import Sequence

import numpy as np

from tallygram.arrays import F32, F64, I32, I64, U8, Matrix, Out
from tallygram.columns.blocks import Lazy, Readable
from tallygram.kernels.intrinsics import on_stack
from tallygram.kernels.jit import kernel
from tallygram.model.file.container import ModelFile
from tallygram.model.file.writer import Draft
from tallygram.model.query.scorer import score_into
from tallygram.model.trie.layout import (
    NO_ROW,
    backoff_at,
    is_filler,
    layout_of,
    offset_at,
    probability_at,
    word_at,
)
from tallygram.model.trie.scored_levels import Scored
from tallygram.model.trie.search import SEARCH_LINES, descend
from tallygram.text.markers import STOP

_BATCH = 256
_WORD, _PROBABILITY, _BACKOFF, _OFFSET, _FILLER = range(5)
# The header of a model whose numbers came from elsewhere.
BACKING_OFF = {"uses_bos": True, "uses_eos": True, "exports_fillers": False, "details": {}}
FROM_ELSEWHERE = {**BACKING_OFF, "smoothing": "arpa"}


def levels_of(model: ModelFile, order: int) -> list[Scored]:
    """The levels up to `order`, read from the file as they are needed."""
    model.mapped.expect_scan()

    def column(level: int, field: int, dtype: type) -> Readable:
        def read(start: int, end: int) -> np.ndarray:
            values = np.empty(end - start)
            _read_field(model.data, model.layouts, level, field, start, values)
            model.mapped.check_unchanged()  # what builds on these columns trusts them
            return values.astype(dtype)

        return Lazy(model.layout(level).rows + (field == _OFFSET), read)

    return [
        Scored(
            column(level, _WORD, np.int32),
            column(level, _PROBABILITY, np.float32),
            column(level, _BACKOFF, np.float32) if level < order else None,
            column(level, _OFFSET, np.int64) if level < order else None,
            column(level, _FILLER, bool) if model.layout(level).filler_bits else None,
        )
        for level in range(1, order + 1)
    ]


def draft_of(model: ModelFile, order: int) -> Draft:
    return Draft(model.vocabulary, levels_of(model, order), model.tokenizer, model.description.copy)


def last_word_scores(model: ModelFile, columns: Sequence[I32]) -> F32:
    """For each row, the log10 probability of its last word after the others."""
    columns = columns[-model.order :]
    stream = np.stack([*columns, np.full(len(columns[0]), STOP, np.int32)], axis=1)
    log10, matched = np.empty(stream.size, np.float32), np.empty(stream.size, np.uint8)
    score_into(model.trie, stream.ravel(), log10, matched)
    return log10[len(columns) - 1 :: len(columns) + 1].copy()


def extend(model: ModelFile, order: int, rows: I64, words: I32, scores: F32) -> None:
    """Add a word to each history of this `order`, in place.

    `rows` holds the history's row or NO_ROW, and gets the longer n-gram's. `scores` holds the
    word's score after the history less its first word, and gets that after the whole.
    """
    if order < model.order:
        _extend(model.data, model.layouts, order, rows, words, scores)
        model.mapped.check_unchanged()
    else:
        rows[:] = NO_ROW


@kernel
def _extend(
    data: U8, layouts: Matrix, order: int, histories: Out[I64], wanted: I32, scores: Out[F32]
) -> None:
    """The arrays are those of `extend`."""
    words, batch = on_stack(1, _BATCH, np.int64)[0], on_stack(SEARCH_LINES, _BATCH, np.int64)
    places, rows = batch[0], batch[1]
    level, below = layout_of(layouts, order), layout_of(layouts, order + 1)
    for first in range(0, len(wanted), _BATCH):
        count = 0
        for place in range(min(_BATCH, len(wanted) - first)):
            row, words[place] = histories[first + place], wanted[first + place]
            places[count], rows[count], histories[first + place] = place, row, NO_ROW
            count += row != NO_ROW
        for index in range(count):
            scores[first + places[index]] += backoff_at(data, level, rows[index])
        for index in range(descend(data, layouts, order, False, words, words, batch, count)):
            histories[first + places[index]] = rows[index]
            scores[first + places[index]] = probability_at(data, below, rows[index])


@kernel
def _read_field(
    data: U8, layouts: Matrix, order: int, field: int, start: int, out: Out[F64]
) -> None:
    """`out` gets one field of this order's rows, from row `start` on."""
    level = layout_of(layouts, order)
    for row in range(start, start + len(out)):
        if field == _WORD:
            out[row - start] = word_at(data, level, row) if order > 1 else row
        elif field == _PROBABILITY:
            out[row - start] = probability_at(data, level, row)
        elif field == _BACKOFF:
            out[row - start] = backoff_at(data, level, row)
        elif field == _OFFSET:
            out[row - start] = offset_at(data, level, row)
        else:
            out[row - start] = is_filler(data, level, row)
