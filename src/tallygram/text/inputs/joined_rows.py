"""Makes one text of the rows that agree in some columns, as in a table with a word to a row."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tallygram.arrays import I64, offsets_of
from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.libraries import pa
from tallygram.text.inputs.metadata import as_cells
from tallygram.text.inputs.records import match_column
from tallygram.text.inputs.text_rows import TextRows
from tallygram.text.strings import Strings

_WORD = re.compile(r"(?!</?s>(?:\s|$))(?<![^\0\t\n\r ])[^\0\t\n\r ]+")


def all_rows(batches: Iterable[TextRows]) -> Iterator[TextRows]:
    """As one batch, since the rows of a text may lie anywhere."""
    if held := list(batches):
        others = {name: pa.concat_arrays([b.others[name] for b in held]) for name in held[0].others}
        yield TextRows(Strings.joined([batch.texts for batch in held]), others)


class JoinedRows(NamedTuple):
    texts: Strings
    # The rows in the order of the texts, and where each starts among their letters.
    rows: I64
    starts: I64

    @classmethod
    def of(cls, table: TextRows, columns: str, path: str) -> "JoinedRows":
        """`columns` has commas between its names."""
        found, keys = [*table.others], []
        for wanted in [columns] if match_column(columns, found) else columns.split(","):
            if (name := match_column(wanted.strip(), found)) is None:
                raise TallygramError(
                    f"{display_name(path)} has no column {wanted!r} to join rows by; beside its "
                    f"text it has {', '.join(map(repr, found[:30])) or 'none'}"
                )
            keys.append(as_cells(table.others[name]))
        groups: dict[Any, list[int]] = {}
        for row, key in enumerate(zip(*keys, strict=True)):
            groups.setdefault(key, []).append(row)
        words = list(map(_WORD.findall, table.texts.tolist()))
        texts = (" ".join(word for row in rows for word in words[row]) for rows in groups.values())
        order = [row for rows in groups.values() for row in rows]
        sizes = [sum(map(len, words[row])) for row in order]
        return cls(Strings.of(texts), np.array(order, np.int64), offsets_of(sizes))

    def by_row(self, columns: list[Any]) -> tuple[I64, list[Any]]:
        """Each word's row, and the columns in the rows' order. The third has the texts' words."""
        starts = offsets_of([len(word) for word in columns[2].tolist()])[:-1]
        owners = self.rows[self.starts.searchsorted(starts, "right") - 1]
        order = owners.argsort(kind="stable")
        return owners[order], [column.take(order) for column in columns]
