"""A finished level of a model, from whatever source, and the dropping of its pruned rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.columns.blocks import Readable, Workspace, selected
from tallygram.model.trie.families import families, running_totals


@dataclass(frozen=True)
class Scored:
    words: Readable
    probabilities: Readable  # log10
    # Both are None at the top order.
    backoffs: Readable | None
    offsets: Readable | None
    fillers: Readable | None = None
    # Whether each row's words but the first are sure to have a row in the level below.
    has_suffixes: bool = False

    @property
    def size(self) -> int:
        return self.words.size


def without_dropped(
    space: Workspace, level: Scored, kept: Readable, kept_children: Readable | None
) -> Scored:
    select = partial(selected, space, wanted=kept)
    offsets = None
    if level.offsets is not None and kept_children is not None:
        sizes = space.map(
            lambda group: group.sums(kept_children)[kept.read(group.start, group.end)],
            families(space, level.offsets),
        )
        offsets = space.stored(running_totals(sizes), np.int64)
    return Scored(
        select(level.words),
        select(level.probabilities),
        None if level.backoffs is None else select(level.backoffs),
        offsets,
        None if level.fillers is None else select(level.fillers),
    )
