"""Gives the levels of a store's trie of counts, with their suffixes, from the lowest order up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.arrays import exact_sum
from tallygram.columns.blocks import Column, Readable, mapped
from tallygram.columns.windows import constant, scatter
from tallygram.model.trie.assembly import Node
from tallygram.model.trie.count_tables import CountTables
from tallygram.model.trie.families import NOT_FOUND, Families, families, find_children, inherited
from tallygram.text.vocabulary import MISSING

# A float that fits 63 bits.
_MOST = 9e18


@dataclass
class Level:
    """The n-grams of one order, in the store's order. Level 0 is the root, with one row."""

    order: int
    words: Readable  # each row's last word
    counts: Column
    # Rows that stand in for a missing prefix or suffix; None if there are none.
    fillers: Readable | None
    # The rows that begin with <s>.
    openers: tuple[int, int]
    # Each row without its first word, as a row of the level below.
    suffixes: Readable
    offsets: Column | None = None
    # The least count in the order's table.
    least: int = 0
    # Rows whose counts were raised to what their extensions imply; None if there are none.
    doubtful: Readable | None = None

    @property
    def size(self) -> int:
        return self.words.size


class CountTrie(CountTables):
    def levels(self, reconciled: bool) -> Iterator[Level]:
        """From level 0. A level's offsets are there once the next has been yielded.

        If `reconciled`, no row is outweighed by its extensions. Otherwise only fillers get counts.
        """
        space, manifest = self.space, self.tables.manifest
        nodes = self.nodes() if manifest.closed else self._filled(reconciled)
        above: Node | None = None
        node = next(nodes)
        counts, size = space.computed(node.values[0], np.int64), node.words.size
        listed = min(sum(map(exact_sum, space.scan(counts))), (1 << 63) - 1)
        total = space.stored([np.array([max(manifest.totals.tokens, listed)])], np.int64)
        nothing, everything = constant(1, MISSING, np.int32), np.array([0, size])
        yield Level(0, nothing, total, None, (0, 0), nothing, space.stored([everything], np.int64))
        openers, roots = (self.bos, self.bos + 1), constant(size, 0, np.int64)
        yield (level := self._level(1, node, openers, roots))
        for order, longer in enumerate(nodes, 2):
            assert node.offsets is not None
            level.offsets, suffixes = node.offsets, longer.words
            if above is not None:
                shorter = inherited(space, node.offsets, level.suffixes)
                suffixes = found = find_children(space, above, node, shorter, longer.words, size)
                del shorter
                if found.least == NOT_FOUND:
                    raise self.inconsistent(order - 1)
            openers = node.offsets.at(openers[0]), node.offsets.at(openers[1])
            above, node = node, longer
            yield (level := self._level(order, node, openers, suffixes))

    def _level(self, order: int, node: Node, openers: tuple[int, int], suffixes: Readable) -> Level:
        counts, least = self.space.computed(node.values[0], np.int64), self.least_counts[order]
        doubtful = node.values[1] if node.values[1:] else None
        return Level(
            order, node.words, counts, node.fillers, openers, suffixes, None, least, doubtful
        )

    def _filled(self, reconciled: bool) -> Iterator[Node]:
        """A missing prefix or suffix gets a filler, with the least count that longer rows imply.

        A node's second column of values, if it has one, flags its doubtful rows.
        """
        space, trie = self.space, self.assembled()
        # Google's tables have no rows for the markers, but its totals tell how many there were.
        sentences, markers = self.tables.manifest.totals.sentences, [self.bos, self.eos]
        links = zip(trie.add_suffixes(), trie.levels, trie.levels[1:], strict=False)
        for suffixes, node, longer in reversed(list(links)):
            assert node.offsets is not None
            own, counts = node.values[0], longer.values[0]
            sums = space.map(partial(Families.sums, values=counts), families(space, node.offsets))
            after = scatter(space, own.size, np.float64, suffixes, counts)
            implied = mapped(np.maximum, space.stored(sums, np.float64), after)
            implied = mapped(lambda sums: np.minimum(sums, _MOST).astype(np.int64), implied)
            fillers = mapped(lambda own, implied: (own == 0) & (implied > 0), own, implied)
            node.fillers = space.computed(fillers, bool)
            if node is trie.levels[0]:
                told = mapped(lambda words: sentences * np.isin(words, markers), node.words)
                own = mapped(np.where, node.fillers, told, own)
            raised = mapped(np.maximum, own, implied)
            if not reconciled:
                node.values = [
                    space.computed(mapped(np.where, node.fillers, raised, own), np.int64)
                ]
                continue
            doubtful = space.computed(mapped(np.less, own, implied), bool)
            node.values = [space.computed(raised, np.int64)]
            node.values += [doubtful] * any(map(np.any, space.scan(doubtful)))
        return iter(trie.levels)
