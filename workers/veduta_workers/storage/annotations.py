"""Reading and editing a collection's annotations. An edit takes no lease, so it never waits."""

import logging
from collections.abc import Callable
from typing import Any

from veduta_schemas.annotations import Annotations, SiteAnnotation
from veduta_schemas.errors import DamagedError, NotFoundError
from veduta_schemas.record import ID_LENGTH
from veduta_schemas.snapshots import Manifest
from veduta_workers.storage import manifests
from veduta_workers.storage.base import Store
from veduta_workers.storage.keys import collection_folder
from veduta_workers.storage.series import Revision, Series

log = logging.getLogger(__name__)
Edit = Callable[[Annotations], dict[str, Any]]
"""Returns the fields to replace. It may be called again, also on its own result."""
_KEPT_REVISIONS = 5


class AnnotationStore:
    """Threads may share one. It parses each revision once."""

    def __init__(self, store: Store, collection: str) -> None:
        self._store = store
        self._collection = collection
        self._series = Series(store, collection_folder(collection, "annotations"), Annotations)
        self._cached: tuple[Revision, Annotations] | None = None

    def read(self, manifest: Manifest | None = None) -> Annotations:
        """Passing the latest `manifest` saves reading it if nothing has been stored here yet."""
        return self._newest(manifest)[1]

    def revision(self) -> int:
        """Return a number that rises with each edit."""
        return self._series.newest_number()

    def edit(self, change: Edit) -> Annotations:
        """Apply a change to the newest revision, again if another writer got there first."""
        while True:
            revisions, current = self._newest(None)
            edited = current.model_copy(update=change(current))
            if revisions and edited == current:
                return current
            number = revisions[0].number + 1 if revisions else 1
            # A slow writer could take a number that has been deleted since, hence the second check.
            if self._series.create(number, edited) and self._series.newest_number() == number:
                for revision in revisions[_KEPT_REVISIONS - 1 :]:
                    self._series.delete(revision.number)
                return edited

    def repair(self) -> list[str]:
        """Rewrite a damaged copy of the newest revision, and return its key."""
        return self._series.repair(self._series.newest_number())

    def _newest(self, manifest: Manifest | None) -> tuple[list[Revision], Annotations]:
        revisions = self._series.revisions()
        for revision in revisions:
            if (cached := self._cached) and cached[0] == revision:
                return revisions, cached[1]
            try:
                self._cached = cached = revision, self._series.read(revision.number)
            except NotFoundError:  # Other writers have replaced it since the listing.
                return self._newest(manifest)
            except DamagedError as error:
                log.warning("both copies of %s are damaged, so one edit is lost", error.key)
            else:
                return revisions, cached[1]
        manifest = manifest or manifests.last_readable(self._store, self._collection)
        return revisions, _from_manifest(manifest) if manifest else Annotations()


def _from_manifest(manifest: Manifest) -> Annotations:
    """Format 1 kept everything in the manifest, and named photos by their whole digests."""
    options: dict[str, Any] = manifest.options | manifest.applied
    names = options.pop("names", {})
    photos, pairs = options.pop("excluded_photos", []), options.pop("excluded_pairs", [])
    return Annotations(
        kind=manifest.kind,
        sources=manifest.sources,
        options=options,
        sites={site: SiteAnnotation(name=name) for site, name in names.items()},
        excluded_photos=[digest[:ID_LENGTH] for digest in photos],
        excluded_pairs=[(a[:ID_LENGTH], b[:ID_LENGTH]) for a, b in pairs],
        removed=manifest.removed,
    )
