"""What mesh and photo collections have in common."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, ClassVar, Literal, Unpack

from veduta.pipeline.request import PathLike, Request, RunOptions
from veduta.scheduling.schedules import Schedules
from veduta.workspace import Workspace
from veduta_schemas.errors import BusyError, NotFoundError, UsageError
from veduta_schemas.record import shown
from veduta_schemas.runs import RunReport
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_schemas.status import SnapshotInfo
from veduta_workers.storage import manifests

if TYPE_CHECKING:
    from veduta.pipeline.job import Job
    from veduta.pipeline.leases import Lease
    from veduta_workers.storage.snapshots import Snapshot


class Collection:
    """A named set of sources, and the snapshots made from them."""

    kind: ClassVar[Kind]

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.name = manifests.checked_name(name)

    @property
    def action(self) -> Literal["index", "ingest"]:
        return "index" if self.kind == "meshes" else "ingest"

    def snapshot(self) -> "Snapshot":
        """Return the latest snapshot, which stays open and warm until a newer one appears."""
        return self.workspace.snapshots.latest(self.name, self.kind)

    def snapshots(self) -> list[SnapshotInfo]:
        """Describe the snapshots that are kept, newest first."""
        entries = manifests.manifest_entries(self.workspace.store, self.name)
        return list(map(_describe, manifests.readable_manifests(self.workspace.store, entries)))

    def retry_failed(self, **options: Unpack[RunOptions]) -> RunReport:
        """Scan every source, and try failed and quarantined files again."""
        options["retry_failed"] = True
        return self.update(self.job(), Request(**options))

    def remove_sources(self, *sources: PathLike, **options: Unpack[RunOptions]) -> RunReport:
        """Take sources and their files out of the collection. The files themselves stay."""
        from veduta.sources.listing import normal_location

        names = {shown(normal_location(source)) for source in sources}
        for schedule in Schedules(self.workspace).list():
            if schedule.collection == self.name and names.intersection(schedule.sources):
                raise UsageError(
                    f"the schedule {schedule.name} would add that source again; remove it first"
                )
        return self.update(self.job(), Request(scan=False, forget=sources, **options))

    def restore(self, number: int) -> SnapshotInfo:
        """Publish an earlier snapshot again, as the newest."""

        def earlier() -> Manifest:
            from veduta_workers.storage.segments import Segments

            store = self.workspace.run_store
            manifest = manifests.read_manifest(store, self.name, number)
            if manifest.removed:
                raise UsageError(f"snapshot {number} only marks a removal; name an earlier one")
            segments = Segments(store, self.name, self.workspace.settings.cache)
            if not all(map(segments.is_sound, manifest.every_segment())):
                raise NotFoundError(f"snapshot {number} is damaged; name another")
            return manifest.model_copy(update={"note": f"restored from snapshot {number}"})

        return self._republish(earlier)

    def remove(self) -> SnapshotInfo:
        """Remove the collection and its schedules. It can be restored until `gc` frees it."""
        marks = {"removed": True, "note": "removed"}
        removal = self._republish(lambda: self.snapshot().manifest.model_copy(update=marks))
        for schedule in Schedules(self.workspace).list():
            if schedule.collection == self.name:
                Schedules(self.workspace).remove(schedule.name)
        return removal

    def job(self) -> "Job":
        """Return the job that keeps every setting as the collection remembers it."""
        raise NotImplementedError

    def update(self, job: "Job", request: Request, lease: "Lease | None" = None) -> RunReport:
        """Run the pipeline, waiting first for any other run on this collection."""
        from veduta.pipeline.leases import leased
        from veduta.pipeline.update import Update

        store = self.workspace.run_store
        update = Update(self.workspace.settings, store, self.name, job, request)
        if request.dry_run:
            return update.dry_run()
        if lease:
            return update.run(lease)
        with leased(store, self.action if request.scan else "edit", self.name, self.kind) as lease:
            return update.run(lease)

    def _republish(self, choose: Callable[[], Manifest]) -> SnapshotInfo:
        from veduta.pipeline.leases import leased

        store = self.workspace.run_store
        with leased(store, "edit", self.name, self.kind) as lease:
            chosen = choose()
            number = manifests.number_of(manifests.manifest_entries(store, self.name)[0]) + 1
            manifest = chosen.model_copy(update={"number": number, "created": datetime.now(UTC)})
            if lease.lapsed or not manifests.publish(store, manifest):
                raise BusyError(f"{self.name} changed meanwhile; try again")
        return _describe(manifest)


def _describe(manifest: Manifest) -> SnapshotInfo:
    return SnapshotInfo(
        number=manifest.number,
        created=manifest.created,
        items=0 if manifest.removed else manifest.items,
        failed=0 if manifest.removed else len(manifest.failed),
        note=manifest.note,
    )
