"""Ties each row of a model to its suffix, since KenLM reaches it from there."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tallygram.arrays import F32, I32
from tallygram.columns.blocks import Lazy, Readable, Workspace, mapped, of_array
from tallygram.columns.windows import constant
from tallygram.formats.kenlm.layout import BinaryKind
from tallygram.model.trie.families import inherited
from tallygram.model.trie.scored_levels import Scored


class Linked(NamedTuple):
    firsts: Readable  # each row's first word, by KenLM's id
    suffixes: Readable  # its row in the order below; for a unigram, 0
    probabilities: Readable
    backoffs: Readable | None  # -0.0 for a dead end


class BinaryParts(NamedTuple):
    """What either kind of binary is written from."""

    packing: BinaryKind
    ngrams: list[int]
    # The words' hashes and our ids for them, both in KenLM's order.
    hashes: np.ndarray
    by_id: np.ndarray
    levels: Iterable[Linked]


def linked(
    space: Workspace, levels: list[Scored], rows: list[Readable], ids: I32
) -> Iterator[Linked]:
    """`rows` are the suffixes from order 2 up, and `ids` is KenLM's id for each of ours."""
    firsts, root = of_array(ids), constant(len(ids), 0, np.int64)
    for level, suffixes in zip(levels, [root, *rows], strict=True):
        probabilities = mapped(lambda log10: np.minimum(log10, np.float32(0)), level.probabilities)
        yield Linked(firsts, suffixes, probabilities, _flagged_backoffs(level))
        if level.offsets is not None:
            firsts = inherited(space, level.offsets, firsts)


def _flagged_backoffs(level: Scored) -> Readable | None:
    backoffs, offsets = level.backoffs, level.offsets
    if backoffs is None or offsets is None:
        return None

    def read(start: int, end: int) -> F32:
        values, bounds = backoffs.read(start, end) + np.float32(0), offsets.read(start, end + 1)
        is_dead_end = (values == 0) & (bounds[1:] == bounds[:-1])
        return (values.view(np.uint32) | (is_dead_end.astype(np.uint32) << 31)).view(np.float32)

    return Lazy(level.size, read)
