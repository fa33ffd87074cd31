"""The entry point of the Python API.

Each late import here takes 30 to 260 ms, which a command that does not need it should not pay.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from veduta.annotations.moving import plan_move
from veduta.arguments import checks_arguments
from veduta.outputs import Output, write_outputs
from veduta.pipeline.gc import collect_garbage
from veduta.scheduling.schedules import Schedules
from veduta.sources.listing import normal_location
from veduta.sources.request import PathLike
from veduta.workspace import Workspace
from veduta_schemas.annotations import ImportReport
from veduta_schemas.errors import NotFoundError
from veduta_schemas.record import shown
from veduta_schemas.runs import Progress, RunReport
from veduta_schemas.settings import Settings
from veduta_schemas.sources import Kind
from veduta_schemas.status import GcReport, Status
from veduta_workers.storage import keys, manifests
from veduta_workers.storage.annotations import AnnotationStore

if TYPE_CHECKING:
    from veduta.collection import Collection
    from veduta.meshes import MeshCollection
    from veduta.photos import PhotoCollection
    from veduta.queued import QueryQueue


@checks_arguments
class Veduta(Workspace):
    """A store, and the workers to use with it. Keep one: it holds the open indexes."""

    def __init__(
        self,
        store: str | os.PathLike[str] | None = None,
        broker: str | None = None,
        *,
        settings: Settings | None = None,
    ) -> None:
        """What is not given comes from `settings`, or else from the environment.

        An empty `broker` means the local pool, whatever the environment says.
        """
        given = {"store": None if store is None else os.fspath(store), "broker": broker}
        overrides = {name: value for name, value in given.items() if value is not None}
        super().__init__((settings or Settings()).model_copy(update=overrides))

    def meshes(self, name: str = "meshes") -> "MeshCollection":
        from veduta.meshes import MeshCollection

        return MeshCollection(self, name)

    def photos(self, name: str = "photos") -> "PhotoCollection":
        from veduta.photos import PhotoCollection

        return PhotoCollection(self, name)

    def collection(self, name: str, kind: Kind | None = None) -> "Collection":
        """Return a collection of either kind. Without `kind` it must exist, or have existed."""
        if kind is None:
            self.require_store()
            if (manifest := manifests.last_readable(self.store, name)) is None:
                raise NotFoundError(f"there is no collection named {name} in {self.store.location}")
            kind = manifest.kind
        return self.meshes(name) if kind == "meshes" else self.photos(name)

    def init(self) -> None:
        """Make the store's folder or bucket, and check that it can be written as runs need."""
        self.run_store.prepare()
        self.create_store()

    def download_models(
        self, folder: PathLike | None = None, encoders: Sequence[str] = ()
    ) -> list[Path]:
        """Fetch the default encoder, any others named, and `identify`'s models; return the files.

        `folder` gets copies, for VEDUTA_MODEL_DIR on a machine without a network.
        """
        from veduta_workers.encoders.offline import download_models

        return download_models(Path(normal_location(folder)) if folder else None, encoders)

    def status(self, collection: str | None = None, runs: int = 10) -> Status:
        """Describe one collection or all, with the latest runs, the queues and the workers."""
        from veduta.monitoring.status import read_status

        return read_status(self, collection, runs)

    def gc(self, keep_days: float | None = None, dry_run: bool = False) -> GcReport:
        """Free what no kept snapshot uses.

        A snapshot is kept for `keep_days` after it was replaced. The default is that setting's.
        """
        self.require_store(may_be_empty=False)
        keep_days = self.settings.keep_days if keep_days is None else keep_days
        return collect_garbage(self.run_store, self.settings.cache, keep_days, dry_run)

    def move(
        self,
        old: PathLike,
        new: PathLike,
        *,
        jobs: int | None = None,
        progress: Callable[[Progress], None] | None = None,
    ) -> list[RunReport]:
        """Give the sources at or below `old` their new place, in every collection and schedule.

        No file is moved. Each collection concerned is scanned, and computes only what has changed.
        """
        old, new = normal_location(old), normal_location(new)
        self.require_store()
        plans = []
        for name in keys.collection_names(self.store):
            annotations = AnnotationStore(self.store, name).read()
            if annotations.kind:
                collection = self.collection(name, annotations.kind)
                snapshot = (
                    collection.snapshot() if manifests.latest_manifest(self.store, name) else None
                )
                if (
                    move := plan_move(annotations, snapshot, old, new, self.settings.limits)
                ).locations:
                    plans.append((collection, move))
        if not (self.schedules.move_sources(old, new) or plans):
            raise NotFoundError(
                f"no source lies at or below {shown(old)}; `veduta status` lists the sources. "
                "After a folder within a source has moved, just index or ingest it again"
            )
        return [
            collection.apply_move(move, jobs=jobs, progress=progress) for collection, move in plans
        ]

    def export_annotations(self, target: PathLike, *, force: bool = False) -> Path:
        """Write all that users have said, in every collection, as one JSON file."""
        from veduta.annotations.transfer import export_annotations

        text = export_annotations(self).model_dump_json(indent=2) + "\n"
        # Another store's export at this path is a backup too, so it needs `force`.
        output = replace(Output.file(target, text.encode()), kind=shown(self.store.location))
        write_outputs(output, force=force)
        return Path(target)

    def import_annotations(self, source: PathLike) -> ImportReport:
        """Merge a file from `export_annotations` into this store, before or after indexing."""
        from veduta.annotations.transfer import import_annotations, read_export

        return import_annotations(self, read_export(source))

    @cached_property
    def schedules(self) -> Schedules:
        return Schedules(self)

    @cached_property
    def queue(self) -> "QueryQueue":
        """Queries answered by workers."""
        from veduta.queued import QueryQueue

        return QueryQueue(self)
