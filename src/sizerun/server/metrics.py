"""Figures for Prometheus."""

import os
import time
from collections import Counter
from collections.abc import Iterator

import prometheus_client as prometheus
import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sizerun.server.db.tables import JOBS, Row
from sizerun.server.shop import Shop

SHARED = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that names a folder, through which several workers add up their figures."""
ADVICE_PATH = "/v1/advice"
"""The one route that FastAPI does not handle, and so does not name in a request's scope."""


class Metrics:
    """One server's counts and timings."""

    def __init__(self, shop: Shop) -> None:
        """The figures on jobs come from the database of a `shop`."""
        self.shop = shop
        self.registry = prometheus.CollectorRegistry()
        own = None if SHARED in os.environ else self.registry  # shared figures are collected from their files
        self.seconds = prometheus.Histogram(
            "sizerun_request_seconds", "Time to answer", ["route", "status"], registry=own
        )
        self.advice = prometheus.Counter("sizerun_advice", "Advice given", ["decision"], registry=own)
        self.orders = prometheus.Counter("sizerun_order_lines", "Order lines received", ["result"], registry=own)
        if own:
            prometheus.ProcessCollector(registry=own)
        else:
            MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
        self.registry.register(self)

    def count_advice(self, answers: list[Row]) -> None:
        """Count some `answers` by their decision."""
        for decision, count in Counter("held_out" if "held_out" in one else one["decision"] for one in answers).items():
            self.advice.labels(decision).inc(count)

    def count_orders(self, answer: Row) -> None:
        """Add what an `answer` counts of order lines that were added, changed and unchanged."""
        for result in answer.keys() & {"added", "changed", "unchanged"}:
            self.orders.labels(result).inc(answer[result])

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The number of jobs in each state. The registry calls this."""
        jobs = GaugeMetricFamily("sizerun_jobs", "Jobs", labels=["state"])
        with self.shop.engine.connect() as connection:
            for state, count in connection.execute(sa.select(JOBS.c.state, sa.func.count()).group_by(JOBS.c.state)):
                jobs.add_metric([state], count)
        yield jobs

    def timed(self, app: ASGIApp) -> ASGIApp:
        """An `app` whose requests are timed, each under its route's pattern, which holds no customer."""

        async def call(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            async def noted(message: Message) -> None:
                if message["type"] == "http.response.start":
                    pattern = getattr(scope.get("route"), "path", "other")
                    route = ADVICE_PATH if scope["path"] == ADVICE_PATH else pattern
                    self.seconds.labels(route, message["status"]).observe(time.perf_counter() - start)
                await send(message)

            await app(scope, receive, noted)

        return call
