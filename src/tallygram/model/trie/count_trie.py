"""A store's Parquet tables in, the levels of a trie of counts out, from the lowest order up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tallygram.model.trie.assembly import Node
from tallygram.model.trie.count_tables import CountTables
from tallygram.model.trie.families import NOT_FOUND, Families, families, find_children, inherited
from tallygram.runtime.arrays import F64, I64, exact_sum
from tallygram.runtime.columns import Column, Readable, mapped
from tallygram.runtime.windows import constant, scatter
from tallygram.text.vocabulary import MISSING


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

    @property
    def size(self) -> int:
        return self.words.size


class CountTrie(CountTables):
    def levels(self) -> Iterator[Level]:
        """From level 0. A level's offsets are there once the next has been yielded."""
        space, manifest = self.space, self.tables.manifest
        nodes = self.nodes() if manifest.closed else self._filled()
        above: Node | None = None
        node = next(nodes)
        counts, size = space.computed(node.values[0], np.int64), node.words.size
        listed = min(sum(map(exact_sum, space.scan(counts))), (1 << 63) - 1)
        total = space.stored([np.array([max(manifest.totals.tokens, listed)])], np.int64)
        nothing, everything = constant(1, MISSING, np.int32), np.array([0, size])
        yield Level(0, nothing, total, None, (0, 0), nothing, space.stored([everything], np.int64))
        openers, roots = (self.bos, self.bos + 1), constant(size, 0, np.int64)
        yield (level := Level(1, node.words, counts, node.fillers, openers, roots))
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
            above, node, counts = node, longer, space.computed(longer.values[0], np.int64)
            yield (level := Level(order, node.words, counts, node.fillers, openers, suffixes))

    def _filled(self) -> Iterator[Node]:
        """A missing prefix or suffix gets a filler, with the least count that longer rows imply."""
        space, trie = self.space, self.assembled()
        # Google's tables have no rows for the markers, but its totals tell how many there were.
        sentences, markers = self.tables.manifest.totals.sentences, [self.bos, self.eos]
        links = zip(trie.add_suffixes(), trie.levels, trie.levels[1:], strict=False)
        for suffixes, node, longer in reversed(list(links)):
            assert node.offsets is not None
            (own,), (counts,) = node.values, longer.values
            sums = space.map(partial(Families.sums, values=counts), families(space, node.offsets))
            after = scatter(space, own.size, np.float64, suffixes, counts)
            implied = mapped(np.maximum, space.stored(sums, np.float64), after)
            if node is trie.levels[0]:
                least = mapped(lambda words: sentences * np.isin(words, markers), node.words)
                implied = mapped(lambda n, least: np.maximum(n, least) * (n > 0), implied, least)
            node.values = [space.computed(mapped(_own_or_implied, own, implied), np.int64)]
            node.fillers = space.computed(mapped(np.not_equal, own, *node.values), bool)
        return iter(trie.levels)


def _own_or_implied(own: I64, implied: F64) -> I64:
    return np.where(own > 0, own, np.minimum(implied, 9e18).astype(np.int64))
