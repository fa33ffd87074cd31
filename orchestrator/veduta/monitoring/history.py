"""The records of runs, active and past."""

import contextlib
import functools
import os
import socket
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from veduta_schemas.errors import DamagedError, NotFoundError
from veduta_schemas.runs import Process, RunRecord
from veduta_workers.storage import Store, documents
from veduta_workers.storage.keys import ACTIVE_RUNS, PAST_RUNS, is_own, own_entries

LEASE_S = 60
"""A run that has not renewed its lease for this long is considered dead."""


def active_key(run: str) -> str:
    return f"{ACTIVE_RUNS}{run}.json"


def past_key(run: str) -> str:
    return f"{PAST_RUNS}{run}.json"


def this_process() -> Process:
    return Process(host=_host(), pid=os.getpid(), started=psutil.Process().create_time())


def registered_runs(store: Store) -> list[RunRecord]:
    """Return the runs that have not closed their record; the dead ones as `interrupted`."""
    keys = sorted(entry.key for entry in own_entries(store, ACTIVE_RUNS))
    return list(map(_as_it_stands, _read(store, keys)))


def find_run(store: Store, run: str) -> RunRecord | None:
    """A run writes its closed record and then deletes its lease, so they are read in reverse."""
    found = list(_read(store, filter(is_own, [active_key(run), past_key(run)])))
    return _as_it_stands(found[-1]) if found else None


def past_runs(store: Store, limit: int | None = None) -> Iterator[RunRecord]:
    """Yield closed records, newest first."""
    return _read(
        store, sorted((entry.key for entry in own_entries(store, PAST_RUNS)), reverse=True)[:limit]
    )


def recent_runs(store: Store, limit: int) -> list[RunRecord]:
    """Return every registered run and the latest past ones, newest first."""
    runs = {run.id: run for run in (*registered_runs(store), *past_runs(store, limit))}
    return sorted(runs.values(), key=lambda run: run.id, reverse=True)


def count_runs(store: Store) -> int:
    entries = (*own_entries(store, ACTIVE_RUNS), *own_entries(store, PAST_RUNS))
    return len({entry.key.partition("/")[2] for entry in entries})


def _read(store: Store, keys: Iterable[str]) -> Iterator[RunRecord]:
    for key in keys:
        try:
            yield documents.read(store, key, RunRecord)
        except (NotFoundError, DamagedError):
            continue


def _as_it_stands(run: RunRecord) -> RunRecord:
    is_dead = run.state == "running" and not _is_alive(run)
    return run.model_copy(update={"state": "interrupted"}) if is_dead else run


def _is_alive(run: RunRecord) -> bool:
    if datetime.now(UTC) - run.updated > timedelta(seconds=LEASE_S):
        return False
    if run.process.host != _host():
        return True
    try:
        process = psutil.Process(run.process.pid)
        same = abs(process.create_time() - run.process.started) < 2
        return same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


@functools.cache
def _host() -> str:
    """Containers can share a host name without seeing each other's processes."""
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()
