"""Tells whether imported counts are whole: whether every n-gram's count is the sum both of its
continuations and of the n-grams that end in it.

Comparing a hash-weighted sum of each side needs one pass and no memory, where a join would need
both. Two unequal tables agree by chance about once in 2**31.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow.parquet as pq

from tallygram.counting.aggregation import Aggregated
from tallygram.counting.jobs import Job, Task
from tallygram.files.paths import open_raw
from tallygram.store.tables import word_columns
from tallygram.text.strings import Strings, as_numpy
from tallygram.text.vocabulary import BOS, EOS, Vocabulary, hashes_of


def is_whole(job: Job, tables: Aggregated, orders: list[int]) -> bool:
    if not tables.has_markers or orders != list(range(1, len(orders) + 1)):
        return False
    sums = [tables.sums[f"ngrams{order}"] for order in orders]
    if len(sums) > 1 and sums[0] - sums[1] != tables.totals["sentences"]:
        return False
    files = [file for file in tables.files if file.table.startswith("ngrams") and file.rows]
    tasks = [
        Task(
            f"whole-{file.path}",
            partial(_weigh, f"{job.staging}/{file.path}", len(file.first)),
            file.rows,
        )
        for file in files
    ]
    sides = {order: np.zeros(5, np.uint64) for order in orders}
    results = job.run("Checking", tasks)
    for file, weights in zip(files, results, strict=True):
        sides[len(file.first)] += np.array(weights, np.uint64)
    agree = all((sides[a][:2] == sides[b][2:4]).all() for a, b in pairwise(orders))
    return agree and not any(side[4] for side in sides.values())


def _weigh(path: str, order: int) -> list[int]:
    """Sums for the rows that can go on, those that can be preceded, prefixes and suffixes; and
    the number of rows with a marker out of place."""
    markers, sums = Vocabulary.of(Strings.of([BOS, EOS])), np.zeros(5, np.uint64)
    with open_raw(path) as file:
        parquet = pq.ParquetFile(file, read_dictionary=word_columns(order), pre_buffer=False)
        for group in range(parquet.num_row_groups):
            table = parquet.read_row_group(group, use_threads=False).combine_chunks()
            counts, hashes, kinds = as_numpy(table["count"]).view(np.uint64), [], []
            for column in (table[name].chunk(0) for name in word_columns(order)):
                words, indices = Strings.of_arrow(column.dictionary), as_numpy(column.indices)
                hashes.append(hashes_of(words).view(np.uint32).take(indices))
                kinds.append(markers.find(words).astype(np.int8).take(indices))
            whole, prefix, suffix = (
                _hashed(part, len(counts)) * counts for part in (hashes, hashes[:-1], hashes[1:])
            )
            misplaced = sum(np.count_nonzero((a == 1) | (b == 0)) for a, b in pairwise(kinds))
            terms = whole[kinds[-1] != 1], whole[kinds[0] != 0], prefix, suffix
            sums += np.array([*(int(term.sum()) for term in terms), int(misplaced)], np.uint64)
    return sums.tolist()


def _hashed(columns: list[np.ndarray], rows: int) -> np.ndarray:
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes += column
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes | np.uint64(1)
