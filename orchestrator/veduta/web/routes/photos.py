"""Every photo of a collection, placed or not: listing, search, the timeline and covers."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, UploadFile
from fastapi import Query as InUrl
from pydantic import BaseModel, ConfigDict, Field, field_validator

from veduta.web.forms import MAX_LISTED, Id, image_of
from veduta.web.service import Editing, Serving
from veduta.web.wording import worded
from veduta_schemas.annotations import AnnotationChange, Tagged
from veduta_schemas.photo_search import (
    Cover,
    ListedPhoto,
    PhotoFilters,
    PhotoList,
    PhotoParameters,
    Timeline,
)
from veduta_schemas.record import ID_PATTERN
from veduta_workers.photos.search.searcher import NewPicture, PhotoQuery, search_photos

router = APIRouter(prefix="/photos/{collection}", tags=["Photos"])


class _InText(BaseModel):
    model_config = ConfigDict(defer_build=False, str_max_length=1000)

    @field_validator("near", "crop", mode="before", check_fields=False)
    @classmethod
    def _split(cls, given: Any) -> Any:
        """A place or a box is one value with commas."""
        return ",".join(given).split(",") if isinstance(given, list) else given


class TimelineRequest(_InText, PhotoFilters):
    pass


class PhotosRequest(_InText, PhotoParameters):
    like: Annotated[str | None, Field(pattern=ID_PATTERN)] = None
    """A photo's id. The most similar others come first."""
    showing: Annotated[str | None, Field(pattern=ID_PATTERN)] = None
    """A photo's id. Only photos that see what is in its `crop`, the clearest first."""
    limit: Annotated[int, Field(ge=0, le=MAX_LISTED)] = 100


class PhotosUpload(PhotosRequest):
    like_image: UploadFile | None = None
    """A new picture, in place of `like`."""
    showing_image: UploadFile | None = None
    """A new photo of a site, in place of `showing`."""

    def query(self) -> PhotoQuery:
        fields = {name: getattr(self, name) for name in PhotoParameters.model_fields}
        images = (file and image_of(file) for file in (self.like_image, self.showing_image))
        pictures = (NewPicture(image.data, image.name) if image else None for image in images)
        return PhotoQuery(PhotoParameters(**fields), *pictures)


PhotosForm = Annotated[PhotosUpload, Form(media_type="multipart/form-data")]


@router.get("/photos")
async def list_photos(
    collection: str, request: Annotated[PhotosRequest, InUrl()], service: Serving
) -> PhotoList:
    """List photos, the newest first, or search them, as `veduta photos` does."""
    photos, query = service.veduta.photos(collection), PhotoQuery(request)
    is_search = request.text or request.like or request.showing or request.best
    pool = service.answer if is_search else service.draw  # A page never waits behind queries.
    return await pool(lambda: worded(search_photos(photos.snapshot(), query, service.limits)))


@router.post("/search")
async def search_photos_with_picture(
    collection: str, form: PhotosForm, service: Serving
) -> PhotoList:
    """The same as a form, which may hold a picture from outside the collection."""
    photos = service.veduta.photos(collection)
    return await service.answer(
        lambda: worded(search_photos(photos.snapshot(), form.query(), service.limits))
    )


@router.get("/timeline")
def photo_timeline(
    collection: str, filters: Annotated[TimelineRequest, InUrl()], service: Serving
) -> Timeline:
    """Count the photos that pass the filters: by day, by camera and by tag."""
    return service.veduta.photos(collection).timeline(**dict(filters))


@router.get("/photos/{id}")
def get_photo(collection: str, id: Id, service: Serving) -> ListedPhoto:
    """Describe one photo."""
    return service.veduta.photos(collection).photo(id)


@router.patch("/photos/{id}")
def annotate_photo(collection: str, id: Id, change: AnnotationChange, service: Editing) -> Tagged:
    """Edit a photo's tags, note and external ids. This needs the edit token."""
    return service.veduta.photos(collection).tag(id, **dict(change)).results[0]


@router.put("/sites/{site}/cover")
def set_cover(collection: str, site: str, cover: Cover, service: Editing) -> Cover:
    """Choose a site's cover, and return the one that it now has. This needs the edit token."""
    photos = service.veduta.photos(collection)
    photos.set_cover(site, cover.photo)
    return Cover(photo=photos.site(site).cover)
