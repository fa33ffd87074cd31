"""The entry point of the Python API."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import ValidationError

from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.settings import Settings
from veduta_schemas.sources import Kind
from veduta_workers.storage import Store, documents, manifests, open_store

if TYPE_CHECKING:
    from veduta.collection import Collection
    from veduta.meshes import MeshCollection
    from veduta.photos import PhotoCollection
    from veduta.queued import QueryQueue
    from veduta.scheduling.schedules import Schedules
    from veduta_schemas.status import GcReport, Status
    from veduta_workers.storage.snapshots import Shelf

_READER_PATIENCE_S = 3


class Veduta:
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
        self.settings = (settings or _from_environment()).model_copy(
            update={name: value for name, value in given.items() if value is not None}
        )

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
        self.patient_store.prepare()
        documents.ensure_store_id(self.patient_store)

    def status(self, collection: str | None = None, runs: int = 10) -> "Status":
        """Describe one collection or all, with the latest runs, the queues and the workers."""
        from veduta.monitoring.status import read_status

        return read_status(self, collection, runs)

    def gc(self, keep_days: float = 30, dry_run: bool = False) -> "GcReport":
        """Free what no kept snapshot uses. A snapshot is kept that long after it was replaced."""
        from veduta.pipeline.gc import collect_garbage

        return collect_garbage(self.patient_store, self.settings.cache, keep_days, dry_run)

    @cached_property
    def schedules(self) -> "Schedules":
        from veduta.scheduling.schedules import Schedules

        return Schedules(self)

    @cached_property
    def queue(self) -> "QueryQueue":
        """Queries answered by workers."""
        from veduta.queued import QueryQueue

        return QueryQueue(self)

    @cached_property
    def store(self) -> Store:
        """The store as readers use it: someone is waiting, so a fault is soon reported."""
        return open_store(self.settings.store, min(_READER_PATIENCE_S, self.settings.patience_s))

    @cached_property
    def patient_store(self) -> Store:
        """The store as runs use it."""
        return open_store(self.settings.store, self.settings.patience_s)

    @cached_property
    def shelf(self) -> "Shelf":
        from veduta_workers.storage.snapshots import Shelf

        return Shelf(self.store, self.settings.cache)


def _from_environment() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        name = f"VEDUTA_{str(fault['loc'][0]).upper()}"
        raise UsageError(f"{name}={fault['input']}: {fault['msg'].lower()}") from None
