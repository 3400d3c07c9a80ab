"""Gives a pool that runs tasks on a Dask cluster, on a given executor or on threads."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, TypeVar

from tallygram.errors import TallygramError, import_extra, note
from tallygram.execution.resources import Resources
from tallygram.execution.tasks import threads

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_PATIENCE_SECONDS = 2


class TaskPool(NamedTuple):
    executor: Executor
    workers: int
    client: Any = None  # Dask's

    @property
    def is_cut_off(self) -> bool:
        return self.client is not None and self.client.status != "running"

    def results(
        self, tasks: Iterable[tuple[_Item, Callable[[], _Result]]]
    ) -> Generator[tuple[_Item, _Result]]:
        """Each task's label and the result of its call, in the order that they finish."""
        running: dict[Future[_Result], _Item] = {}

        def collect(most_running: int) -> Iterator[tuple[_Item, _Result]]:
            while len(running) > most_running:
                done = wait(running, _PATIENCE_SECONDS, FIRST_COMPLETED).done
                # A result that was being fetched when the scheduler went never arrives.
                if not done and self.is_cut_off:
                    raise CancelledError
                # Failures last, so that what finished beside one is not done again.
                for future in sorted(done, key=lambda each: each.exception() is not None):
                    yield running.pop(future), future.result()

        try:
            for label, call in tasks:
                running[self.executor.submit(call)] = label
                yield from collect(self.workers + self.workers // 4)
            yield from collect(0)
        finally:
            for future in () if self.is_cut_off else running:
                future.cancel()


@contextmanager
def task_pool(resources: Resources) -> Iterator[TaskPool]:
    """The cluster's own failures become a `ConnectionError`, after which a rerun carries on."""
    with ExitStack() as stack:
        executor, workers = resources.executor, resources.budget.workers
        if executor is None and resources.scheduler is not None:
            executor = _connect(resources.scheduler, stack)
        executor = executor or stack.enter_context(threads(workers))
        client = getattr(executor, "_client", None)
        pool = TaskPool(executor, _cluster_threads(client) if client else workers, client)
        try:
            yield pool
        except Exception as error:
            if client is None or isinstance(error, TallygramError):
                raise
            if isinstance(error, import_extra("distributed", "dask").KilledWorker):
                reason = (
                    "one task killed several Dask workers; give a lower --memory or larger workers"
                )
            elif pool.is_cut_off or isinstance(error, CancelledError):
                reason = "the Dask scheduler was lost, or cancelled the job; check that it is up"
            else:
                raise
            raise ConnectionError(f"{reason}, then run the same command to carry on") from None


def _connect(scheduler: str, stack: ExitStack) -> Executor:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler at {scheduler}: {error}") from None
    return stack.enter_context(client).get_executor(pure=False, retries=0)


def _cluster_threads(client: Any) -> int:
    if not client.nthreads():
        note("Waiting for a worker to join the cluster.")
        client.wait_for_workers(1)
    return sum(client.nthreads().values())
