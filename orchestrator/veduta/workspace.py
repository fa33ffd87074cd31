"""The settings and the open store that collections, schedules and queries share."""

from functools import cached_property

from veduta_schemas.errors import NotFoundError
from veduta_schemas.record import shown
from veduta_schemas.settings import Settings, default_store
from veduta_workers.storage import Store, identity, open_store
from veduta_workers.storage.snapshots import SnapshotCache

_READER_PATIENCE_S = 3


class Workspace:
    """Threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._is_store = False

    def require_store(self, may_be_empty: bool = True) -> None:
        """Raise an error if `settings.store` names no store, as after a typing mistake.

        An empty folder, and the default place before its first use, count as an empty store.
        """
        if self._is_store or identity.is_store(self.store):
            self._is_store = True
            return
        folder = self.store.local_path("")
        if not self._is_default_store:
            identity.require_store_or_empty(self.store)
        if not (may_be_empty and (self._is_default_store or (folder and folder.is_dir()))):
            raise NotFoundError(
                f"there is no store at {shown(self.store.location)}; check the name, or make one "
                "with `veduta serve --open`, `veduta index FOLDER` or `veduta init`"
            )

    def create_store(self, dry_run: bool = False) -> None:
        """Make the store unless it exists. Refuse a place that holds anything else."""
        if not self._is_default_store:
            identity.require_store_or_empty(self.run_store)
        if not dry_run:
            identity.ensure_store_id(self.run_store)

    @property
    def _is_default_store(self) -> bool:
        """That folder is Veduta's own, and on some systems it also holds the cache."""
        return self.settings.store == default_store()

    @cached_property
    def store(self) -> Store:
        """The store as readers use it. Someone is waiting, so a fault is reported quickly."""
        return open_store(self.settings.store, min(_READER_PATIENCE_S, self.settings.patience_s))

    @cached_property
    def run_store(self) -> Store:
        """The store as runs use it, retrying each call for `settings.patience_s`."""
        return open_store(self.settings.store, self.settings.patience_s)

    @cached_property
    def snapshots(self) -> SnapshotCache:
        return SnapshotCache(self.store, self.settings.cache)
