"""Metrics for Prometheus. Those of the state are read from the database at each scrape, so any API process has them."""

import shutil
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from api.access import needs
from store import census
from store.database import Store

unversioned = APIRouter(tags=["service"], dependencies=[needs("viewer")])


class _State(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._store.reading() as db:
            gauges = census.gauges(db)
        for name, meaning, labels, rows in gauges:
            family = GaugeMetricFamily(f"cropward_{name}", meaning, labels=labels)
            for *names, value in rows:
                family.add_metric(names, value or 0)
            yield family
        free = shutil.disk_usage(self._store.settings.home).free
        yield GaugeMetricFamily("cropward_disk_free_bytes", "On the file system of the API's home.", free)


def registry(store: Store) -> CollectorRegistry:
    made = CollectorRegistry()
    made.register(_State(store))
    ProcessCollector(registry=made)
    return made


@unversioned.get("/metrics", response_class=PlainTextResponse)
def read_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    request.app.state.roster.write_notes()
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
