"""Figures for Prometheus. They name flows and queues, never an instance or a value.

Any worker may get the scrape, so each answers for all the workers on its address.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

from aiohttp import web
from msgspec import Struct
lazy from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    PROCESS_COLLECTOR,
    Metric,
    generate_latest,
)
lazy from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from qoqivm.daemon.daemon import Daemon
from qoqivm.engine.views import View
from qoqivm.persist.records import STATUSES
from qoqivm.persist.store import StoreError

_STORE_S = 4.0  # Prometheus gives a scrape up after 10, and would never hear that the store hangs

# By key of a daemon's description: the metric, its label if it has one, and what it measures.
_COUNTERS = {
    "started": ("instances_started", None, "Instances started"),
    "settled": ("instances_settled", "status", "Instances that ended or stopped"),
    "writes": ("writes", None, "Turns written"),
    "attempts": ("attempts", None, "Attempts of steps"),
    "answers": ("http_responses", "status", "HTTP responses"),
}
_GAUGES = {
    "held": ("instances_held", None, "Instances in memory"),
    "requests": ("http_requests_open", None, "HTTP requests under way"),
}
_OF_QUEUES: dict[str, tuple[str, Callable[[View], int]]] = {
    "running": ("Attempts under way", lambda health: health["running"]),
    "held_back": ("Instances in line", lambda health: health["heldBack"]),
    "down": ("Its application cannot be reached", lambda health: bool(health["down"])),
}


class _Figures(Struct):
    workers: list[View]
    counts: dict[tuple[str, str], int] | None  # None while the store is away

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("qoqivm_store_up", "The store answers", self.counts is not None)
        stored = GaugeMetricFamily("qoqivm_instances", "In the store", labels=["flow", "status"])
        for flow in dict.fromkeys(flow for flow, _ in self.counts or ()):
            for status in STATUSES:
                stored.add_metric([flow, status], (self.counts or {}).get((flow, status), 0))
        yield stored
        for kind, table in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for key, (name, label, text) in table.items():
                family = kind(f"qoqivm_{name}", text, labels=["worker", *filter(None, [label])])
                for worker in self.workers:
                    for which, value in worker[key].items() if label else [("", worker[key])]:
                        family.add_metric([str(worker["worker"]), which], value)
                yield family
        for name, (text, figure) in _OF_QUEUES.items():
            gauge = GaugeMetricFamily(f"qoqivm_queue_{name}", text, labels=["worker", "queue"])
            for worker in self.workers:
                for queue, health in worker["queues"].items():
                    gauge.add_metric([str(worker["worker"]), queue], figure(health))
            yield gauge


async def metrics(daemon: Daemon) -> web.Response:
    """Figures in Prometheus's text format."""
    figures = _Figures([daemon.describe()], None)
    # Not cancelled, since that too would wait for the database. The store has its own time limit.
    await asyncio.wait([asyncio.create_task(_read_store(daemon, figures))], timeout=_STORE_S)
    body = generate_latest(figures) + generate_latest(PROCESS_COLLECTOR)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


async def _read_store(daemon: Daemon, figures: _Figures) -> None:
    (own,) = figures.workers
    with suppress(StoreError):
        figures.counts = {(f, status): n for f, status, n in await daemon.engine.store.counts()}
        # By number, since a worker that died is listed beside its successor for a while.
        beside = {
            other["worker"]: other
            for other in [*await daemon.everyone(), own]
            if (other.get("host"), other.get("url")) == (own["host"], own["url"])
        }
        figures.workers = list(beside.values())
