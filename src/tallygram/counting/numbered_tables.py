"""Tables of whole counts for a build, which is spared spelling them and finding their ids again.

A file has what a trie needs of a key range's rows: the id of each one's last word, and its count.
The ids are of a list of words that all the orders of a range share, or all the slices of one run.
Each file has the name of the Parquet file that it stands for, so one manifest describes both.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tallygram.arrays import I64
from tallygram.columns.packed_numbers import packed, unpack
from tallygram.files.outputs import replacing
from tallygram.store.manifest import TableFile
from tallygram.store.rows import Rows
from tallygram.store.tables import Group, Tables, WordColumn
from tallygram.text.strings import Strings


def write_words(path: str, rows: Rows) -> None:
    words = rows.words.slice(1, len(rows.words))  # without the padding
    _saved(path, words.data, words.offsets)


def write_numbered(folder: str, path: str, rows: Rows, words_path: str) -> TableFile:
    ids, counts = packed(rows.ids(rows.packing.order - 1))[0], packed(rows.counts)[0]
    size = _saved(f"{folder}/{path}", np.array(words_path), ids, counts)
    first, last = (rows.key(0), rows.key(len(rows) - 1)) if len(rows) else ([], [])
    return TableFile(path, len(rows), size, 0, first, last)


def _saved(path: str, *arrays: np.ndarray) -> int:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with replacing(path) as file:
        for array in arrays:
            np.save(file, array)
        return file.tell()


@dataclass(frozen=True)
class NumberedTables(Tables):
    """Only each table's last word and its count can be read."""

    _latest_words: dict[str, Strings] = field(default_factory=dict, compare=False)

    @property
    def is_complete(self) -> bool:
        """Not so if some of the counting was done by a run that wanted only a store."""
        tables = (self.manifest.table(f"ngrams{order}") for order in self.manifest.orders)
        return all(os.path.isfile(self.path(file)) for table in tables for file in table)

    def groups(self, file: TableFile, start: int = 0) -> list[Group]:
        return [Group(file, 0, start, file.rows, file.first)] if file.rows else []

    def read(
        self, group: Group, words: Sequence[str], numbers: Sequence[str] = ("count",)
    ) -> tuple[list[WordColumn], list[I64]]:
        assert [*words, *numbers] == [f"w{len(group.first)}", "count"]
        ids, counts = np.empty(group.rows, np.int32), np.empty(group.rows, np.int64)
        with open(self.path(group.file), "rb") as file:
            name = np.load(file).item()
            unpack(np.load(file), counts.dtype, 0, ids, less=1)
            unpack(np.load(file), counts.dtype, 0, counts)
        return [WordColumn(self._words(name), ids)], [counts]

    def shared_words(self, group: Group) -> str:
        with open(self.path(group.file), "rb") as file:
            return str(np.load(file).item())

    def _words(self, path: str) -> Strings:
        if (words := self._latest_words.get(path)) is None:
            with open(f"{self.folder}/{path}", "rb") as file:
                words = Strings(np.load(file), np.load(file))
            self._latest_words.clear()
            words = self._latest_words.setdefault(path, words)
        return words
