"""The interface of an object store."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from veduta_schemas.errors import UnavailableError


class DeniedError(UnavailableError):
    """The service works, but refuses: an object is forbidden or archived, or a login is wrong."""

    def __init__(self, where: str, reason: str) -> None:
        super().__init__(f"{where}: {reason}")
        self.reason = reason


class Entry(NamedTuple):
    key: str
    size: int
    modified: float
    """Seconds since the epoch, by the store's clock."""
    version: str
    """Differs whenever the object has been rewritten with other bytes."""


class Store(Protocol):
    """Objects appear whole or not at all. A persistent fault raises `UnavailableError`."""

    location: str

    def prepare(self) -> None:
        """Make the folder or bucket, if it is absent."""

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        """Return an object, or as much of a range as it holds. Raises `NotFoundError`."""

    def put(self, key: str, data: bytes) -> None:
        """Write an object, replacing any other of that key."""

    def put_file(self, key: str, file: BinaryIO) -> None:
        """Write a file's whole content as an object, in bounded memory."""

    def create(self, key: str, data: bytes) -> bool:
        """Write an object only if it is absent; return whether it now holds `data`."""

    def stat(self, key: str) -> Entry | None:
        """Describe an object, if it exists."""

    def list(self, folder: str) -> Iterator[Entry]:
        """Describe every object below `folder`, which ends in a slash, in no fixed order."""

    def folders(self, folder: str) -> Iterator[str]:
        """Name the folders directly in `folder`."""

    def delete(self, key: str) -> None:
        """Remove an object, if it exists."""

    def is_behind_link(self, key: str) -> bool:
        """Return whether the object is a symbolic link, or lies in a folder that is one."""

    def local_path(self, key: str) -> Path | None:
        """Return the object's own file, where there is one that can be memory-mapped."""
