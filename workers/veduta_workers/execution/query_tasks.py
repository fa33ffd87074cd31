"""The public Celery tasks, and a query worker's chores between them."""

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
_CHORE_TIMEOUT_S = 3600
"""Warming may download the encoder."""


class QueryTasks:
    """A query that kills the slot's child twice gets an error as its answer."""

    def __init__(
        self,
        app: Celery,
        slot: WorkerProcess,
        leased: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self._slot = slot
        self._leased = leased
        self._using = threading.Lock()
        self._trouble: dict[str, object] = {}
        for kind in TASKS:
            self._register(app, kind)

    def start_chores(self) -> None:
        """Return once the worker is warm."""
        self._chore("warm")
        threading.Thread(target=self._do_chores, daemon=True).start()

    def _register(self, app: Celery, kind: QueryKind) -> None:
        @app.task(name=TASKS[kind], bind=True, acks_late=True, shared=False)
        def answer(task: Task, request: Any = None) -> dict[str, Any]:
            started = time.monotonic()
            with self._leased(task.request.id):
                reply = self._ask(kind, json.dumps(request), QUERY_TIMEOUT_S)
            facts = {"ticket": task.request.id, "wall_s": round(time.monotonic() - started, 3)}
            log.info(f"{kind} answered", extra=facts | {"error": reply["error"]})
            return reply

    def _ask(self, kind: str, body: str, timeout_s: float) -> dict[str, Any]:
        if len(body) > MAX_REQUEST_BYTES:
            limit = f"{len(body):,} bytes, past the limit of {MAX_REQUEST_BYTES:,}"
            return _failure(LimitError.code, f"the request has {limit}; send files as uploads")
        deadline = time.monotonic() + timeout_s
        try:
            with self._using:
                try:
                    return json.loads(self._slot.ask(kind, body, timeout_s))
                except ChildDiedError:  # One death is no proof that the query caused it.
                    if time.monotonic() >= deadline:
                        raise
                    return json.loads(self._slot.ask(kind, body, timeout_s))
        except ChildDiedError as death:
            if self._slot.closed:  # The worker is leaving; the query goes to another.
                threading.Event().wait()
            code = InputError.code if kind in TASKS else UnavailableError.code
            return _failure(code, f"the query {death}")

    def _do_chores(self) -> None:
        expire_at = time.monotonic()
        while True:
            time.sleep(_WARM_EVERY_S)
            self._chore("warm")
            if time.monotonic() > expire_at:
                expire_at += _EXPIRE_EVERY_S
                self._chore("expire")

    def _chore(self, name: str) -> None:
        error = self._ask(name, "", _CHORE_TIMEOUT_S).get("error")
        if error and error != self._trouble.get(name):
            log.warning(f"could not {name}", extra={"error": error})
        self._trouble[name] = error


def _failure(code: str, message: str) -> dict[str, Any]:
    return {"result": None, "error": {"code": code, "message": message}}
