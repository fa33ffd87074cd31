"""The one spelling of a path, on every system: absolute, and separated by `/`.

    /home/ann/models    C:/Users/Ann/Models    //server/share/models    s3://bucket/models

Only a root ends in `/`. Paths take this spelling where a user or the operating system hands them
over, and all other code treats them as POSIX text. Nothing here touches the disk.
"""

import ntpath
import os
import posixpath
import re
import sys
import unicodedata

SYSTEM = os.path
"""This machine's rules for paths. Tests put `ntpath` here."""

_DRIVE = re.compile(r"[A-Za-z]:(?=/|\Z)")
_EXTENDED_PREFIX = re.compile(r"\A//\?/(?:(UNC/)|(?=[A-Z]:))", re.IGNORECASE)
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|s3://")
_BACKSLASHED = re.compile(r"[A-Za-z]:\\|\\\\")
_FORBIDDEN_ON_WINDOWS = re.compile(r'[\x00-\x1f<>:"|?*\\\ud800-\udfff]|[. ]\Z')
_DEVICE = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|\Z)")


def is_windows() -> bool:
    return SYSTEM is ntpath


def folds_case() -> bool:
    """Say whether this system's disks usually take `a` and `A` for the same name."""
    return is_windows() or sys.platform == "darwin"


def with_slashes(path: str | os.PathLike[str]) -> str:
    """Respell a path, or the end of one. Except on Windows, a backslash is part of a name."""
    text = os.fspath(path)
    return _from_windows(text) if is_windows() and not text.startswith("s3://") else text


def from_format_1(path: str) -> str:
    """Respell an absolute path that release 0.1.0 stored on Windows, and leave any other text."""
    return _as_root(_from_windows(path).rstrip("/")) if _BACKSLASHED.match(path) else path


def _from_windows(text: str) -> str:
    text = _EXTENDED_PREFIX.sub(lambda found: "//" if found[1] else "", text.replace("\\", "/"))
    return text[0].upper() + text[1:] if _DRIVE.match(text) else text


def absolute(path: str | os.PathLike[str]) -> str:
    """Unlike pathlib, this keeps the names of links, and a `~name` that is no user's."""
    text = os.fspath(path)
    if not text.startswith("s3://"):
        text = with_slashes(SYSTEM.abspath(SYSTEM.expanduser(text)))
    return _as_root(text.rstrip("/"))


def is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def root_of(path: str) -> str:
    """Return the drive, the share or the `/` with which an absolute path on a disk starts."""
    return _as_root(SYSTEM.splitdrive(path)[0])


def caseless(path: str) -> str:
    """Return what is equal for all spellings that Windows or macOS takes for the same name."""
    return unicodedata.normalize("NFC", path).casefold()


def parent(path: str) -> str:
    """Return the folder that holds an absolute path. A root is its own parent."""
    return _as_root(path.rpartition("/")[0])


def joined(folder: str, name: str) -> str:
    """Return the path of `name` in an absolute folder, without `.` and `..`."""
    scheme = "s3://" if folder.startswith("s3://") else ""
    return scheme + posixpath.normpath(f"{folder.removeprefix(scheme).rstrip('/')}/{name}")


def native(path: str) -> str:
    """Spell a path for the operating system.

    Windows's extended form has no limit of 260 characters, takes no name for a device (`aux.stl`),
    and keeps a dot or a space at the end of a name.
    """
    if not (is_windows() and (path.startswith("//") or _DRIVE.match(path))):
        return path
    extended = f"//?/UNC/{path[2:]}" if path.startswith("//") else f"//?/{path}"
    is_share = path.startswith("//") and path == root_of(path)
    return (extended + "/" * is_share).replace("/", "\\")


def encode_path(path: str) -> bytes:
    """Unlike `os.fsencode`, this is the same on every system, so that they can share a store."""
    return path.encode("utf-8", "surrogateescape")


def decode_path(path: bytes | str) -> str:
    return path if isinstance(path, str) else path.decode("utf-8", "surrogateescape")


def portable_name(name: str) -> str:
    """Return a file's name with `_` in place of whatever Windows or macOS forbids."""
    name = _FORBIDDEN_ON_WINDOWS.sub("_", name)
    return f"_{name}" if _DEVICE.match(name) else name


def _as_root(folder: str) -> str:
    """`C:` alone would mean that drive's current folder."""
    return f"{folder}/" if not folder or _DRIVE.fullmatch(folder) else folder
