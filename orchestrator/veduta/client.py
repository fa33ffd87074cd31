"""The entry point of the Python API."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from veduta.workspace import Workspace
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.settings import Settings
from veduta_schemas.sources import Kind
from veduta_workers.storage import documents, manifests

if TYPE_CHECKING:
    from veduta.collection import Collection
    from veduta.meshes import MeshCollection
    from veduta.photos import PhotoCollection
    from veduta.queued import QueryQueue
    from veduta.scheduling.schedules import Schedules
    from veduta_schemas.status import GcReport, Status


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
        super().__init__((settings or _from_environment()).model_copy(update=overrides))

    def meshes(self, name: str = "meshes") -> "MeshCollection":
        from veduta.meshes import MeshCollection

        return MeshCollection(self, name)

    def photos(self, name: str = "photos") -> "PhotoCollection":
        from veduta.photos import PhotoCollection

        return PhotoCollection(self, name)

    def collection(self, name: str, kind: Kind | None = None) -> "Collection":
        """Return a collection of either kind. Without `kind` it must exist, or have existed."""
        if kind is None:
            if (manifest := manifests.last_readable(self.store, name)) is None:
                raise NotFoundError(f"there is no collection named {name} in {self.store.location}")
            kind = manifest.kind
        return self.meshes(name) if kind == "meshes" else self.photos(name)

    def init(self) -> None:
        """Make the store's folder or bucket, and check that it can be written as runs need."""
        self.run_store.prepare()
        documents.ensure_store_id(self.run_store)

    def status(self, collection: str | None = None, runs: int = 10) -> "Status":
        """Describe one collection or all, with the latest runs, the queues and the workers."""
        from veduta.monitoring.status import read_status

        return read_status(self, collection, runs)

    def gc(self, keep_days: float = 30, dry_run: bool = False) -> "GcReport":
        """Free what no kept snapshot uses. A snapshot is kept that long after it was replaced."""
        from veduta.pipeline.gc import collect_garbage

        return collect_garbage(self.run_store, self.settings.cache, keep_days, dry_run)

    @cached_property
    def schedules(self) -> "Schedules":
        from veduta.scheduling.schedules import Schedules

        return Schedules(self)

    @cached_property
    def queue(self) -> "QueryQueue":
        """Queries answered by workers."""
        from veduta.queued import QueryQueue

        return QueryQueue(self)


def _from_environment() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        name = f"VEDUTA_{str(fault['loc'][0]).upper()}"
        raise UsageError(f"{name}={fault['input']}: {fault['msg'].lower()}") from None
