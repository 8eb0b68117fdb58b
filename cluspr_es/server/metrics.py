"""Figures for Prometheus. Their labels come from the table of routes, so none can hold a name or a word."""

from collections.abc import Callable

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from starlette.responses import Response

from cluspr_es.server.protocol import HEADERS

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, cursors: Callable[[], float]) -> None:
        self._all = registry = CollectorRegistry()
        self._count = Counter("cluspr_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._time = Histogram(
            "cluspr_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=_SECONDS
        )
        self.in_progress = Gauge("cluspr_requests_in_progress", "Requests being answered.", registry=registry)
        Gauge("cluspr_open_cursors", "Scrolls and points in time.", registry=registry).set_function(cursors)
        ProcessCollector(registry=registry)

    def count(self, route: str, status: int, seconds: float) -> None:
        self._count.labels(route, status).inc()
        self._time.labels(route).observe(seconds)

    def response(self) -> Response:
        return Response(generate_latest(self._all), 200, HEADERS, CONTENT_TYPE_LATEST)
