"""How much of each row's count belongs to longer n-grams that have no row.

A doubtful row's own count cannot tell, and none at all would leave it nothing to back off with. So
it is taken to lack as many extensions as it has, each as common as the rarest in their table.
"""

import numpy as np

from tallygram.arrays import F64
from tallygram.columns.blocks import Readable, Workspace, mapped
from tallygram.columns.windows import scatter
from tallygram.model.trie.count_trie import Level
from tallygram.model.trie.families import Families


def missing_after(group: Families, parent: Level, level: Level) -> F64:
    """For each of these histories, the count of the continuations that `level` lacks."""
    span, least = (group.start, group.end), np.zeros(1)
    if parent.doubtful is not None:
        least = float(level.least) * np.diff(group.offsets) * parent.doubtful.read(*span)
    return np.maximum(parent.counts.read(*span) - group.sums(level.counts), least)


def missing_before(space: Workspace, level: Level, longer: Level) -> Readable:
    """For each row, the count of the n-grams that end in it and that `longer` lacks."""
    held = scatter(space, level.size, np.float64, longer.suffixes, longer.counts)
    missing = mapped(lambda own, held: np.maximum(own - held, 0), level.counts, held)
    if level.doubtful is None:
        return missing
    rows = scatter(space, level.size, np.int32, longer.suffixes)
    least = mapped(lambda rows, flags: float(longer.least) * rows * flags, rows, level.doubtful)
    return mapped(np.maximum, missing, least)
