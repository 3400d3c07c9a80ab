"""Writes the finished rows of one key range as a file of each of the store's tables."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from tallygram.arrays import I32, I64, Out, exact_sum
from tallygram.counting.numbered_tables import write_numbered, write_words
from tallygram.counting.scratch import ArrayFile, mapped_arrays
from tallygram.counting.wholeness import weights_of
from tallygram.kernels.jit import kernel
from tallygram.store.parts import TAGGED, TOTALS, Scheme
from tallygram.store.rows import Rows
from tallygram.store.tables import are_words
from tallygram.store.writer import write_table
from tallygram.text.strings import Strings, as_arrow
from tallygram.text.vocabulary import BOS, EOS, MISSING

# In place of an order, in the totals by year.
VOLUMES, WORDS = 0, -1


@dataclass(frozen=True)
class Output:
    """Where and how the tables are written."""

    folder: str
    generation: str
    orders: list[int]
    # Runs hold the longest n-gram at each position, which counts towards all its prefixes.
    prefix_sums: bool
    min_count: int = 1
    scheme: Scheme = TOTALS
    has_volumes: bool = True
    # For parts that are listed, this may give each one's year, or -1.
    years: ArrayFile | None = None
    non_words: tuple[str, ...] = (BOS, EOS)
    # Whether they are written as Parquet, and the folder for any `NumberedTables`.
    is_spelled: bool = True
    ids_folder: str | None = None
    # Whether to find the weights by which `wholeness.py` tells if the counts are whole.
    is_weighed: bool = False


class Written(TypedDict):
    files: list[dict[str, Any]]
    sums: dict[str, int]
    totals: dict[str, int]
    markers: list[str]  # those among the rows' words
    cut_rows: int
    # Lines of (order, year, count).
    year_totals: list[list[int]]
    # Lines of an order and its weights.
    weights: list[list[int]]


def write_tables(
    tables: Iterable[Rows], number: int, output: Output, shares_words: bool = False
) -> Written:
    """Range 0 writes its files even if they are empty, so that every table has one.

    With `shares_words`, every range has the same list of words.
    """
    written = Written(
        files=[], sums={}, totals={}, markers=[], cut_rows=0, year_totals=[], weights=[]
    )
    scheme, ids_folder, owner = output.scheme, output.ids_folder, 0 if shares_words else number
    words_path = f"words-{output.orders[0]}-{owner}-{output.generation}"

    def write(name: str, rows: Rows, **columns: Any) -> None:
        if len(rows) or number == 0:
            path = f"{name}{rows.packing.order}/part-{number:06}-{output.generation}.parquet"
            if ids_folder and name == TOTALS.table:
                file = write_numbered(ids_folder, path, rows, words_path)
            if output.is_spelled:
                file = write_table(output.folder, path, rows, columns)
            written["files"].append(asdict(file))
            written["sums"][file.table] = exact_sum(rows.counts)

    for rows in tables:
        order = rows.packing.order
        if ids_folder and (number, order) == (owner, output.orders[0]):
            write_words(f"{ids_folder}/{words_path}", rows)
        bos, eos = _id_of(BOS, rows.words), _id_of(EOS, rows.words)
        written["markers"] = [m for m, word in ((BOS, bos), (EOS, eos)) if word != MISSING]
        ngrams = rows.summed(order) if rows.parts else rows
        if order == 1:
            written["totals"] = _totals(ngrams, bos, output.non_words)
        if rows.parts and len(rows) and (output.years or not scheme.is_listed):
            written["year_totals"] += _year_totals(rows, bos, eos, output)
        if output.min_count > 1:
            is_kept = ngrams.counts >= output.min_count
            if order == 1:
                is_kept |= np.isin(ngrams.ids(0), [bos, eos])
            written["cut_rows"] += len(ngrams) - int(np.count_nonzero(is_kept))
            if rows.parts:
                rows = rows.where(is_kept[rows.ngram_numbers()])
            ngrams = ngrams.where(is_kept)
        if scheme != TAGGED:
            write("ngrams", ngrams, count=as_arrow(ngrams.counts))
            if output.is_weighed:
                written["weights"].append([order, *weights_of(ngrams, bos, eos)])
        if rows.parts and scheme.key and output.is_spelled:
            columns = {scheme.key: as_arrow(rows.parts.numbers), "count": as_arrow(rows.counts)}
            if scheme.documents:
                known, unknown = as_arrow(rows.parts.documents), pa.nulls(len(rows), pa.int64())
                columns[scheme.documents] = known if output.has_volumes else unknown
            # A query for common n-grams can then pass over the others' rows without a join.
            if scheme.is_listed:
                columns["total"] = as_arrow(ngrams.counts.take(rows.ngram_numbers()))
            write(scheme.table, rows, **columns)
    return written


def _id_of(word: str, words: Strings) -> int:
    place = bisect_left(range(len(words)), word.encode(), key=words.raw)
    return place if place < len(words) and words[place] == word else MISSING


def _totals(unigrams: Rows, bos: int, non_words: tuple[str, ...]) -> dict[str, int]:
    ids = unigrams.ids(0)
    return {
        "words": exact_sum(unigrams.counts[are_words(unigrams.words.take(ids), non_words)]),
        "tokens": exact_sum(unigrams.counts),
        "sentences": exact_sum(unigrams.counts[ids == bos]),
    }


def _year_totals(rows: Rows, bos: int, eos: int, output: Output) -> list[list[int]]:
    """The markers do not count as unigrams."""
    assert rows.parts is not None
    (parts, documents), order, counts = rows.parts, rows.packing.order, rows.counts
    if output.years:
        parts = mapped_arrays(output.years)[0].take(parts)
    totals = np.zeros((3, parts.max() + 2), np.int64)  # the last place is for the year -1
    if order == 1:
        ids = rows.ids(0)
        counts = counts * ((ids != bos) & (ids != eos))
        _add_to_parts(parts, documents * (ids == bos), totals[0])
        words = rows.words.take(rows.summed(1).ids(0))
        is_word = are_words(words, output.non_words).take(rows.ngram_numbers())
        _add_to_parts(parts, counts * is_word, totals[1])
    _add_to_parts(parts, counts, totals[2])
    return [
        [n, part, total]
        for n, sums in zip((VOLUMES, WORDS, order), totals[:, :-1].tolist(), strict=True)
        for part, total in enumerate(sums)
        if total
    ]


@kernel
def _add_to_parts(parts: I32, values: I64, totals: Out[I64]) -> None:
    """Row i has `values[i]` in part `parts[i]`, and `totals` has a place for each part."""
    for row in range(len(parts)):
        totals[parts[row]] += values[row]
