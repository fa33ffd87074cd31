"""A store in a folder."""

import errno
import filecmp
import io
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

from filelock import FileLock

from veduta_schemas.errors import NotFoundError, UnavailableError
from veduta_workers.storage.base import Entry
from veduta_workers.storage.keys import LOCK, SCRATCH, temporary_name
from veduta_workers.storage.retries import TransientError, with_retries

T = TypeVar("T")
_PERMANENT_ERRORS = {errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR}
_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_OPEN_FILES_BLOCK = sys.platform == "win32"
"""Windows denies access to a file that another program, even a virus scanner, has open."""
_IN_USE_PATIENCE_S = 2


class InUseError(UnavailableError):
    """Windows will not replace or delete a file, most likely because a reader has it mapped."""


class FolderStore:
    """Each object is a file, written in `scratch/`, flushed and then moved into place."""

    def __init__(self, root: Path, patience_s: float) -> None:
        self.location = str(root)
        self._root = root
        self._patience_s = patience_s

    def prepare(self) -> None:
        self._with_retries(lambda: self._root.mkdir(parents=True, exist_ok=True))

    def get(self, key: str, offset: int = 0, length: int | None = None) -> bytes:
        def read() -> bytes:
            try:
                with self.local_path(key).open("rb") as file:
                    file.seek(offset)
                    return file.read(length)
            except _ABSENT:
                raise NotFoundError(f"the store holds no {key}") from None

        return self._with_retries(read)

    def put(self, key: str, data: bytes) -> None:
        self.put_file(key, io.BytesIO(data))

    def put_file(self, key: str, file: BinaryIO) -> None:
        self._with_retries(lambda: self._write(key, file, _replace))

    def create(self, key: str, data: bytes) -> bool:
        # A hard link would be atomic too, but exFAT and many network shares have none.
        def move_if_absent(written: Path, target: Path) -> None:
            with FileLock(self._root / LOCK):
                if not target.exists():
                    written.replace(target)

        self._with_retries(lambda: self._write(key, io.BytesIO(data), move_if_absent))
        return self.get(key) == data

    def stat(self, key: str) -> Entry | None:
        def stat_file() -> Entry | None:
            try:
                found = self.local_path(key).stat()
            except _ABSENT:
                return None
            return Entry(key, found.st_size, found.st_mtime, f"{found.st_size}-{found.st_mtime_ns}")

        return self._with_retries(stat_file)

    def list(self, folder: str) -> Iterator[Entry]:
        for child in self._children(folder):
            if child.is_dir(follow_symlinks=False):
                yield from self.list(f"{folder}{child.name}/")
            elif entry := self.stat(folder + child.name):
                yield entry

    def folders(self, folder: str) -> Iterator[str]:
        return (child.name for child in self._children(folder) if child.is_dir())

    def delete(self, key: str) -> None:
        self._with_retries(lambda: self.local_path(key).unlink(missing_ok=True))

    def is_behind_link(self, key: str) -> bool:
        return os.path.realpath(self._root / key) != str(self._root.resolve() / key)

    def local_path(self, key: str) -> Path:
        return self._root / key

    def _children(self, folder: str) -> tuple[os.DirEntry[str], ...]:
        def scan() -> tuple[os.DirEntry[str], ...]:
            try:
                # A file system's own `lost+found` can be read only by root.
                return tuple(c for c in os.scandir(self._root / folder) if c.name != "lost+found")
            except _ABSENT:
                return ()

        return self._with_retries(scan)

    def _write(self, key: str, content: BinaryIO, move: Callable[[Path, Path], object]) -> None:
        target, written = self.local_path(key), self._root / SCRATCH / temporary_name()
        written.parent.mkdir(parents=True, exist_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with written.open("wb") as file:
                content.seek(0)
                shutil.copyfileobj(content, file, 2**20)
                file.flush()
                os.fsync(file.fileno())
            move(written, target)
        finally:
            written.unlink(missing_ok=True)

    def _with_retries(self, action: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                return _once_released(action)
            except OSError as error:
                if error.errno in _PERMANENT_ERRORS:
                    raise UnavailableError(f"the store {self._root}: {error.strerror}") from error
                raise TransientError(error.strerror) from error

        return with_retries(attempt, f"the store {self._root}", self._patience_s)


def _replace(written: Path, target: Path) -> None:
    try:
        written.replace(target)
    except PermissionError:
        # A mapped file cannot be replaced on Windows, and need not be by the same bytes.
        if not (target.is_file() and filecmp.cmp(written, target, shallow=False)):
            raise


def _once_released(action: Callable[[], T]) -> T:
    """Outwait the programs that have a file open for a moment."""
    deadline = time.monotonic() + _IN_USE_PATIENCE_S
    while True:
        try:
            return action()
        except PermissionError as error:
            if not _OPEN_FILES_BLOCK:
                raise
            if time.monotonic() > deadline:
                raise InUseError(
                    f"{error.filename2 or error.filename} is read-only, or is in use by another "
                    "program, such as `veduta serve`"
                ) from error
        time.sleep(0.02)
