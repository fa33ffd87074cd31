"""One Celery worker with one `WorkerProcess`. `veduta worker` starts one for each job.

Celery's solo pool fetches a message only when it is free, so no batch waits behind a long one.
The child process does the work, which leaves this process free to renew its lease.
"""

import contextlib
import logging
import os
import socket
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any, cast

from celery import signals
from celery.exceptions import SecurityWarning

from veduta_schemas.errors import UnavailableError
from veduta_schemas.record import FORMAT
from veduta_schemas.settings import Settings
from veduta_schemas.work import Batch, Outcome, Queue, WorkerStatus
from veduta_workers.execution.broker import Broker, queue_name
from veduta_workers.execution.celery_app import BATCH_TASK, celery_app
from veduta_workers.execution.logs import log_as_json
from veduta_workers.execution.worker_process import WorkerProcess
from veduta_workers.processes import take_standard_input

log = logging.getLogger("veduta_workers.consumer")
_BACKOFF_AFTER_REFUSAL_S = 1


class Consumer:
    def __init__(self, settings: Settings, queues: list[Queue]) -> None:
        self._settings = settings
        self._queues = queues
        self._broker = Broker(str(settings.broker))
        self._process = WorkerProcess(settings, threads=None if queues == ["query"] else 1)
        self._status = WorkerStatus(
            name=f"{socket.gethostname()}-{os.getpid()}", queues=queues, version=version("veduta")
        )
        self._batch: str | None = None
        self._lease_lock = threading.Lock()

    def serve(self) -> None:
        app = celery_app(self._settings.broker)

        @app.task(name=BATCH_TASK, ignore_result=True)
        def run_batch(batch: dict[str, Any]) -> None:
            self._handle_batch(batch)

        @signals.worker_ready.connect(weak=False)
        def announce(**_: object) -> None:
            self._process.start()
            threading.Thread(target=self._heartbeat, daemon=True).start()
            log.info("worker ready", extra={"worker": self._status.name, "queues": self._queues})

        if "query" in self._queues:
            from veduta_workers.execution.query_tasks import QueryTasks

            QueryTasks(app, self._process, self._leased).start_maintenance()
        app.Worker(
            hostname=f"veduta@{self._status.name}",
            pool="solo",
            concurrency=1,
            queues=[queue_name(queue) for queue in self._queues],
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        ).start()

    def shut_down(self) -> None:
        """Store what is finished and exit. The planner sends the rest to another worker."""
        self._process.close()
        with contextlib.suppress(UnavailableError):
            self._broker.retire(self._status.name)
            time.sleep(0.2 if self._batch else 0)
        os._exit(0)

    def _handle_batch(self, message: dict[str, Any]) -> None:
        name, batch = self._status.name, message["id"]
        if not self._broker.take_lease(batch, name, self._settings.lease_s):
            return  # A second delivery, while another worker has the first.
        self._batch = batch
        outcome = self._run_batch(message).model_copy(update={"worker": name})
        log.log(
            logging.INFO if outcome.state == "stored" else logging.WARNING,
            f"batch {outcome.state}",
            extra={
                "run": message["run"],
                "batch": batch,
                "stage": message.get("stage"),
                "tasks": len(outcome.results),
                "wall_s": round(outcome.wall_s, 3),
                "cause": outcome.message,
            },
        )
        with self._lease_lock, contextlib.suppress(UnavailableError):
            self._batch = None
            self._broker.finish(message["run"], outcome)
        if outcome.state in ("refused", "fault"):
            time.sleep(
                _BACKOFF_AFTER_REFUSAL_S
            )  # Leave the next batches to workers that can do them.

    @contextlib.contextmanager
    def _leased(self, query: str) -> Iterator[int]:
        """Hold a lease on a query, so that nobody sends it again. Yield which try this is."""
        tries = 1
        with contextlib.suppress(UnavailableError):
            self._broker.renew_lease(query, self._status.name, self._settings.lease_s)
            tries = self._broker.count_try(query)
        self._batch = query
        try:
            yield tries
        finally:
            self._batch = None
            with contextlib.suppress(UnavailableError):
                self._broker.forget_tries(query)

    def _run_batch(self, message: dict[str, Any]) -> Outcome:
        if message["format"] != FORMAT:
            cause = f"its format is {FORMAT} and the job's is {message['format']}"
            return Outcome(batch=message["id"], state="refused", message=cause)
        return self._process.run(Batch.from_wire(message))

    def _heartbeat(self) -> None:
        """Announce this worker, renew its lease, and requeue the queries of dead workers."""
        lease_s = self._settings.lease_s
        while True:
            with self._lease_lock, contextlib.suppress(UnavailableError):
                status = self._status.model_copy(update={"working_on": self._batch})
                self._broker.announce(status, lease_s)
                if self._batch:
                    self._broker.renew_lease(self._batch, status.name, lease_s)
                if "query" in self._queues:
                    self._broker.requeue_abandoned("query", lease_s)
            time.sleep(lease_s / 5)


def main() -> None:
    """Read the settings from standard input, and serve until that closes."""
    log_as_json()
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps our log handlers.
    warnings.simplefilter("ignore", SecurityWarning)  # About pickle as root. We accept only JSON.
    from_parent = take_standard_input()
    consumer = Consumer(
        Settings.model_validate_json(from_parent.readline()), cast(list[Queue], sys.argv[1:])
    )

    def exit_with_parent() -> None:
        from_parent.read()
        consumer.shut_down()

    threading.Thread(target=exit_with_parent, daemon=True).start()
    consumer.serve()


if __name__ == "__main__":
    main()
