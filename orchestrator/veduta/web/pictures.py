"""Pictures for a browser. Each is re-encoded from its pixels, so none carries EXIF data."""

from fastapi import Response

from veduta.photos import PhotoCollection
from veduta_schemas.errors import InputError, NotFoundError
from veduta_schemas.limits import Limits
from veduta_workers.io.images import encode_jpeg, flatten, read_picture

STORED_SIDE = 480
MAX_SIDE = 2048


def photo_jpeg(photos: PhotoCollection, photo_id: str, side: int) -> bytes:
    """Return a photo no longer than `side`: from its source if that is reachable and needed."""
    stored, limits = photos.thumbnail(photo_id), photos.workspace.settings.limits
    if side < STORED_SIDE:
        return as_jpeg(stored, limits, side)
    if side > STORED_SIDE:
        try:
            return as_jpeg(photos.source(photo_id), limits, side)
        except (NotFoundError, InputError):
            pass
    return stored


def as_jpeg(data: bytes, limits: Limits, side: int) -> bytes:
    return encode_jpeg(flatten(read_picture(data, limits, max_side=side)))


class _Cacheable(Response):
    """A browser may cache it briefly, as an id stays when its file is edited. No proxy may."""

    def __init__(self, content: bytes, status_code: int = 200) -> None:
        super().__init__(content, status_code, {"Cache-Control": "private, max-age=60"})


class Png(_Cacheable):
    media_type = "image/png"


class Jpeg(_Cacheable):
    media_type = "image/jpeg"


class Binary(Response):
    media_type = "application/octet-stream"
