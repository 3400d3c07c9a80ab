"""Turns a store back into runs, so that appending and merging are the same job as counting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tallygram.counting.aggregation import Chain
from tallygram.counting.jobs import Job, Task
from tallygram.counting.runs import Run, write_run
from tallygram.counting.summing import Scratch, sum_rows
from tallygram.store.manifest import TableFile
from tallygram.store.rows import Rows
from tallygram.store.tables import Tables, word_columns
from tallygram.text.strings import Strings
from tallygram.text.vocabulary import BOS, EOS, Interner, sort_words


def whole_store_runs(job: Job, stores: Sequence[Tables], order: int) -> list[Chain]:
    """The longest n-gram at each position, as if the text had just been counted.

    Those are the rows of the top order, and the shorter ones that end a sentence. Each of these
    is the tail of a top row or of a whole short sentence, so little else need be read.
    """
    tasks, owners = [], []
    for index, tables in enumerate(stores):
        # Without its list of files, the manifest is small enough to send with every task.
        bare = replace(tables, manifest=replace(tables.manifest, files=[]))
        for length in range(min(order, 2), order + 1):
            for number, file in enumerate(tables.manifest.table(f"ngrams{length}")):
                if length == order or file.first[:1] <= [BOS] <= file.last[:1]:
                    name = f"store-{index}-{length}-{number}"
                    call = partial(_file_runs, bare, file, length, order, name, job.scratch)
                    tasks.append(Task(name, call, file.rows))
                    owners.append(index)
    tops: list[Chain] = [[] for _ in stores]
    tails: list[Chain] = []
    results = job.run("Reading counts", tasks, sum(task.work for task in tasks))
    for owner, (top, tail) in zip(owners, results, strict=True):
        tops[owner] += top
        tails += [[run] for run in tail]
    return tops + tails


def _file_runs(
    tables: Tables, file: TableFile, length: int, order: int, name: str, scratch: Scratch
) -> tuple[list[Run], list[Run]]:
    tops: list[Run] = []
    tails: list[Rows] = []
    for group in tables.groups(file):
        columns, (counts,) = tables.read(group, word_columns(length))
        interner = Interner(["", BOS, EOS])
        interned = [interner.add(column.words) for column in columns]
        words, ranks = sort_words(interner.words)
        ids = [
            ranks[new].take(column.indices) for new, column in zip(interned, columns, strict=True)
        ]
        if length == order:
            path = f"{scratch.folder}/{name}-{group.number}.run"
            tops.append(write_run(path, Rows.of_ids(words, order, ids, counts)))
        ends = np.flatnonzero((ids[-1] == ranks[2]) & ((ids[0] == ranks[1]) | (length == order)))
        tails += _tails(words, [column[ends] for column in ids], counts[ends], order)
    if not any(map(len, tails)):
        return tops, []
    return tops, [write_run(f"{scratch.folder}/{name}.run", sum_rows(tails, order, scratch))]


def _tails(words: Strings, ids: list[np.ndarray], counts: np.ndarray, order: int) -> Iterator[Rows]:
    for start in range(len(ids) == order, len(ids)):
        yield Rows.of_ids(words, order, ids[start:], counts)
