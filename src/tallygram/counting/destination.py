"""Locks a store's folder, runs a job that writes or adds to it, and publishes the result."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Unpack

from tallygram.counting.jobs import Job, job_folder
from tallygram.counting.numbered_tables import NumberedTables
from tallygram.counting.scratch import LostWorkError
from tallygram.errors import TallygramError, note
from tallygram.execution.resources import Resources
from tallygram.files.folders import finish_swap
from tallygram.files.outputs import sole_writer
from tallygram.files.paths import absolute, is_remote
from tallygram.kinds import is_store
from tallygram.options import PathLike, Running
from tallygram.store.commit import check_destination, publish
from tallygram.store.manifest import Manifest
from tallygram.store.tables import Tables


class Destination:
    def __init__(self, folder: str, resources: Resources, append: bool = False) -> None:
        finish_swap(folder)
        self.folder, self.resources = folder, resources
        self.old = [Tables.open(folder)] if append and is_store(folder) else []
        # A folder around the store, to be deleted with it.
        self.temporary: str | None = None
        # Where a store's rows are to go as `NumberedTables` too.
        self.ids_folder: str | None = None
        self.was_interrupted = job_folder(folder, resources.temp).exists()
        self.force = resources.force or bool(self.old)

    def write(self, job: Any, reuse: bool = False) -> None:
        """`job` is a CountJob or an ImportJob."""
        self.run(job.fingerprint(), job.run, reuse)

    def run(self, fingerprint: str, stages: Callable[[Job], Manifest], reuse: bool = False) -> None:
        """Run the stages, or what is left of them, and publish.

        With `reuse`, a store that this very job wrote is left as it is.
        """
        folder, resources = self.folder, self.resources
        # A job killed just after publishing has only its tidying left.
        if (reuse or self.was_interrupted) and _written_by(folder) == fingerprint:
            Job.tidy(folder, resources)
            return
        check_destination(folder, self.force)
        with Job.start(folder, fingerprint, resources) as job:
            job.ids_folder = self.ids_folder
            manifest = _finished(job, stages)
            check_destination(folder, self.force)
            publish(manifest, job.staging, folder)

    def for_build(
        self, fingerprint: str, stages: Callable[[Job], Manifest], as_ids: bool
    ) -> Tables:
        """Tables that the caller will delete, with the folder around this one. Until then, a rerun
        finds them. `as_ids` is for whole counts from which no others are to be made.
        """
        if not as_ids:
            self.run(fingerprint, stages, reuse=True)
            return Tables.open(self.folder)
        with Job.start(self.folder, f"{fingerprint}-ids", self.resources) as job:
            job.is_spelled, job.ids_folder = False, job.staging
            return NumberedTables(job.staging, _finished(job, stages))

    def leave(self, unit: str) -> None:
        note(f"Every {unit} is already in the store; nothing was added.")
        Job.tidy(self.folder, self.resources)


def _finished(job: Job, stages: Callable[[Job], Manifest]) -> Manifest:
    try:
        return stages(job)
    except LostWorkError:
        if not job.is_resumed:
            raise
        job.restart()
        return stages(job)


@contextmanager
def destination_at(
    output: PathLike | None, append: bool = False, /, **running: Unpack[Running]
) -> Iterator[Destination]:
    """Locks `output` against other jobs; without one, makes a temporary folder."""
    resources = Resources.of(Running, **running)
    if output is not None:
        folder = absolute(output)
        with sole_writer(str(job_folder(folder, resources.temp)) if is_remote(folder) else folder):
            yield Destination(folder, resources, append)
        return
    parent = absolute(tempfile.mkdtemp(prefix="tallygram-", dir=resources.temp))
    try:
        destination = Destination(f"{parent}/counts", resources, append)
        destination.temporary = parent
        yield destination
    except BaseException:
        shutil.rmtree(parent, ignore_errors=True)
        raise


def _written_by(folder: str) -> str | None:
    try:
        return Tables.open(folder).manifest.job
    except TallygramError:
        return None
