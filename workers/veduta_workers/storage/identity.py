"""Telling a store from any other folder or prefix, and making a new one."""

import contextlib
import re
import secrets

from veduta_schemas.errors import DamagedError, NotFoundError, UsageError
from veduta_schemas.record import shown
from veduta_schemas.schedules import Schedule
from veduta_schemas.snapshots import StoreIdentity
from veduta_workers.storage import documents, keys
from veduta_workers.storage.base import Store

_SYSTEM_FILES = re.compile(r"(?i)(^|/)(@eaDir/.*|\.DS_Store|\._.*|desktop\.ini|thumbs\.db)$")


def store_id(store: Store) -> str | None:
    """Return the store's identity, if it has one."""
    try:
        return documents.read(store, keys.IDENTITY, StoreIdentity).id
    except (NotFoundError, DamagedError):
        return None


def is_store(store: Store) -> bool:
    """Release 0.1.0 wrote the identity only with the first result, so other documents count too."""
    if store_id(store):
        return True
    for name in keys.collection_names(store):
        if any(keys.own_entries(store, f"{keys.COLLECTIONS}{name}/")):
            return True
    for entry in store.list(keys.SCHEDULES):
        with contextlib.suppress(NotFoundError, DamagedError):
            return bool(documents.read(store, entry.key, Schedule))
    return False


def require_store_or_empty(store: Store) -> None:
    """Raise `UsageError` if the place holds something other than a store."""
    if is_store(store):
        return
    for entry in store.list(""):
        if not (
            keys.is_own(entry.key) or entry.key == keys.LOCK or _SYSTEM_FILES.search(entry.key)
        ):
            if is_store(store):  # Another process has just made it.
                return
            raise UsageError(
                f"{shown(store.location)} is not a Veduta store, and holds other files, such as "
                f"{shown(entry.key)}; name a store, or a new or empty place for one"
            )


def ensure_store_id(store: Store) -> str:
    """Return the store's identity, giving it one if it is new or has lost its own."""
    while (found := store_id(store)) is None:
        identity = documents.encode(StoreIdentity(id=secrets.token_hex(8)))
        if not store.create(keys.IDENTITY, identity) and store_id(store) is None:
            store.put(keys.IDENTITY, identity)
    return found
