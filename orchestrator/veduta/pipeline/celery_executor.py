"""Batches sent to Celery workers, and the detection of lost batches."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from kombu.exceptions import KombuError

from veduta_schemas.errors import UnavailableError
from veduta_schemas.settings import Settings
from veduta_schemas.work import Batch, Outcome, Queue
from veduta_workers.execution.broker import Broker, queue_name
from veduta_workers.execution.celery_app import BATCH_TASK, celery_app
from veduta_workers.storage.base import DeniedError
from veduta_workers.storage.retries import TransientError, with_retries

T = TypeVar("T")
_POLL_EVERY_S = 1


@dataclass
class _Sent:
    queue: Queue
    seen_at: float
    started: bool = False


class CeleryExecutor:
    """A batch is lost when it is neither in its queue nor leased, and no outcome has come."""

    def __init__(self, settings: Settings, run: str) -> None:
        self._settings = settings
        self._run = run
        self._broker = Broker(str(settings.broker))
        self._app = celery_app(settings.broker, results=False)
        self._sent: dict[str, _Sent] = {}
        self._polled_at = time.monotonic()

    def workers(self, queue: Queue) -> set[str]:
        return {w.name for w in self._with_retries(self._broker.workers) if queue in w.queues}

    def submit(self, batch: Batch, queue: Queue) -> None:
        def send() -> None:
            with self._broker.reached(KombuError):
                self._app.send_task(
                    BATCH_TASK,
                    [batch.model_dump(mode="json")],
                    task_id=batch.id,
                    queue=queue_name(queue),
                    ignore_result=True,
                    argsrepr=batch.stage,
                )

        self._with_retries(send)
        self._sent[batch.id] = _Sent(queue, time.monotonic())

    def next_outcome(self, timeout_s: float) -> Outcome | None:
        if self._sent and time.monotonic() > self._polled_at + _POLL_EVERY_S:
            self._with_retries(self._poll)
        outcome = self._with_retries(lambda: self._broker.next_outcome(self._run, timeout_s))
        if outcome := outcome or self._lost():
            self._sent.pop(outcome.batch, None)
        return outcome

    def is_compiling(self) -> bool:
        return False

    def close(self) -> None:
        with contextlib.suppress(UnavailableError):
            for queue in {sent.queue for sent in self._sent.values()}:
                self._broker.withdraw(queue, set(self._sent))
        self._app.close()

    def _poll(self) -> None:
        queues = {sent.queue for sent in self._sent.values()}
        waiting = set().union(*map(self._broker.waiting, queues))
        leased = self._broker.leased(list(self._sent))
        self._polled_at = time.monotonic()
        for batch, sent in self._sent.items():
            sent.started |= batch in leased
            if batch in leased or batch in waiting:
                sent.seen_at = self._polled_at

    def _lost(self) -> Outcome | None:
        # Between queue and lease a message is briefly nowhere, so one poll is not enough.
        for batch, sent in self._sent.items():
            if self._polled_at - sent.seen_at > max(self._settings.lease_s / 3, 2 * _POLL_EVERY_S):
                cause = "lost its worker" if sent.started else ""
                return Outcome(batch=batch, state="lost", message=cause)
        return None

    def _with_retries(self, action: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                return action()
            except DeniedError:
                raise
            except UnavailableError as error:
                raise TransientError(error.__cause__) from error

        return with_retries(attempt, self._broker.name, self._settings.patience_s)
