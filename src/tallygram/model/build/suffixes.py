"""A model's levels in; out, each row's suffix, and the rows and scores that the model lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tallygram.model.file.container import ModelFile
from tallygram.model.query.levels import last_word_scores, lower_model
from tallygram.model.trie.assembly import Assembly, Node
from tallygram.model.trie.families import NOT_FOUND, find_children, inherited
from tallygram.model.trie.scored_levels import Scored
from tallygram.runtime.arrays import F32, I32
from tallygram.runtime.columns import Readable, Workspace, mapped
from tallygram.text.vocabulary import Vocabulary


class MissingSuffixError(Exception):
    """The levels must go through `with_suffixes` first."""


def suffix_rows(space: Workspace, levels: Sequence[Scored]) -> Iterator[Readable]:
    """For each order from 2 up, each row without its first word, as a row of the order below."""
    if len(levels) > 1:
        yield (rows := levels[1].words)
    for above, parent, level in zip(levels, levels[1:], levels[2:], strict=False):
        assert parent.offsets is not None
        shorter = inherited(space, parent.offsets, rows)
        found = find_children(space, above, parent, shorter, level.words, levels[0].size)
        if found.least == NOT_FOUND:
            raise MissingSuffixError
        yield (rows := found)


def with_suffixes(
    space: Workspace, vocabulary: Vocabulary, levels: Sequence[Scored]
) -> list[Scored]:
    """Adds the suffixes that pruning took, as ordinary rows."""
    assembly = Assembly(space, levels[0].size, [], None)
    assembly.levels = [
        Node(
            level.words,
            [level.probabilities, *filter(None, [level.backoffs])],
            offsets=level.offsets and space.computed(level.offsets, np.int64),
        )
        for level in levels
    ]
    assembly.add_suffixes()
    first, *longer = with_filler_scores(space, vocabulary, assembly)
    return [replace(first, fillers=levels[0].fillers), *(replace(v, fillers=None) for v in longer)]


def with_filler_scores(
    space: Workspace, vocabulary: Vocabulary, assembly: Assembly
) -> Iterator[Scored]:
    """A filler gets the probability that backing off would have given."""
    levels: list[Scored] = []
    for order, node in enumerate(assembly.levels, 1):
        level = node.scored()
        if levels and level.fillers is not None:
            parent, shorter = levels[-1], lower_model(space, vocabulary, levels)
            assert parent.offsets is not None and parent.backoffs is not None
            paid = inherited(space, parent.offsets, parent.backoffs)
            columns = level.fillers, level.probabilities, paid, *assembly.spelled(order)[1:]
            scores = mapped(partial(_backed_off, shorter), *columns)
            level = replace(level, probabilities=space.computed(scores, np.float32))
        levels.append(level)
        yield level


def _backed_off(shorter: ModelFile, is_filler: np.ndarray, own: F32, paid: F32, *ids: I32) -> F32:
    values, suffixes = own.copy(), [column[is_filler] for column in ids]
    values[is_filler] = paid[is_filler] + last_word_scores(shorter, suffixes)
    return values
