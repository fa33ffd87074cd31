"""A picture that shows any turn or mirroring, and its files."""

import io

import numpy as np
import pillow_heif
from PIL import Image

FORMATS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "MPO", "BMP", "GIF"]

UPRIGHT = (
    np.array([[(200, 30, 30), (30, 200, 30), (30, 30, 200)], [(0, 0, 0), (90, 90, 90), (250,) * 3]])
    .astype(np.uint8)
    .repeat(32, axis=0)
    .repeat(32, axis=1)
)


def encoded(image, kind, **options):
    pillow_heif.register_heif_opener()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    if kind == "MPO":
        options |= {"save_all": True, "append_images": [image.rotate(180)]}
    file = io.BytesIO()
    image.save(file, kind, **{"quality": 90} | options if kind != "TIFF" else options)
    return file.getvalue()


def assert_same_picture(found, expected=UPRIGHT):
    assert found.shape == expected.shape
    assert np.abs(found.astype(int) - expected).mean() < 4
