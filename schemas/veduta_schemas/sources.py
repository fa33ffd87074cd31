"""Where a collection's files come from, and what a scan saw of them."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from veduta_schemas.locations import from_format_1
from veduta_schemas.record import ID_LENGTH, AbsolutePath, OsPath, Record

Kind = Literal["meshes", "photos"]


class Source(Record):
    """A folder, a file, an archive or an `s3://` prefix. Sources are only ever read."""

    location: AbsolutePath
    shared: bool = False
    """Workers see this folder at the same path, and read it in place."""
    keep_missing: bool = False
    """An inbox: its files stay in the collection after they are taken away."""
    mounts: tuple[AbsolutePath, ...] = ()
    """Folders in it that were mount points, and are unreachable when they no longer are."""
    exclude: tuple[OsPath, ...] = ()
    """Patterns of files and folders to leave out, as in `.gitignore` but in either letter case."""


class SideFile(Record):
    """A file that a mesh names: a buffer, a material library or a texture. Or a photo's sidecar."""

    name: OsPath
    """Relative to the main file's folder."""
    stamp: str | None
    """As `SourceFile.stamp`; None while there is no such file inside the source."""


class SourceFile(Record):
    """One file as the last scan saw it."""

    path: AbsolutePath
    size: int
    stamp: str
    """Its size and time of change. The file is read again only when this differs."""
    digest: str
    """A hash of its content and of its side files."""
    sides: tuple[SideFile, ...] = ()
    id: str = Field(default_factory=lambda file: file["digest"][:ID_LENGTH])
    """The stable id, which files with equal digests share."""
    origin: str = Field(default_factory=lambda file: file["digest"])
    """The digest that the file had before any edits that changed only its metadata."""
    result: str = ""
    """The key of its per-file result."""
    missing: bool = False
    """The file is gone from its source, and is kept by an inbox or by the removal guard."""


class ScannedArchive(Record):
    """What a scan found in an archive and those nested in it, so that the next need not open it."""

    path: OsPath
    stamp: str
    settings: str
    """A hash of the suffixes, patterns and limits under which it was scanned."""
    files: int
    """How many files it gave to the catalog."""
    unread: list[OsPath] = []
    """Its members of formats that are not read."""
    packages: list[OsPath] = []
    """Its members that are data packages."""
    failed: list[tuple[OsPath, str]] = []
    """The archives and members that could not be read, each with the reason."""


class Catalog(Record):
    """Every file of a collection, in order of path."""

    files: list[SourceFile]
    archives: list[ScannedArchive] = []


class FailedFile(Record):
    """A file that is not in the collection, or not in its latest form, and why."""

    path: Annotated[str, AfterValidator(from_format_1)]
    reason: str
