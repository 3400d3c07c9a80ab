"""Turns a store back into runs, so that appending and merging are the same job as counting."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tallygram.counting.jobs import Job, Task
from tallygram.counting.runs import Run, write_run
from tallygram.counting.scratch import ArrayFile, Scratch, mapped_arrays
from tallygram.counting.sums import sum_rows
from tallygram.store.manifest import TableFile
from tallygram.store.parts import Scheme
from tallygram.store.rows import Rows
from tallygram.store.tables import Group, Tables, word_columns
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, Interner, sort_words

# Neighbouring row groups are read into one run, which spares a file and a vocabulary for each.
_RUN_ROWS = 1 << 18
# Gives each word the one that is to stand for it. Rows that become equal are summed.
Renamed = Callable[[Strings], Strings] | None


class _StoreFile(NamedTuple):
    """What one task reads, and the name of what it writes."""

    tables: Tables
    file: TableFile
    name: str
    scratch: Scratch
    renamed: Renamed

    def written(self, rows: Rows, number: int | str) -> Run:
        return write_run(f"{self.scratch.folder}/{self.name}-{number}.run", rows)


def whole_store_runs(
    job: Job, stores: Sequence[Tables], order: int, renamed: Renamed = None
) -> list[Run]:
    """The longest n-gram at each position, as if the text had just been counted.

    Those are the rows of the top order, and the shorter ones that end a sentence. Each of these
    is the tail of a top row or of a whole short sentence, so little else need be read.
    """
    tasks = [
        Task(source.name, partial(_file_runs, source, order), source.file.rows)
        for _, source in _files(job, stores, "ngrams", range(min(order, 2), order + 1), renamed)
        if len(first := source.file.first) == order or first[:1] <= [BOS] <= source.file.last[:1]
    ]
    results = job.run("Reading counts", tasks)
    return [run for kind in zip(*results, strict=True) for runs in kind for run in runs]


def _file_runs(source: _StoreFile, order: int) -> tuple[list[Run], list[Run]]:
    tops: list[Run] = []
    length = len(source.file.first)
    tails: list[Rows] = []
    for words, ids, (counts,) in _read_file(source, ["count"]):
        bos, eos = (bisect_left(range(len(words)), m.encode(), key=words.raw) for m in (BOS, EOS))
        if length == order:
            rows = Rows.of_ids(words, order, ids, counts)
            tops.append(source.written(_resorted(rows) if source.renamed else rows, len(tops)))
        ends = np.flatnonzero((ids[-1] == eos) & ((ids[0] == bos) | (length == order)))
        tails += _tails(words, [column[ends] for column in ids], counts[ends], order)
    if not any(map(len, tails)):
        return tops, []
    return tops, [source.written(sum_rows(Rows.joined(tails), source.scratch), "tails")]


def _resorted(rows: Rows) -> Rows:
    """`sum_rows` on a large row group, beside the columns just read, would pass a small budget."""
    return rows.take(rows.sorting()).summed(rows.packing.order)


def _tails(words: Strings, ids: list[np.ndarray], counts: np.ndarray, order: int) -> Iterator[Rows]:
    for start in range(len(ids) == order, len(ids)):
        yield Rows.of_ids(words, order, ids[start:], counts)


def table_runs(
    job: Job,
    stores: Sequence[Tables],
    scheme: Scheme,
    order: int,
    numbers: Sequence[ArrayFile] = (),
    as_totals: bool = False,
    renamed: Renamed = None,
) -> list[Run]:
    """The rows of the tables of one scheme.

    `numbers` has, for each store, the new number of each part, or -1 to leave it out.
    """
    tasks = []
    for index, source in _files(job, stores, scheme.table, range(1, order + 1), renamed):
        call = partial(_plain_runs, source, scheme, numbers[index] if numbers else None, as_totals)
        tasks.append(Task(source.name, call, source.file.rows))
    return [run for runs in job.run("Reading counts", tasks) for run in runs]


def _plain_runs(
    source: _StoreFile, scheme: Scheme, new: ArrayFile | None, as_totals: bool
) -> list[Run]:
    runs, order = list[Run](), len(source.file.first)
    for words, ids, (counts, *parts) in _read_file(source, ["count", *scheme.columns]):
        rows = Rows.of_ids(words, order, ids, counts)
        if new:
            parts[0] = mapped_arrays(new)[0].take(parts[0])
        if as_totals:
            rows = rows.where(parts[0] >= 0).summed(order)
        elif parts:
            rows = rows.in_parts(parts[0], parts[1] if parts[1:] else np.ones_like(counts))
            if new and not rows.is_summed():
                rows = sum_rows(rows, source.scratch)
        elif source.renamed:
            rows = _resorted(rows)
        if len(rows):
            runs.append(source.written(rows, len(runs)))
    return runs


def _read_file(
    source: _StoreFile, numbers: list[str]
) -> Iterator[tuple[Strings, list[np.ndarray], list[np.ndarray]]]:
    """For each stretch of rows: its sorted words, each column's ids among them, and the numbers."""
    tables, file, _, _, renamed = source
    names = word_columns(len(file.first))

    # A function, so that its working copies are freed before the caller makes its own.
    def stretch(groups: Iterator[Group]) -> tuple[Strings, list[np.ndarray], list[np.ndarray]]:
        interner, read = Interner(["", BOS, EOS]), []
        for group in groups:
            columns, values = tables.read(group, names, numbers)
            spelled = [renamed(c.words) if renamed else c.words for c in columns]
            read.append(
                [interner.add(w).take(c.indices) for w, c in zip(spelled, columns, strict=True)]
                + values
            )
        words, ranks = sort_words(interner.words)
        joined = [np.concatenate(column) for column in zip(*read, strict=True)]
        return words, [ranks.take(ids) for ids in joined[: len(names)]], joined[len(names) :]

    for _, groups in groupby(tables.groups(file), lambda group: group.start // _RUN_ROWS):
        yield stretch(groups)


def _files(
    job: Job, stores: Sequence[Tables], kind: str, orders: range, renamed: Renamed
) -> Iterator[tuple[int, _StoreFile]]:
    """Each file of these tables, with its store's number."""
    for index, tables in enumerate(stores):
        # Without its long lists, the manifest is small enough to send with every task.
        short = replace(tables.manifest, files=[], year_totals=[], year_words=[], google=None)
        bare = replace(tables, manifest=short)
        for table in (f"{kind}{order}" for order in orders):
            for number, file in enumerate(tables.manifest.table(table)):
                name = f"store-{index}-{table}-{number}"
                yield index, _StoreFile(bare, file, name, job.scratch, renamed)
