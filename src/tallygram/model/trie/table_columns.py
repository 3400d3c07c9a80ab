"""A store's tables in; out, a vocabulary, and each table as columns of word ids and of numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tallygram.errors import TallygramError
from tallygram.model.trie.families import offsets_by_totals, running_totals
from tallygram.runtime.columns import Column, Readable, Workspace, mapped
from tallygram.runtime.files import display_name
from tallygram.runtime.progress import Advance
from tallygram.store.tables import Group, Tables, word_columns
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import EOS, MISSING, Vocabulary, slot_count

MOST_WORDS = 1 << 30


@dataclass
class TableColumns:
    tables: Tables
    space: Workspace
    vocabulary: Vocabulary
    # Is told of the rows that have been read.
    advance: Advance = lambda _: None

    def read(self, order: int, numbers: Sequence[str] = ("count",)) -> tuple[list[Column], ...]:
        """Of whole counts, only the last words, since `offsets` needs no others."""
        names = word_columns(order)[-1 if self.tables.manifest.whole else 0 :]
        words = [Column(self.space, np.int32) for _ in names]
        values = [Column(self.space, np.int64) for _ in numbers]

        def read_group(group: Group) -> int:
            columns, blocks = self.tables.read(group, names, numbers)
            for target, column in zip(words, columns, strict=True):
                ids = self.vocabulary.find(column.words)
                if len(ids) and ids.min() == MISSING:
                    raise self.inconsistent(order)
                target.put(group.start, ids.take(column.indices))
            for target, block in zip(values, blocks, strict=True):
                target.put(group.start, block)
            return group.rows

        for rows in self.space.map(read_group, self.tables.table_groups(f"ngrams{order}")):
            self.advance(rows)
        return words, values

    def offsets(self, words: Readable, counts: Readable, order: int, longer: Readable) -> Column:
        """In whole counts, a row's count is the sum of its children's, of the `longer` ones."""
        eos = self.vocabulary.find(Strings.of([EOS]))[0]
        passed_on = mapped(lambda count, word: count * (word != eos), counts, words)
        offsets = offsets_by_totals(self.space, passed_on, longer)
        if offsets.at(words.size) != longer.size:
            raise self.inconsistent(order)
        return offsets

    def inconsistent(self, order: int) -> TallygramError:
        name = display_name(self.tables.folder)
        return TallygramError(
            f"the {order}-grams of {name} do not agree with its other tables; "
            f"`tallygram verify {name}` names the damaged file"
        )


def stored_vocabulary(space: Workspace, batches: Iterator[Strings]) -> Vocabulary:
    """Index distinct words, on disk if they are many."""
    data, lengths = Column(space, np.uint8), Column(space, np.int64)
    for words in batches:
        data.put(data.size, words.data)
        lengths.put(lengths.size, np.diff(words.offsets))
    if lengths.size >= MOST_WORDS:
        raise TallygramError(f"a model holds under {MOST_WORDS:,} words; count with --min-count")
    offsets, done = space.zeros(lengths.size + 1, np.int64), 0
    for totals in running_totals(space.scan(lengths)):
        offsets[done : done + len(totals)] = totals
        done += len(totals)
    words = Strings(data.read_into(0, space.zeros(data.size, np.uint8)), offsets)
    return Vocabulary.of(words, space.zeros(slot_count(len(words)), np.int32))
