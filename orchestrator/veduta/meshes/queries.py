"""Making a query from what a caller names: files, or pictures and meshes in memory."""

from collections.abc import Sequence
from typing import Literal, TypedDict, Unpack

from pydantic import TypeAdapter, ValidationError

from veduta.inputs import MeshLike, PictureLike, mesh_file, name_of, picture_bytes
from veduta.sources.listing import as_indexed
from veduta.sources.request import PathLike
from veduta_schemas.errors import UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Box, Method
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh

Image = PictureLike | QueryImage
_PATH_OPTIONS: tuple[Literal["like", "under"], ...] = ("like", "under")


class SearchOptions(TypedDict, total=False):
    """The keywords of `search`, for type checkers: `SearchParameters`, `mesh` and `crop`."""

    text: str | None
    like: PathLike | None
    k: int
    method: Method | None
    under: PathLike | None
    size: str | float | None
    tag: str | Sequence[str] | None
    by_kit: bool
    mesh: MeshLike | QueryMesh | None
    crop: Sequence[float] | None
    """Left, top, right and bottom of the object, as fractions of each picture."""


def make_query(images: Sequence[Image], limits: Limits, **options: Unpack[SearchOptions]) -> Query:
    """Read the files that a search names, and check its parameters."""
    mesh, crop = options.pop("mesh", None), checked_crop(options.pop("crop", None))
    if crop and not images:
        raise UsageError("a crop needs a picture")
    for name in _PATH_OPTIONS:
        if (path := options.get(name)) is not None:
            options[name] = as_indexed(path)
    parts = {"mesh": mesh if mesh is None or isinstance(mesh, QueryMesh) else _mesh(mesh, limits)}
    pictures = [_image(image, number, crop, limits) for number, image in enumerate(images, 1)]
    return Query(pictures, **(parts | options))


def checked_crop(crop: Sequence[float | str] | None) -> Box | None:
    try:
        return None if crop is None else TypeAdapter(Box).validate_python(crop)
    except ValidationError:
        raise UsageError(
            "a crop is left, top, right, bottom, as fractions of the picture: 0.2,0.1,0.7,0.9"
        ) from None


def _image(image: Image, number: int, crop: Box | None, limits: Limits) -> QueryImage:
    if isinstance(image, QueryImage):
        return image
    name = name_of(image, f"picture {number}")
    return QueryImage(picture_bytes(image, limits, name), name, crop)


def _mesh(mesh: MeshLike, limits: Limits) -> QueryMesh:
    return QueryMesh(*mesh_file(mesh, limits))
