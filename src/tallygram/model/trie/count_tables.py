"""Reads a store's words in byte order, and its counts as they are into a trie."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from tallygram.arrays import I32
from tallygram.columns.blocks import Column, Workspace, mapped, of_array
from tallygram.errors import TallygramError
from tallygram.execution.progress import Advance
from tallygram.files.paths import display_name
from tallygram.model.trie.assembly import Assembly, Listed, Node
from tallygram.model.trie.families import offsets_by_totals, running_totals
from tallygram.store.tables import Group, Tables, word_columns
from tallygram.store.unigrams import unigrams
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import (
    BOS,
    EOS,
    MISSING,
    UNK,
    Interner,
    Vocabulary,
    slot_count,
    sort_words,
    unite,
)

MOST_WORDS = 1 << 30


class CountTables:
    def __init__(
        self, tables: Tables, space: Workspace, order: int, advance: Advance = lambda _: None
    ) -> None:
        """`advance` is told of the rows that have been read."""
        self.tables, self.space, self.order, self._advance = tables, space, order, advance
        # The least count in each table that has been read.
        self.least_counts: dict[int, int] = {}
        self._shared_ids: dict[str | None, Column] = {}
        words = _merged(tables, _other_words(tables, space, order))
        self.vocabulary = stored_vocabulary(space, words)
        self.bos, self.eos, self.unk = self.vocabulary.find(Strings.of([BOS, EOS, UNK])).tolist()

    def nodes(self) -> Iterator[Node]:
        """Each order's rows with their counts, and its offsets once the next has been yielded."""
        if not self.tables.manifest.whole:
            yield from self.assembled().levels
            return
        # Children add up to their parent, so only last words are read, and two orders held.
        yield (parent := self._unigrams().levels[0])
        for order in range(2, self.order + 1):
            (words,), counts = self._read(order)
            passed_on = mapped(lambda n, word: n * (word != self.eos), *parent.values, parent.words)
            parent.offsets = offsets_by_totals(self.space, passed_on, counts)
            if parent.offsets.at(parent.words.size) != words.size:
                raise self.inconsistent(order)
            del passed_on
            yield (parent := Node(words, [counts]))

    def assembled(self) -> Assembly:
        """From cut tables. A missing prefix stands in with a count of 0."""
        trie = self._unigrams()
        for order in range(2, self.order + 1):
            words, counts = self._read(order)
            trie.add(Listed(words, [counts]))
            if self.tables.manifest.closed and any(node.fillers for node in trie.levels):
                raise self.inconsistent(order)
        return trie

    def _unigrams(self) -> Assembly:
        (ids,), listed = self._read(1)
        counts = self.space.zeros(len(self.vocabulary.words), np.int64)
        for block in self.space.blocks(ids.size):
            counts[ids.read(*block)] = listed.read(*block)
        column = self.space.computed(of_array(counts), np.int64)
        return Assembly(self.space, column.size, [column], None)

    def _read(self, order: int) -> tuple[list[Column], Column]:
        """The words' ids and the counts. Of whole counts, only the last words."""
        names = word_columns(order)[-1 if self.tables.manifest.whole else 0 :]
        words, counts = [Column(self.space, np.int32) for _ in names], Column(self.space, np.int64)

        def read(group: Group) -> int:
            columns, (values,) = self.tables.read(group, names)
            for target, column in zip(words, columns, strict=True):
                target.put(group.start, self._ids(column.words, group).take(column.indices))
            counts.put(group.start, values)
            return group.rows

        for rows in self.space.map(
            read, self.tables.table_groups(f"ngrams{order}", self.space.workers)
        ):
            self._advance(rows)
        self.least_counts[order] = counts.least
        return words, counts

    def _ids(self, words: Strings, group: Group) -> I32:
        """Tables that are not spelled share long lists of words, so each is looked up once."""
        if (name := self.tables.shared_words(group)) in self._shared_ids:
            return self._shared_ids[name].read(0, len(words))
        if MISSING in (ids := self.vocabulary.find(words)):
            raise self.inconsistent(len(group.first))
        if name is not None:
            self._shared_ids[name] = self.space.stored([ids], np.int32)
        return ids

    def inconsistent(self, order: int) -> TallygramError:
        name = display_name(self.tables.folder)
        return TallygramError(
            f"the {order}-grams of {name} do not agree with its other tables; "
            f"`tallygram verify {name}` names the damaged file"
        )


def _other_words(tables: Tables, space: Workspace, top: int) -> Strings:
    """The markers, and any words that are in longer n-grams but have no rows of their own."""
    others = Interner([BOS, EOS, UNK])

    def unknown(group: Group) -> Strings:
        columns, _ = tables.read(group, word_columns(len(group.first)), [])
        words = Strings.joined([column.words for column in columns])
        return words.take(np.flatnonzero(known.find(words) == MISSING))

    if not tables.manifest.closed:
        known = stored_vocabulary(space, (words for words, _ in unigrams(tables)))
        for order in range(2, top + 1):
            for words in space.map(unknown, tables.table_groups(f"ngrams{order}")):
                others.add(words)
                if others.nbytes > space.budget.usable // 3:  # sorting them takes the rest
                    raise TallygramError(
                        f"over {others.size:,} words are in longer n-grams but not in the "
                        "unigrams; import their unigrams too, or give more --memory"
                    )
    return sort_words(others.words)[0]


def _merged(tables: Tables, others: Strings) -> Iterator[Strings]:
    """The unigrams and the `others`, all in byte order."""
    done = 0
    for words, _ in unigrams(tables):
        end = bisect_right(range(len(others)), words.raw(len(words) - 1), key=others.raw)
        yield unite([words, others.slice(done, end)])[0] if end > done else words
        done = end
    yield others.slice(done, len(others))


def stored_vocabulary(space: Workspace, batches: Iterator[Strings]) -> Vocabulary:
    """Index distinct words, on disk if they are many."""
    data, lengths = Column(space, np.uint8), Column(space, np.int64)
    for words in batches:
        data.put(data.size, words.data)
        lengths.put(lengths.size, np.diff(words.offsets))
    if lengths.size >= MOST_WORDS:
        raise TallygramError(f"a model holds under {MOST_WORDS:,} words; count with --min-count")
    totals = space.stored(running_totals(space.scan(lengths)), np.int64)
    offsets = totals.read_into(0, space.zeros(totals.size, np.int64))
    words = Strings(data.read_into(0, space.zeros(data.size, np.uint8)), offsets)
    return Vocabulary.of(words, space.zeros(slot_count(len(words)), np.int32))
