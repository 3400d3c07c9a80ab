"""Tells whether imported counts are whole: whether every n-gram's count is the sum both of its
continuations and of the n-grams that end in it.

Comparing a hash-weighted sum of each side needs one pass and no memory, where a join would need
both. Two unequal tables agree by chance about once in 2**48.
"""

from functools import partial
from itertools import pairwise

from tallygram.counting.aggregation import Aggregated
from tallygram.counting.jobs import Job, Task
from tallygram.runtime.files import open_raw
from tallygram.store.tables import word_columns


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
    sides = {order: [0] * 5 for order in orders}
    for file, weights in zip(
        files, job.run("Checking", tasks, sum(t.work for t in tasks)), strict=True
    ):
        sides[len(file.first)] = [
            a + b for a, b in zip(sides[len(file.first)], weights, strict=True)
        ]
    agree = all(sides[shorter][:2] == sides[longer][2:4] for shorter, longer in pairwise(orders))
    return agree and not any(misplaced for *_, misplaced in sides.values())


def _weigh(path: str, order: int) -> list[int]:
    """Sums for the rows that can go on, those that can be preceded, prefixes and suffixes; and
    the number of rows with a marker out of place."""
    import duckdb
    import pyarrow.parquet as pq

    words = word_columns(order)
    whole, prefix, suffix = (
        f"sum((hash(concat_ws(' ', '', {', '.join(part or ['0'])})) >> 16)::HUGEINT * count)"
        for part in (words, words[:-1], words[1:])
    )
    misplaced = " OR ".join(
        ["false", *(f"{a} = '</s>' OR {b} = '<s>'" for a, b in pairwise(words))]
    )
    query = (
        f"SELECT {whole} FILTER ({words[-1]} != '</s>'), {whole} FILTER (w1 != '<s>'), "
        f"{prefix}, {suffix}, count_if({misplaced}) FROM rows"
    )
    with open_raw(path) as file, duckdb.connect(config={"threads": 1}) as connection:
        totals = [0] * 5
        for batch in pq.ParquetFile(file, pre_buffer=False).iter_batches(
            1 << 18, use_threads=False
        ):
            connection.register("rows", batch)
            (sums,) = connection.execute(query).fetchall()
            totals = [total + (value or 0) for total, value in zip(totals, sums, strict=True)]
    return totals
