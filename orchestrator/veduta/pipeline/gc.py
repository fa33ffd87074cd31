"""Freeing what no kept snapshot uses."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from veduta.monitoring import history
from veduta.pipeline.leases import Lease, leased
from veduta.pipeline.staging import STAGING
from veduta.sources.scan import SCAN_PHASES
from veduta_schemas.errors import BusyError, DamagedError, UsageError
from veduta_schemas.runs import RunRecord
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_schemas.status import GcReport
from veduta_workers.stage import RESULTS
from veduta_workers.storage import Entry, Store, manifests
from veduta_workers.storage.folder import SCRATCH
from veduta_workers.storage.snapshots import Snapshot
from veduta_workers.storage.uploads import expired_uploads

_DAY_S = 24 * 3600
_HISTORY_S = 30 * _DAY_S
_CLOCK_SLACK_S = 300


def collect_garbage(store: Store, cache: Path, keep_days: float, dry_run: bool) -> GcReport:
    if keep_days < 0:
        raise UsageError("snapshots cannot be kept for less than no time")
    with contextlib.nullcontext() if dry_run else leased(store, "gc") as lease:
        return _Sweep(store, cache, keep_days * _DAY_S, lease).run()


class _Sweep:
    """Runs that start now wait for the lease; one under way may reuse any result of their kind."""

    def __init__(self, store: Store, cache: Path, keep_s: float, lease: Lease | None) -> None:
        self._store = store
        self._cache = cache
        self._lease = lease
        self._now = time.time()
        self._horizon = self._now - keep_s
        self._freed: Counter[str] = Counter()
        self._bytes = 0
        self._skipped: list[str] = []
        self._used_packs: set[str] = set()
        self._spared_kinds: set[str] = set()
        self._removed_at: dict[str | None, float] = {}

    def run(self) -> GcReport:
        registered = history.registered_runs(self._store)
        live = [run for run in registered if run.state == "running"]
        for run in (run for run in live if run.kind):
            self._spare([str(run.kind)], f"run {run.id} is at work on {run.collection}")
        busy = {run.collection for run in live}
        for name in sorted(set(self._store.folders(manifests.COLLECTIONS)) - busy):
            self._sweep_collection(name)
        for kind in sorted(set(get_args(Kind)) - self._spared_kinds):
            self._sweep_results(kind, registered)
        self._sweep_leftovers({run.id for run in live})
        return GcReport(
            dry_run=self._lease is None,
            objects=self._freed,
            bytes=self._bytes,
            skipped=self._skipped,
        )

    def _sweep_collection(self, name: str) -> None:
        entries = manifests.manifest_entries(self._store, name)
        # A snapshot's time runs from when the next one replaced it.
        count = 1 + sum(newer.modified > self._horizon for newer in entries[:-1])
        kept = list(manifests.readable_manifests(self._store, entries[:count]))
        if entries and not self._note_use(kept, manifests.number_of(entries[0]), name):
            return
        if kept and kept[0].removed and count == 1:
            count, kept = 0, []
        self._free("snapshots", reversed(entries[count:]))
        used = {segment.sha256 for manifest in kept for segment in manifest.every_segment()}
        segments = self._store.list(manifests.segment_folder(name))
        self._free("segments", (e for e in segments if e.key.rpartition("/")[2] not in used))

    def _note_use(self, kept: list[Manifest], newest: int, name: str) -> bool:
        """Note the packs that these snapshots use. False if the newest is damaged."""
        sound = bool(kept) and kept[0].number == newest
        for manifest in kept:
            if manifest.removed:
                self._removed_at.setdefault(name, manifest.created.timestamp())
                continue
            snapshot = Snapshot(self._store, manifest, self._cache)
            with contextlib.suppress(DamagedError):
                self._used_packs.update(snapshot.ledger.packs)
            if manifest.number == newest:
                own = (manifest.catalog, manifest.ledger)
                sound = all(map(snapshot.segments.is_sound, own))
        if not sound:  # Its repair may need any earlier snapshot and any result.
            self._spare(get_args(Kind), f"the latest snapshot of {name} is damaged")
        return sound

    def _sweep_results(self, kind: str, registered: list[RunRecord]) -> None:
        cutoff = self._unfinished_since(kind, registered) - _CLOCK_SLACK_S
        packs = self._store.list(f"{RESULTS}{kind}/")
        self._free(
            "packs", (p for p in packs if p.key not in self._used_packs and p.modified < cutoff)
        )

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

    def _sweep_leftovers(self, live: set[str]) -> None:
        store = self._store
        self._free("copies", (e for e in store.list(STAGING) if e.key.split("/")[1] not in live))
        self._free("scratch", (e for e in store.list(SCRATCH) if e.modified < self._now - _DAY_S))
        self._free("uploads", expired_uploads(store))
        records = store.list(history.PAST)
        self._free("run records", (e for e in records if e.modified < self._now - _HISTORY_S))

    def _spare(self, kinds: Iterable[str], reason: str) -> None:
        self._spared_kinds.update(kinds)
        self._skipped.append(f"results for {' and '.join(kinds)}: {reason}")

    def _free(self, what: str, entries: Iterable[Entry]) -> None:
        for entry in list(entries):
            if self._lease:
                if self._lease.lapsed:
                    raise BusyError(
                        "gc was held up so long that a run may have started; run it again"
                    )
                self._store.delete(entry.key)
            self._freed[what] += 1
            self._bytes += entry.size
