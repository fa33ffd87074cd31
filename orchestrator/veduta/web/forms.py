"""The parameters that several routes take, and turning an upload into a query."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Annotated, TypeVar

from fastapi import Depends, File, Form, Path, Request, UploadFile
from fastapi import Query as InUrl
from pydantic import ConfigDict, Field

from veduta.meshes.queries import checked_crop, checked_tap
from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import MAX_IMAGES, Box, SearchParameters
from veduta_schemas.record import ID_PATTERN
from veduta_schemas.web import Page
from veduta_workers.io.isolation import Untrusted
from veduta_workers.io.meshes.load import side_file_names
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh

T = TypeVar("T")
MAX_LISTED = 500
_MAX_TEXT_LENGTH = 1000

Id = Annotated[str, Path(pattern=ID_PATTERN, description="As a result or a list gives it.")]
Filter = Annotated[str | None, InUrl(max_length=_MAX_TEXT_LENGTH)]
Hits = Annotated[int, InUrl(ge=1, le=MAX_LISTED, description="How many hits.")]
Upload = Annotated[UploadFile, File(description="A photo.")]


@dataclass(frozen=True)
class _Paging:
    offset: Annotated[int, InUrl(ge=0, le=2**31)] = 0
    limit: Annotated[int, InUrl(ge=0, le=MAX_LISTED)] = 100

    def of(self, items: Sequence[T]) -> Page[T]:
        shown = list(items[self.offset : self.offset + self.limit])
        return Page(total=len(items), offset=self.offset, items=shown)


Paging = Annotated[_Paging, Depends()]


class SearchUpload(SearchParameters):
    """Give any of `images`, `text`, `mesh` and `like`."""

    model_config = ConfigDict(defer_build=False, str_max_length=_MAX_TEXT_LENGTH)

    images: Annotated[list[UploadFile], Field(max_length=MAX_IMAGES)] = []
    """Photos or sketches."""
    crops: list[str] = []
    """For each picture, `left,top,right,bottom` from 0 to 1, or `all`."""
    mesh: UploadFile | None = None
    """Its name gives its format."""
    side_files: list[UploadFile] = []
    """Buffers, materials and textures that the mesh refers to."""
    like: Annotated[str | None, Field(pattern=ID_PATTERN)] = None
    """A model's id. HTTP takes no paths."""
    k: Annotated[int, Field(ge=1, le=MAX_LISTED)] = 10
    """How many results."""

    def query(self) -> Query:
        """Read the uploads. Their names serve for messages and formats, never as paths."""
        crops = self.crops or ["all"] * len(self.images)
        if len(crops) != len(self.images):
            raise UsageError("give no crops, or one for each picture")
        images = [image_of(file, _box(crop)) for file, crop in zip(self.images, crops, strict=True)]
        mesh = _mesh_of(self.mesh, self.side_files) if self.mesh else None
        return Query(images, mesh=mesh, **self.parameters())


class IdentifyUpload(SearchUpload):
    """Give `images` or `mesh`, and none of `text`, `like` and `method`."""

    taps: list[str] = []
    """For each picture, a point `x,y` on the object, from 0 to 1, or `none`."""

    def query(self) -> Query:
        query, taps = super().query(), self.taps or ["none"] * len(self.images)
        if len(taps) != len(self.images):
            raise UsageError("give no taps, or one for each picture")
        points = [None if tap == "none" else checked_tap(tap.split(",")) for tap in taps]
        images = [replace(i, tap=point) for i, point in zip(query.images, points, strict=True)]
        return query.model_copy(update={"images": images})


_MULTIPART = Form(media_type="multipart/form-data")


def _refuse_json(request: Request) -> None:
    """FastAPI reads a JSON body as an empty form, which would give a misleading error."""
    if "json" in request.headers.get("content-type", ""):
        raise UsageError("send a search as a form, not as JSON")


async def _search_form(request: Request, form: Annotated[SearchUpload, _MULTIPART]) -> SearchUpload:
    _refuse_json(request)
    return form


async def _identify_form(
    request: Request, form: Annotated[IdentifyUpload, _MULTIPART]
) -> SearchUpload:
    _refuse_json(request)
    return form


SearchForm = Annotated[SearchUpload, Depends(_search_form)]
IdentifyForm = Annotated[SearchUpload, Depends(_identify_form)]


def image_of(upload: UploadFile, crop: Box | None = None) -> QueryImage:
    return QueryImage(Untrusted(upload.file.read()), _name_of(upload) or "the picture", crop)


def _mesh_of(upload: UploadFile, sides: list[UploadFile]) -> QueryMesh:
    """A browser gives no folders, so side files are matched by their base names."""
    data, name = Untrusted(upload.file.read()), _name_of(upload)
    given = {_name_of(side): side.file.read() for side in sides}
    named = [*map(PurePosixPath, side_file_names(data, name, materials=True) if given else ())]
    found: dict[str, bytes] = {}
    for at in named:  # A material library adds its textures as the loop goes.
        if at.name in given and (path := posixpath.normpath(at)) not in found:
            found[path] = given[at.name]
            if at.suffix.lower() == ".mtl":
                textures = side_file_names(found[path], at.name, materials=True)
                named += [at.parent / one for one in textures if not one.lower().endswith(".mtl")]
    return QueryMesh(data, name, found)


def _name_of(upload: UploadFile) -> str:
    return PurePosixPath(upload.filename or "").name[-200:]


def _box(text: str) -> Box | None:
    return None if text == "all" else checked_crop(text.split(","))
