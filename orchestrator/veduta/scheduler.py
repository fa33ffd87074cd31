"""`veduta scheduler`: Celery beat keeps time, and each due schedule gets a planner process.

A planner is not sent to the workers as a task, since it would hold the worker that its own batches
need. So beat's one entry runs in this process, with or without a broker.
"""

import contextlib
import logging
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from typing import Any

from celery.beat import Scheduler, Service

from veduta.client import Veduta
from veduta.monitoring import history
from veduta.pipeline.gc import collect_garbage
from veduta.pipeline.leases import leased
from veduta.scheduling import times
from veduta.sources.request import Request
from veduta_schemas.errors import BusyError, VedutaError
from veduta_schemas.runs import RunReport
from veduta_schemas.schedules import Tick
from veduta_schemas.settings import Settings
from veduta_workers.execution.celery_app import celery_app
from veduta_workers.execution.logs import log_as_json
from veduta_workers.processes import start_module
from veduta_workers.storage import manifests

log = logging.getLogger("veduta.scheduler")
_POLL_EVERY_S = 2
_COLLECT_EVERY = timedelta(days=1)


def run_scheduler(veduta: Veduta, jobs: int | None) -> None:
    """Serve schedules until interrupted. Any number of schedulers may share a store."""
    planners = _Planners(veduta, jobs)

    class InProcess(Scheduler):
        producer = None

        def apply_entry(self, entry: Any, producer: Any = None) -> None:
            planners.start_due()

    app = celery_app(veduta.settings.broker)
    app.conf.result_expires = None  # Otherwise beat adds an entry that clears old results.
    app.conf.beat_schedule = {"poll": {"task": "veduta.poll", "schedule": _POLL_EVERY_S}}
    log.info("scheduler ready", extra={"store": veduta.store.location})
    try:
        planners.start_due()
        Service(app, max_interval=_POLL_EVERY_S, scheduler_cls=InProcess).start()
    finally:
        planners.stop()


def serve_schedule(veduta: Veduta, name: str, jobs: int | None = None) -> RunReport | None:
    """Run a schedule if it is due, and once a day free its collection's expired snapshots.

    Raises `BusyError` while another run has its collection.
    """
    schedules, store = veduta.schedules, veduta.run_store
    if (schedule := schedules.find(name)) is None:
        return None
    collection = veduta.collection(schedule.collection, schedule.kind)
    with leased(
        store, collection.action, collection.name, schedule.kind, schedule=name, wait=False
    ) as lease:
        # Check under the lease, because another scheduler may just have served this tick.
        last, now = schedules.last_tick(name), datetime.now(UTC)
        if times.next_due(schedule, last) > now:
            lease.keeps_record = False
            return None
        tries = last.tries + 1 if last and times.is_to_be_resumed(last) else 1
        collected = last.collected if last else None
        tick = Tick(due=now, run=lease.id, tries=tries, served=False, collected=collected)
        schedules.record_tick(name, tick)
        served = tick.model_copy(update={"served": True})
        request = Request(schedule.sources, jobs, schedule.shared, schedule.keep_missing)
        try:
            known = manifests.last_readable(store, collection.name)
            job = collection.job(**({} if known and not known.removed else schedule.recipe))
            report = collection.update(job, request, lease)
        except Exception:
            schedules.record_tick(name, served)
            raise
        is_gc_due = collected is None or now > collected + _COLLECT_EVERY
        schedules.record_tick(
            name, served.model_copy(update={"collected": now} if is_gc_due else {})
        )
    if is_gc_due and collected:  # The first run only starts the clock.
        settings = veduta.settings
        collect_garbage(store, settings.cache, settings.keep_days, False, only=collection.name)
    return report


class _Planners:
    def __init__(self, veduta: Veduta, jobs: int | None) -> None:
        self._veduta = veduta
        self._jobs = jobs
        self._by_collection: dict[str, subprocess.Popen[bytes]] = {}

    def start_due(self) -> None:
        self._by_collection = {c: p for c, p in self._by_collection.items() if p.poll() is None}
        try:
            now = datetime.now(UTC)
            due = [
                schedule for schedule in self._veduta.schedules.list() if schedule.next_due <= now
            ]
            runs = history.registered_runs(self._veduta.store) if due else []
        except VedutaError as error:
            log.warning("schedules could not be read", extra={"cause": str(error)})
            return
        busy = {run.collection for run in runs if run.state == "running"}
        for schedule in sorted(due, key=lambda schedule: schedule.next_due):
            if schedule.collection not in busy | self._by_collection.keys():
                self._by_collection[schedule.collection] = self._start(schedule.name)

    def stop(self) -> None:
        for planner in self._by_collection.values():
            planner.terminate()
        for planner in self._by_collection.values():
            planner.wait()

    def _start(self, name: str) -> subprocess.Popen[bytes]:
        planner = start_module(__name__, name, str(self._jobs or 0), stdin=subprocess.PIPE)
        if planner.stdin:
            with contextlib.suppress(OSError), planner.stdin:
                planner.stdin.write(self._veduta.settings.model_dump_json().encode())
        return planner


def _plan(name: str, jobs: int) -> None:
    log_as_json()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    veduta = Veduta(settings=Settings.model_validate_json(sys.stdin.buffer.read()))
    try:
        report = serve_schedule(veduta, name, jobs or None)
    except (BusyError, KeyboardInterrupt):
        return
    except VedutaError as error:
        log.error("run failed", extra={"schedule": name, "cause": str(error)})
        return
    if report:
        counts = report.model_dump(exclude={"failed", "unread", "dry_run"})
        log.info("run done", extra={"schedule": name, "failed": len(report.failed), **counts})


if __name__ == "__main__":
    _plan(sys.argv[1], int(sys.argv[2]))
