"""Reading source files: on disk, under `s3://`, or in an archive in either place."""

import contextlib
import hashlib
import posixpath
from collections.abc import Iterable, Iterator
from typing import BinaryIO, Self

from veduta_schemas.archive_paths import archives_of, outer_file
from veduta_schemas.errors import InputError, MissingExtraError, NotFoundError
from veduta_schemas.limits import Limits
from veduta_schemas.locations import joined, parent
from veduta_schemas.sources import SourceFile
from veduta_workers.io.archives.archive import Archive
from veduta_workers.io.archives.members import Totals
from veduta_workers.io.folders import Buckets, Disk, FileStat, Folder, is_s3


class UnreadError(Exception):
    """A file could not be read, for a reason that has nothing to do with its content."""


class ArchiveError(UnreadError):
    """The archive is at fault, so another try fails too unless it or a limit has changed."""


class SourceReader:
    """Keeps the last archive open, so read one archive's members one after another.

    Threads may share a reader only for files that are not in archives.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._open: list[tuple[str, Archive | UnreadError]] = []
        """The last archive, after those that hold it. A failure is kept as well."""
        self._totals = Totals()
        self._counted: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._close_from(0)

    def stat(self, path: str) -> FileStat | None:
        """Return a file's size and time, or None unless it is a regular file within reach."""
        try:
            return self._folder_of(path).stat(path)
        except UnreadError:
            return None

    def read(self, path: str) -> bytes:
        with _as_unread():
            return self._folder_of(path).read(path)

    def open(self, path: str) -> BinaryIO:
        with _as_unread():
            return self._folder_of(path).open(path)

    def read_with_sides(self, file: SourceFile) -> list[bytes]:
        """Return the contents of a file and then of its side files."""
        paths = [file.path, *(side_path(file.path, name) for name in side_names(file))]
        return [self.read(path) for path in paths]

    def archive(self, path: str) -> Archive:
        """Open an archive. It stays open until a member of another is asked for."""
        folder = self._folder_of(f"{path}!/")
        if not isinstance(folder, Archive) or folder.path != path:
            raise UnreadError("could not be read: it is gone")
        return folder

    def _folder_of(self, path: str) -> Folder:
        folder, depth = _outer_folder(path), 0
        for archive_path in archives_of(path):
            if depth == len(self._open) or self._open[depth][0] != archive_path:
                if (file_stat := folder.stat(archive_path)) is None:
                    continue  # A folder's name may end in `.zip!` too.
                self._close_from(depth)
                self._open.append((archive_path, self._try_open(folder, archive_path, file_stat)))
            opened = self._open[depth][1]
            if isinstance(opened, UnreadError):
                raise opened.with_traceback(None)
            folder, depth = opened, depth + 1
        return folder

    def _try_open(self, folder: Folder, path: str, file_stat: FileStat) -> Archive | UnreadError:
        if not self._open:
            self._totals, self._counted = Totals(), set()
        totals = Totals() if path in self._counted else self._totals
        self._counted.add(path)
        try:
            with _as_unread():
                self.limits.check("max_archive_depth", len(self._open) + 1)
                return Archive(path, folder.open(path), file_stat, self.limits, totals)
        except UnreadError as error:
            return error

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            if isinstance(opened := self._open.pop()[1], Archive):
                opened.close()


def stat_outer_file(path: str) -> FileStat | None:
    """Stat a file, or the archive that holds it. No archive is opened."""
    folder = _outer_folder(path)
    return folder.stat(path) or (folder.stat(outer_file(path)) if archives_of(path) else None)


def looks_unchanged(file: SourceFile) -> bool:
    """Say whether the file and its side files are here, with the scanned sizes and times."""
    stamps = {file.path: file.stamp}
    if not archives_of(file.path):
        stamps |= {side_path(file.path, s.name): s.stamp for s in file.sides if s.stamp}
    return all((found := stat_outer_file(p)) and found.stamp == at for p, at in stamps.items())


def is_quick_to_read(path: str) -> bool:
    """Say whether a file can be read without unpacking others."""
    archives = archives_of(path)
    return not archives or (len(archives) == 1 and archives[0].lower().endswith(".zip"))


def _outer_folder(path: str) -> Folder:
    return Buckets() if is_s3(path) else Disk()


@contextlib.contextmanager
def _as_unread() -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        raise UnreadError("could not be read: it is gone") from None
    except OSError as error:
        raise UnreadError(f"could not be read: {error.strerror}") from None
    except MissingExtraError as error:
        raise UnreadError(str(error)) from None
    except InputError as error:
        raise ArchiveError(str(error)) from None


def side_path(path: str, name: str) -> str:
    """Return the path of a side file, given its name relative to the mesh at `path`."""
    return joined(parent(path), name)


def side_names(file: SourceFile) -> list[str]:
    """Name the side files that exist."""
    return [side.name for side in file.sides if side.stamp is not None]


def content_digest(salt: str, names: Iterable[str], contents: Iterable[bytes]) -> str:
    return streamed_digest(salt, names, ((len(content), [content]) for content in contents))


def streamed_digest(
    salt: str, names: Iterable[str], contents: Iterable[tuple[int, Iterable[bytes]]]
) -> str:
    """Hash a file with its side files, each given as its size and its chunks.

    `salt` is whatever else decides how it is read. Without one only the side files' suffixes
    count, so a photo and its sidecar can be renamed.
    """
    names = [name if salt else posixpath.splitext(name)[1].lower() for name in names]
    digest = hashlib.sha256(ascii((salt, names)).encode())
    for size, chunks in contents:
        digest.update(b"%d:" % size)
        for chunk in chunks:
            digest.update(chunk)
    return digest.hexdigest()[:32]


def digest_salt(kind: str, path: str) -> str:
    """A mesh's suffix chooses its reader; a photo is read by its content alone."""
    return posixpath.splitext(path)[1].lower() if kind == "meshes" else ""
