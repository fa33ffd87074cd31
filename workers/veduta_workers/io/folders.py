"""The places that hold source files: the disk and S3 buckets. An open archive is a third."""

import errno
import functools
import io
import os
import stat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from veduta_schemas.errors import NotFoundError
from veduta_schemas.locations import native, with_slashes
from veduta_schemas.settings import S3Access, Settings, SourceAccess
from veduta_workers.storage import Store
from veduta_workers.storage.base import DeniedError

_RANGE_BYTES = 2**20
_ACCESS_VARIABLES = [
    access.model_config["env_prefix"] + name.upper()
    for access in (S3Access, SourceAccess)
    for name in access.model_fields
]


class FileStat(NamedTuple):
    """A file as a listing shows it."""

    size: int
    stamp: str
    modified: float


class Folder(Protocol):
    """Its methods take whole paths."""

    def stat(self, path: str) -> FileStat | None:
        """Return a file's size and time, or None unless it is a regular file that exists."""

    def read(self, path: str) -> bytes:
        """Return a file's content."""

    def open(self, path: str) -> BinaryIO:
        """Open a file so that parts of it can be read, in any order."""


class Disk:
    def stat(self, path: str) -> FileStat | None:
        try:
            return file_stat_of(os.stat(native(path)))  # noqa: PTH116
        except (OSError, ValueError):
            return None

    def read(self, path: str) -> bytes:
        return Path(native(path)).read_bytes()

    def open(self, path: str) -> BinaryIO:
        return Path(native(path)).open("rb")


class Buckets:
    def stat(self, path: str) -> FileStat | None:
        bucket, key = bucket_and_key(path)
        try:
            entry = bucket.stat(key) if key else None
        except DeniedError:  # Keys that are limited to `prefix/` may not ask about `prefix`.
            return None
        return FileStat(entry.size, entry.version, entry.modified) if entry else None

    def read(self, path: str) -> bytes:
        return _get(*bucket_and_key(path))

    def open(self, path: str) -> BinaryIO:
        if (found := self.stat(path)) is None:
            raise NotFoundError(path)
        _get(*bucket_and_key(path), 0, 1)  # `zipfile` would report a refusal as a broken archive.
        return io.BufferedReader(_RangeReader(*bucket_and_key(path), found.size), _RANGE_BYTES)


class _RangeReader(io.RawIOBase):
    def __init__(self, bucket: Store, key: str, size: int) -> None:
        self._bucket, self._key, self._size = bucket, key, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        length = max(0, min(len(buffer), self._size - self._position))
        data = _get(self._bucket, self._key, self._position, length)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _get(bucket: Store, key: str, offset: int = 0, length: int | None = None) -> bytes:
    """A forbidden or archived object fails alone, like an unreadable file on a disk."""
    try:
        return bucket.get(key, offset, length)
    except DeniedError as error:
        raise PermissionError(errno.EACCES, error.reason) from None


def is_s3(path: str) -> bool:
    return path.startswith("s3://")


def real_path(path: str) -> str:
    """Return a path on the disk with its links resolved."""
    return with_slashes(os.path.realpath(native(path)))


def file_stat_of(found: os.stat_result) -> FileStat | None:
    if not stat.S_ISREG(found.st_mode):
        return None
    return FileStat(found.st_size, f"{found.st_size}-{found.st_mtime_ns}", found.st_mtime)


def bucket_and_key(url: str) -> tuple[Store, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return _bucket(bucket, *map(os.getenv, _ACCESS_VARIABLES)), key


@functools.lru_cache(maxsize=16)
def _bucket(name: str, *variables: str | None) -> Store:
    """Keep one client for each bucket, for as long as the variables that configure it stay."""
    from veduta_workers.storage.s3 import S3Store

    own = SourceAccess()
    return S3Store(
        f"s3://{name}", own if own.model_fields_set else S3Access(), Settings().patience_s
    )
