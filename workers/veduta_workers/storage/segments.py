"""A collection's segments, and the checked local copies that readers memory-map."""

import contextlib
import hashlib
import mmap
import time
from collections.abc import Iterable
from pathlib import Path

from veduta_schemas.errors import DamagedError, NotFoundError
from veduta_schemas.snapshots import Segment
from veduta_workers.storage.base import Store
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.folder import FolderStore
from veduta_workers.storage.manifests import segment_folder

_SPARE_S = 3600


class Segments:
    """Hashing a segment is slow, so a mark in the cache remembers each version found sound."""

    def __init__(self, store: Store, collection: str, cache: Path) -> None:
        self._store = store
        self._folder = segment_folder(collection)
        place = hashlib.sha256(ascii((store.location, collection)).encode()).hexdigest()[:16]
        self._cache = FolderStore(cache / "segments" / place, patience_s=0)

    def write(self, bundle: Bundle) -> Segment:
        """Store a segment, unless an equal and sound one is there."""
        data = bundle.encode()
        segment = Segment(sha256=hashlib.sha256(data).hexdigest(), size=len(data))
        if not self.is_sound(segment):
            self._store.put(self._key(segment), data)
            self._remember(segment, self._mark(segment), data)
        return segment

    def read(self, segment: Segment) -> Bundle:
        """Map a segment into memory. Raises `DamagedError`."""
        own = self._store.local_path(self._key(segment))
        copy = self._cache.stat(segment.sha256)
        usable = not own and copy and copy.size == segment.size
        if not usable and not self.is_sound(segment, afresh=not own):
            raise DamagedError(self._key(segment))
        with (own or self._cache.local_path(segment.sha256)).open("rb") as file:
            return Bundle.decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def is_sound(self, segment: Segment, afresh: bool = False) -> bool:
        """Say whether the store's own object is whole; `afresh` trusts no earlier check."""
        mark = self._mark(segment)
        if mark is None:
            return False
        if not afresh and self._cache.stat(mark):
            return True
        try:
            data = self._store.get(self._key(segment))
        except NotFoundError:
            return False
        if hashlib.sha256(data).hexdigest() != segment.sha256:
            self._cache.delete(mark)
            return False
        self._remember(segment, mark, data)
        return True

    def forget_all_but(self, kept: Iterable[Segment]) -> None:
        """Drop other segments' local copies. Those that are mapped stay readable."""
        names = {segment.sha256 for segment in kept}
        for entry in self._cache.list(""):
            if entry.key[:64] not in names and entry.modified < time.time() - _SPARE_S:
                with contextlib.suppress(OSError):
                    self._cache.local_path(entry.key).unlink()

    def _key(self, segment: Segment) -> str:
        return self._folder + segment.sha256

    def _mark(self, segment: Segment) -> str | None:
        entry = self._store.stat(self._key(segment))
        return f"{segment.sha256}.{entry.version}" if entry else None

    def _remember(self, segment: Segment, mark: str | None, data: bytes) -> None:
        if self._store.local_path(self._key(segment)) is None:
            self._cache.put(segment.sha256, data)
        if mark:
            self._cache.put(mark, b"")
