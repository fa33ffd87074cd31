"""What mesh and photo collections have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Literal, Unpack

from veduta.annotations.moving import Move
from veduta.annotations.tags import annotate
from veduta.arguments import checks_arguments
from veduta.pipeline.leases import Lease, leased
from veduta.pipeline.restoring import remove_collection, restore_snapshot
from veduta.scheduling.schedules import Schedules
from veduta.sources.listing import as_indexed, in_present_case, normal_location
from veduta.sources.request import PathLike, Request, RunOptions
from veduta.workspace import Workspace
from veduta_schemas.annotations import AnnotationChange, TagReport
from veduta_schemas.errors import UsageError
from veduta_schemas.record import checked, shown
from veduta_schemas.runs import RunReport
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_schemas.status import SnapshotInfo
from veduta_workers.storage import keys, manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.storage.snapshots import COMMANDS, Snapshot

if TYPE_CHECKING:
    from veduta.pipeline.job import Job


@checks_arguments
class Collection(ABC):
    """A named set of sources, the snapshots made from them, and the user's annotations.

    The modules of a run are imported late, which saves a query 30 ms.
    """

    kind: ClassVar[Kind]

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.name = keys.checked_name(name)

    @property
    def action(self) -> Literal["index", "ingest"]:
        return COMMANDS[self.kind]

    @property
    def annotation_store(self) -> AnnotationStore:
        return AnnotationStore(self.workspace.store, self.name)

    def snapshot(self) -> Snapshot:
        """Return the latest snapshot, which stays open and warm until a newer one appears."""
        self.workspace.require_store()
        return self.workspace.snapshots.latest(self.name, self.kind)

    def snapshots(self) -> list[SnapshotInfo]:
        """Describe the snapshots that are kept, newest first."""
        self.workspace.require_store()
        return list(map(_describe, manifests.series(self.workspace.store, self.name).readable()))

    def tag(
        self,
        *items: PathLike,
        add: str | Iterable[str] = (),
        remove: str | Iterable[str] = (),
        note: str | None = None,
        add_ids: str | Iterable[str] = (),
        remove_ids: str | Iterable[str] = (),
    ) -> TagReport:
        """Edit tags, the note and external ids at once, and return what each item then has.

        Tags may be given to a whole folder, archive or pattern, but a note or an id only to items
        that are named singly. An empty `note` removes it. This never waits for a run.
        """
        given = {"add": add, "remove": remove, "add_ids": add_ids, "remove_ids": remove_ids}
        change = checked(AnnotationChange, {**given, "note": note})
        lookup = self.lookup(self.snapshot())
        names = list(map(as_indexed, items))
        if change.note is None and not change.add_ids:
            found = [item for name in names for item in lookup.find_all(name)]
        else:
            found = list(map(lookup.find, names))
        changes = [(item, change) for item in found]
        return TagReport(results=annotate(self.annotation_store, lookup, changes))

    def tag_from(self, path: PathLike) -> TagReport:
        """Add the tags, notes and external ids of a CSV file or a `datapackage.json`."""
        from veduta.annotations.tag_files import read_tag_file

        snapshot = self.snapshot()
        lookup = self.lookup(snapshot)
        changes, skipped = read_tag_file(path, lookup, snapshot.annotations)
        return TagReport(results=annotate(self.annotation_store, lookup, changes), skipped=skipped)

    def retry_failed(self, **options: Unpack[RunOptions]) -> RunReport:
        """Scan every source, and try failed and quarantined files again."""
        options["retry_failed"] = True
        return self.update(self.job(), Request(**options))

    def remove_sources(self, *sources: PathLike, **options: Unpack[RunOptions]) -> RunReport:
        """Take sources and their files out of the collection. The files themselves stay."""
        names = {shown(normal_location(source)) for source in sources}
        for schedule in Schedules(self.workspace).list():
            scheduled = map(in_present_case, schedule.sources)
            if schedule.collection == self.name and names.intersection(scheduled):
                raise UsageError(
                    f"the schedule {schedule.name} would add that source again; remove it first"
                )
        return self.update(self.job(), Request(scan=False, forget=sources, **options))

    def apply_move(self, move: Move, **options: Unpack[RunOptions]) -> RunReport:
        """Record the sources' new locations, and scan them."""
        request = Request([new for _, new in move.locations], **options)
        with leased(self.workspace.run_store, self.action, self.name, self.kind) as lease:
            self.annotation_store.edit(move.edit)
            return self.update(self.job(), request, lease)

    def restore(self, number: int) -> SnapshotInfo:
        """Publish an earlier snapshot again, as the newest. Annotations are not rolled back."""
        from veduta.pipeline.publishing import applied_annotations

        manifest = restore_snapshot(self.workspace, self.name, self.kind, number)
        job = self.job()
        if manifest.applied != applied_annotations(job, self.annotation_store.read()):
            self.update(job, Request(scan=False))
        return _describe(manifest)

    def remove(self) -> SnapshotInfo:
        """Remove the collection and its schedules. `restore` undoes that until `gc` frees it."""
        return _describe(remove_collection(self.workspace, self.name, self.kind))

    @abstractmethod
    def job(self) -> "Job":
        """Return the job that keeps every setting as the collection remembers it."""

    @abstractmethod
    def lookup(self, snapshot: Snapshot) -> ItemLookup:
        """Return what finds a snapshot's models or photos by id or path."""

    def update(self, job: "Job", request: Request, lease: Lease | None = None) -> RunReport:
        """Run the pipeline, waiting first for any other run on this collection."""
        from veduta.pipeline.update import Update

        workspace, store = self.workspace, self.workspace.run_store
        if request.sources:
            workspace.create_store(request.dry_run)
        else:
            workspace.require_store()
        update = Update(workspace, self.name, job, request)
        if request.dry_run:
            return update.dry_run()
        if lease:
            return update.run(lease)
        with leased(store, self.action if request.scan else "edit", self.name, self.kind) as lease:
            return update.run(lease)


def _describe(manifest: Manifest) -> SnapshotInfo:
    return SnapshotInfo(
        number=manifest.number,
        created=manifest.created,
        items=0 if manifest.removed else manifest.items,
        failed=0 if manifest.removed else len(manifest.failed),
        note=manifest.note,
    )
