"""Finds each row's suffix in a model's levels, and adds the rows and scores that they lack."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from tallygram.arrays import F32, I32
from tallygram.columns.blocks import Readable, Workspace, mapped
from tallygram.model.file.container import ModelFile
from tallygram.model.file.writer import Draft, scratch_model
from tallygram.model.query.levels import FROM_ELSEWHERE, last_word_scores
from tallygram.model.trie.assembly import Assembly, Node
from tallygram.model.trie.families import inherited
from tallygram.model.trie.scored_levels import Scored
from tallygram.text.tokenizers.tokenizer import Tokenizer
from tallygram.text.vocabulary import Vocabulary


def with_suffixes(
    space: Workspace, vocabulary: Vocabulary, levels: Sequence[Scored]
) -> tuple[list[Scored], list[Readable]]:
    """The levels, with any suffixes that pruning took as ordinary rows; and each row's suffix."""
    assembly = Assembly(space, levels[0].size, [], None)
    assembly.levels.clear()
    for level in levels:
        offsets = None if level.offsets is None else space.computed(level.offsets, np.int64)
        values = [level.probabilities, *filter(None, [level.backoffs])]
        assembly.levels.append(Node(level.words, values, None, offsets))
    suffixes = assembly.add_suffixes()
    _, *longer = with_filler_scores(space, vocabulary, assembly)
    first = replace(levels[0], offsets=assembly.levels[0].offsets)
    return [first, *(replace(level, fillers=None) for level in longer)], suffixes


def with_filler_scores(
    space: Workspace, vocabulary: Vocabulary, assembly: Assembly
) -> Iterator[Scored]:
    """A filler gets the probability that backing off would have given."""
    levels: list[Scored] = []
    for node in assembly.levels:
        level = node.scored()
        if levels and level.fillers is not None:
            parent, shorter = levels[-1], _lower_model(space, vocabulary, levels)
            assert parent.offsets is not None and parent.backoffs is not None
            paid = inherited(space, parent.offsets, parent.backoffs)
            suffix = _spelled(space, [*levels[1:], level])
            columns = level.fillers, level.probabilities, paid, *suffix
            scores = mapped(partial(_backed_off, shorter), *columns)
            level = replace(level, probabilities=space.computed(scores, np.float32))
        levels.append(level)
        yield level


def _lower_model(space: Workspace, vocabulary: Vocabulary, levels: Sequence[Scored]) -> ModelFile:
    """The lower levels of a model in the making, so that the scorer can give backed-off scores."""
    top = Scored(levels[-1].words, levels[-1].probabilities, None, None)
    draft = Draft(vocabulary, [*levels[:-1], top], Tokenizer(), FROM_ELSEWHERE.copy)
    return scratch_model(space, draft)


def _spelled(space: Workspace, levels: Sequence[Scored]) -> list[Readable]:
    """A column for each of these levels' words, by the rows of the last."""
    columns = [levels[0].words]
    for above, level in pairwise(levels):
        assert above.offsets is not None
        columns = [*(inherited(space, above.offsets, column) for column in columns), level.words]
    return columns


def _backed_off(shorter: ModelFile, is_filler: np.ndarray, own: F32, paid: F32, *ids: I32) -> F32:
    values, suffixes = own.copy(), [column[is_filler] for column in ids]
    values[is_filler] = paid[is_filler] + last_word_scores(shorter, suffixes)
    return values
