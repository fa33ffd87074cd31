"""What the HTTP API takes and gives to fill collections: folders, uploads, runs and schedules."""

from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from veduta_schemas.meshes import Method
from veduta_schemas.record import Name, Record
from veduta_schemas.runs import RunRecord
from veduta_schemas.sources import Kind
from veduta_schemas.status import SourceStatus


class _Request(Record):
    model_config = ConfigDict(extra="forbid", defer_build=False)


class RunRequest(_Request):
    """With neither `sources` nor `uploads`, the run scans all that the collection has."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"sources": []}]})

    kind: Kind | None = None
    """For a new collection. The default is `photos` for one of that name, and else `meshes`."""
    sources: Annotated[list[str], Field(max_length=100)] = []
    """Folders or files under the service's roots, or sources that the collection has."""
    uploads: bool = False
    """Scan the collection's uploads."""
    method: Method | None = None
    materials: bool | None = None
    embed: bool | None = None
    """For photos: whether to make them searchable by what they show, which needs the encoder."""
    reindex: bool = False
    """Compute everything again. Another `method` or `materials` needs this."""
    retry_failed: bool = False
    allow_removals: bool = False
    """Remove the files that are gone, however many they are."""
    verify: bool = False
    """Read every file and stored result again, and repair what is damaged."""


class DemoRequest(_Request):
    kinds: list[Kind] = ["meshes", "photos"]
    method: Method | None = None
    """With `silhouette` the photos are not embedded either, and nothing is downloaded."""


class ScheduleRequest(_Request):
    """Give one of `cron` and `every_s`. Each run scans all the collection's sources."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"name": "nightly", "collection": "meshes", "cron": "0 2 * * *"}]
        }
    )

    name: Name
    collection: Name
    cron: Annotated[str | None, Field(max_length=200)] = None
    every_s: Annotated[float | None, Field(ge=1, lt=1e9)] = None
    timezone: Annotated[str | None, Field(max_length=100)] = None
    """For `cron`. The default is the service's."""


class RunStatus(RunRecord):
    can_cancel: bool = False
    """Whether it is under way, and this service started it."""


class Uploaded(Record):
    """An uploaded file, or a folder of them."""

    path: str
    is_folder: bool
    files: int
    bytes: int
    modified: datetime


class LibraryCollection(Record):
    """A collection, which may still be waiting for its first snapshot."""

    name: str
    kind: Kind
    snapshot: int | None
    items: int
    failed: int
    method: Method | None
    sources: list[SourceStatus]
    """Without its folder of uploads."""
    has_uploads: bool


class FolderEntry(Record):
    name: str
    path: str


class FolderListing(Record):
    """A folder under one of the service's roots or, with no `path`, the roots themselves."""

    path: str | None
    trail: list[FolderEntry]
    """The folders from its root down to itself."""
    folders: list[FolderEntry]
    more_folders: int = 0
    """How many were left out, past the first thousand."""
    meshes: int = 0
    photos: int = 0
    archives: int = 0
    """These three count only the files that are directly in it."""
