"""The places that hold source files: the disk and S3 buckets. An open archive is a third."""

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

_RANGE_BYTES = 2**20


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
        entry = bucket.stat(key) if key else None
        return FileStat(entry.size, entry.version, entry.modified) if entry else None

    def read(self, path: str) -> bytes:
        bucket, key = bucket_and_key(path)
        return bucket.get(key)

    def open(self, path: str) -> BinaryIO:
        if (found := self.stat(path)) is None:
            raise NotFoundError(path)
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
        data = self._bucket.get(self._key, self._position, length)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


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
