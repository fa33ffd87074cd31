"""Listing one source: which files it has, and which parts of it could not be seen."""

import contextlib
import functools
import os
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from veduta_schemas.archive_paths import is_archive, outer_file, relative_to
from veduta_schemas.errors import UnavailableError, UsageError
from veduta_schemas.locations import (
    absolute,
    caseless,
    encode_path,
    folds_case,
    joined,
    native,
    parent,
    root_of,
    with_slashes,
)
from veduta_schemas.record import ID_PATTERN, shown
from veduta_schemas.sources import Source
from veduta_workers.io import files
from veduta_workers.io.folders import FileStat, bucket_and_key, file_stat_of, is_s3, real_path
from veduta_workers.io.suffixes import DATA_PACKAGE

_IGNORED_NAMES = ("__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information")
_IGNORED = re.compile(rf"(?:\A|/)(?:\.|(?:{'|'.join(map(re.escape, _IGNORED_NAMES))})(?:/|\Z))")


def normal_location(location: str | os.PathLike[str]) -> str:
    """Return a source's location as it is remembered: absolute, and in the disk's letter case."""
    path = absolute(location)
    return _spelt_as_on_disk(path) if folds_case() and not is_s3(path) else path


def in_present_case(location: str) -> str:
    """Return a remembered location in the letter case that the disk has for it now."""
    present = normal_location(location) if folds_case() else location
    # Another system's path, in a shared store, is not absolute here and stays as it is.
    return present if caseless(present) == caseless(location) else location


def as_indexed(name: str | os.PathLike[str]) -> str:
    """Spell a path that exists here as a scan would. An id or another name stays relative."""
    is_id = isinstance(name, str) and re.fullmatch(ID_PATTERN, name)
    text = with_slashes(name)
    exists = os.path.lexists(text) or os.path.lexists(outer_file(text))
    return normal_location(text) if exists and not is_id else text


def _spelt_as_on_disk(path: str) -> str:
    """Otherwise `models` and `Models` would be two sources with the same files."""
    folder = root_of(path)
    for name in filter(None, path.removeprefix(folder).split("/")):
        if _exists(joined(folder, name)):
            with contextlib.suppress(OSError):  # A folder may be open, and yet not to be listed.
                found = _spellings_in(folder, os.stat(native(folder)).st_mtime_ns)  # noqa: PTH116
                spellings = found.get(caseless(name), {name})
                name = name if name in spellings else min(spellings)
        folder = posixpath.join(folder, name)
    return folder


def _exists(path: str) -> bool:
    return os.path.lexists(native(path))


@functools.lru_cache(maxsize=64)
def _spellings_in(folder: str, modified_ns: int) -> dict[str, set[str]]:
    spellings = defaultdict(set)
    for name in os.listdir(native(folder)):  # noqa: PTH208
        spellings[caseless(name)].add(name)
    return spellings


def is_ignored(relative_path: str) -> bool:
    """Say whether any name in it is hidden, or is one that archivers and file servers add."""
    return _IGNORED.search(relative_path) is not None


def covers(location: str, path: str) -> bool:
    """Say whether a listing of `location` would show `path`, if it existed."""
    if (rest := relative_to(location, path)) is None:
        return path == location
    return not is_ignored(rest)


def ancestors(path: str) -> Iterator[str]:
    """Yield a path, then the folder or archive that holds it, and so on upwards."""
    while True:
        yield path
        if path.endswith("!"):
            yield path.removesuffix("!")
        if "/" not in path or (above := parent(path)) == path:
            return
        path = above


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
        return Listing(parent(location), {location: single})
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
    return {with_slashes(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}


class _Folder(NamedTuple):
    """A folder that is to be listed. Resolving each one's links anew would be cubic in depth."""

    path: str
    real_path: str
    parent_device: int | None
    """None if it was reached by a link, or is the source."""

    @classmethod
    def resolved(cls, path: str) -> "_Folder":
        return cls(path, real_path(path), None)


def _is_link(child: os.DirEntry[str]) -> bool:
    """Windows's junctions and mounted volumes are reparse points, but not symbolic links."""
    return child.is_symlink() or bool(
        getattr(child.stat(follow_symlinks=False), "st_reparse_tag", 0)
    )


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
        folders = deque([_Folder.resolved(self._source.location)])
        seen: set[tuple[int, int]] = set()
        while folders:
            folder = folders.popleft()
            try:
                found = os.stat(native(folder.path))  # noqa: PTH116
                if found.st_ino and (found.st_dev, found.st_ino) in seen:
                    continue
                seen.add((found.st_dev, found.st_ino))
                children = sorted(os.scandir(native(folder.path)), key=lambda child: child.name)
            except OSError as error:
                self.listing.unseen[folder.path] = f"could not be listed: {error.strerror}"
                continue
            self._check_mount(folder, found.st_dev)
            for child in children:
                if not is_ignored(child.name):
                    self._visit(child, folder, found.st_dev, folders)
        kept = (m for m in self._source.mounts if any(covers(u, m) for u in self.listing.unseen))
        self.listing.mounts = sorted({*self.listing.mounts, *kept})

    def _check_mount(self, folder: _Folder, device: int) -> None:
        if folder.parent_device is None:
            is_mount = os.path.ismount(folder.real_path)
        else:
            is_mount = device != folder.parent_device
        if is_mount or folder.real_path in self._mount_points:
            self.listing.mounts.append(folder.path)
        elif folder.path in self._source.mounts:
            self.listing.unseen[folder.path] = "is no longer mounted"
            self.listing.unmounted.append(folder.path)

    def _visit(
        self, child: os.DirEntry[str], folder: _Folder, device: int, folders: deque[_Folder]
    ) -> None:
        path = posixpath.join(folder.path, child.name)
        try:
            encode_path(child.name)  # Windows allows half a surrogate pair, which cannot be stored.
            if child.is_dir():
                if self._is_excluded(f"{path}/"):
                    return
                if _is_link(child):
                    folders.append(_Folder.resolved(path))
                else:
                    real = posixpath.join(folder.real_path, child.name)
                    folders.appendleft(_Folder(path, real, device))
            elif self._wants(path):
                # On Windows, `child.stat()` gives the folder's record, which may be out of date.
                if file_stat := file_stat_of(os.stat(child)):  # noqa: PTH116
                    self.listing.found[path] = file_stat
            elif child.is_symlink() and not self._is_excluded(f"{path}/"):
                child.stat()  # A dangling link may have led to a folder that is unmounted.
        except OSError as error:
            self.listing.unseen[path] = f"could not be followed: {error.strerror}"
        except UnicodeEncodeError:
            self.listing.unseen[path] = "has a name that is not valid Unicode"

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
