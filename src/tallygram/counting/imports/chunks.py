"""The first stage of an import: parses a chunk of lines into sorted runs, each of one order."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from tallygram.arrays import I64, exact_sum, offsets_of, ranges_of
from tallygram.counting.chunks import Chunk
from tallygram.counting.imports.selection import DROPPED, TAGGED, Selection, left_out
from tallygram.counting.runs import PART_BYTES, ROW_BYTES, Run, write_run
from tallygram.counting.scratch import Scratch
from tallygram.counting.sums import sum_rows
from tallygram.errors import TallygramError
from tallygram.files.paths import display_name
from tallygram.formats.counts.lines import PLAIN, YEARS, CountsLines, Entries, parse_lines
from tallygram.store.rows import Rows, too_large
from tallygram.text.inputs.passages import Passage
from tallygram.text.vocabulary import Interner, sort_words

# Runs of this many bytes' worth of rows still sort within the processor's cache.
_MOST_WEIGHT = 400 << 20
_TOTAL_LABELS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Importing:
    reader: CountsLines
    selection: Selection
    shape: int = PLAIN
    years: tuple[int, int] = (0, YEARS - 1)
    dated: bool = False


class Imported(TypedDict):
    runs: list[Run]
    tagged_runs: list[Run]
    orders: list[int]
    years: list[int]  # the first and the last of each run
    # Of the untagged unigrams, before any were left out.
    tokens: int
    punctuation: int
    left_out: dict[str, int]


def import_chunk(chunk: Chunk, importing: Importing, name: str, scratch: Scratch) -> Imported:
    collector = _Collector(importing, name, scratch)
    for passage in chunk.passages or importing.reader.read_each(chunk.extents):
        collector.add(passage)
    collector.flush()
    return collector.imported


class _Collector:
    def __init__(self, importing: Importing, name: str, scratch: Scratch) -> None:
        self.imported = Imported(
            runs=[], tagged_runs=[], orders=[], years=[], tokens=0, punctuation=0, left_out={}
        )
        self._importing, self._name, self._scratch = importing, name, scratch
        self._file_sum = "", 0
        self._reset()

    def _reset(self) -> None:
        self._interner, self._weight = Interner([""]), 0
        self._ids: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []
        self._counts: list[np.ndarray] = []
        self._entries: list[Entries] = []

    def add(self, passage: Passage) -> None:
        importing = self._importing
        for document in range(len(passage.documents)):
            one = replace(
                passage,
                documents=passage.documents.slice(document, document + 1),
                origins=[passage.origin(document)],
            )
            ngrams, entries, line_starts = parse_lines(one, importing.shape, importing.years)
            words, bounds = importing.reader.tokenizer.scan(ngrams)
            lengths, orders = np.diff(bounds), importing.reader.orders(one.origins[0].name)
            if len(bad := np.flatnonzero((lengths < orders.start) | (lengths >= orders.stop))):
                wanted = f"from 1 to {orders[-1]}" if len(orders) > 1 else orders.start
                raise TallygramError(
                    f"{one.origin(0, line_starts[bad[0]])}: an n-gram here must have {wanted} "
                    f"words, and this has {lengths[bad[0]]}"
                )
            self._ids.append(self._interner.add(words))
            self._lengths.append(lengths.astype(np.int8))
            self._counts.append(_totals(entries))
            if importing.shape == PLAIN and len(lengths):
                self._refuse_a_total_row(one, ngrams[len(ngrams) - 1], self._counts[-1])
            self._weight += ROW_BYTES * len(lengths) + 8 * len(words)
            if importing.dated:
                self._entries.append(entries)
                self._weight += (ROW_BYTES + PART_BYTES) * (len(entries.years) - len(lengths))
        if self._weight + 8 * self._interner.nbytes >= min(
            self._scratch.memory * 2 // 3, _MOST_WEIGHT
        ):
            self.flush()

    def _refuse_a_total_row(self, passage: Passage, last_ngram: str, counts: np.ndarray) -> None:
        name, (earlier_name, earlier) = passage.origins[0].name, self._file_sum
        total = exact_sum(counts) + earlier * (name == earlier_name)
        self._file_sum = name, total
        if last_ngram.strip(" :").lower() in _TOTAL_LABELS and total == 2 * int(counts[-1]):
            raise TallygramError(
                f"{display_name(name)} ends with {last_ngram!r} and the sum of the other counts, "
                "which looks like a spreadsheet's total; remove that row, "
                "or move it up if it is a word"
            )

    def flush(self) -> None:
        if not any(map(len, self._lengths)):
            return
        selected = self._importing.selection.apply(self._interner.words)
        tokens, lengths, counts = map(np.concatenate, (self._ids, self._lengths, self._counts))
        entries = _joined(self._entries) if self._entries else None
        self._reset()
        distinct = Interner()
        respelled = distinct.add(selected.words)
        words, ranks = sort_words(distinct.words)
        new_ids, starts, imported = ranks[respelled], offsets_of(lengths), self.imported
        for order in range(int(lengths.min()), int(lengths.max()) + 1):
            lines = np.flatnonzero(lengths == order)
            firsts, kinds = starts.take(lines), np.zeros(len(lines), np.uint8)
            for position in range(order) if selected.kinds.any() else ():
                kinds |= selected.kinds.take(tokens[position:].take(firsts))
            rows = Rows.of_lines(words, order, tokens, firsts, new_ids, counts.take(lines))
            if order == 1:
                imported["tokens"] += exact_sum(rows.counts[kinds & TAGGED == 0])
                imported["punctuation"] += exact_sum(
                    rows.counts[selected.is_punctuation[tokens[firsts]]]
                )
            imported["left_out"] = left_out(kinds) + Counter(imported["left_out"])
            if (kinds & DROPPED == 0).any():
                imported["orders"] = sorted({*imported["orders"], order})
            for runs, kind in (imported["runs"], 0), (imported["tagged_runs"], TAGGED):
                if len(kept := rows.where(kinds == kind)):
                    kept = _by_year(kept, lines[kinds == kind], entries) if entries else kept
                    runs.append(self._written(kept))

    def _written(self, rows: Rows) -> Run:
        imported, scratch = self.imported, self._scratch
        if rows.parts:
            imported["years"] += [int(rows.parts.numbers.min()), int(rows.parts.numbers.max())]
        number = len(imported["runs"]) + len(imported["tagged_runs"])
        rows = rows if rows.is_summed() else sum_rows(rows, scratch)
        return write_run(f"{scratch.folder}/{self._name}-{number}.run", rows)


def _totals(entries: Entries) -> I64:
    """The count of each line, over all its years."""
    if len(entries.counts) == len(entries.offsets) - 1:
        return entries.counts
    if np.add.reduceat(entries.counts, entries.offsets[:-1], dtype=float).max() >= 2.0**63:
        raise too_large()
    return np.add.reduceat(entries.counts, entries.offsets[:-1])


def _joined(many: list[Entries]) -> Entries:
    offsets, *columns = zip(*many, strict=True)
    sizes = np.concatenate([*map(np.diff, offsets)])
    return Entries(offsets_of(sizes), *map(np.concatenate, columns))


def _by_year(rows: Rows, lines: I64, entries: Entries) -> Rows:
    """A row for each year of these lines. They are sorted first, while they are still few."""
    order = rows.sorting()
    starts, ends = entries.offsets[lines[order]], entries.offsets[lines[order] + 1]
    chosen = ranges_of(starts, ends - starts)
    keys = rows.keys.take(order, axis=1).repeat(ends - starts, axis=1)
    dated = Rows(rows.words, rows.packing, keys, entries.counts.take(chosen))
    return dated.in_parts(entries.years.take(chosen), entries.volumes.take(chosen))
