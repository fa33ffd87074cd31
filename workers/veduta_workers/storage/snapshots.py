"""Reading a published snapshot."""

import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Catalog, Kind, SourceFile
from veduta_schemas.work import Location
from veduta_workers.storage import Entry, Store, documents, manifests, packs
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.ledger import Ledger
from veduta_workers.storage.segments import Segments

T = TypeVar("T")
_COMMANDS = {"meshes": "index", "photos": "ingest"}


class Snapshot:
    """One unchanging state of a collection. Threads may share it."""

    def __init__(self, store: Store, manifest: Manifest, cache: Path) -> None:
        self.store = store
        self.manifest = manifest
        self.cache = cache
        self.segments = Segments(store, manifest.collection, cache)
        self._kept: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def opened(self, build: Callable[["Snapshot"], T]) -> T:
        """Return `build(self)`, made once: this is how an index stays warm."""
        return self._once(build, lambda: build(self))

    def segment(self, name: str) -> Bundle:
        """Return one of the job's segments, memory-mapped."""
        return self._once(name, lambda: self.segments.read(self.manifest.segments[name]))

    @property
    def ledger(self) -> Ledger:
        return self._once(Ledger, lambda: Ledger(self.segments.read(self.manifest.ledger)))

    def files(self) -> list[SourceFile]:
        """Read the catalog: every file, failed ones included. This costs a record a file."""
        return self.segments.read(self.manifest.catalog).record(Catalog).files

    def result(self, key: str) -> Bundle:
        """Fetch one task's result from the store."""
        return next(self.results([key]))

    def results(self, keys: Iterable[str]) -> Iterator[Bundle]:
        """Fetch results in the order given, with few requests."""
        return map(Bundle.decode, packs.read_all(self.store, map(self._locate, keys)))

    def _locate(self, key: str) -> Location:
        location = self.ledger.find(key)
        if location is None or location.verdict != "done":
            raise NotFoundError(f"the snapshot {self.manifest.id} holds no result {key}")
        return location

    def _once(self, name: Any, build: Callable[[], T]) -> T:
        if name not in self._kept:
            with self._lock:
                if name not in self._kept:
                    self._kept[name] = build()
        return self._kept[name]


class SnapshotCache:
    """Keeps each collection's latest snapshot open, and takes up a new one when it appears."""

    def __init__(self, store: Store, cache: Path) -> None:
        self._store = store
        self._cache = cache
        self._open: dict[str, tuple[Entry, Snapshot]] = {}
        self._lock = threading.Lock()

    def latest(self, collection: str, kind: Kind) -> Snapshot:
        entries = manifests.manifest_entries(self._store, collection)
        snapshot = self._at(collection, entries[0]) if entries else None
        if snapshot is None or snapshot.manifest.removed:
            raise NotFoundError(
                f"there is no collection named {collection} in {self._store.location}; "
                f"`veduta {_COMMANDS[kind]} FOLDER` makes one"
            )
        require_kind(snapshot.manifest, kind)
        return snapshot

    def _at(self, collection: str, entry: Entry) -> Snapshot:
        with self._lock:
            if collection not in self._open or self._open[collection][0] != entry:
                manifest = documents.read(self._store, entry.key, Manifest)
                snapshot = Snapshot(self._store, manifest, self._cache)
                snapshot.segments.forget_all_but(manifest.every_segment())
                self._open[collection] = entry, snapshot
            return self._open[collection][1]


def require_kind(manifest: Manifest, kind: Kind) -> None:
    if manifest.kind != kind:
        raise UsageError(
            f"the collection {manifest.collection} holds {manifest.kind}, not {kind}; "
            "name another with -c"
        )
