"""A collection's segments, and the checked local copies that readers memory-map."""

import contextlib
import hashlib
import mmap
import time
from collections.abc import Iterable
from pathlib import Path

from veduta_schemas.errors import DamagedError, NotFoundError, UnavailableError
from veduta_schemas.snapshots import Segment
from veduta_workers.storage import keys
from veduta_workers.storage.base import Store
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.compression import zstd
from veduta_workers.storage.deltas import MAX_BYTES, apply_delta, make_delta
from veduta_workers.storage.folder import FolderStore

_KEEP_UNUSED_S = 3600
_MIN_DELTA_BASE = 4096
"""A file of this size takes one block of a disk, as its delta would."""


class Segments:
    """Hashing a segment is slow, so an empty file in the cache marks each version found intact."""

    def __init__(self, store: Store, collection: str, cache: Path) -> None:
        self._store = store
        self._folder = keys.collection_folder(collection, "segments")
        place = hashlib.sha256(ascii((store.location, collection)).encode()).hexdigest()[:16]
        self._cache = FolderStore(cache / "segments" / place, patience_s=0)

    def write(
        self, bundle: Bundle, mirrored: bool = False, earlier: Segment | None = None
    ) -> Segment:
        """Store a segment, as a delta if it resembles `earlier`, the one that it replaces.

        Deltas are never chained, so they grow as changes add up. Once they have together cost as
        much as a whole copy, a whole copy becomes the new base.
        """
        data = bundle.encode()
        if not (earlier and earlier.mirrored == mirrored and self.is_intact(earlier)):
            return self._store_object(data, mirrored)
        base = earlier.base or earlier
        if min(len(data), base.size) < _MIN_DELTA_BASE or max(len(data), base.size) > MAX_BYTES:
            return self._store_object(data, mirrored)
        if hashlib.sha256(data).hexdigest() == base.sha256:
            return base
        delta = make_delta(self._map(base), data)
        if hashlib.sha256(delta).hexdigest() == earlier.sha256:
            return earlier
        if (spent := earlier.delta_bytes + len(delta)) > len(data):
            return self._store_object(data, mirrored)
        stored = self._store_object(delta, mirrored)
        return stored.model_copy(update={"base": base, "delta_bytes": spent})

    def read(self, segment: Segment) -> Bundle:
        """Map a segment into memory, or rebuild it there from a delta. Raises `DamagedError`."""
        data = self._map(segment)
        if segment.base is None:
            return Bundle.decode(data)
        try:
            return Bundle.decode(apply_delta(self._map(segment.base), data))
        except zstd.ZstdError:
            raise DamagedError(self._folder + segment.sha256) from None

    def is_intact(self, segment: Segment, rehash: bool = False) -> bool:
        """Return whether the store has an intact copy. `rehash` ignores earlier checks."""
        return all(self._intact_key(stored, rehash) for stored in segment.with_base())

    def repair(self, segment: Segment, rehash: bool = False) -> list[str]:
        """Rewrite a damaged or missing copy from the intact one, and return the keys rewritten."""
        copies = self.keys_of(segment) if segment.mirrored else []
        intact = [key for key in copies if self._is_intact(segment, key, rehash)]
        broken = [key for key in copies if intact and key not in intact]
        for key in broken:
            self._put(segment, key, self._store.get(intact[0]))
        return broken

    def keys_of(self, segment: Segment) -> list[str]:
        key = self._folder + segment.sha256
        return [key, keys.mirror_key(key)] if segment.mirrored else [key]

    def evict_all_but(self, kept: Iterable[Segment]) -> None:
        """Drop other segments' local copies. Those that are mapped stay readable."""
        names = {segment.sha256 for segment in kept}
        for entry in self._cache.list(""):
            if entry.key[:64] not in names and entry.modified < time.time() - _KEEP_UNUSED_S:
                with contextlib.suppress(OSError):
                    self._cache.local_path(entry.key).unlink()

    def _store_object(self, data: bytes, mirrored: bool) -> Segment:
        """Write it, unless an equal and intact one is there."""
        sha256 = hashlib.sha256(data).hexdigest()
        segment = Segment(sha256=sha256, size=len(data), mirrored=mirrored)
        for key in self.keys_of(segment):
            if not self._is_intact(segment, key, rehash=False):
                self._put(segment, key, data)
        return segment

    def _map(self, segment: Segment) -> mmap.mmap:
        copy = self._cache.stat(segment.sha256)
        path = self._cache.local_path(segment.sha256)
        if not (copy and copy.size == segment.size):
            is_remote = self._store.local_path(self._folder) is None
            if (key := self._intact_key(segment, rehash=is_remote)) is None:
                raise DamagedError(self._folder + segment.sha256)
            path = self._store.local_path(key) or path
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _intact_key(self, segment: Segment, rehash: bool) -> str | None:
        return next((k for k in self.keys_of(segment) if self._is_intact(segment, k, rehash)), None)

    def _is_intact(self, segment: Segment, key: str, rehash: bool) -> bool:
        mark = self._mark(key)
        if mark is None:
            return False
        if not rehash and self._cache.stat(mark):
            return True
        try:
            data = self._store.get(key)
        except NotFoundError:
            return False
        if hashlib.sha256(data).hexdigest() != segment.sha256:
            self._cache.delete(mark)
            return False
        self._remember(segment, key, mark, data)
        return True

    def _put(self, segment: Segment, key: str, data: bytes) -> None:
        self._store.put(key, data)
        self._remember(segment, key, self._mark(key), data)

    def _mark(self, key: str) -> str | None:
        entry = self._store.stat(key)
        return f"{key.removeprefix(self._folder)}.{entry.version}" if entry else None

    def _remember(self, segment: Segment, key: str, mark: str | None, data: bytes) -> None:
        if self._store.local_path(key) is None:
            self._cache.put(segment.sha256, data)
        if mark:
            with contextlib.suppress(UnavailableError):  # A full disk must not stop readers or gc.
                self._cache.put(mark, b"")
