"""Ranks the rows of a finished back-off model, and gives its levels with only those chosen.

With no counts, this is Stolcke's method whole: a history is as likely as the model says, kept rows
keep their probabilities, and back-offs are worked out again so that each history sums to one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tallygram.building.backoffs import normalising_backoffs, predicted
from tallygram.building.importance import Losses, Ranking, entropy_losses
from tallygram.columns.blocks import Readable, Workspace, mapped
from tallygram.columns.windows import constant, gather
from tallygram.errors import TallygramError
from tallygram.model.file.container import ModelFile
from tallygram.model.query.levels import levels_of
from tallygram.model.query.suffixes import with_suffixes
from tallygram.model.trie.families import inherited
from tallygram.model.trie.scored_levels import Scored, without_dropped


class EntropyPruner:
    def __init__(self, space: Workspace, model: ModelFile) -> None:
        if not model.method.sums_to_one:
            raise TallygramError(
                f"a finished {model.method.name} model cannot be pruned, since its scores do not "
                "sum to one; build it from its store, with --max-ngrams or --max-size"
            )
        self._space, self._model = space, model
        # A filler that is kept gets a back-off, and so must be written like any other row.
        levels = levels_of(model, model.order)
        self._levels, suffixes = with_suffixes(space, model.vocabulary, levels)
        self._lower: list[Readable] = []
        self.ranking = Ranking(space, list(self._losses(suffixes)))

    def levels(self, chosen: Sequence[Readable]) -> Iterator[Scored]:
        space, kept = self._space, [constant(self._levels[0].size, True, bool), *chosen]
        for number, level in enumerate(self._levels[:-1]):
            child, children = self._levels[number + 1], chosen[number]
            own, lower = (
                mapped(np.multiply, predicted(column, child.words, self._model.bos), children)
                for column in (child.probabilities, self._lower[number])
            )
            assert level.offsets is not None
            level = replace(level, backoffs=normalising_backoffs(space, level.offsets, own, lower))
            yield without_dropped(space, level, kept[number], children)
        yield without_dropped(space, self._levels[-1], kept[-1], None)

    def _losses(self, suffixes: Sequence[Readable]) -> Iterator[Losses]:
        space, model, unigrams = self._space, self._model, self._levels[0]
        # A sentence starts as often as one ends.
        start = model.eos if model.description["uses_eos"] else model.bos
        opening = unigrams.probabilities.read(start, start + 1)[0]
        histories: Readable = mapped(
            lambda log10, words: 10.0 ** np.where(words == model.bos, opening, log10).astype(float),
            unigrams.probabilities,
            unigrams.words,
        )
        for (parent, level), rows in zip(pairwise(self._levels), suffixes, strict=True):
            assert parent.offsets is not None
            below = space.computed(parent.probabilities, np.float32)
            self._lower.append(space.computed(gather(space, below, rows), np.float32))
            own, lower = (
                predicted(column, level.words, model.bos)
                for column in (level.probabilities, self._lower[-1])
            )
            losses = entropy_losses(space, parent.offsets, histories, own, lower)
            yield Losses(losses, parent.offsets, rows)
            if level.offsets is not None:
                histories = mapped(np.multiply, inherited(space, parent.offsets, histories), own)
