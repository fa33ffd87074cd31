"""Files that queued queries carry through the store, when they are too large for a message."""

import hashlib
import re
import time
from collections.abc import Iterator

from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.queued import KEEP_S, UPLOAD_PATTERN
from veduta_workers.store import Entry, Store

_UPLOADS = "uploads/"


def upload(store: Store, data: bytes) -> str:
    """Store a query's file, and return its key."""
    key = hashlib.sha256(data).hexdigest()
    store.put(_UPLOADS + key, data)
    return key


def download(store: Store, key: str, limits: Limits) -> bytes:
    if not re.fullmatch(UPLOAD_PATTERN, key):
        raise UsageError("an upload's key is 16 to 64 letters, digits, hyphens and underscores")
    entry = store.stat(_UPLOADS + key)
    if entry is None or _has_expired(entry):
        raise NotFoundError(f"there is no upload {key}; uploads are kept for a day")
    limits.check("max_file_bytes", entry.size)
    return store.get(entry.key)


def expired_uploads(store: Store) -> Iterator[Entry]:
    return filter(_has_expired, store.list(_UPLOADS))


def _has_expired(entry: Entry) -> bool:
    return entry.modified < time.time() - KEEP_S
