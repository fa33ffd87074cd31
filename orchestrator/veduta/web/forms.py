"""The parameters that several routes take, and the making of a query from an upload."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import PurePosixPath
from typing import Annotated, TypeVar

from fastapi import Depends, File, Form, Path, Request, UploadFile
from fastapi import Query as InUrl

from veduta.meshes.queries import checked_crop
from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import MAX_IMAGES, Box, Method
from veduta_schemas.web import Page
from veduta_workers.io.meshes.load import side_file_names
from veduta_workers.meshes.index.mesh_index import ID_PATTERN
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh

T = TypeVar("T")
MAX_LISTED = 500
_MAX_LETTERS = 1000

Id = Annotated[str, Path(pattern=ID_PATTERN, description="As a result or a list gives it.")]
Filter = Annotated[str | None, InUrl(max_length=_MAX_LETTERS)]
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


def _text(description: str, pattern: str | None = None) -> object:
    """Without an empty example, the reference page would fill each field with "string"."""
    return Form(description=description, max_length=_MAX_LETTERS, pattern=pattern, examples=[""])


@dataclass(frozen=True)
class _SearchForm:
    images: Annotated[
        list[UploadFile] | None,
        File(description="Photos or sketches.", max_length=MAX_IMAGES, examples=[[]]),
    ] = None
    crops: Annotated[
        list[str] | None,
        Form(description="For each, `left,top,right,bottom` from 0 to 1, or `all`.", examples=[[]]),
    ] = None
    text: Annotated[str | None, _text("What it is, in words.")] = None
    mesh: Annotated[UploadFile | None, File(description="Its name gives its format.")] = None
    side_files: Annotated[
        list[UploadFile] | None, File(description="Buffers that the mesh names.", examples=[[]])
    ] = None
    like: Annotated[str | None, _text("A model's id.", ID_PATTERN)] = None
    k: Annotated[int, Form(ge=1, le=MAX_LISTED, description="How many hits.")] = 10
    method: Annotated[Method | None, Form()] = None
    under: Annotated[str | None, _text("Only models whose indexed path starts so.")] = None
    size: Annotated[str | None, _text("Only such as `40`, `40x20x10` or `30..50`.")] = None

    def query(self) -> Query:
        """Read the uploads. Their names serve for messages and formats, never as paths."""
        images = self.images or []
        crops = self.crops or ["all"] * len(images)
        if len(crops) != len(images):
            raise UsageError("give no crops, or one for each picture")
        return Query(
            images=[image_of(image, _box(crop)) for image, crop in zip(images, crops, strict=True)],
            mesh=_mesh_of(self.mesh, self.side_files or []) if self.mesh else None,
            **{name: getattr(self, name) for name in ("text", "like", "k", "method", "under")},
            size=self.size,
        )


async def _whole_form(request: Request, form: Annotated[_SearchForm, Depends()]) -> _SearchForm:
    """A misspelt field would otherwise be left out of the query in silence."""
    known = [field.name for field in fields(form)]
    if "json" in request.headers.get("content-type", ""):
        raise UsageError("send a search as a form, not as JSON")
    if unknown := sorted((await request.form()).keys() - set(known)):
        raise UsageError(f"a search has no field {unknown[0][:50]}; it has {', '.join(known)}")
    return form


SearchForm = Annotated[_SearchForm, Depends(_whole_form)]


def image_of(upload: UploadFile, crop: Box | None = None) -> QueryImage:
    return QueryImage(upload.file.read(), _name_of(upload) or "the picture", crop)


def _mesh_of(upload: UploadFile, sides: list[UploadFile]) -> QueryMesh:
    """A browser gives no folders, so side files are matched by their last name."""
    data, name = upload.file.read(), _name_of(upload)
    given = {_name_of(side): side.file.read() for side in sides}
    named = map(PurePosixPath, side_file_names(data, name, materials=False) if given else ())
    return QueryMesh(data, name, {str(at): given[at.name] for at in named if at.name in given})


def _name_of(upload: UploadFile) -> str:
    return PurePosixPath(upload.filename or "").name[-200:]


def _box(text: str) -> Box | None:
    return None if text == "all" else checked_crop(text.split(","))
