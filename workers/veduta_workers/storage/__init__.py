"""Object storage, in a folder or on S3, and the formats of what is kept there."""

import os
from pathlib import Path

from veduta_schemas.errors import UsageError
from veduta_schemas.settings import S3Access
from veduta_workers.storage.base import Entry, Store
from veduta_workers.storage.folder import FolderStore

__all__ = ["Entry", "Store", "open_store"]


def open_store(location: str, patience_s: float) -> Store:
    """Return the store at a folder or `s3://` URL. Each call to it is retried for `patience_s`."""
    if location.startswith("s3://"):
        from veduta_workers.storage.s3 import S3Store

        return S3Store(location, S3Access(), patience_s)
    if "://" in location:
        raise UsageError(f"the store {location} is neither a folder nor s3://bucket/prefix")
    return FolderStore(Path(os.path.abspath(os.path.expanduser(location))), patience_s)  # noqa: PTH100
