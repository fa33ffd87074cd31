"""Files that queued queries carry through the store, when they are too large for a message."""

import time
from collections.abc import Iterator

from veduta_schemas.errors import NotFoundError
from veduta_schemas.limits import Limits
from veduta_workers.storage import Entry, Store
from veduta_workers.storage.keys import UPLOADS, own_entries, temporary_name

KEEP_S = 24 * 3600
"""How long uploads, waiting queries and answers are kept."""


def upload(store: Store, data: bytes) -> str:
    """Store a query's file, and return its key."""
    key = temporary_name()
    store.put(UPLOADS + key, data)
    return key


def download(store: Store, key: str, limits: Limits) -> bytes:
    entry = store.stat(UPLOADS + key)
    if entry is None or _has_expired(entry):
        raise NotFoundError(f"there is no upload {key}; uploads are kept for a day")
    limits.check("max_file_bytes", entry.size)
    return store.get(entry.key)


def expired_uploads(store: Store) -> Iterator[Entry]:
    """Yield old uploads that Veduta named. Any other file in their folder may be a user's."""
    old = filter(_has_expired, own_entries(store, UPLOADS))
    return (entry for entry in old if not store.is_behind_link(entry.key))


def expire(store: Store) -> None:
    for entry in list(expired_uploads(store)):
        store.delete(entry.key)


def _has_expired(entry: Entry) -> bool:
    return entry.modified < time.time() - KEEP_S
