"""What mesh and photo collections have in common."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, ClassVar

from veduta.pipeline.request import PathLike, Request
from veduta_schemas.errors import BusyError, NotFoundError, UsageError
from veduta_schemas.runs import RunReport
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_workers.store import manifests

if TYPE_CHECKING:
    from veduta.client import Veduta
    from veduta.pipeline.claims import Claim
    from veduta.pipeline.job import Job
    from veduta_workers.snapshot import Snapshot


class Collection:
    """A named set of sources, and the snapshots made from them."""

    kind: ClassVar[Kind]

    def __init__(self, veduta: "Veduta", name: str) -> None:
        self.veduta = veduta
        self.name = manifests.checked_name(name)

    def snapshot(self) -> "Snapshot":
        """Return the latest snapshot, which stays open and warm until a newer one appears."""
        return self.veduta.shelf.latest(self.name, self.kind)

    def snapshots(self) -> list[Manifest]:
        """Return the manifests of the snapshots that are kept, newest first."""
        store = self.veduta.store
        return list(
            manifests.readable_manifests(store, manifests.manifest_entries(store, self.name))
        )

    def retry_failed(self, jobs: int | None = None) -> RunReport:
        """Scan every source, and try failed and quarantined files again."""
        return self.update(self.job(), Request(retry_failed=True, jobs=jobs))

    def remove_sources(self, *sources: PathLike) -> RunReport:
        """Take sources and their files out of the collection. The files themselves stay."""
        return self.update(self.job(), Request(scan=False, forget=sources))

    def restore(self, number: int) -> Manifest:
        """Publish an earlier snapshot again, as the newest."""

        def earlier() -> Manifest:
            from veduta_workers.store.segments import Segments

            store = self.veduta.patient_store
            manifest = manifests.read_manifest(store, self.name, number)
            if manifest.removed:
                raise UsageError(f"snapshot {number} only marks a removal; name an earlier one")
            segments = Segments(store, self.name, self.veduta.settings.cache)
            if not all(map(segments.is_sound, manifest.every_segment())):
                raise NotFoundError(f"snapshot {number} is damaged; name another")
            return manifest.model_copy(update={"note": f"restored from snapshot {number}"})

        return self._republish(earlier)

    def remove(self) -> Manifest:
        """Remove the collection and its schedules. It can be restored until `gc` frees it."""
        marks = {"removed": True, "note": "removed"}
        manifest = self._republish(lambda: self.snapshot().manifest.model_copy(update=marks))
        for schedule in self.veduta.schedules.list():
            if schedule.collection == self.name:
                self.veduta.schedules.remove(schedule.name)
        return manifest

    def job(self) -> "Job":
        """Return the job that keeps every setting as the collection remembers it."""
        raise NotImplementedError

    def update(self, job: "Job", request: Request, claim: "Claim | None" = None) -> RunReport:
        """Run the pipeline, waiting first for any other run on this collection."""
        from veduta.pipeline.claims import claimed
        from veduta.pipeline.update import Update

        store = self.veduta.patient_store
        update = Update(self.veduta.settings, store, self.name, job, request)
        if request.dry_run:
            return update.rehearse()
        if claim:
            return update.run(claim)
        action = "edit" if not request.scan else "index" if self.kind == "meshes" else "ingest"
        with claimed(store, action, self.name, self.kind) as claim:
            return update.run(claim)

    def _republish(self, choose: Callable[[], Manifest]) -> Manifest:
        from veduta.pipeline.claims import claimed

        store = self.veduta.patient_store
        with claimed(store, "edit", self.name, self.kind) as claim:
            chosen = choose()
            number = manifests.number_of(manifests.manifest_entries(store, self.name)[0]) + 1
            manifest = chosen.model_copy(update={"number": number, "created": datetime.now(UTC)})
            if claim.lapsed or not manifests.publish(store, manifest):
                raise BusyError(f"{self.name} changed meanwhile; try again")
        return manifest
