"""A query as it arrives, in bytes, and the decoding of its pictures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from veduta_schemas.errors import UsageError
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MAX_HITS, MAX_IMAGES, Box, Method
from veduta_workers.io.images import Picture, read_picture

_SIDE = 512


@dataclass(frozen=True)
class QueryImage:
    data: bytes
    name: str = "the picture"
    """For messages."""
    crop: Box | None = None


@dataclass(frozen=True)
class QueryMesh:
    data: bytes
    name: str
    """Its suffix says the format."""
    side_files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Query:
    """Every part that is given counts as evidence about one object."""

    images: Sequence[QueryImage] = ()
    text: str | None = None
    mesh: QueryMesh | None = None
    like: str | None = None
    """A model of the collection, which is itself left out of the results."""
    k: int = 10
    method: Method | None = None
    under: str | None = None
    size: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", (self.text or "").strip() or None)
        if not (self.images or self.text or self.mesh or self.like):
            raise UsageError("give a picture, words or a mesh to search with")
        if len(self.images) > MAX_IMAGES:
            raise UsageError(f"a query takes at most {MAX_IMAGES} pictures")
        if not 1 <= self.k <= MAX_HITS:
            raise UsageError(f"the number of results must be from 1 to {MAX_HITS:,}")
        if self.method not in (None, "appearance", "silhouette"):
            raise UsageError(f"the method {self.method} is neither appearance nor silhouette")


def decode(image: QueryImage, limits: Limits) -> Picture:
    """Return the upright picture, cropped if the query asks for that."""
    if image.crop is None:
        return read_picture(image.data, limits, max_side=_SIDE)
    left, top, right, bottom = image.crop
    side = min(round(_SIDE / max(right - left, bottom - top)), 8 * _SIDE)
    whole = read_picture(image.data, limits, max_side=side)
    height, width = whole.rgb.shape[:2]
    window = (
        slice(int(top * height), math.ceil(bottom * height)),
        slice(int(left * width), math.ceil(right * width)),
    )
    alpha = None if whole.alpha is None else whole.alpha[window].copy()
    return replace(whole, rgb=whole.rgb[window].copy(), alpha=alpha)
