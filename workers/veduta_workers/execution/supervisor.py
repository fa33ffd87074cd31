"""`veduta worker`: keeps a set of consumers running."""

import contextlib
import logging
import os
import subprocess
import time
from collections.abc import Sequence

from veduta_schemas.errors import UsageError
from veduta_schemas.settings import Settings
from veduta_schemas.work import Queue
from veduta_workers.execution.broker import Broker
from veduta_workers.execution.machine import default_jobs
from veduta_workers.processes import start_module

log = logging.getLogger(__name__)


def run_workers(settings: Settings, queues: Sequence[Queue], jobs: int | None) -> None:
    """Serve until interrupted. Queries get a process of their own, and never wait for a batch."""
    if not settings.broker:
        raise UsageError("a worker needs a broker: set VEDUTA_BROKER to a Redis URL")
    Broker(settings.broker)
    batch_queues = [queue for queue in queues if queue != "query"]
    plan = [batch_queues] * (jobs or default_jobs()) if batch_queues else []
    if "query" in queues:
        plan += [["query"]] * (1 if batch_queues else jobs or 1)  # type: ignore[list-item]
    consumers = [_start(settings, served) for served in plan]
    try:
        while True:
            time.sleep(1)
            for i, consumer in enumerate(consumers):
                if consumer.poll() is not None:
                    log.warning("worker died", extra={"exit_status": consumer.returncode})
                    _request_exit(consumer)
                    consumers[i] = _start(settings, plan[i])
    finally:
        for consumer in consumers:
            _request_exit(consumer)
        for consumer in consumers:
            consumer.wait()


def _start(settings: Settings, queues: Sequence[str]) -> subprocess.Popen[bytes]:
    consumer = start_module(
        "veduta_workers.execution.consumer",
        *queues,
        stdin=subprocess.PIPE,
        env=os.environ | {"C_FORCE_ROOT": "1"},  # Safe, since no task uses pickle.
        bufsize=0,
    )
    if consumer.stdin:
        consumer.stdin.write(settings.model_dump_json().encode() + b"\n")
    return consumer


def _request_exit(consumer: subprocess.Popen[bytes]) -> None:
    if consumer.stdin:
        with contextlib.suppress(OSError):
            consumer.stdin.close()
