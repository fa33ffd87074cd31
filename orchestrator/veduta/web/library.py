"""Collections as things to fill: what each is made from, and starting the runs that change it."""

from veduta.background.tasks import Call
from veduta.sources.moves import current_sources
from veduta.uploads import Uploads, collections_with_uploads
from veduta.web.service import Service
from veduta.web.wording import worded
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
            return self.submit("remove_sources", location)
        self._annotations.edit(
            lambda now: {"sources": [s for s in now.sources if s.location != location]}
        )
        return None

    def submit(self, method: str, /, *arguments: str, **options: object) -> RunStatus:
        """Call a method of the collection in the background."""
        task = Call(self.name, self.kind, method, arguments, options)
        is_edit = method != COMMANDS[self.kind]
        run = self._service.runner.submit(self.name, self.kind, task, is_edit=is_edit)
        return run_status(run.record, True)


def list_collections(service: Service) -> list[LibraryCollection]:
    service.veduta.require_store()
    store, busy = service.veduta.store, {str(run.collection) for run in service.runner.pending()}
    names = {*keys.collection_names(store), *collections_with_uploads(store), *busy}
    found = (LibraryEntry(service, name).describe() for name in sorted(names))
    return [c for c in found if c.snapshot or c.sources or c.has_uploads or c.name in busy]


def start_run(service: Service, collection: str, request: RunRequest) -> RunStatus:
    entry = LibraryEntry(service, collection, request.kind)
    sources = [entry.source(name) or str(service.roots.checked(name)) for name in request.sources]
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
    return entry.submit(COMMANDS[entry.kind], *sources, **options)


def run_status(run: RunRecord, is_pending: bool) -> RunStatus:
    """A run of this service counts as running until its process has ended."""
    own = {"state": "running", "can_cancel": True} if is_pending else {}
    return worded(RunStatus.model_validate(dict(run) | own))
