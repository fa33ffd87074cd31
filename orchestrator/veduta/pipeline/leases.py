"""A run's lease on its collection, which is also its progress report and then its record.

Each run registers and then lists the others, so two never both go ahead. Between two runs the lease
only avoids duplicate work, since conditional writes keep snapshots safe. Between a run and `gc` it
protects old results, so both check that their lease never lapsed before they publish or delete.
"""

import contextlib
import logging
import random
import secrets
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Literal

from veduta.monitoring import history
from veduta.pipeline.staging import clear_after
from veduta_schemas.errors import BusyError, UnavailableError
from veduta_schemas.runs import Progress, RunRecord, RunReport
from veduta_schemas.sources import Kind
from veduta_workers.storage import Store, documents
from veduta_workers.storage.retries import without_retries

log = logging.getLogger(__name__)
_RENEW_EVERY_S = 2
_MAX_TRIES = 4
_MAX_LISTED = 100
Action = Literal["index", "ingest", "edit", "gc"]
reserved_run_id: ContextVar[str | None] = ContextVar("reserved_run_id", default=None)
"""The id that the next lease takes, where a client was told it before the run began."""


class Lease:
    def __init__(self, store: Store, record: RunRecord) -> None:
        self.id = record.id
        self.progress: Progress | None = None
        self.report: RunReport | None = None
        self.keeps_record = True
        """A holder that finds nothing to do clears this, so that it adds nothing to the history."""
        self._store = store
        self._record = record
        self._renewed_at = time.time()
        self._lapsed = False
        self._over = threading.Event()
        self._heartbeat = threading.Thread(target=self._renew_periodically, daemon=True)

    @property
    def lapsed(self) -> bool:
        """Whether other runs may have considered this one dead, as after a suspend."""
        return self._lapsed or time.time() - self._renewed_at > 0.75 * history.LEASE_S

    def take(self, wait: bool) -> None:
        """Register until no other run conflicts. Raises `BusyError` unless told to wait."""
        tries = 0
        while True:
            self._renew()
            self._lapsed = False
            if (other := self._conflicting_run()) is None:
                break
            self._store.delete(history.active_key(self.id))
            tries += 1
            if tries == _MAX_TRIES:
                busy = f"run {other.id} ({other.action}) on {other.process.host.split()[0]}"
                if not wait:
                    raise BusyError(f"{busy} is at work; try again when it ends")
                log.warning("waiting for %s to end", busy)
            time.sleep(random.uniform(0.05, 0.3 if tries < _MAX_TRIES else 2))
        if not self._heartbeat.is_alive():
            self._heartbeat.start()

    def close(self, error: BaseException | None) -> None:
        self._over.set()
        self._heartbeat.join()
        stopped = "failed" if isinstance(error, Exception) else "interrupted"
        ending = {
            "state": stopped if error else "done",
            "error": str(error).encode(errors="backslashreplace").decode() if error else None,
            "report": _abridged(self.report) if self.report else None,
        }
        if self.keeps_record:
            self._write(history.past_key(self.id), **ending)
        self._store.delete(history.active_key(self.id))

    def _conflicting_run(self) -> RunRecord | None:
        for run in history.registered_runs(self._store):
            if run.id == self.id:
                continue
            if run.state == "interrupted":
                self._reap_dead_run(run)
            elif run.collection in (None, self._record.collection):
                return run
        return None

    def _reap_dead_run(self, run: RunRecord) -> None:
        if not self._store.stat(history.past_key(run.id)):
            self._store.put(history.past_key(run.id), documents.encode(run))
        clear_after(self._store, run.id)
        self._store.delete(history.active_key(run.id))

    def _renew_periodically(self) -> None:
        while not self._over.wait(_RENEW_EVERY_S):
            with contextlib.suppress(UnavailableError), without_retries():
                self._renew()

    def _renew(self) -> None:
        now = time.time()
        self._write(history.active_key(self.id))
        self._lapsed, self._renewed_at = self.lapsed, now

    def _write(self, key: str, **fields: object) -> None:
        fields |= {"updated": datetime.now(UTC), "progress": self.progress}
        self._store.put(key, documents.encode(self._record.model_copy(update=fields)))


def new_record(
    action: Action, collection: str | None, kind: Kind | None, schedule: str | None
) -> RunRecord:
    now = datetime.now(UTC)
    return RunRecord(
        id=f"{now:%Y%m%dT%H%M%S.%f}-{secrets.token_hex(2)}",
        action=action,
        collection=collection,
        kind=kind,
        schedule=schedule,
        process=history.this_process(),
        started=now,
        updated=now,
    )


@contextlib.contextmanager
def leased(
    store: Store,
    action: Action,
    collection: str | None = None,
    kind: Kind | None = None,
    *,
    schedule: str | None = None,
    wait: bool = True,
) -> Iterator[Lease]:
    """Hold a collection. `gc` names none: new runs wait for it, and it skips those under way."""
    record = new_record(action, collection, kind, schedule)
    if reserved := reserved_run_id.get():
        record = record.model_copy(update={"id": reserved})
        reserved_run_id.set(None)
    lease = Lease(store, record)
    lease.take(wait)
    try:
        yield lease
    except BaseException as error:
        with contextlib.suppress(UnavailableError), without_retries():
            lease.close(error)
        raise
    with contextlib.suppress(UnavailableError):
        lease.close(None)


def _abridged(report: RunReport) -> RunReport:
    return report.model_copy(
        update={
            **{name: value[:_MAX_LISTED] for name, value in report if isinstance(value, list)},
            "unread": {suffix: paths[:_MAX_LISTED] for suffix, paths in report.unread.items()},
        }
    )
