"""Prometheus metrics. They name no application or user, since every token may read them."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Measured:
    def __init__(self, app: ASGIApp, registry: CollectorRegistry, backlog: Callable[[], float]) -> None:
        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"provenance_guard_{name}", meaning, registry=registry)

        self._app, self._waiting = app, gauge("requests_in_flight", "Requests being served or waiting.")
        self._seconds = Histogram(
            "provenance_guard_request_seconds", "Time to answer.", ("route", "status"), registry=registry
        )
        gauge("backlog", "Writes that have yet to be judged.").set_function(backlog)
        ProcessCollector(registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self._waiting.track_inprogress():
                await self._app(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "name", "none")
            self._seconds.labels(route, status).observe(time.perf_counter() - began)
