"""The settings and the open store that collections, schedules and queries share."""

from functools import cached_property

from veduta_schemas.settings import Settings
from veduta_workers.storage import Store, open_store
from veduta_workers.storage.snapshots import SnapshotCache

_READER_PATIENCE_S = 3


class Workspace:
    """Threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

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
