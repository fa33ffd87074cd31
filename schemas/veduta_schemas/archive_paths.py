"""The paths of archives' members, such as `kits/gears.zip!/files/gear.stl`."""

import re

_SUFFIX = r"(?i)\.(zip|7z|rar|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))"
_NAME = re.compile(rf"{_SUFFIX}\Z")
_BOUNDARY = re.compile(rf"{_SUFFIX}(?=!/)")


def is_archive(path: str) -> bool:
    """Say whether a file of this name is an archive."""
    return _NAME.search(path) is not None


def archives_of(path: str) -> list[str]:
    """Return the paths of the archives that hold a file, outermost first."""
    return [path[: found.end()] for found in _BOUNDARY.finditer(path)] if "!/" in path else []


def is_member(path: str) -> bool:
    return bool(archives_of(path))


def outer_file(path: str) -> str:
    """Return the file on disk or in the bucket that is, or holds, the one at `path`."""
    return next(iter(archives_of(path)), path)


def as_folder(path: str) -> str:
    """Spell a member's path as if each archive were a folder of the same name."""
    for archive in reversed(archives_of(path)):
        path = archive + path[len(archive) + 1 :]
    return path


def relative_to(location: str, path: str) -> str | None:
    """Return the rest of a path that lies in a folder or an archive, or None if it does not."""
    folder = location.rstrip("/")
    if path.startswith(f"{folder}/"):
        return path[len(folder) + 1 :]
    if path.startswith(f"{folder}!/") and is_archive(folder):
        return path[len(folder) + 2 :]
    return None
