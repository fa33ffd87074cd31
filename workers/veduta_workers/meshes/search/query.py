"""A query as it arrives, in bytes, and the decoding of its pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import SkipValidation, ValidationError, field_validator

from veduta_schemas.errors import UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MAX_IMAGES, Box, Point, SearchParameters
from veduta_schemas.record import first_fault
from veduta_workers.io.images import Picture, read_cropped

_SIDE = 512


@dataclass(frozen=True)
class QueryImage:
    data: bytes
    name: str = "the picture"
    """For messages."""
    crop: Box | None = None
    tap: Point | None = None
    """A point on the object, which only `identify` uses."""


@dataclass(frozen=True)
class QueryMesh:
    data: bytes
    name: str
    """Its suffix says the format."""
    side_files: Mapping[str, bytes] = field(default_factory=dict)


class Query(SearchParameters):
    """Every part that is given counts as evidence about one object."""

    images: SkipValidation[Sequence[QueryImage]] = ()
    mesh: SkipValidation[QueryMesh | None] = None

    def __init__(self, images: Sequence[QueryImage] = (), **fields: Any) -> None:
        """Raise `UsageError` for a query that cannot be answered."""
        try:
            super().__init__(**fields | {"images": images})
        except ValidationError as error:
            raise UsageError(first_fault(error)) from None
        if not (self.images or self.text or self.mesh or self.like):
            raise UsageError("give a picture, words or a mesh to search with")
        if len(self.images) > MAX_IMAGES:
            raise UsageError(f"a query takes at most {MAX_IMAGES} pictures")

    @field_validator("text")
    @classmethod
    def _strip(cls, text: str | None) -> str | None:
        return (text or "").strip() or None


def decode(image: QueryImage, limits: Limits) -> Picture:
    """Return the upright picture, cropped if the query asks for that."""
    return read_cropped(image.data, limits, image.crop, _SIDE)
