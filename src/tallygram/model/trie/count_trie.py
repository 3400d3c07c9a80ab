"""A store's Parquet tables in, the levels of a trie of counts out, one order at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.model.trie.families import NOT_FOUND, count_below, find_children, inherited
from tallygram.model.trie.table_columns import TableColumns, stored_vocabulary
from tallygram.runtime.arrays import exact_sum
from tallygram.runtime.columns import Column, Readable, Workspace
from tallygram.runtime.windows import constant
from tallygram.store.tables import Tables
from tallygram.store.unigrams import unigrams
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Vocabulary

FILLER = "filler"


@dataclass
class Level:
    """The n-grams of one order, in the store's order. Level 0 is the root, with one row."""

    order: int
    words: Column  # each row's last word
    counts: Column
    # Rows that stand in for a missing prefix or suffix; None if there are none.
    fillers: Column | None
    # The rows that begin with <s>.
    openers: tuple[int, int]
    # Each row without its first word, as a row of the level below.
    suffixes: Readable
    offsets: Column | None = None

    @property
    def size(self) -> int:
        return self.words.size


class CountTrie(TableColumns):
    def __init__(self, tables: Tables, space: Workspace) -> None:
        """Tables that are not closed must have been filled."""
        super().__init__(tables, space, stored_vocabulary(space, _words_with_markers(tables)))
        self.bos, self.eos, self.unk = self.vocabulary.find(Strings.of([BOS, EOS, UNK])).tolist()

    def levels(self, order: int) -> Iterator[Level]:
        """Levels 0 to `order`. A level's offsets are there once the next has been yielded."""
        space, manifest = self.space, self.tables.manifest
        total = np.array([manifest.totals.tokens])
        words = space.stored([np.array([MISSING])], np.int32)
        root = Level(0, words, space.stored([total], np.int64), None, (0, 0), words)
        # A cut table's parents are found by walking down from the top, so every level is kept.
        above = [root]
        yield root
        for _ in range(order):
            above = [*above[-2 if manifest.whole else 0 :], self._next_level(above)]
            yield above[-1]

    def _next_level(self, above: Sequence[Level]) -> Level:
        space, parent = self.space, above[-1]
        order, manifest = parent.order + 1, self.tables.manifest
        numbers = ["count"] if manifest.closed else ["count", FILLER]
        (*prefix, words), (counts, *flags) = self.read(order, numbers)
        fillers = flags[0] if flags else None
        suffixes: Readable = words
        if order == 1:
            extra = np.arange(words.size, len(self.vocabulary.words))
            words.put(words.size, extra)
            for column in counts, *flags:
                column.put(column.size, 0 * extra)
            parent.offsets = space.stored([np.array([0, words.size])], np.int64)
            listed = min(sum(map(exact_sum, space.scan(counts))), (1 << 63) - 1)
            parent.counts = space.stored([np.array([max(parent.counts.at(0), listed)])], np.int64)
            openers = self.bos, self.bos + 1
            return Level(1, words, counts, fillers, openers, constant(words.size, 0, np.int64))
        if manifest.whole:
            parent.offsets = self.offsets(parent.words, parent.counts, order, counts)
        else:
            parent.offsets = self._offsets_from_prefixes(above, prefix)
        if order > 2:
            shorter = inherited(space, parent.offsets, parent.suffixes)
            suffixes = self._found(above[-2], parent, shorter, words)
        openers = parent.offsets.at(parent.openers[0]), parent.offsets.at(parent.openers[1])
        return Level(order, words, counts, fillers, openers, suffixes)

    def _offsets_from_prefixes(self, above: Sequence[Level], prefix: Sequence[Column]) -> Column:
        space = self.space
        rows: Readable = prefix[0]
        for depth, words in enumerate(prefix[1:], 1):
            rows = self._found(above[depth], above[depth + 1], rows, words)
        limits = (np.arange(start, end) for start, end in space.blocks(above[-1].size + 1))
        parents = (block.astype(np.int64, copy=False) for block in space.scan(rows))
        offsets = space.stored(count_below(limits, parents), np.int64)
        if offsets.at(above[-1].size) != rows.size:
            raise self.inconsistent(len(above))
        return offsets

    def _found(self, parent: Level, level: Level, parents: Readable, wanted: Readable) -> Column:
        rows = find_children(self.space, parent, level, parents, wanted, len(self.vocabulary.words))
        if rows.least == NOT_FOUND:
            raise self.inconsistent(level.order)
        return rows


def _words_with_markers(tables: Tables) -> Iterator[Strings]:
    """The unigrams in order, followed by whichever of the three markers they lack."""
    markers, lacking = Vocabulary.of(Strings.of([BOS, EOS, UNK])), {0: BOS, 1: EOS, 2: UNK}
    for words, _ in unigrams(tables):
        found = markers.find(words)
        for marker in found[found != MISSING].tolist():
            lacking.pop(marker, None)
        yield words
    yield Strings.of(lacking.values())
