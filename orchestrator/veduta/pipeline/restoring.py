"""Restoring a snapshot and removing a collection. Both publish an existing manifest again."""

import logging
from datetime import UTC, datetime
from typing import Any

from veduta.annotations.ids import edited_ids
from veduta.pipeline.leases import Lease, leased
from veduta.scheduling.schedules import Schedules
from veduta.workspace import Workspace
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import BusyError, NotFoundError, UsageError
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Kind
from veduta_workers.storage import Store, manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.segments import Segments

log = logging.getLogger(__name__)


def restore_snapshot(workspace: Workspace, collection: str, kind: Kind, number: int) -> Manifest:
    """Roll back what was computed, and nothing that the user said.

    Later sources stay, and the next scan resumes from the replaced snapshot's catalog, so that
    later inbox files and ids are not lost.
    """
    workspace.require_store()
    store = workspace.run_store
    with leased(store, "edit", collection, kind) as lease:
        manifest = manifests.read_manifest(store, collection, number)
        if manifest.removed:
            raise UsageError(f"snapshot {number} only marks a removal; name an earlier one")
        segments = Segments(store, collection, workspace.settings.cache)
        if not all(map(segments.is_intact, manifest.every_segment())):
            raise NotFoundError(f"snapshot {number} is damaged; name another")
        series = list(manifests.series(store, collection).readable())
        newest = next(m for m in series if not m.removed and m.kind == manifest.kind)
        resumes = newest.resumes or newest.number
        annotations = AnnotationStore(store, collection)
        other_kind: dict[str, Any] = {"kind": manifest.kind, "sources": [], "options": {}}
        before = annotations.edit(lambda now: {} if now.kind == manifest.kind else other_kind)
        changes = {"note": f"restored from snapshot {number}"}
        restored = _republish(
            store, lease, manifest, changes | {"resumes": None if resumes == number else resumes}
        )
        if any(later.removed for later in series if later.number > number):
            for schedule in before.schedules:
                if not Schedules(workspace).store(schedule):
                    log.warning("another schedule is now named %s; it stays", schedule.name)
            annotations.edit(lambda now: {"removed": False, "schedules": []})
    return restored


def remove_collection(workspace: Workspace, collection: str, kind: Kind) -> Manifest:
    """Mark the collection as removed, and keep its schedules among its annotations."""
    workspace.require_store()
    store, schedules = workspace.run_store, Schedules(workspace)
    with leased(store, "edit", collection, kind) as lease:
        snapshot = workspace.snapshots.latest(collection, kind)
        own = {one.name: one for one in schedules.stored() if one.collection == collection}
        ids = edited_ids(snapshot.files())

        def change(now: Annotations) -> dict[str, Any]:
            kept = {one.name: one for one in now.schedules} | own
            by_digest = now.ids_by_digest | ids
            return {"removed": True, "schedules": list(kept.values()), "ids_by_digest": by_digest}

        AnnotationStore(store, collection).edit(change)
        removal = _republish(store, lease, snapshot.manifest, {"removed": True, "note": "removed"})
        for name in own:
            schedules.remove(name)
    return removal


def _republish(store: Store, lease: Lease, manifest: Manifest, changes: dict[str, Any]) -> Manifest:
    number = manifests.series(store, manifest.collection).newest_number() + 1
    newest = manifest.model_copy(update=changes | {"number": number, "created": datetime.now(UTC)})
    if lease.lapsed or not manifests.publish(store, newest):
        raise BusyError(f"{manifest.collection} changed meanwhile; try again")
    return newest
