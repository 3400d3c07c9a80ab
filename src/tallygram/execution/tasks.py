"""Runs tasks on an executor, a few at a time, so that waiting work takes no memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice
from typing import TypeVar

from tallygram.errors import warnings_heir

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@contextmanager
def threads(workers: int) -> Iterator[Executor]:
    """A thread pool that Ctrl-C does not wait for."""
    pool = ThreadPoolExecutor(workers, "tallygram", warnings_heir())
    wait = True
    try:
        yield pool
    except KeyboardInterrupt:
        wait = False
        raise
    finally:
        pool.shutdown(wait=wait, cancel_futures=True)


def parallel_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], workers: int
) -> Iterator[_Result]:
    """Like `map`, on threads. Results keep their order."""
    items = iter(items)
    first = list(islice(items, min(workers, 2)))
    if len(first) < 2:
        yield from map(function, chain(first, items))
        return
    running: deque[Future[_Result]] = deque()
    with threads(workers) as pool:
        for item in chain(first, items):
            running.append(pool.submit(function, item))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def parallel_each(function: Callable[[_Item], None], items: Iterable[_Item], workers: int) -> None:
    deque(parallel_map(function, items, workers), maxlen=0)


def read_ahead(items: Iterable[_Item]) -> Iterator[_Item]:
    """Works out the next item on another thread while the caller uses this one."""
    remaining = iter(items)
    with threads(1) as pool:
        following = pool.submit(list, islice(remaining, 1))
        while ready := following.result():
            following = pool.submit(list, islice(remaining, 1))
            yield ready.pop()


def grouped(
    items: Iterable[_Item], weight: Callable[[_Item], int], enough: int
) -> Iterator[list[_Item]]:
    """Each group but the last ends with the item that makes it weigh enough."""
    group: list[_Item] = []
    held = 0
    for item in items:
        group.append(item)
        if (held := held + weight(item)) >= enough:
            yield group
            group, held = [], 0
    if group:
        yield group
