"""Making a query from what a caller names: files, or pictures and meshes in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypedDict, Unpack, cast

from pydantic import TypeAdapter, ValidationError

from veduta.inputs import MeshLike, PictureLike, mesh_file, name_of, picture_bytes
from veduta.sources.listing import as_indexed
from veduta.sources.request import PathLike
from veduta_schemas.errors import UsageError
from veduta_schemas.identify import Scene
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Box, Method, Point
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh

Image = PictureLike | QueryImage
_PATH_OPTIONS: tuple[Literal["like", "under"], ...] = ("like", "under")


class _CommonOptions(TypedDict, total=False):
    k: int
    under: PathLike | None
    size: str | float | None
    tag: str | Sequence[str] | None
    mesh: MeshLike | QueryMesh | None
    crop: Sequence[float] | None
    """Left, top, right and bottom of the object, as fractions of each picture."""


class SearchOptions(_CommonOptions, total=False):
    """The keywords of `search`, for type checkers: `SearchParameters`, `mesh` and `crop`."""

    text: str | None
    like: PathLike | None
    method: Method | None
    by_kit: bool


class IdentifyOptions(_CommonOptions, total=False):
    """The keywords of `identify`."""

    tap: Sequence[float] | None
    """A point on the object, as fractions of each picture's width and height."""
    scene: Scene | None
    """The pictures' cameras, if they are known."""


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


def make_identify_query(
    images: Sequence[Image], limits: Limits, **options: Unpack[IdentifyOptions]
) -> tuple[Query, Scene | None]:
    tap, scene = checked_tap(options.pop("tap", None)), options.pop("scene", None)
    if not images and options.get("mesh") is None:
        raise UsageError("give a picture or a mesh to identify")
    if tap and not images:
        raise UsageError("a tap needs a picture")
    query = make_query(images, limits, **cast(SearchOptions, options))
    tapped = [replace(image, tap=image.tap or tap) for image in query.images]
    return query.model_copy(update={"images": tapped}), scene


def checked_tap(tap: Sequence[float | str] | None) -> Point | None:
    try:
        return None if tap is None else TypeAdapter(Point).validate_python(tap)
    except ValidationError:
        raise UsageError("a tap is x, y, as fractions of the picture: 0.4,0.6") from None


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
