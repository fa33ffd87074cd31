"""Prometheus metrics. They are read from the store and broker, so one exporter covers a cluster."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from veduta.monitoring.status import read_status
from veduta.workspace import Workspace
from veduta_schemas.errors import VedutaError
from veduta_schemas.runs import RunRecord
from veduta_schemas.status import Status
from veduta_schemas.work import Queue

_RUNS = 50


def metrics_registry(workspace: Workspace) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(workspace))
    return registry


class _StatusCollector(Collector):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            status = read_status(self._workspace, None, _RUNS)
        except VedutaError:
            status = None
        yield GaugeMetricFamily("veduta_store_up", "1 if the store answers.", float(bool(status)))
        if status:
            yield from _of_collections(status)
            yield from _of_runs(status.runs)
            if status.broker:
                yield from _of_broker(status)


def _of_collections(status: Status) -> Iterator[GaugeMetricFamily]:
    found = status.collections
    yield _gauge("files", "Files indexed.", ((c.name, c.items) for c in found))
    yield _gauge("failed_files", "Files that failed.", ((c.name, len(c.failed)) for c in found))
    yield _gauge("snapshot", "The latest snapshot's number.", ((c.name, c.snapshot) for c in found))
    yield _gauge(
        "schedule_due_timestamp_seconds",
        "When a schedule is next due; in the past while it is late.",
        ((s.name, s.next_due.timestamp()) for s in status.schedules),
        label="schedule",
    )


def _of_runs(newest_first: list[RunRecord]) -> Iterator[GaugeMetricFamily]:
    runs = [run for run in reversed(newest_first) if run.action in ("index", "ingest")]
    live = {str(run.collection): run.progress for run in runs if run.state == "running"}
    last = {str(run.collection): run for run in runs if run.state != "running"}
    yield _gauge(
        "run_tasks_left",
        "Tasks left in the current phase of a run under way.",
        ((name, (now.total or 0) - now.done if now else 0) for name, now in live.items()),
    )
    yield _gauge(
        "last_run_ok",
        "1 if the last run was done.",
        ((n, r.state == "done") for n, r in last.items()),
    )
    yield _gauge(
        "last_run_timestamp_seconds",
        "When the last run ended.",
        ((name, run.updated.timestamp()) for name, run in last.items()),
    )
    yield _gauge(
        "last_run_duration_seconds",
        "How long the last run took.",
        ((name, (run.updated - run.started).total_seconds()) for name, run in last.items()),
    )


def _of_broker(status: Status) -> Iterator[GaugeMetricFamily]:
    serving = Counter(queue for worker in status.workers for queue in worker.queues)
    yield GaugeMetricFamily(
        "veduta_broker_up", "1 if the broker answers.", float(bool(status.queues))
    )
    yield _gauge("queue_length", "Messages waiting.", status.queues.items(), label="queue")
    yield _gauge(
        "workers", "Workers alive.", ((q, serving[q]) for q in get_args(Queue)), label="queue"
    )


def _gauge(
    name: str, meaning: str, values: Iterable[tuple[str, float]], label: str = "collection"
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"veduta_{name}", meaning, labels=[label])
    for labelled, value in values:
        gauge.add_metric([labelled], float(value))
    return gauge
