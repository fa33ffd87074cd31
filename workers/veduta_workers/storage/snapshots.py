"""Reading a published snapshot."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Catalog, Kind, SourceFile
from veduta_schemas.work import Location
from veduta_workers.storage import Store, manifests, packs
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.keys import result_folder, result_key
from veduta_workers.storage.ledger import Ledger
from veduta_workers.storage.segments import Segments
from veduta_workers.storage.series import Revision
from veduta_workers.storage.windows_paths import with_current_paths

T = TypeVar("T")
COMMANDS: dict[Kind, Literal["index", "ingest"]] = {"meshes": "index", "photos": "ingest"}
_MIN_LONG_SERIES, _RELIST_S = 100, 60


class Snapshot:
    """One unchanging state of a collection. Threads may share it."""

    def __init__(self, store: Store, manifest: Manifest, cache: Path) -> None:
        self.store = store
        self.manifest = manifest
        self.cache = cache
        self.segments = Segments(store, manifest.collection, cache)
        self.annotations = Annotations()
        """What users have said, as of the last `refresh_annotations`."""
        self._annotation_store = AnnotationStore(store, manifest.collection)
        self._kept: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def refresh_annotations(self) -> None:
        self.annotations = self._annotation_store.read(self.manifest)

    def opened(self, build: Callable[["Snapshot"], T]) -> T:
        """Return `build(self)`, made once: this is how an index stays warm."""
        return self._once(build, lambda: build(self))

    def segment(self, name: str) -> Bundle:
        """Return one of the job's segments, memory-mapped."""
        stored = self.manifest.segments[name]
        return self._once(name, lambda: with_current_paths(self.segments.read(stored)))

    @property
    def ledger(self) -> Ledger:
        return self._once(Ledger, lambda: Ledger(self.segments.read(self.manifest.ledger)))

    def replicas(self) -> dict[str, Location]:
        """Return where the second copies of inbox files' results lie."""
        segment = self.manifest.replicas
        return Ledger(self.segments.read(segment)).to_dict() if segment else {}

    def files(self) -> list[SourceFile]:
        return self.catalog().files

    def catalog(self) -> Catalog:
        """Read the catalog: every file, failed ones included. This costs a record a file."""
        catalog = self.segments.read(self.manifest.catalog).record(Catalog)
        if not (files := catalog.files) or files[0].result:
            return catalog
        # A format 1 catalog holds no result keys, because all its results lay in one folder.
        stage, version = next(iter(self.manifest.versions.items()))
        folder = result_folder(stage, version, self.manifest.recipe)
        return Catalog(
            files=[f.model_copy(update={"result": result_key(folder, f.digest)}) for f in files]
        )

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
        self._open: dict[str, tuple[Revision, Snapshot]] = {}
        self._listed: dict[str, tuple[Revision, float]] = {}
        self._lock = threading.Lock()

    def latest(self, collection: str, kind: Kind) -> Snapshot:
        """Return the latest snapshot, with the annotations as they are now."""
        revision = self._newest(collection)
        snapshot = self._at(collection, revision) if revision else None
        if snapshot is None or snapshot.manifest.removed:
            raise NotFoundError(
                f"there is no collection named {collection} in {self._store.location}; "
                f"`veduta {COMMANDS[kind]} FOLDER` makes one"
            )
        require_kind(snapshot.manifest, kind)
        snapshot.refresh_annotations()
        return snapshot

    def _newest(self, collection: str) -> Revision | None:
        """A schedule keeps thousands of snapshots, which are too many to list for every query."""
        series = manifests.series(self._store, collection)
        known, listed_at = self._listed.pop(collection, (None, 0.0))
        if not known or time.monotonic() > listed_at + _RELIST_S or series.is_followed(known):
            if len(revisions := series.revisions()) < _MIN_LONG_SERIES:
                return next(iter(revisions), None)
            known, listed_at = revisions[0], time.monotonic()
        self._listed[collection] = known, listed_at
        return known

    def _at(self, collection: str, revision: Revision) -> Snapshot:
        with self._lock:
            held = self._open.get(collection)
            # The second copy of a manifest appears a moment after the first.
            if held is None or set(held[0].copies).isdisjoint(revision.copies):
                manifest = manifests.read_manifest(self._store, collection, revision.number)
                held = revision, Snapshot(self._store, manifest, self._cache)
                held[1].segments.evict_all_but(manifest.every_segment())
                self._open[collection] = held
            return held[1]


def require_kind(manifest: Manifest, kind: Kind) -> None:
    if manifest.kind != kind:
        raise UsageError(
            f"the collection {manifest.collection} holds {manifest.kind}, not {kind}; "
            "name another with -c"
        )
