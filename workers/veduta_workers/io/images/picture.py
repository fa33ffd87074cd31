"""A picture in memory."""

import io
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veduta_workers.io.images.tags import Tags

_NEARLY_WHITE = 215


@dataclass(frozen=True)
class Picture:
    """Upright and in sRGB, perhaps smaller than the file's own size."""

    rgb: NDArray[np.uint8]
    """Shape (height, width, 3). Not multiplied by `alpha`, and meaningless where that is 0."""
    alpha: NDArray[np.uint8] | None
    """Shape (height, width), or None if the picture is opaque everywhere."""
    full_size: tuple[int, int]
    """The upright (width, height) before any reduction."""
    tags: Tags = field(default_factory=Tags)


def flatten(picture: Picture) -> NDArray[np.uint8]:
    """Return (height, width, 3) pixels on white, or on black if white would hide the content."""
    if picture.alpha is None:
        return picture.rgb
    weight = picture.alpha.astype(np.float32)[..., None] / 255
    pale = picture.rgb.min(axis=2) >= _NEARLY_WHITE
    background = 0 if weight[pale].sum() > 0.95 * weight.sum() else 255
    return np.rint(picture.rgb * weight + background * (1 - weight)).astype(np.uint8)


def encode_jpeg(rgb: NDArray[np.uint8], quality: int = 85) -> bytes:
    """Return (height, width, 3) pixels as a JPEG that carries no tags."""
    encoded = io.BytesIO()
    Image.fromarray(rgb).save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()
