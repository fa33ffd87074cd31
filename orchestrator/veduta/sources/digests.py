"""Hashing a new or changed file together with its side files."""

import posixpath
import time
from collections.abc import Callable
from dataclasses import dataclass

from veduta.sources.listing import suffix_of
from veduta.sources.sidecars import SidecarIndex
from veduta_schemas.archive_paths import archives_of
from veduta_schemas.errors import InputError
from veduta_schemas.locations import parent
from veduta_schemas.sources import Kind, SideFile, SourceFile
from veduta_workers.io import files
from veduta_workers.io.folders import FileStat, is_s3, real_path
from veduta_workers.io.suffixes import NAMES_SIDE_FILES

_QUIET_S = 0.3
"""A file changed more recently than this is watched that long, in case it is being copied."""


@dataclass(frozen=True)
class FileTypes:
    """Which files a kind of collection takes from its sources."""

    kind: Kind
    suffixes: frozenset[str]
    unread_suffixes: frozenset[str]
    """Formats of this kind that are not read, and so are named in the report."""
    side_file_names: Callable[[bytes, str], list[str]]
    sidecar_suffixes: frozenset[str] = frozenset()
    """Files that describe the one they are named after."""


def wait_until_quiet(file_stat: FileStat) -> None:
    if 0 <= (age_s := time.time() - file_stat.modified) < _QUIET_S:
        time.sleep(_QUIET_S - age_s)


def require_unchanged(path: str, file_stat: FileStat) -> None:
    if not is_s3(path) and _stamp(files.stat_outer_file(path)) != file_stat.stamp:
        raise files.UnreadError("is still being written; the next run takes it up")


class Digester:
    def __init__(
        self,
        kind: str,
        root: str,
        reader: files.SourceReader,
        names_in: Callable[[bytes, str], list[str]],
        sidecars: SidecarIndex | None = None,
    ) -> None:
        self._kind = kind
        self._root = root
        self._reader = reader
        self._limits = reader.limits
        self._names_in = names_in
        self._sidecars = sidecars or SidecarIndex([])

    def is_current(self, file: SourceFile, file_stat: FileStat) -> bool:
        if not {side.name for side in file.sides}.issuperset(self._sidecars.names_for(file.path)):
            return False
        return file.stamp == file_stat.stamp and all(
            side.stamp == _stamp(self._stat_side_file(file.path, side.name)) for side in file.sides
        )

    def digest(self, path: str, file_stat: FileStat) -> SourceFile:
        """Read and hash a file. Raises `UnreadError` or `LimitError`."""
        self._limits.check("max_file_bytes", file_stat.size)
        wait_until_quiet(file_stat)
        data = self._reader.read(path)
        require_unchanged(path, file_stat)
        stamps, sides = self.side_files(path, data)
        return SourceFile(
            path=path,
            size=len(data) + sum(map(len, sides.values())),
            stamp=file_stat.stamp,
            digest=files.content_digest(
                files.digest_salt(self._kind, path), sides, [data, *sides.values()]
            ),
            sides=tuple(SideFile(name=name, stamp=stamp) for name, stamp in stamps.items()),
        )

    def side_files(self, path: str, data: bytes) -> tuple[dict[str, str | None], dict[str, bytes]]:
        """Return the stamp of each file that this one names, and the bytes of those that exist."""
        stamps: dict[str, str | None] = {}
        contents: dict[str, bytes] = {}
        total = len(data)
        named = self._named_by(posixpath.basename(path), data) + self._sidecars.names_for(path)
        for name in named:  # A material library adds its textures as the loop goes.
            if name in stamps:
                continue
            file_stat = self._stat_side_file(path, name)
            stamps[name] = _stamp(file_stat)
            if file_stat:
                total += file_stat.size
                self._limits.check("max_file_bytes", total)
                contents[name] = self._reader.read(files.side_path(path, name))
                named += self._named_by(name, contents[name])
        return stamps, contents

    def _named_by(self, name: str, data: bytes) -> list[str]:
        if suffix_of(name) not in NAMES_SIDE_FILES:
            return []
        try:
            names = self._names_in(data, posixpath.basename(name))
        except InputError:  # The task that reads the file will name its fault.
            return []
        return [posixpath.normpath(posixpath.join(posixpath.dirname(name), n)) for n in names]

    def _stat_side_file(self, path: str, name: str) -> FileStat | None:
        """Stat a side file, unless its name or a link leads out of the source or archive."""
        side = files.side_path(path, name)
        if name.startswith("/") or "\0" in name or not _is_below(self._root, side):
            return None
        if archives_of(side) != archives_of(path):
            return None
        if not is_s3(side):
            homes = (self._root, parent(path))
            if not any(_is_below(real_path(h), real_path(side)) for h in homes):
                return None
        return self._reader.stat(side)


def _is_below(folder: str, path: str) -> bool:
    return path.startswith(folder.rstrip("/") + "/")


def _stamp(file_stat: FileStat | None) -> str | None:
    return file_stat.stamp if file_stat else None
