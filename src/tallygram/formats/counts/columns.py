"""Chooses a table's columns of words and of counts, and writes them as `ngram TAB count` lines."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.formats.counts.writer import joined
from tallygram.store.rows import MAX_ORDER
from tallygram.store.tables import word_columns
from tallygram.text.inputs import parquet_rows, records
from tallygram.text.inputs.passages import Passage
from tallygram.text.inputs.utf8 import Encoding, Origin
from tallygram.text.strings import Strings, as_numpy

_COUNT_NAMES = "count counts freq frequency match_count total count_star() count(1)"
_NGRAM_NAMES = "ngram n-gram phrase word token text ngrams words tokens"
is_count = re.compile(r"\s*-?\d[\d.]*(?:[eE]\+?\d+)?\s*").fullmatch


class Columns(NamedTuple):
    """Those that the user named, each by its name or its number from 1."""

    words: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()

    @classmethod
    def of(cls, ngram: str | int | Sequence[str | int] | None, count: str | int | None) -> Self:
        listed = ngram if isinstance(ngram, list | tuple) else [] if ngram is None else [ngram]
        return cls(tuple(map(str, listed)), () if count is None else (str(count),))

    def among(self, names: Sequence[str]) -> list[int]:
        """The places of the words and then of the count, or none."""

        def place(name: str) -> int | None:
            if name.isdecimal() and 0 < int(name) <= len(names):
                return int(name) - 1
            return names.index(found) if (found := records.match_column(name, names)) else None

        def places(choices: Sequence[str]) -> list[int]:
            return [found for found in map(place, choices) if found is not None]

        asked = [
            one for name in self.words for one in ([name] if places([name]) else name.split(","))
        ]
        words = places(asked or word_columns(MAX_ORDER))
        if not asked:
            words = words or places(_NGRAM_NAMES.split())[:1]
        counts = [n for n in places(self.counts or _COUNT_NAMES.split()) if n not in words][:1]
        if len(names) == 2 and any(self) and len(words + counts) == 1:
            other = [1 - (words + counts)[0]]
            words, counts = words or other * (not asked), counts or other * (not self.counts)
        return words + counts if words and counts and len(words) >= len(asked) else []

    def required(self, names: Sequence[str], file: str) -> list[int]:
        if chosen := self.among(names):
            return chosen
        found = ", ".join(map(repr, names[:20]))[:200]
        if any(self):
            raise TallygramError(
                f"{display_name(file)} has {found}; give both --ngram-column and --count-column, "
                "each as one of those names or as a number from 1"
            )
        raise TallygramError(
            f"{display_name(file)} must be lines of an n-gram, a tab and a count, or a table with "
            f"a count column and either ngram or w1, w2, ...; it has {found}. Choose columns by "
            "name or number, as in --ngram-column 1,2 --count-column 3"
        )


def word_text(column: Any, name: str, origin: Origin, encoding: Encoding) -> Any:
    """A column of n-grams, as text or as lists of tokens, made text."""
    if not hasattr(column, "value_lengths"):
        return parquet_rows.text_column(column, name, origin, encoding)
    tokens = parquet_rows.text_column(column.flatten(), name, origin, encoding).fill_null("")
    sizes = as_numpy(column.value_lengths().fill_null(0))
    spelled, ends = Strings.of_arrow(tokens), np.cumsum(sizes, dtype=np.int64)
    if len(bad := np.flatnonzero(spelled.matching(r"^$|[\x00\t\n\r ]"))):
        raise TallygramError(
            f"{origin.after(int(ends.searchsorted(bad[0], 'right')))}: the token "
            f"{spelled[bad[0]][:80]!r} is empty or holds white space; drop it, or spell it with _"
        )
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), tokens)
    return pc.binary_join(lists, Strings.of([" "]).arrow()[0])


def as_lines(columns: list[Any], origin: Origin) -> Passage:
    """The last column has the counts. What is wrong in a row is left for the parser to refuse."""
    *words, counts = columns
    if pa.types.is_floating(counts.type) and _are_whole(counts):
        counts = counts.cast(pa.decimal256(50, 0), safe=False)  # else spelled like 1e+15
    try:
        *words, counts = (_text(column) for column in [*words, counts])
    except pa.ArrowException:
        raise TallygramError(f"{display_name(origin.name)}: its counts are not numbers") from None
    cells = [joined(words, " "), pc.utf8_trim_whitespace(counts)]
    lines = Strings.of_arrow(joined([joined(cells, "\t"), ""], "\n"))
    text = np.where((lines.data == ord("\n")) | (lines.data == ord("\r")), ord("\t"), lines.data)
    text[lines.offsets[1:] - 1] = ord("\n")
    return Passage(Strings(text, lines.offsets[[0, -1]]), [origin], has_line_records=True)


def _are_whole(numbers: Any) -> bool:
    values = as_numpy(numbers.cast(pa.float64()).fill_null(0))
    return bool(((np.floor(values) == values) & (np.abs(values) < 2.0**64)).all())


def _text(column: Any) -> Any:
    text = column.cast(pa.large_string())
    return text.fill_null("") if text.null_count else text
