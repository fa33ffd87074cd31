"""Collections as things to fill: what each is made from, and starting the runs that change it."""

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from typing import Any, BinaryIO

from veduta.background.process import StoppedError
from veduta.background.tasks import Call, DropDeletedUploads
from veduta.sources.moves import current_sources
from veduta.sources.request import Request
from veduta.sources.selection import select_sources
from veduta.uploads import Uploads, collections_with_uploads
from veduta.web.service import Service
from veduta.web.wording import worded
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import DamagedError, UsageError
from veduta_schemas.library import LibraryCollection, RunRequest, RunStatus
from veduta_schemas.record import shown
from veduta_schemas.runs import RunRecord
from veduta_schemas.sources import Kind
from veduta_schemas.status import SourceStatus
from veduta_workers.storage import keys, manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.snapshots import COMMANDS, require_kind

_RUN_OPTIONS = {"reindex", "retry_failed", "allow_removals", "verify"}
_SETTINGS = {"meshes": {"method", "materials"}, "photos": {"embed"}}


class LibraryEntry:
    """What is known of a collection, which need not have a snapshot, or exist at all."""

    def __init__(self, service: Service, name: str, kind: Kind | None = None) -> None:
        """`kind` is what the collection must be, or is to become."""
        store = service.veduta.store
        self._service, self.name = service, keys.checked_name(name)
        try:
            self.manifest = manifests.latest_manifest(store, name)
        except DamagedError:  # It must stay within reach, so that a run can repair it.
            self.manifest = manifests.last_readable(store, name)
        if self.manifest and kind:
            require_kind(self.manifest, kind)
        self._annotations = AnnotationStore(store, name)
        said = self._annotations.read(self.manifest)
        self.sources = current_sources(said, self.manifest)
        self.uploads = Uploads(service.veduta, name)
        pending = [run.kind for run in service.runner.pending() if run.collection == name]
        self._is_busy = bool(pending)
        known = self.manifest.kind if self.manifest else kind or next(iter(pending), said.kind)
        self.kind: Kind = known or ("photos" if name == "photos" else "meshes")

    def describe(self) -> LibraryCollection:
        manifest = self.manifest
        return LibraryCollection(
            name=self.name,
            kind=self.kind,
            snapshot=manifest.number if manifest else None,
            items=manifest.items if manifest else 0,
            failed=len(manifest.failed) if manifest else 0,
            method=manifest.recipe.get("method") if manifest else None,
            sources=[
                SourceStatus.of(source)
                for source in self.sources.values()
                if source.location != self.uploads.location
            ],
            has_uploads=bool(self.uploads),
        )

    def source(self, location: str) -> str | None:
        """Return the location of the source that a client names as it was shown."""
        return next((known for known in self.sources if shown(known) == location), None)

    def remove_source(self, location: str) -> RunStatus | None:
        """Before its first snapshot, an idle collection needs no run for that."""
        if self.manifest or self._is_busy:
            return self.edit("remove_sources", location)
        self._annotations.edit(
            lambda now: {"sources": [s for s in now.sources if s.location != location]}
        )
        return None

    def add_upload(self, path: str, content: BinaryIO) -> None:
        """A new collection keeps its kind, since its first run may come only after a restart."""
        folder, size = self._service.veduta.store.local_path(""), content.seek(0, 2)
        reserve = self._service.disk_reserve
        with reserve.claimed(folder, size) if folder else contextlib.nullcontext():
            self.uploads.add(path, content)
        if not self.manifest:
            self._annotations.edit(lambda now: {"kind": self.kind})

    def delete_upload(self, path: str) -> RunStatus | None:
        if self._is_busy and not self.manifest:  # That run could still publish the file.
            raise UsageError(f"the first run of {self.name} is under way; wait, or cancel it")
        self.uploads.delete(path)
        if not self.manifest:
            return None
        task = DropDeletedUploads(self.name, self.kind)
        return run_status(self._service.runner.submit(self.name, self.kind, task).record, True)

    def edit(self, method: str, *arguments: str) -> RunStatus:
        """Call a method of the collection in the background."""
        task = Call(self.name, self.kind, method, arguments)
        run = self._service.runner.submit(self.name, self.kind, task, is_edit=True)
        return run_status(run.record, True)

    def scan(self, sources: Sequence[str], options: Mapping[str, object]) -> RunStatus:
        """Start a run. If the service stops before that has recorded its sources, they are kept."""
        task = Call(self.name, self.kind, COMMANDS[self.kind], tuple(sources), options)
        run = self._service.runner.submit(self.name, self.kind, task)

        def ended(outcome: Future[object]) -> None:
            if sources and isinstance(outcome.exception(), StoppedError) and not run.is_cancelled:
                self._keep_sources(sources)

        run.outcome.add_done_callback(ended)
        return run_status(run.record, True)

    def _keep_sources(self, locations: Sequence[str]) -> None:
        manifest = LibraryEntry(self._service, self.name, self.kind).manifest

        def change(now: Annotations) -> dict[str, Any]:
            held = current_sources(now, manifest)
            sources = select_sources(Request(locations), held, {}, visit_all=False).sources
            return {"kind": self.kind, "sources": sources, "removed": False}

        self._annotations.edit(change)


def list_collections(service: Service) -> list[LibraryCollection]:
    service.veduta.require_store()
    store, busy = service.veduta.store, {str(run.collection) for run in service.runner.pending()}
    names = {*keys.collection_names(store), *collections_with_uploads(store), *busy}
    found = (LibraryEntry(service, name).describe() for name in sorted(names))
    return [c for c in found if c.snapshot or c.sources or c.has_uploads or c.name in busy]


def start_run(service: Service, collection: str, request: RunRequest) -> RunStatus:
    entry = LibraryEntry(service, collection, request.kind)
    sources = [entry.source(name) or service.roots.source(name) for name in request.sources]
    if request.uploads or not sources:
        if entry.uploads and (request.uploads or entry.uploads.location not in entry.sources):
            sources += [*(() if request.uploads else entry.sources), entry.uploads.location]
        elif request.uploads or not entry.sources:
            raise UsageError(f"{collection} has nothing to scan; add a folder, or upload files")
    recipe = request.model_dump(include=set().union(*_SETTINGS.values()), exclude_none=True)
    if foreign := recipe.keys() - _SETTINGS[entry.kind]:
        raise UsageError(f"{min(foreign)} is not a setting of a collection of {entry.kind}")
    service.veduta.create_store()
    options = request.model_dump(include=_RUN_OPTIONS) | recipe
    return entry.scan(sources, options)


def run_status(run: RunRecord, is_pending: bool) -> RunStatus:
    """A run of this service counts as running until its process has ended."""
    own = {"state": "running", "can_cancel": True} if is_pending else {}
    return worded(RunStatus.model_validate(dict(run) | own))
