"""A store's tables in; out, its words in byte order, and the levels of a trie of its counts.

Unlike a model, this needs no suffixes, and takes the tables as they are. Whatever a row's prefix
lacks stands in with a count of 0.
"""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from tallygram.model.build.assembly import Assembly, Listed
from tallygram.model.trie.scored_levels import Scored
from tallygram.model.trie.table_columns import TableColumns, stored_vocabulary
from tallygram.runtime.columns import Readable, Workspace, of_array, row_numbers
from tallygram.runtime.progress import Advance
from tallygram.runtime.windows import constant
from tallygram.store.tables import Group, Tables, word_columns
from tallygram.store.unigrams import unigrams
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, MISSING, UNK, Interner, sort_words, unite


class CountLevels(TableColumns):
    def __init__(self, tables: Tables, space: Workspace, advance: Advance) -> None:
        words = _merged(tables, _other_words(tables, space))
        super().__init__(tables, space, stored_vocabulary(space, words), advance)

    def levels(self) -> Iterator[Scored]:
        """Each has counts in place of probabilities."""
        size = len(self.vocabulary.words)
        (ids,), (listed,) = self.read(1)
        counts = self.space.zeros(size, np.int64)
        for block in self.space.blocks(ids.size):
            counts[ids.read(*block)] = listed.read(*block)
        levels = self._whole if self.tables.manifest.whole else self._assembled
        return levels(row_numbers(size, np.int32), of_array(counts))

    def _whole(self, words: Readable, counts: Readable) -> Iterator[Scored]:
        """Children add up to their parent, so only last words are read, and two orders held."""
        for order in range(2, self.tables.manifest.order + 1):
            (last_words,), (longer,) = self.read(order)
            yield _level(words, counts, self.offsets(words, counts, order, longer))
            words, counts = last_words, longer
        yield _level(words, counts, None)

    def _assembled(self, words: Readable, counts: Readable) -> Iterator[Scored]:
        assembly = Assembly(self.space, words.size, [counts], None)
        for order in range(2, self.tables.manifest.order + 1):
            assembly.add(Listed(*self.read(order)))
        for node in assembly.levels:
            yield _level(node.words, node.values[0], node.offsets)


def _level(words: Readable, counts: Readable, offsets: Readable | None) -> Scored:
    backoffs = None if offsets is None else constant(words.size, 0, np.int64)
    return Scored(words, counts, backoffs, offsets)


def _other_words(tables: Tables, space: Workspace) -> Strings:
    """The markers, and any words that are in longer n-grams but have no rows of their own."""
    others = Interner([BOS, EOS, UNK])

    def unknown(group: Group) -> Strings:
        columns, _ = tables.read(group, word_columns(len(group.first)), [])
        words = Strings.joined([column.words for column in columns])
        return words.take(np.flatnonzero(known.find(words) == MISSING))

    if not tables.manifest.closed:
        known = stored_vocabulary(space, (words for words, _ in unigrams(tables)))
        for order in range(2, tables.manifest.order + 1):
            for words in space.map(unknown, tables.table_groups(f"ngrams{order}")):
                others.add(words)
    return sort_words(others.words)[0]


def _merged(tables: Tables, others: Strings) -> Iterator[Strings]:
    """The unigrams and the `others`, all in byte order."""
    done = 0
    for words, _ in unigrams(tables):
        end = bisect_right(range(len(others)), words.raw(len(words) - 1), key=others.raw)
        yield unite([words, others.slice(done, end)])[0]
        done = end
    yield others.slice(done, len(others))
