"""From a file's bytes to a picture."""

import io

import numpy as np
from PIL import Image, ImageOps

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.images.picture import Picture
from veduta_workers.images.tags import read_tags


def read_picture(data: bytes, limits: Limits = Limits(), *, max_side: int) -> Picture:
    """Return a picture no longer than `max_side`, or raise `InputError` with the cause."""
    limits.check("max_file_bytes", len(data))
    try:
        opened = Image.open(io.BytesIO(data))
        tags = read_tags(opened.getexif(), opened.size)
        image = ImageOps.exif_transpose(opened)
    except (OSError, ValueError) as error:
        raise InputError(f"is not a readable image ({error})") from error
    size = image.size
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((max_side, max_side))
    pixels = np.array(image)
    alpha = pixels[..., 3] if image.mode == "RGBA" else None
    return Picture(np.ascontiguousarray(pixels[..., :3]), alpha, size, tags)
