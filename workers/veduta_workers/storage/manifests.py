"""Finding, reading and publishing a collection's manifests."""

import re
from collections.abc import Iterator

from veduta_schemas.errors import DamagedError, NotFoundError, UsageError
from veduta_schemas.record import NAME_PATTERN
from veduta_schemas.snapshots import Manifest
from veduta_workers.storage import documents
from veduta_workers.storage.base import Entry, Store

COLLECTIONS = "collections/"


def checked_name(name: str) -> str:
    """Return the name of a collection or schedule, which becomes part of a key."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError(
            f"{name!r} is not a usable name: take up to 64 letters, digits, dots, hyphens "
            "and underscores, starting with a letter or digit"
        )
    return name


def segment_folder(collection: str) -> str:
    return f"{COLLECTIONS}{checked_name(collection)}/segments/"


def manifest_key(collection: str, number: int) -> str:
    return f"{_manifest_folder(collection)}{number:010d}.json"


def manifest_entries(store: Store, collection: str) -> list[Entry]:
    """List a collection's manifests, newest first."""
    return sorted(store.list(_manifest_folder(collection)), reverse=True)


def number_of(entry: Entry) -> int:
    return int(entry.key.rpartition("/")[2].removesuffix(".json"))


def read_manifest(store: Store, collection: str, number: int) -> Manifest:
    try:
        return documents.read(store, manifest_key(collection, number), Manifest)
    except NotFoundError:
        raise NotFoundError(f"the collection {collection} has no snapshot {number}") from None


def latest_manifest(store: Store, collection: str) -> Manifest | None:
    """Return the manifest that readers use; None if there is no such collection."""
    entries = manifest_entries(store, collection)
    manifest = documents.read(store, entries[0].key, Manifest) if entries else None
    return manifest if manifest and not manifest.removed else None


def last_readable(store: Store, collection: str) -> Manifest | None:
    """Return the newest manifest that is not damaged, even if it marks a removal."""
    return next(readable_manifests(store, manifest_entries(store, collection)), None)


def readable_manifests(store: Store, entries: list[Entry]) -> Iterator[Manifest]:
    """Yield the manifests that are not damaged."""
    for entry in entries:
        try:
            yield documents.read(store, entry.key, Manifest)
        except (DamagedError, NotFoundError):
            continue


def publish(store: Store, manifest: Manifest) -> bool:
    """Create the manifest unless its number is taken; return whether it was."""
    key = manifest_key(manifest.collection, manifest.number)
    return store.create(key, documents.encode(manifest))


def _manifest_folder(collection: str) -> str:
    return f"{COLLECTIONS}{checked_name(collection)}/snapshots/"
