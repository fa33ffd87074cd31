"""Garbage collection: freeing the objects that Veduta wrote and that no kept snapshot uses."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_args

from veduta.monitoring import history
from veduta.pipeline.leases import leased
from veduta.sources.scan import SCAN_PHASES
from veduta_schemas.errors import BusyError, DamagedError, UnavailableError, UsageError
from veduta_schemas.runs import RunRecord
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_schemas.status import GcReport
from veduta_workers.storage import Entry, Store, keys, manifests
from veduta_workers.storage.folder import InUseError
from veduta_workers.storage.retries import without_retries
from veduta_workers.storage.snapshots import Snapshot
from veduta_workers.storage.uploads import expired_uploads

_DAY_S = 24 * 3600
_HISTORY_S = 30 * _DAY_S
_CLOCK_SLACK_S = 300
_PROBE_BYTES = 2**14
_RUN_MAY_HAVE_STARTED = "a run may have started while gc was at work; run gc again"

Garbage = tuple[str, Entry]
"""What kind of object it is, and the object."""


def collect_garbage(
    store: Store, cache: Path, keep_days: float, dry_run: bool, only: str | None = None
) -> GcReport:
    """With `only`, the snapshots of all other collections are kept, however old they are."""
    if keep_days < 0:
        raise UsageError("--keep-days cannot be negative")
    sweep = _Sweep(store, cache, keep_days * _DAY_S, only)
    freed: list[Garbage] = []
    if dry_run:
        freed += sweep.garbage()
    elif _make_room(store, sweep, freed):
        with leased(store, "gc") as lease:
            for kind, entry in sweep.garbage():
                if lease.lapsed:
                    raise BusyError(_RUN_MAY_HAVE_STARTED)
                try:
                    store.delete(entry.key)
                except InUseError as error:
                    if kind != "segments":  # Another kind may refer to what would be deleted next.
                        raise
                    sweep.skipped.append(str(error))
                else:
                    freed.append((kind, entry))
    return GcReport(
        dry_run=dry_run,
        objects=Counter(kind for kind, _ in freed),
        bytes=sum(entry.size for _, entry in freed),
        keys=[entry.key for _, entry in freed],
        skipped=sweep.skipped,
    )


def _make_room(store: Store, sweep: "_Sweep", freed: list[Garbage]) -> bool:
    """Free objects one by one while the store is too full to record a lease.

    No run can start meanwhile, since it too would have to record one. Return False if all the
    garbage has gone and the store is still full.
    """
    runs = {run.id for run in history.registered_runs(store)}
    garbage = sweep.garbage()
    while not _is_writable(store):
        if (found := next(garbage, None)) is None:
            return False
        if not runs.issuperset(run.id for run in history.registered_runs(store)):
            raise BusyError(_RUN_MAY_HAVE_STARTED)
        store.delete(found[1].key)
        freed.append(found)
    return True


def _is_writable(store: Store) -> bool:
    probe = keys.SCRATCH + keys.temporary_name()
    try:
        with without_retries():
            store.put(probe, bytes(_PROBE_BYTES))
    except UnavailableError:
        return False
    store.delete(probe)
    return True


class _Sweep:
    """New runs wait for gc. A run already under way may reuse any result of its kind."""

    def __init__(self, store: Store, cache: Path, keep_s: float, only: str | None) -> None:
        self._store = store
        self._cache = cache
        self._now = time.time()
        self._horizon, self._only = self._now - keep_s, only
        self.skipped: list[str] = []
        self._used_packs: set[str] = set()
        self._protected_kinds: set[str] = set()
        self._removed_at: dict[str | None, float] = {}

    def garbage(self) -> Iterator[Garbage]:
        """Yield what can be deleted, each object before any that it refers to."""
        self.skipped, self._used_packs, self._protected_kinds = [], set(), set()
        registered = history.registered_runs(self._store)
        live = [run for run in registered if run.state == "running"]
        for run in (run for run in live if run.kind):
            self._protect([str(run.kind)], f"run {run.id} is at work on {run.collection}")
        busy = {run.collection for run in live}
        for name in keys.collection_names(self._store):
            if name not in busy:
                yield from self._of_collection(name)
        for kind in sorted(set(get_args(Kind)) - self._protected_kinds):
            cutoff = self._unfinished_since(kind, registered) - _CLOCK_SLACK_S
            packs = self._own(f"{keys.RESULTS}{kind}/", before=cutoff)
            yield from self._label("packs", (p for p in packs if p.key not in self._used_packs))
        running = {run.id for run in live}
        staged = (e for e in self._own(keys.STAGING) if e.key.split("/")[1] not in running)
        yield from self._label("copies", staged)
        yield from self._label("scratch", self._own(keys.SCRATCH, self._now - _DAY_S))
        yield from self._label("uploads", expired_uploads(self._store))
        yield from self._label("run records", self._own(keys.PAST_RUNS, self._now - _HISTORY_S))

    def _of_collection(self, name: str) -> Iterator[Garbage]:
        series = manifests.series(self._store, name)
        revisions = series.revisions()
        # A snapshot's age counts from when the next one replaced it.
        horizon = self._horizon if self._only in (None, name) else 0
        count = 1 + sum(newer.written > horizon for newer in revisions[:-1])
        kept = list(series.readable(revisions[:count]))
        needed = {manifest.resumes for manifest in kept} - {m.number for m in kept}
        kept += series.readable(r for r in revisions if r.number in needed)
        if revisions and not self._mark_used(kept, revisions[0].number, name):
            return
        if kept and kept[0].removed and count == 1:
            count, kept, needed = 0, [], set()
        old = (r for r in reversed(revisions[count:]) if r.number not in needed)
        yield from self._label("snapshots", (copy for revision in old for copy in revision.copies))
        used = {segment.sha256 for manifest in kept for segment in manifest.every_segment()}
        folder = keys.collection_folder(name, "segments")
        unused = (e for e in self._own(folder) if e.key.removeprefix(folder)[:64] not in used)
        yield from self._label("segments", unused)

    def _mark_used(self, kept: list[Manifest], newest: int, name: str) -> bool:
        """Note the packs that these snapshots use. Return False if the newest is damaged."""
        intact = bool(kept) and kept[0].number == newest
        for manifest in kept:
            if manifest.removed:
                self._removed_at.setdefault(name, manifest.created.timestamp())
                continue
            snapshot = Snapshot(self._store, manifest, self._cache)
            if manifest.number == newest:  # It may have decayed since it was last hashed.
                checks = [snapshot.segments.is_intact(s, True) for s in manifest.bookkeeping()]
                intact = all(checks)
            try:
                self._used_packs.update(snapshot.ledger.packs)
                self._used_packs.update(at.pack for at in snapshot.replicas().values())
            except DamagedError:
                intact &= manifest.number != newest
        if not intact:  # Its repair may need any earlier snapshot and any result.
            self._protect(get_args(Kind), f"the latest snapshot of {name} is damaged")
        return intact

    def _unfinished_since(self, kind: str, registered: list[RunRecord]) -> float:
        """Return when the oldest run began whose finished work still waits to be resumed."""
        since, resumed = float("inf"), set()
        for run in (*registered, *history.past_runs(self._store)):
            began = run.started.timestamp()
            if run.kind != kind or run.action == "edit" or run.collection in resumed:
                continue
            if run.state == "done":
                resumed.add(run.collection)
            elif began > max(self._now - _HISTORY_S, self._removed_at.get(run.collection, 0)):
                computing = run.progress is not None and run.progress.phase not in SCAN_PHASES
                since = min(since, began) if computing or run.state == "interrupted" else since
        return since

    def _own(self, folder: str, before: float = float("inf")) -> list[Entry]:
        return [e for e in keys.own_entries(self._store, folder) if e.modified < before]

    def _label(self, kind: str, entries: Iterable[Entry]) -> Iterator[Garbage]:
        return ((kind, e) for e in list(entries) if not self._store.is_behind_link(e.key))

    def _protect(self, kinds: Iterable[str], reason: str) -> None:
        self._protected_kinds.update(kinds)
        self.skipped.append(f"results for {' and '.join(kinds)}: {reason}")
