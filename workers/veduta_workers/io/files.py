"""Reading source files, on disk or under `s3://`."""

import functools
import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from veduta_schemas.errors import NotFoundError
from veduta_schemas.settings import S3Access, Settings, SourceAccess
from veduta_schemas.sources import SourceFile
from veduta_workers.storage import Store


class FileStat(NamedTuple):
    """A file as a listing shows it."""

    size: int
    stamp: str
    modified: float


class UnreadError(Exception):
    """A file could not be read, for a reason that has nothing to do with its content."""


def is_s3(path: str) -> bool:
    return path.startswith("s3://")


def bucket_and_key(url: str) -> tuple[Store, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return _bucket(
        bucket, os.getenv("VEDUTA_SOURCE_ENDPOINT_URL"), os.getenv("AWS_ENDPOINT_URL")
    ), key


@functools.lru_cache(maxsize=16)
def _bucket(name: str, *endpoints: str | None) -> Store:
    """Keep one client for each bucket. The endpoints are here only as part of the cache's key."""
    from veduta_workers.storage.s3 import S3Store

    own = SourceAccess()
    return S3Store(
        f"s3://{name}", own if own.model_fields_set else S3Access(), Settings().patience_s
    )


def stat_file(path: str) -> FileStat | None:
    """Return a file's size and time, or None unless it is a regular file that exists."""
    if is_s3(path):
        bucket, key = bucket_and_key(path)
        entry = bucket.stat(key) if key else None
        return FileStat(entry.size, entry.version, entry.modified) if entry else None
    try:
        return file_stat_of(os.stat(path))  # noqa: PTH116
    except (OSError, ValueError):
        return None


def file_stat_of(found: os.stat_result) -> FileStat | None:
    if not stat.S_ISREG(found.st_mode):
        return None
    return FileStat(found.st_size, f"{found.st_size}-{found.st_mtime_ns}", found.st_mtime)


def read_file(path: str) -> bytes:
    try:
        if is_s3(path):
            bucket, key = bucket_and_key(path)
            return bucket.get(key)
        return Path(path).read_bytes()
    except NotFoundError:
        raise UnreadError("could not be read: it is gone") from None
    except OSError as error:
        raise UnreadError(f"could not be read: {error.strerror}") from None


def side_path(path: str, name: str) -> str:
    """Return the path of a side file, given its name relative to the mesh at `path`."""
    scheme = "s3://" if is_s3(path) else ""
    return scheme + posixpath.normpath(f"{posixpath.dirname(path.removeprefix(scheme))}/{name}")


def side_names(file: SourceFile) -> list[str]:
    """Name the side files that exist."""
    return [side.name for side in file.sides if side.stamp is not None]


def read_with_sides(file: SourceFile) -> list[bytes]:
    """Return the contents of a file and then of its side files."""
    paths = [file.path, *(side_path(file.path, name) for name in side_names(file))]
    return [read_file(path) for path in paths]


def content_digest(salt: str, names: Iterable[str], contents: Iterable[bytes]) -> str:
    """Hash a file with its side files. `salt` is whatever else decides how it is read."""
    digest = hashlib.sha256(ascii((salt, list(names))).encode())
    for content in contents:
        digest.update(b"%d:" % len(content))
        digest.update(content)
    return digest.hexdigest()[:32]


def digest_salt(kind: str, path: str) -> str:
    """A mesh's suffix chooses its reader; a photo is read by its content alone."""
    return posixpath.splitext(path)[1].lower() if kind == "meshes" else ""
