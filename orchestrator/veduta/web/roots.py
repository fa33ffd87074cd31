"""The folders under which a client may browse and add sources."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from starlette.exceptions import HTTPException

from veduta.sources.listing import is_ignored, normal_location, suffix_of
from veduta_schemas.archive_paths import is_archive
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.library import FolderEntry, FolderListing
from veduta_schemas.locations import absolute
from veduta_schemas.record import shown
from veduta_workers.io.suffixes import IMAGE_SUFFIXES, MESH_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES

_MAX_LISTED = 1000
_NOT_IN_PATHS = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
"""The other surrogates stand for the bytes of a name that is not UTF-8."""
PHOTO_SUFFIXES = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES


class Roots:
    def __init__(self, named: Iterable[str], is_local: bool) -> None:
        """With none named, a service that only this machine can reach offers the home folder."""
        self._named = [Path(normal_location(name)) for name in named if name]
        for root in self._named:
            if not root.is_dir():
                raise UsageError(f"the root {shown(str(root))} is not a folder")
        if is_local and not self._named:
            self._named = [Path(normal_location("~"))]
        self._real = [root.resolve() for root in self._named]

    def __bool__(self) -> bool:
        return bool(self._real)

    def checked(self, given: str) -> Path:
        """Return a path without links, if it exists under a root and is not hidden there."""
        if _NOT_IN_PATHS.search(given):
            raise UsageError(f"{given!a} is not a path")
        path = Path(os.path.expanduser(given))
        # Check the text first: on Windows, resolving a network path would contact its host.
        if any(map(path.is_relative_to, [*self._named, *self._real])):
            path = Path(os.path.realpath(path))
            if self._root_of(path):
                if os.path.exists(path):  # noqa: PTH110 - `Path.exists` raises for a long name.
                    return path
                raise NotFoundError(f"there is no folder {given}")
        roots = ", ".join(shown(str(root)) for root in self._named)
        offer = f"only folders under {roots}" if roots else "no folders; VEDUTA_ROOTS names some"
        raise HTTPException(403, f"{given} is out of bounds: this service may read {offer}")

    def source(self, given: str) -> str:
        """Return a `checked` path as a source's location is spelt."""
        return normal_location(self.checked(given))

    def listing(self, given: str | None) -> FolderListing:
        if not given:
            return FolderListing(path=None, trail=[], folders=list(map(_entry, self._real)))
        folder = self.checked(given)
        try:
            children = [child for child in os.scandir(folder) if not is_ignored(child.name)]
        except OSError as error:
            raise UsageError(f"{given} could not be listed: {error.strerror}") from None
        folders = sorted(filter(self._is_offered, children), key=lambda one: one.name.casefold())
        names, root = [child.name for child in children], self._root_of(folder) or folder
        return FolderListing(
            path=shown(absolute(folder)),
            trail=[_entry(at) for at in [*folder.parents[::-1], folder] if at.is_relative_to(root)],
            folders=[_entry(Path(child)) for child in folders[:_MAX_LISTED]],
            more_folders=max(0, len(folders) - _MAX_LISTED),
            meshes=sum(suffix_of(name) in MESH_SUFFIXES for name in names),
            photos=sum(suffix_of(name) in PHOTO_SUFFIXES for name in names),
            archives=sum(map(is_archive, names)),
        )

    def _is_offered(self, child: os.DirEntry[str]) -> bool:
        try:
            return child.is_dir() and (
                not child.is_symlink() or self._root_of(Path(child).resolve()) is not None
            )
        except OSError:
            return False

    def _root_of(self, real: Path) -> Path | None:
        around = (root for root in self._real if real.is_relative_to(root))
        return next(
            (r for r in around if not any(map(is_ignored, real.relative_to(r).parts))), None
        )


def _entry(path: Path) -> FolderEntry:
    return FolderEntry(name=shown(path.name or absolute(path)), path=shown(absolute(path)))
