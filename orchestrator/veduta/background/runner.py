"""A queue of runs for each collection. One run of each is at work at a time."""

import contextlib
import logging
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime

from veduta.background.process import CrashedError, StoppedError, Task, TaskProcess
from veduta.client import Veduta
from veduta.monitoring import history
from veduta.pipeline.leases import new_record
from veduta_schemas.errors import BusyError, VedutaError
from veduta_schemas.runs import Progress, RunRecord, RunReport
from veduta_schemas.sources import Kind
from veduta_workers.storage import documents
from veduta_workers.storage.snapshots import COMMANDS

log = logging.getLogger(__name__)
_MAX_WAITING = 100


@dataclass(eq=False)
class Submitted:
    record: RunRecord
    """Stands for the run until its process has taken the lease."""
    task: Task
    outcome: Future[object] = field(default_factory=Future)
    process: TaskProcess | None = None
    is_cancelled: bool = False


class Runner:
    """Any thread may use it."""

    def __init__(self, veduta: Veduta) -> None:
        self._veduta = veduta
        self._lock = threading.Lock()
        self._queues: dict[str, list[Submitted]] = {}
        self._threads: list[threading.Thread] = []
        self._is_closed = False

    def submit(
        self,
        collection: str,
        kind: Kind,
        task: Task,
        *,
        is_edit: bool = False,
        schedule: str | None = None,
        phase: str = "Starting",
    ) -> Submitted:
        """Queue a task, unless the last that waits is the same. It shows `phase` at first."""
        record = new_record("edit" if is_edit else COMMANDS[kind], collection, kind, schedule)
        run = Submitted(record.model_copy(update={"progress": Progress(phase=phase)}), task)
        run.outcome.set_running_or_notify_cancel()  # A caller that gives up must not cancel it.
        with self._lock:
            queue = self._queues.get(collection, [])
            if self._is_closed or len(queue) > _MAX_WAITING:
                raise BusyError(f"no more runs on {collection} can wait just now; try again")
            if len(queue) > 1 and queue[-1].task == task:
                return queue[-1]
            self._queues[collection] = queue
            queue.append(run)
            if len(queue) == 1:
                self._threads = [thread for thread in self._threads if thread.is_alive()]
                self._threads.append(threading.Thread(target=self._work, args=[queue], daemon=True))
                self._threads[-1].start()
        return run

    def pending(self) -> list[RunRecord]:
        """Describe the runs that wait or are at work."""
        waiting = {"progress": Progress(phase="Waiting for an earlier run")}
        with self._lock:
            return [
                run.record.model_copy(
                    update={"updated": datetime.now(UTC), **(waiting if i else {})}
                )
                for queue in self._queues.values()
                for i, run in enumerate(queue)
            ]

    def cancel(self, run_id: str) -> bool:
        """Ask a run to stop, and return whether it is one of this runner's."""
        with self._lock:
            found = [
                (q, run) for q in self._queues.values() for run in q if run.record.id == run_id
            ]
            if not found:
                return False
            queue, run = found[0]
            run.is_cancelled = True
            if run.process:
                run.process.stop()
            if run is queue[0]:
                return True
            queue.remove(run)
        self._record_error(run, StoppedError())
        run.outcome.set_exception(StoppedError())
        return True

    def close(self) -> None:
        """Stop every run, and wait until each has left its record."""
        with self._lock:
            self._is_closed = True
            for queue in self._queues.values():
                if queue and queue[0].process:
                    queue[0].process.stop()
        for thread in self._threads:
            thread.join()

    def _work(self, queue: list[Submitted]) -> None:
        has_more = True
        while has_more:
            run, result, error = queue[0], None, None
            try:
                result = self._start(run).result()
                _log_report(run.record, result)
            except Exception as raised:  # Whatever happens, the runs behind it must go on.
                self._record_error(run, error := raised)
            with self._lock:
                del queue[0]
                has_more = bool(queue)
            run.outcome.set_exception(error) if error else run.outcome.set_result(result)

    def _start(self, run: Submitted) -> TaskProcess:
        with self._lock:
            if run.is_cancelled or self._is_closed:
                raise StoppedError
            run.process = TaskProcess(self._veduta.settings, run.record.id, run.task)
            return run.process

    def _record_error(self, run: Submitted, error: Exception) -> None:
        """Leave a record for a run that could not write one, or could not say why it ended."""
        record, store, now = run.record, self._veduta.store, datetime.now(UTC)
        is_stopped = isinstance(error, StoppedError)
        if not is_stopped:
            log.error("run failed", extra=_names(record) | {"cause": str(error)})
        ending = (
            {"state": "interrupted"} if is_stopped else {"state": "failed", "error": str(error)}
        )
        with contextlib.suppress(VedutaError):
            stored = history.find_run(store, record.id)
            if stored is None or isinstance(error, CrashedError):
                ended = (stored or record).model_copy(update={"updated": now, **ending})
                store.put(history.past_key(record.id), documents.encode(ended))
            if record.schedule and (run.is_cancelled or not (stored or is_stopped)):
                self._veduta.schedules.skip_tick(record.schedule, record.id)


def _log_report(record: RunRecord, report: object) -> None:
    if isinstance(report, RunReport):
        counts = {name: value for name, value in report if isinstance(value, int | float)}
        log.info("run done", extra=_names(record) | counts | {"failed": len(report.failed)})


def _names(record: RunRecord) -> dict[str, object]:
    return {"run": record.id, "collection": record.collection, "schedule": record.schedule}
