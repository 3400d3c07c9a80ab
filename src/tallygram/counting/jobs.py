"""Runs a job's tasks on any executor, and keeps a journal from which a killed job carries on.

A task is a pure function from files to files. Its result is JSON, and the journal's line for it
is the proof that it finished.
"""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from tallygram.counting.scratch import Scratch
from tallygram.counting.table_files import Output
from tallygram.errors import TallygramError, note
from tallygram.execution.cluster import TaskPool, task_pool
from tallygram.execution.progress import progress_bar
from tallygram.execution.resources import Resources
from tallygram.files.folders import private_folder
from tallygram.files.outputs import beside
from tallygram.files.paths import absolute, is_remote
from tallygram.options import PathLike
from tallygram.store.commit import discard_generation

_Result = TypeVar("_Result")
# Of the tasks and their files. Work that another version left is not carried on.
_VERSION = 6


@dataclass(frozen=True)
class Task(Generic[_Result]):
    name: str
    call: Callable[[], _Result]
    work: int = 1
    # Scratch files that can go once every task that lists them has finished.
    consumes: Sequence[str] = ()
    # It is called on the job's own thread, since it spreads its work itself.
    in_turn: bool = False


class Job:
    def __init__(self, output: str, fingerprint: str, resources: Resources) -> None:
        # As in `Output`. Tables that are not spelled are never published, and so the job is kept.
        self.is_spelled = True
        self.ids_folder: str | None = None
        self.output, self.fingerprint, self.progress = output, fingerprint, resources.progress
        self.workers, self.memory = resources.budget.workers, resources.budget.usable
        self.resources, self.is_local = resources, resources.is_local
        self._home = job_folder(output, resources.temp)
        name = f".{Path(output).name}-{digest(output)}.tallygram-runs"
        runs = Path(absolute(resources.temp), name) if resources.temp else self._home / "runs"
        self.scratch = Scratch(str(runs), resources.budget.per_worker)
        self.staging = output if is_remote(output) else str(self._home / "store")
        self._finished: dict[str, Any] = {}
        self._pool: TaskPool
        self.is_resumed = False

    @classmethod
    @contextmanager
    def start(cls, output: str, fingerprint: str, resources: Resources) -> Iterator["Job"]:
        """The work is kept if the job is stopped or the disk fills, since a rerun can use it."""
        job = cls(output, fingerprint, resources)
        job._resume()
        try:
            with task_pool(resources) as job._pool:
                job.workers = job._pool.workers
                yield job
        except TallygramError:
            job.discard()
            raise
        if job.is_spelled:
            job._remove_folders()
        else:
            shutil.rmtree(job.scratch.folder, ignore_errors=True)

    @classmethod
    def tidy(cls, output: str, resources: Resources) -> None:
        """Remove what a job left when it was killed just after publishing."""
        cls(output, "", resources)._remove_folders()

    @property
    def generation(self) -> str:
        return self.remember("generation", lambda: uuid.uuid4().hex[:8])

    def tables(self, orders: list[int], prefix_sums: bool, **settings: Any) -> Output:
        """Where and how this job writes its tables."""
        settings |= {"is_spelled": self.is_spelled, "ids_folder": self.ids_folder}
        return Output(self.staging, self.generation, orders, prefix_sums, **settings)

    def remember(self, name: str, decide: Callable[[], _Result]) -> _Result:
        """Decide once, so that a rerun with other resources keeps to the same plan."""
        if name not in self._finished:
            self._record(name, decide())
        return self._finished[name]

    def has_finished(self, name: str) -> bool:
        return name in self._finished

    def run(
        self,
        label: str,
        tasks: Iterable[Task[_Result]],
        unit: str = "rows",
        total: int | None = None,
    ) -> list[_Result]:
        """The results in order. Tasks that consume files come as a list, which needs no `total`."""
        listed = tasks if isinstance(tasks, list) else []
        readers = Counter(path for task in listed for path in task.consumes)
        total, names = total or sum(task.work for task in listed) or None, list[str]()

        def finish(task: Task[_Result]) -> None:
            advance(task.work)
            readers.subtract(task.consumes)
            for path in {path for path in task.consumes if readers[path] == 0}:
                with suppress(OSError):
                    os.unlink(path)

        def for_the_pool() -> Iterator[tuple[Task[_Result], Callable[[], _Result]]]:
            for task in tasks:
                names.append(task.name)
                if task.in_turn:
                    self.remember(task.name, task.call)
                if task.name in self._finished:
                    finish(task)
                else:
                    yield task, task.call

        with (
            progress_bar(label, total, unit, self.progress) as advance,
            closing(self._pool.results(for_the_pool())) as results,
        ):
            for task, result in results:
                self._record(task.name, result)
                finish(task)
        return [self._finished[name] for name in names]

    def discard(self) -> None:
        if is_remote(self.output) and "generation" in self._finished:
            discard_generation(self.output, self.generation)
        self._remove_folders()
        self._finished, self.is_resumed = {}, False

    def restart(self) -> None:
        self.discard()
        self._begin()

    def _remove_folders(self) -> None:
        # The journal goes first, so that it never vouches for files that are half gone.
        with suppress(OSError):
            (self._home / "journal").unlink()
        replaced = None if is_remote(self.output) else beside(self.output, "old")
        for folder in replaced, self._finished.get("scratch"), self.scratch.folder, self._home:
            if folder and ".tallygram-" in str(folder):
                shutil.rmtree(folder, ignore_errors=True)

    def _begin(self) -> None:
        for folder in self._home, Path(self.scratch.folder):
            private_folder(folder)
        self.remember("fingerprint", lambda: [_VERSION, self.fingerprint])
        self.remember("scratch", lambda: self.scratch.folder)

    def _resume(self) -> None:
        with suppress(FileNotFoundError), open(self._home / "journal", "r+b") as journal:
            intact = 0
            for line in journal:
                try:
                    name, result = json.loads(line if line.endswith(b"\n") else b"")
                except ValueError:
                    break
                self._finished[name] = result
                intact += len(line)
            journal.truncate(intact)
        planned = self._finished.get("fingerprint"), self._finished.get("scratch")
        self.is_resumed = planned == ([_VERSION, self.fingerprint], self.scratch.folder)
        if self.is_resumed:
            note("Carrying on from an earlier run.")
            for partial in Path(self.scratch.folder).glob(".*"):
                shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)
        else:
            if self._finished:
                note("The input or settings have changed since an earlier run; starting anew.")
            self.discard()
        self._begin()

    def _record(self, name: str, result: Any) -> None:
        with open(self._home / "journal", "a", encoding="utf-8") as journal:
            journal.write(json.dumps([name, result]) + "\n")
        self._finished[name] = result


def job_folder(output: str, temp: PathLike | None) -> Path:
    """Where a job keeps its journal. It is there afterwards only if the job was interrupted."""
    if not is_remote(output):
        return beside(output, "job")
    return Path(absolute(temp or tempfile.gettempdir()), f".{digest(output)}.tallygram-job")


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="backslashreplace")).hexdigest()[:16]
