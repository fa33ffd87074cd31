"""Files that users have uploaded to a collection. They are originals, kept in the store.

Their folder is an ordinary source of the collection. Its keys are not among those that `gc` may
free, and an upload never replaces a file.
"""

import contextlib
import os
import re
import threading
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from veduta.sources.listing import is_ignored, normal_location
from veduta.workspace import Workspace
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.library import Uploaded
from veduta_schemas.locations import caseless, is_windows, portable_name
from veduta_schemas.record import NAME_PATTERN, shown
from veduta_schemas.settings import SourceAccess
from veduta_workers.io.folders import is_s3
from veduta_workers.storage import Entry, Store
from veduta_workers.storage.keys import checked_name

FOLDER = "uploaded-originals/"
_MAX_NAME_BYTES, _MAX_PATH_BYTES = 255, 800
_BLOCK_BYTES = 2**23
_UNSAFE = re.compile(r"[\x00-\x1f\\]")
_LOCKS = [threading.Lock() for _ in range(64)]
"""Striped by key, so that two uploads of one name cannot both find it free."""


def collections_with_uploads(store: Store) -> list[str]:
    names = (name for name in store.folders(FOLDER) if re.fullmatch(NAME_PATTERN, name))
    return [name for name in names if any(store.list(f"{FOLDER}{name}/"))]


class Uploads:
    """A path is relative to the collection's folder of uploads, with `/` between its parts."""

    def __init__(self, workspace: Workspace, collection: str) -> None:
        self._store = workspace.store
        self._folder = f"{FOLDER}{checked_name(collection)}/"
        self.location = normal_location(f"{self._store.location}/{self._folder}")
        """As a source."""

    def __bool__(self) -> bool:
        return any(self._store.list(self._folder))

    def has(self, path: str) -> bool:
        return self._file(self._key(path)) is not None

    def add(self, path: str, content: BinaryIO) -> None:
        """Store a file. Sending the same one again does nothing, so that a client can resume."""
        key = self._key(path)
        if is_s3(self.location) and SourceAccess().model_fields_set:
            raise UsageError("uploads could not be read back, since VEDUTA_SOURCE_* is set")
        parents = [key[: slash.start()] for slash in re.finditer("/", key)]
        with _LOCKS[hash(caseless(key)) % len(_LOCKS)]:
            if self._file(key) and self._holds(key, content):
                return
            if any(map(self._file, [*parents[2:], key])) or any(self._store.list(f"{key}/")):
                raise UsageError(f"another upload has the name {path}; delete it, or rename this")
            self._store.put_file(key, content)

    def list(self, under: str = "") -> list[Uploaded]:
        """Describe the files and folders that are directly in a folder, in order of name."""
        folder = f"{self._key(under)}/" if under else self._folder
        children: dict[str, list[Entry]] = defaultdict(list)
        for entry in self._store.list(folder):
            children[entry.key.removeprefix(folder).partition("/")[0]].append(entry)
        found = [
            Uploaded(
                path=shown(folder.removeprefix(self._folder) + name),
                is_folder=entries[0].key != folder + name,
                files=len(entries),
                bytes=sum(entry.size for entry in entries),
                modified=datetime.fromtimestamp(max(entry.modified for entry in entries), UTC),
            )
            for name, entries in children.items()
            if not is_ignored(name)
        ]
        return sorted(found, key=lambda one: one.path.casefold())

    def delete(self, path: str) -> None:
        """Delete a file, or all the files of a folder, for good."""
        key = self._key(path)
        entries = [*filter(None, [self._file(key)]), *self._store.list(f"{key}/")]
        if not entries:
            raise NotFoundError(f"there is no upload {path}")
        for entry in entries:
            if not self._store.is_behind_link(entry.key):
                self._store.delete(entry.key)
        if (folder := self._store.local_path(key)) is not None:
            for emptied, _, _ in os.walk(folder, topdown=False):
                with contextlib.suppress(OSError):
                    Path(emptied).rmdir()

    def _file(self, key: str) -> Entry | None:
        local = self._store.local_path(key)
        return None if local and local.is_dir() else self._store.stat(key)

    def _holds(self, key: str, content: BinaryIO) -> bool:
        offset = content.seek(0)
        while (block := content.read(_BLOCK_BYTES)) == self._store.get(key, offset, _BLOCK_BYTES):
            if not block:
                return True
            offset += len(block)
        return False

    def _key(self, path: str) -> str:
        for name in path.split("/"):
            is_forbidden = is_windows() and portable_name(name) != name
            is_hidden = is_ignored(name) or name == "lost+found"  # A store lists no such name.
            if not name or is_hidden or _UNSAFE.search(name) or is_forbidden:
                raise UsageError(
                    f"{name!r} cannot be the name of an upload: it is hidden or unsafe"
                )
            if len(name.encode()) > _MAX_NAME_BYTES or len(path.encode()) > _MAX_PATH_BYTES:
                raise UsageError(f"the name {path[:40]}… is too long")
        if self._store.is_behind_link(self._folder + path):
            raise UsageError(f"{path} lies behind a link, which leads out of the store")
        return self._folder + path
