"""Runs blocking work on threads, until it ends, the time limit passes or its caller goes away.

Each kind of work has a lane of its own, so that slow queries cannot take every thread.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from time import perf_counter
from typing import Any, TypeVar

import duckdb
from fastapi import HTTPException
from starlette.types import Receive

from tallygram.errors import TallygramError
from tallygram.execution.budget import default_memory
from tallygram.service.visits import VISIT

_Result = TypeVar("_Result")
CALLER_LEFT = 499  # the status that nginx logs for this
_THREADS = 4
# Most work ends sooner, and is spared the cost of listening for its caller's going.
_SECONDS_UNWATCHED = 0.02
_SECONDS_BETWEEN_INTERRUPTS = 0.05
# DuckDB would otherwise take most of the machine's memory, for each store in each worker.
_MOST_SQL_BYTES = 2 << 30
_LIMIT_MEMORY = f"SET memory_limit = '{min(default_memory(), _MOST_SQL_BYTES)}B'"


class Errand:
    """The means by which work under way is stopped."""

    def __init__(self) -> None:
        self._is_cancelled = False
        self._cursors: list[Any] = []

    def watch(self, cursor: Any) -> None:
        """A `cursor_hook`."""
        self.check()
        cursor.execute(_LIMIT_MEMORY)
        self._cursors.append(cursor)

    def check(self) -> None:
        if self._is_cancelled:
            raise TallygramError("cancelled")

    def cancel(self, running: Future[Any]) -> None:
        """Repeats until the work ends, since an interrupt between two statements is lost."""
        self._is_cancelled = True
        if not running.done():
            for cursor in tuple(self._cursors):
                with suppress(duckdb.Error):  # it has just been closed
                    cursor.interrupt()
            asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_INTERRUPTS, self.cancel, running)


class _Watch:
    """Cancels a result, and so takes its work out of the queue, when the caller goes away."""

    def __init__(self, receive: Receive, result: asyncio.Future[Any]) -> None:
        self._receive, self._result, self.has_left = receive, result, False
        self._pending: asyncio.TimerHandle | asyncio.Task[None]
        self._pending = result.get_loop().call_later(_SECONDS_UNWATCHED, self._start)

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.has_left = self._result.cancel()

    def end(self) -> None:
        self._pending.cancel()


class Lane:
    def __init__(self, name: str, timeout: float) -> None:
        self._threads, self._timeout = ThreadPoolExecutor(_THREADS, name), timeout

    async def run(self, work: Callable[[Errand], _Result]) -> _Result:
        job, visit = Errand(), VISIT.get()
        # A request that is answered again has one time limit for all its tries.
        seconds = self._timeout - (perf_counter() - visit.started if visit else 0)
        running = self._threads.submit(copy_context().run, work, job)  # so warnings come back
        result = asyncio.wrap_future(running)
        watch = _Watch(visit.receive, result) if visit else None
        try:
            async with asyncio.timeout(seconds):
                return await result
        except asyncio.CancelledError:
            if watch and watch.has_left:
                raise HTTPException(CALLER_LEFT, "the caller went away") from None
            raise
        except TimeoutError:
            if running.cancel():
                reason = "the service is too busy with other requests of this kind; try again"
                raise HTTPException(429, reason, {"Retry-After": "1"}) from None
            # Not 408, which browsers answer by sending the same request again.
            raise HTTPException(
                422, f"cancelled at the time limit of {self._timeout:g} s; ask for less at once"
            ) from None
        finally:
            if watch:
                watch.end()
            job.cancel(running)
