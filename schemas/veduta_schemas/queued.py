"""Version 1 of the tasks by which any Celery client can query. No field is opened as a path."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Base64Bytes, ConfigDict, Field, model_validator

from veduta_schemas.identify import Identification, Scene
from veduta_schemas.meshes import MAX_HITS, MAX_IMAGES, Box, Point, SearchParameters, SearchResult
from veduta_schemas.photo_search import PhotoList, PhotoParameters
from veduta_schemas.photos import Located
from veduta_schemas.record import Fault, Name, Record

QueryKind = Literal["search", "identify", "locate", "photos"]
TASKS: dict[QueryKind, str] = {kind: f"veduta.v1.{kind}" for kind in get_args(QueryKind)}
MAX_REQUEST_BYTES = 12 * 2**20
"""Of a request as JSON, which leaves room for 8 MiB of files in base64."""
UPLOAD_PATTERN = r"^[A-Za-z0-9_-]{16,64}$"


class _Strict(Record):
    model_config = ConfigDict(extra="forbid")


class File(_Strict):
    """Give one of `data` and `upload`."""

    data: Base64Bytes | None = None
    upload: Annotated[str, Field(pattern=UPLOAD_PATTERN)] | None = None
    """The last part of the store's key `uploads/<upload>`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.data is None) == (self.upload is None):
            raise ValueError("give one of data and upload")
        return self


class ImageFile(File):
    name: str | None = None
    """What error messages call it."""
    crop: Box | None = None
    tap: Point | None = None
    """A point on the object. Only `identify` uses it."""


class MeshFile(File):
    name: str
    """Its suffix gives the format."""
    side_files: dict[str, File] = {}
    """Buffers, materials and textures, by the names that the mesh gives them."""


class SearchRequest(SearchParameters):
    """Give any of `images`, `text`, `mesh` and `like`."""

    collection: Name = "meshes"
    images: Annotated[list[ImageFile], Field(max_length=MAX_IMAGES)] = []
    mesh: MeshFile | None = None


class IdentifyRequest(SearchRequest):
    """Give `images` or `mesh`, and none of `text`, `like` and `method`."""

    scene: Scene | None = None


class LocateRequest(_Strict):
    collection: Name = "photos"
    image: ImageFile


class PhotoFile(ImageFile):
    path: str | None = None
    """Where the sender has it. If the collection has a photo at that path, that photo is meant."""


class PhotosRequest(PhotoParameters):
    """A reply lists at most 10,000 photos; `offset` gives the rest."""

    collection: Name = "photos"
    like_image: PhotoFile | None = None
    """A new picture, in place of `like`. Its box is the request's `crop`."""
    showing_image: PhotoFile | None = None
    """A new photo of a site, in place of `showing`."""
    limit: Annotated[int, Field(ge=0, le=MAX_HITS)] | None = None


class SearchReply(Record):
    """One of the two is null."""

    result: SearchResult | None = None
    error: Fault | None = None


class IdentifyReply(Record):
    """One of the two is null."""

    result: Identification | None = None
    error: Fault | None = None


class LocateReply(Record):
    """One of the two is null."""

    result: Located | None = None
    error: Fault | None = None


class PhotosReply(Record):
    """One of the two is null."""

    result: PhotoList | None = None
    error: Fault | None = None
