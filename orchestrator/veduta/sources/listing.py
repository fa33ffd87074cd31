"""Listing one source: which files it has, and which parts of it could not be seen."""

import os
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import psutil

from veduta_schemas.archive_paths import is_archive, outer_file, relative_to
from veduta_schemas.errors import UnavailableError, UsageError
from veduta_schemas.record import ID_PATTERN, shown
from veduta_schemas.sources import Source
from veduta_workers.io import files
from veduta_workers.io.folders import FileStat, bucket_and_key, file_stat_of, is_s3
from veduta_workers.io.suffixes import DATA_PACKAGE

_IGNORED_NAMES = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"}


def normal_location(location: str | os.PathLike[str]) -> str:
    """Return a source's location as it is remembered: absolute, and with no closing slash."""
    text = os.fspath(location)
    if is_s3(text):
        return text.rstrip("/")
    # Unlike pathlib, these keep the names of links, and a `~name` that is no user's.
    return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100


def as_indexed(name: str | os.PathLike[str]) -> str:
    """Spell a path that exists here as a scan would. Leave an id or any other name as it is."""
    is_id = isinstance(name, str) and re.fullmatch(ID_PATTERN, name)
    exists = os.path.lexists(name) or os.path.lexists(outer_file(os.fspath(name)))
    return normal_location(name) if exists and not is_id else os.fspath(name)


def is_ignored(name: str) -> bool:
    """Return whether a name is hidden, or is one that archivers and file servers add."""
    return name.startswith(".") or name in _IGNORED_NAMES


def covers(location: str, path: str) -> bool:
    """Say whether a listing of `location` would show `path`, if it existed."""
    if (rest := relative_to(location, path)) is None:
        return path == location
    return not any(map(is_ignored, rest.split("/")))


def ancestors(path: str) -> Iterator[str]:
    """Yield a path, then the folder or archive that holds it, and so on upwards."""
    parts = path.split("/")
    for depth in range(len(parts), 0, -1):
        yield (folder := "/".join(parts[:depth]) or "/")
        if folder.endswith("!"):
            yield folder.removesuffix("!")


def suffix_of(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


@dataclass
class Listing:
    root: str
    """The folder outside which no side file is read."""
    found: dict[str, FileStat] = field(default_factory=dict)
    """Files and archives. The scan then puts each archive's members in its place."""
    unopened: set[str] = field(default_factory=set)
    """Archives and members that could not be read."""
    unread: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    packages: list[str] = field(default_factory=list)
    """The data packages outside archives."""
    unseen: dict[str, str] = field(default_factory=dict)
    """Folders and links that could not be followed, each with the reason."""
    unmounted: list[str] = field(default_factory=list)
    """Those among them that can be listed, but are no longer the mount points that they were."""
    mounts: list[str] = field(default_factory=list)


def list_source(
    source: Source,
    suffixes: frozenset[str],
    unread: frozenset[str],
    is_excluded: Callable[[str], bool] = lambda path: False,
) -> Listing:
    """Raises `UnavailableError` if the source itself cannot be reached."""
    location = source.location
    if single := files.stat_outer_file(location):
        if (archive := outer_file(location)) != location and files.stat_outer_file(archive):
            raise UsageError(
                f"{shown(location)} is inside an archive; name {shown(archive)}, and leave out "
                "the rest of it with --exclude"
            )
        return Listing(posixpath.dirname(location), {location: single})
    lister = _Lister(source, suffixes, unread, is_excluded)
    if is_s3(location):
        lister.list_prefix()
    else:
        lister.walk()
    if (reason := lister.listing.unseen.get(location)) and not lister.listing.found:
        raise UnavailableError(
            f"the source {shown(location)} {reason}; nothing was changed. "
            "If an indexed source has moved, give its new place with `veduta move OLD NEW`"
        )
    return lister.listing


def _mount_points() -> set[str]:
    """`os.path.ismount` cannot see a bind mount within one file system, but the mount table can."""
    return {partition.mountpoint for partition in psutil.disk_partitions(all=True)}


class _Lister:
    def __init__(
        self,
        source: Source,
        suffixes: frozenset[str],
        unread: frozenset[str],
        is_excluded: Callable[[str], bool],
    ) -> None:
        self.listing = Listing(source.location)
        self._source = source
        self._suffixes = suffixes
        self._unread = unread
        self._is_excluded = is_excluded
        self._mount_points = _mount_points()

    def list_prefix(self) -> None:
        location = self._source.location
        bucket, prefix = bucket_and_key(location)
        for entry in bucket.list(f"{prefix}/" if prefix else ""):
            path = f"{bucket.location}/{entry.key}"
            if covers(location, path) and self._wants(path):
                self.listing.found[path] = FileStat(entry.size, entry.version, entry.modified)

    def walk(self) -> None:
        """Visit real folders before linked ones, and no folder twice, so that link loops end."""
        folders = deque([self._source.location])
        seen: set[tuple[int, int]] = set()
        while folders:
            folder = folders.popleft()
            try:
                found = os.stat(folder)  # noqa: PTH116
                if found.st_ino and (found.st_dev, found.st_ino) in seen:
                    continue
                seen.add((found.st_dev, found.st_ino))
                children = sorted(os.scandir(folder), key=lambda child: child.name)
            except OSError as error:
                self.listing.unseen[folder] = f"could not be listed: {error.strerror}"
                continue
            self._check_mount(folder)
            for child in children:
                if not is_ignored(child.name):
                    self._visit(child, folders)
        kept = (m for m in self._source.mounts if any(covers(u, m) for u in self.listing.unseen))
        self.listing.mounts = sorted({*self.listing.mounts, *kept})

    def _check_mount(self, folder: str) -> None:
        real = os.path.realpath(folder)
        if real in self._mount_points or os.path.ismount(real):
            self.listing.mounts.append(folder)
        elif folder in self._source.mounts:
            self.listing.unseen[folder] = "is no longer mounted"
            self.listing.unmounted.append(folder)

    def _visit(self, child: os.DirEntry[str], folders: deque[str]) -> None:
        try:
            if child.is_dir():
                if not self._is_excluded(f"{child.path}/"):
                    (folders.append if child.is_symlink() else folders.appendleft)(child.path)
            elif self._wants(child.path):
                if file_stat := file_stat_of(child.stat()):
                    self.listing.found[child.path] = file_stat
            elif child.is_symlink() and not self._is_excluded(f"{child.path}/"):
                child.stat()  # A dangling link may have led to a folder that is unmounted.
        except OSError as error:
            self.listing.unseen[child.path] = f"could not be followed: {error.strerror}"

    def _wants(self, path: str) -> bool:
        if self._is_excluded(path):
            return False
        if is_archive(path):
            return True
        if path.endswith(f"/{DATA_PACKAGE}"):
            self.listing.packages.append(path)
        suffix = suffix_of(path)
        if suffix in self._unread:
            self.listing.unread[suffix].append(shown(path))
        return suffix in self._suffixes
