"""Counts pieces into runs, or straight into the tables if there is nothing to sum.

On this machine, all threads work on one run at a time, which may take half of the budget. On any
other executor, each run is one task's.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, chain, islice, pairwise, takewhile
from typing import TypeVar

from tallygram.counting import chunks
from tallygram.counting.aggregation import range_count
from tallygram.counting.chunks import TextPiece
from tallygram.counting.jobs import Job, Task
from tallygram.counting.run_text import RunPlan
from tallygram.counting.runs import PART_BYTES, ROW_BYTES, Run, SharedWords, write_run
from tallygram.counting.scratch import LostWorkError
from tallygram.counting.sorted_text import SortedText
from tallygram.counting.table_files import Output, Written, write_tables

_Result = TypeVar("_Result")
# Given the sorted text and a number of slices, makes the function that deals with one slice.
_Reading = Callable[[SortedText, int], Callable[[int], _Result]]
# Bytes of memory while a run is sorted. A token has an id, a key and its shared length, and with
# parts it may have a copy of its key.
_PER_TOKEN, _PER_TOKEN_WITH_PARTS, _PER_DOCUMENT, _PER_WORD, _PER_WORD_BYTE = 13, 21, 64, 56, 3


def plan_runs(job: Job, pieces: list[TextPiece], order: int) -> list[RunPlan]:
    ends = job.remember("runs", lambda: _run_ends(job, pieces))
    # How many documents have begun before each piece.
    begun = [0, *accumulate(p["documents"] - p["continues_document"] for p in pieces)]

    def cut_document(edge: int) -> int:
        return -begun[edge] if edge < len(pieces) and pieces[edge]["continues_document"] else 0

    plans = []
    for start, end in pairwise([0, *ends]):
        later = (pieces[n] for n in range(end, len(pieces)) if pieces[n]["tokens"])
        heads = chain.from_iterable(takewhile(bool, (piece["head"] for piece in later)))
        cut = cut_document(start), cut_document(end)
        plans.append(RunPlan(pieces[start:end], order, list(islice(heads, order - 1)), cut))
    return plans


def text_tables(job: Job, plan: RunPlan, output: Output) -> list[Written]:
    return _read_each(job, [plan], [partial(_to_tables, output)], "Writing tables")


def text_runs(job: Job, plans: list[RunPlan]) -> list[Run]:
    readings = [partial(_to_runs, f"{job.scratch.folder}/run-{n}") for n in range(len(plans))]
    return [run for runs in _read_each(job, plans, readings, "Writing a run") for run in runs]


def _to_tables(output: Output, text: SortedText, slices: int) -> Callable[[int], Written]:
    return lambda number: write_tables(text.tables(number, slices), number, output, True)


def _to_runs(path: str, text: SortedText, slices: int) -> Callable[[int], list[Run]]:
    # Each order is summed apart, and its files go as soon as it has been.
    words = {
        n: SharedWords.written(f"{path}-{n}.words", text.words, slices) for n in text.run_orders
    }
    return lambda number: [
        write_run(f"{path}-{number}-{rows.packing.order}.run", rows, words[rows.packing.order])
        for rows in text.run_rows(number, slices)
        if len(rows)
    ]


def _read_each(
    job: Job, plans: list[RunPlan], readings: Sequence[_Reading[_Result]], label: str
) -> list[_Result]:
    """Sort each run's text, and read it in slices."""

    def together(
        name: str, plan: RunPlan, reading: _Reading[_Result], slices: int
    ) -> list[_Result]:
        read = reading(SortedText(plan, job.workers), slices)
        tasks = [Task(f"{name}-{number}", partial(read, number)) for number in range(slices)]
        return job.run(label, tasks, "slices")

    counts = job.remember("slices", lambda: [_slice_count(job, plan) for plan in plans])
    tasks = []
    for number, work in enumerate(zip(plans, readings, counts, strict=True)):
        name, pieces = f"run-{number}", work[0].pieces
        call = partial(together, name, *work) if job.is_local else partial(_alone, *work)
        paths = [piece["file"]["path"] for piece in pieces]
        tasks.append(
            Task(name, call, sum(piece["tokens"] for piece in pieces), paths, job.is_local)
        )
        if not job.has_finished(name) and len(pieces) > 1 and _weight(pieces) > 1.5 * _room(job):
            raise LostWorkError("the earlier run was planned for more memory")
    return [result for run in job.run("Counting", tasks, "tokens") for result in run]


def _alone(plan: RunPlan, reading: _Reading[_Result], slices: int) -> list[_Result]:
    return list(map(reading(SortedText(plan, 1), slices), range(slices)))


def _slice_count(job: Job, plan: RunPlan) -> int:
    """Slices have the half of the memory that the run leaves."""
    row_bytes = ROW_BYTES + PART_BYTES * any(piece["documents"] for piece in plan.pieces)
    tokens = sum(piece["tokens"] for piece in plan.pieces)
    return range_count(job, row_bytes * tokens, job.scratch.memory * 2 // 5)


def _room(job: Job) -> int:
    return job.memory // 2 if job.is_local else job.scratch.memory // 2


def _weight(pieces: list[TextPiece]) -> int:
    return sum(
        piece["tokens"] * (_PER_TOKEN_WITH_PARTS if piece["documents"] else _PER_TOKEN)
        + piece["documents"] * _PER_DOCUMENT
        + piece["words"] * _PER_WORD
        + piece["word_bytes"] * _PER_WORD_BYTE
        for piece in pieces
    )


def _run_ends(job: Job, pieces: list[TextPiece]) -> list[int]:
    """As few runs as fit; but on a cluster at least one for each worker, if there are pieces."""
    room = _room(job) if job.is_local else min(_room(job), _weight(pieces) // job.workers)
    starts, weight, tokens = [], 0, 0
    for number, piece in enumerate(pieces):
        weight, tokens = weight + _weight([piece]), tokens + piece["tokens"]
        if not number or weight > room or tokens > chunks.MOST_TOKENS:
            starts.append(number)
            weight, tokens = _weight([piece]), piece["tokens"]
    return [*starts, len(pieces)][1:]
