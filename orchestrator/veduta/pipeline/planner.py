"""One round's fan-out: a bounded window of batches, with every retry and the quarantine."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from veduta.pipeline.executors import Executor
from veduta.pipeline.staging import Staging
from veduta_schemas.errors import DamagedError, RefusedError, UnavailableError
from veduta_schemas.work import Batch, Location, Outcome, Queue, Task, Verdict
from veduta_workers.storage import Store, packs
from veduta_workers.storage.keys import new_pack_name

log = logging.getLogger(__name__)

_BATCH_S = 2.0
_BATCH_TASKS = 256
_BATCH_BYTES = 2**25
_BATCH_NEEDS = 1024
_BATCHES_PER_WORKER = 2
_MAX_STRIKES = 6
"""A task is quarantined after two crashes, or when its worker has vanished three times."""
_CRASH_STRIKES, _LOST_WORKER_STRIKES = 3, 2


@dataclass(frozen=True)
class _InFlight:
    batch: Batch
    places: dict[str, int]
    sent_at: float


class Planner:
    """Runs `count` tasks, made on demand by `task_at`, so that only the window is in memory."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        staging: Staging,
        template: Batch,
        queue: Queue,
        patience_s: float,
    ) -> None:
        """`template` is a batch without tasks, whose `pack` is the stage's folder."""
        self._store = store
        self._executor = executor
        self._staging = staging
        self._template = template
        self._queue = queue
        self._patience_s = patience_s
        self._waiting: deque[int] = deque()
        self._suspects: deque[int] = deque()
        self._in_flight: dict[str, _InFlight] = {}
        self._strikes: Counter[int] = Counter()
        self._last_failure: dict[str, Outcome] = {}
        self._failing_since: float | None = None
        self._workers: set[str] = set()
        self._counted_at = self._served_at = -math.inf
        self._tasks_timed, self._wall_s = 0.0, 0.0
        self.cpu_s = 0.0

    def run(
        self, count: int, task_at: Callable[[int], Task], deadline: float = math.inf
    ) -> Iterator[dict[str, Location]]:
        """Yield results as they are stored. Past `deadline`, finish only what has been sent."""
        self._waiting.extend(range(count))
        self._served_at = time.monotonic()
        sent_any = False
        while True:
            self._count_workers()
            while self._has_room() and not (sent_any and time.monotonic() > deadline):
                sent_any = True
                yield self._send(task_at)
            if not self._in_flight:
                return
            outcome = self._executor.next_outcome(timeout_s=0.25)
            yield (
                self._handle_outcome(outcome)
                if outcome and outcome.batch in self._in_flight
                else {}
            )

    def _count_workers(self) -> None:
        now = time.monotonic()
        if now < self._counted_at + 1:
            return
        had, self._workers = self._workers, self._executor.workers(self._queue)
        if self._workers:
            self._served_at = now
        elif had or self._counted_at < 0:
            self._served_at = time.monotonic()
            log.warning("waiting for a worker on the %s queue", self._queue)
        elif now > self._served_at + self._patience_s:
            raise UnavailableError(
                f"no worker serves the {self._queue} queue; start one with `veduta worker`, "
                "or unset VEDUTA_BROKER to work on this machine"
            )
        self._counted_at = now

    def _has_room(self) -> bool:
        window = _BATCHES_PER_WORKER * max(1, len(self._workers))
        return bool(self._waiting or self._suspects) and len(self._in_flight) < window

    def _send(self, task_at: Callable[[int], Task]) -> dict[str, Location]:
        """Send one batch, and return the failures of files that could not be read for it."""
        chosen = self._choose(task_at)
        batch_id = new_pack_name()
        tasks, unread = self._staging.stage(batch_id, list(chosen.values()))
        if tasks:
            pack, can_copy = self._template.pack + batch_id, self._staging.can_copy(tasks)
            batch = self._template.model_copy(
                update={"id": batch_id, "pack": pack, "tasks": tasks, "can_copy": can_copy}
            )
            places = {task.key: i for i, task in chosen.items() if task.key not in unread}
            self._in_flight[batch_id] = _InFlight(batch, places, time.monotonic())
            self._executor.submit(batch, self._queue)
        return self._record_failures("unread", unread)

    def _choose(self, task_at: Callable[[int], Task]) -> dict[int, Task]:
        source, most = (
            (self._suspects, 1) if self._suspects else (self._waiting, self._batch_size())
        )
        chosen: dict[int, Task] = {}
        size = needs = 0
        while source and len(chosen) < most and size < _BATCH_BYTES and needs < _BATCH_NEEDS:
            place = source.popleft()
            task = chosen[place] = task_at(place)
            size += task.file.size if task.file else 0
            needs += len(task.needs)
        return chosen

    def _batch_size(self) -> int:
        """Aim at `_BATCH_S` of work. Start small, and end small so that workers finish together."""
        if self._queue == "mapping" or not self._wall_s:
            return 1
        by_time = _BATCH_S * self._tasks_timed / self._wall_s
        share = len(self._waiting) / (_BATCHES_PER_WORKER * max(1, len(self._workers)))
        return math.ceil(min(by_time, 8 * self._tasks_timed, share, _BATCH_TASKS))

    def _handle_outcome(self, outcome: Outcome) -> dict[str, Location]:
        flight = self._in_flight.pop(outcome.batch)
        self._staging.clear(outcome.batch)
        results = outcome.results or packs.read_index(self._store, flight.batch.pack)
        left = {key: place for key, place in flight.places.items() if key not in results}
        if outcome.state == "stored":
            self._record_success(outcome)
            if left and flight.batch.can_copy:
                self._staging.copy_from_now_on()
        elif outcome.state == "damaged":
            raise DamagedError(outcome.message)
        elif outcome.state in ("fault", "refused"):
            self._record_worker_failure(outcome, flight.sent_at)
        elif outcome.message:
            results = results | self._record_crash(outcome, left)
        self._waiting.extendleft(reversed(left.values()))
        return results

    def _record_success(self, outcome: Outcome) -> None:
        self._last_failure.pop(outcome.worker, None)
        self._failing_since = None
        self.cpu_s += outcome.cpu_s
        if outcome.wall_s and outcome.results:
            self._tasks_timed = 0.8 * self._tasks_timed + len(outcome.results)
            self._wall_s = 0.8 * self._wall_s + outcome.wall_s

    def _record_crash(self, outcome: Outcome, left: dict[str, int]) -> dict[str, Location]:
        """Move each possible culprit from `left` to a batch of its own, or quarantine it."""
        suspects: Sequence[str] = [outcome.culprit] if outcome.culprit else list(left)
        quarantined = {}
        for key in (key for key in suspects if key in left):
            place = left.pop(key)
            self._strikes[place] += _CRASH_STRIKES if outcome.culprit else _LOST_WORKER_STRIKES
            if self._strikes[place] >= _MAX_STRIKES:
                quarantined[key] = f"quarantined: each try {outcome.message}"
            elif outcome.culprit or self._strikes[place] > _LOST_WORKER_STRIKES:
                self._suspects.append(place)
            else:  # Workers restart for many reasons, so one loss does not isolate a task.
                self._waiting.appendleft(place)
        return self._record_failures("failed", quarantined)

    def _record_worker_failure(self, outcome: Outcome, sent_at: float) -> None:
        """Stop when every worker refuses, or when no batch has succeeded for too long."""
        verb = "refuses the job" if outcome.state == "refused" else "failed"
        message = f"worker {outcome.worker} {verb}: {outcome.message}"
        if not any(last.message == outcome.message for last in self._last_failure.values()):
            log.warning("%s", message)
        self._last_failure[outcome.worker] = outcome
        self._failing_since = self._failing_since or sent_at
        refusing = {name for name, last in self._last_failure.items() if last.state == "refused"}
        if outcome.state == "refused" and refusing >= self._executor.workers(self._queue):
            raise RefusedError(message)
        if self._last_failure.keys() >= self._workers:
            if time.monotonic() > self._failing_since + self._patience_s:
                raise UnavailableError(message)
            time.sleep(min(2, (time.monotonic() - self._failing_since) / 4))

    def _record_failures(self, verdict: Verdict, reasons: dict[str, str]) -> dict[str, Location]:
        if not reasons:
            return {}
        contents = {key: (verdict, reason.encode()) for key, reason in reasons.items()}
        return packs.write_pack(self._store, self._template.pack + new_pack_name(), contents)
