"""Finding, reading and publishing a collection's manifests."""

from veduta_schemas.errors import NotFoundError
from veduta_schemas.record import FORMAT
from veduta_schemas.snapshots import Manifest
from veduta_workers.storage.base import Store
from veduta_workers.storage.keys import collection_folder
from veduta_workers.storage.series import Series


def series(store: Store, collection: str) -> Series[Manifest]:
    return Series(store, collection_folder(collection, "snapshots"), Manifest)


def read_manifest(store: Store, collection: str, number: int) -> Manifest:
    try:
        return series(store, collection).read(number)
    except NotFoundError:
        raise NotFoundError(f"the collection {collection} has no snapshot {number}") from None


def latest_manifest(store: Store, collection: str) -> Manifest | None:
    """Return the manifest that readers use, or None if there is no such collection."""
    manifests = series(store, collection)
    manifest = manifests.read(number) if (number := manifests.newest_number()) else None
    return manifest if manifest and not manifest.removed else None


def last_readable(store: Store, collection: str) -> Manifest | None:
    """Return the newest manifest that is not damaged, even if it marks a removal."""
    return next(series(store, collection).readable(), None)


def publish(store: Store, manifest: Manifest) -> bool:
    """Create the manifest unless its number is taken, and return whether it was created."""
    current = manifest.model_copy(update={"format": FORMAT})
    return series(store, manifest.collection).create(manifest.number, current)
