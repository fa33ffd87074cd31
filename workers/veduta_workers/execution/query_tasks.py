"""The public Celery tasks, and a query worker's periodic maintenance: warm-up and upload expiry."""

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from celery import Celery, Task

from veduta_schemas.errors import InputError, LimitError, UnavailableError
from veduta_schemas.queued import MAX_REQUEST_BYTES, TASKS, QueryKind
from veduta_workers.execution.celery_app import QUERY_TIMEOUT_S
from veduta_workers.execution.worker_process import ChildDiedError, WorkerProcess

log = logging.getLogger(__name__)
_WARM_EVERY_S = 5
_EXPIRE_EVERY_S = 3600
_MAINTENANCE_TIMEOUT_S = 3600
_MAX_TRIES = 3


class QueryTasks:
    """A query that crashes the worker process twice gets an error as its answer."""

    def __init__(
        self,
        app: Celery,
        process: WorkerProcess,
        leased: Callable[[str], AbstractContextManager[int]],
    ) -> None:
        self._process = process
        self._leased = leased
        self._process_lock = threading.Lock()
        self._last_errors: dict[str, object] = {}
        for kind in TASKS:
            self._register(app, kind)

    def start_maintenance(self) -> None:
        """Warm up, and then continue maintenance in the background."""
        self._run_maintenance("warm")
        threading.Thread(target=self._maintain, daemon=True).start()

    def _register(self, app: Celery, kind: QueryKind) -> None:
        @app.task(name=TASKS[kind], bind=True, acks_late=True, shared=False)
        def answer(task: Task, request: Any = None) -> dict[str, Any]:
            started = time.monotonic()
            with self._leased(task.request.id) as tries:
                if tries > _MAX_TRIES:
                    cause = f"{_MAX_TRIES} workers died while they were answering this query"
                    reply = _failure(UnavailableError.code, cause)
                else:
                    reply = self._ask(kind, json.dumps(request), QUERY_TIMEOUT_S)
            fields = {"ticket": task.request.id, "wall_s": round(time.monotonic() - started, 3)}
            log.info(f"{kind} answered", extra=fields | {"error": reply["error"]})
            return reply

    def _ask(self, kind: str, body: str, timeout_s: float) -> dict[str, Any]:
        if len(body) > MAX_REQUEST_BYTES:
            limit = f"{len(body):,} bytes, past the limit of {MAX_REQUEST_BYTES:,}"
            return _failure(LimitError.code, f"the request has {limit}; send files as uploads")
        try:
            with self._process_lock:
                try:
                    return json.loads(self._process.ask(kind, body, timeout_s))
                except ChildDiedError as error:
                    if error.timeout_s:
                        raise
                    # One crash does not prove that this query caused it.
                    return json.loads(self._process.ask(kind, body, timeout_s))
        except ChildDiedError as error:
            if self._process.closed:  # Shutting down. Unacknowledged, the query is redelivered.
                threading.Event().wait()
            code = InputError.code if kind in TASKS else UnavailableError.code
            return _failure(code, f"the query {error}")

    def _maintain(self) -> None:
        expire_at = time.monotonic()
        while True:
            time.sleep(_WARM_EVERY_S)
            self._run_maintenance("warm")
            if time.monotonic() > expire_at:
                expire_at += _EXPIRE_EVERY_S
                self._run_maintenance("expire")

    def _run_maintenance(self, name: str) -> None:
        error = self._ask(name, "", _MAINTENANCE_TIMEOUT_S).get("error")
        if error and error != self._last_errors.get(name):
            log.warning(f"could not {name}", extra={"error": error})
        self._last_errors[name] = error


def _failure(code: str, message: str) -> dict[str, Any]:
    return {"result": None, "error": {"code": code, "message": message}}
