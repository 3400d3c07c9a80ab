"""The outermost layer: begins each visit, names its data's version, and counts it for Prometheus.

Each worker counts into mapped files in one folder, and whichever is asked sums them all.
No label holds anything that a caller wrote.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from time import perf_counter

from fastapi import Response
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tallygram.service.catalog import Condition
from tallygram.service.lanes import CALLER_LEFT
from tallygram.service.visits import VISIT, Visit

_SECONDS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30
_SECONDS_UNCOUNTED = 0.02
_REASONS = {
    401: "token",
    403: "other_site",
    404: "not_found",
    413: "too_large",
    422: "malformed_or_over_limit",
    429: "busy",
    CALLER_LEFT: "caller_left",
    503: "unreadable_data",
}
# What `generate_latest` writes. The library's constant has named other versions since.
_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Meter:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._requests = Counter(
            "tallygram_requests", "Requests that have ended.", ["route", "status"], registry=None
        )
        self._refusals = Counter(
            "tallygram_refusals", "Requests that got no answer.", ["reason"], registry=None
        )
        self._seconds = Histogram(
            "tallygram_request_seconds",
            "From a request's headers to the end of its reply.",
            ["route"],
            buckets=_SECONDS,
            registry=None,
        )
        # By route and status, the seconds of the requests that are yet to be counted.
        self._ended: defaultdict[tuple[str, int], list[float]] = defaultdict(list)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        visit, status = Visit(receive), 500

        async def send_with_version(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if visit.versions:
                    version = b"x-data-version", ", ".join(visit.versions).encode()
                    message["headers"] = [*message["headers"], version]
            await send(message)

        earlier = VISIT.set(visit)
        try:
            await self._app(scope, receive, send_with_version)
        finally:
            VISIT.reset(earlier)
            if not self._ended:
                asyncio.get_running_loop().call_later(_SECONDS_UNCOUNTED, self._count)
            route = getattr(scope.get("route"), "path", "other")
            self._ended[route, status].append(perf_counter() - visit.started)

    def _count(self) -> None:
        """Many at once, which costs each small request far less."""
        while self._ended:
            (route, status), times = self._ended.popitem()
            self._requests.labels(route, status).inc(len(times))
            if status >= 400:
                reason = _REASONS.get(status, "bad_request" if status < 500 else "error")
                self._refusals.labels(reason).inc(len(times))
            observe = self._seconds.labels(route).observe
            for seconds in times:
                observe(seconds)


class _DataCollector(Collector):
    def __init__(self, conditions: Callable[[], list[Condition]]) -> None:
        self._conditions = conditions

    def collect(self) -> Iterator[Metric]:
        age, stale, unreadable = (
            GaugeMetricFamily(f"tallygram_data_{name}", meaning, labels=["data"])
            for name, meaning in [
                ("age_seconds", "Since the data that answers was written."),
                ("stale", "1 if a model answers although there is newer data."),
                ("unreadable", "1 if requests for it are refused."),
            ]
        )
        for name, written_at, trouble in self._conditions():
            if written_at is not None:
                age.add_metric([name], time.time() - written_at)
            status = trouble and trouble.status
            stale.add_metric([name], status == "stale")
            unreadable.add_metric([name], status == "unreadable")
        yield from (age, stale, unreadable)


def metrics_reply(conditions: Callable[[], list[Condition]]) -> Response:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    registry.register(_DataCollector(conditions))
    return Response(generate_latest(registry), media_type=_MEDIA_TYPE)
