"""Running schedules as they fall due, in `veduta scheduler` and in `veduta serve`.

A planner is not sent to the workers as a task, since it would hold the worker that its own batches
need. So each due schedule gets a process on this machine, with or without a broker.
"""

import contextlib
import logging
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from veduta.background.runner import Runner
from veduta.client import Veduta
from veduta.monitoring import history
from veduta.pipeline.gc import collect_garbage
from veduta.pipeline.leases import leased
from veduta.scheduling import times
from veduta.sources.moves import current_sources
from veduta.sources.request import Request
from veduta_schemas.errors import BusyError, DamagedError, VedutaError
from veduta_schemas.runs import RunReport
from veduta_schemas.schedules import Schedule, Tick
from veduta_workers.io.folders import is_s3
from veduta_workers.storage import manifests
from veduta_workers.storage.annotations import AnnotationStore

log = logging.getLogger("veduta.scheduler")
POLL_EVERY_S = 2
_COLLECT_EVERY = timedelta(days=1)


def run_scheduler(veduta: Veduta, jobs: int | None) -> None:
    """Serve schedules until interrupted. Any number of schedulers may share a store."""
    from celery.beat import Scheduler, Service  # The web service starts faster without Celery.

    from veduta_workers.execution.celery_app import celery_app

    runner = Runner(veduta)

    class InProcess(Scheduler):
        producer = None

        def apply_entry(self, entry: Any, producer: Any = None) -> None:
            start_due(veduta, runner, jobs)

    app = celery_app(veduta.settings.broker)
    app.conf.result_expires = None  # Otherwise beat adds an entry that clears old results.
    app.conf.beat_schedule = {"poll": {"task": "veduta.poll", "schedule": POLL_EVERY_S}}
    log.info("scheduler ready", extra={"store": veduta.store.location})
    with contextlib.closing(runner):
        start_due(veduta, runner, jobs)
        Service(app, max_interval=POLL_EVERY_S, scheduler_cls=InProcess).start()


def start_due(
    veduta: Veduta, runner: Runner, jobs: int | None = None, *, only_visible: bool = False
) -> None:
    """Start the schedules that are due and whose collections are free.

    `only_visible` leaves those whose folders are not here to a scheduler that can see them.
    """
    schedules, now = veduta.schedules, datetime.now(UTC)
    try:
        timed = [(times.next_due(s, schedules.last_tick(s.name)), s) for s in schedules.stored()]
        due = [schedule for at, schedule in sorted(timed, key=lambda pair: pair[0]) if at <= now]
        due = [schedule for schedule in due if not only_visible or _is_visible(veduta, schedule)]
        runs = [*runner.pending(), *history.registered_runs(veduta.store)] if due else []
        busy = {run.collection for run in runs if run.state == "running"}
        for schedule in due:
            if schedule.collection not in busy:
                busy.add(schedule.collection)
                task = _ServeSchedule(schedule.name, jobs)
                runner.submit(schedule.collection, schedule.kind, task, schedule=schedule.name)
    except VedutaError as error:
        log.warning("schedules could not be read", extra={"cause": str(error)})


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


@dataclass(frozen=True)
class _ServeSchedule:
    name: str
    jobs: int | None

    def __call__(self, veduta: Veduta) -> RunReport | None:
        with contextlib.suppress(BusyError):
            return serve_schedule(veduta, self.name, self.jobs)
        return None


def _is_visible(veduta: Veduta, schedule: Schedule) -> bool:
    annotations = AnnotationStore(veduta.store, schedule.collection).read()
    try:
        manifest = manifests.latest_manifest(veduta.store, schedule.collection)
    except DamagedError:  # Its run repairs or reports that. The other schedules must go on.
        manifest = None
    sources = schedule.sources or current_sources(annotations, manifest)
    return all(is_s3(source) or os.path.exists(source) for source in sources)  # noqa: PTH110
