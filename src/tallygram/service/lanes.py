"""Runs blocking work on threads, under a time limit.

Each kind of work has a lane of its own, so that slow queries cannot take every thread.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

import duckdb
from fastapi import HTTPException

from tallygram.errors import TallygramError
from tallygram.execution.budget import default_memory

_Result = TypeVar("_Result")
_THREADS = 4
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


class Lane:
    def __init__(self, name: str, timeout: float) -> None:
        self._threads, self._timeout = ThreadPoolExecutor(_THREADS, name), timeout

    async def run(self, work: Callable[[Errand], _Result]) -> _Result:
        job = Errand()
        running = self._threads.submit(copy_context().run, work, job)  # so warnings come back
        try:
            async with asyncio.timeout(self._timeout):
                return await asyncio.wrap_future(running)
        except TimeoutError:
            if running.cancel():
                reason = "the service is too busy with other requests of this kind; try again"
                raise HTTPException(429, reason, {"Retry-After": "1"}) from None
            # Not 408, which browsers answer by sending the same request again.
            raise HTTPException(
                422, f"cancelled at the time limit of {self._timeout:g} s; ask for less at once"
            ) from None
        finally:
            job.cancel(running)
