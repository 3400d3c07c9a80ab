"""Scores one word after a context, and gives the context that follows, as a decoder needs.

In a context, entry k is the row of the last k words, NO_ROW if they have none, or TOO_LONG if
there are not k words. Entry 0 is unused. A row that can change no later score is forgotten, so
that contexts which score alike are equal.
"""

from collections.abc import Sequence

import numpy as np

from tallygram.errors import TallygramError
from tallygram.model.file import ModelFile
from tallygram.model.layout import (
    NO_ROW,
    backoff_at,
    children_of,
    find_child,
    is_filler,
    layout_of,
    probability_at,
    record_bit,
)
from tallygram.runtime.arrays import F32, I32, I64, U8, Matrix, Out
from tallygram.runtime.intrinsics import prefetch
from tallygram.runtime.jit import allocating_kernel, inlined, kernel

TOO_LONG = -2


def context_of(model: ModelFile, ids: Sequence[int]) -> I64:
    context = np.full(model.order, TOO_LONG, np.int64)
    for word in ids[-model.order :]:
        step(model.data, model.layouts, model.step_charge, context, word, context)
    return context


def checked(model: ModelFile, context: I64) -> I64:
    """A context from another model must not lead outside this one."""
    return np.where(context < model.layouts[: model.order, 0], context, TOO_LONG)


def step_many(model: ModelFile, contexts: Matrix, words: np.ndarray) -> tuple[F32, U8, Matrix]:
    """Each word's score and matched length after its context, and the new contexts."""
    if contexts.shape != (len(words), model.order) or words.ndim != 1:
        raise TallygramError(f"expected one word for each state of {model.order} numbers")
    contexts, words = (
        np.ascontiguousarray(contexts, np.int64),
        np.ascontiguousarray(words, np.int32),
    )
    results = (
        np.empty(len(words), np.float32),
        np.empty(len(words), np.uint8),
        np.empty_like(contexts),
    )
    _step_many.unchecked(
        model.data, model.layouts, model.step_charge, model.unk, contexts, words, *results
    )
    return results


@kernel
def step(
    data: U8, layouts: Matrix, step_charge: float, context: I64, word: int, after: Out[I64]
) -> tuple[float, int]:
    """The score and the length matched. `after` may be `context` itself."""
    top = len(layouts) - 2
    score, matched, is_scored = 0.0, 0, False
    for length in range(top - 1, -1, -1):
        above, level = layout_of(layouts, length), layout_of(layouts, length + 1)
        history, row = context[length], word
        if length > 0:
            row = NO_ROW
            if 0 <= history < above.rows:
                row = find_child(data, above, level, history, word)
                score += 0 if is_scored or row >= 0 else backoff_at(data, above, history)
            score += 0 if is_scored or row >= 0 or history == TOO_LONG else step_charge
        if row >= 0:
            score += 0 if is_scored else probability_at(data, level, row)
            is_scored = True
            if not matched and (length == 0 or not is_filler(data, level, row)):
                matched = length + 1
        if length + 1 < top:
            if row >= 0 and not _matters(data, layouts, length + 1, row):
                row = NO_ROW
            # Only a model that charges for every step tells unseen words from none.
            is_absent = step_charge == 0 or (length > 0 and history == TOO_LONG)
            after[length + 1] = TOO_LONG if row < 0 and is_absent else row
    after[0] = TOO_LONG
    return score, matched


@inlined
def _matters(data: U8, layouts: Matrix, order: int, row: int) -> bool:
    level = layout_of(layouts, order)
    start, end = children_of(data, level, row, layouts[order + 1, 0])
    return start < end or backoff_at(data, level, row) != 0


@allocating_kernel
def step_one(
    data: U8, layouts: Matrix, step_charge: float, context: bytearray, word: int, after: bytearray
) -> float:
    """For contexts kept in bytearrays, which are cheaper to make and to pass than arrays."""
    before, following = np.frombuffer(context, np.int64), np.frombuffer(after, np.int64)
    return step(data, layouts, step_charge, before, word, following)[0]


@kernel
def _step_many(
    data: U8,
    layouts: Matrix,
    step_charge: float,
    unk: int,
    contexts: Matrix,
    words: I32,
    scores: Out[F32],
    matched: Out[U8],
    after: Out[Matrix],
) -> None:
    for length in range(1, contexts.shape[1]):
        level = layout_of(layouts, length)
        for index in range(len(words)):
            prefetch(data, record_bit(level, contexts[index, length]) >> 3)
    for index in range(len(words)):
        word = words[index] if 0 <= words[index] < layouts[1, 0] else unk
        scores[index], matched[index] = step(
            data, layouts, step_charge, contexts[index], word, after[index]
        )
