"""Decoding an image file at a bounded size."""

import math
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Box
from veduta_workers.io.images.color import to_eight_bit, to_srgb
from veduta_workers.io.images.formats import open_image
from veduta_workers.io.images.jpeg import with_end_marker
from veduta_workers.io.images.picture import Picture
from veduta_workers.io.images.raw import open_raw
from veduta_workers.io.images.tags import read_tags
from veduta_workers.io.images.xmp import read_xmp
from veduta_workers.io.isolation import isolated
from veduta_workers.io.junk import reject_junk

_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SWAPS_AXES = (5, 6, 7, 8)
_LIMIT_LOCK = threading.Lock()


@isolated
def read_picture(data: bytes, limits: Limits = Limits(), *, max_side: int) -> Picture:
    """Return a picture no longer than `max_side`, or raise `InputError` with the cause.

    Its edges are the full picture's edges, so pixel coordinates scale between the two.
    """
    return _read(data, limits, max_side, texture=False)


def read_cropped(data: bytes, limits: Limits, box: Box | None, side: int) -> Picture:
    """Return what lies in a box of the upright picture, at about `side` pixels if it has them."""
    if box is None:
        return read_picture(data, limits, max_side=side)
    left, top, right, bottom = box
    whole_side = min(round(side / max(right - left, bottom - top)), 8 * side)
    whole = read_picture(data, limits, max_side=whole_side)
    height, width = whole.rgb.shape[:2]
    window = (
        slice(int(top * height), math.ceil(bottom * height)),
        slice(int(left * width), math.ceil(right * width)),
    )
    alpha = None if whole.alpha is None else whole.alpha[window].copy()
    return replace(whole, rgb=whole.rgb[window].copy(), alpha=alpha)


def read_texture(data: bytes, limits: Limits, *, max_side: int) -> NDArray[np.uint8]:
    """Return a mesh's texture, shape (height, width, 4). No orientation tag applies to it."""
    picture = _read(data, limits, max_side, texture=True)
    opaque = np.full(picture.rgb.shape[:2], 255, np.uint8)
    return np.dstack([picture.rgb, opaque if picture.alpha is None else picture.alpha])


def stored_orientation(data: bytes, formats: Container[str], limits: Limits) -> int | None:
    """Return the EXIF orientation of a file in one of Pillow's `formats`, or None for any other.

    A RAW file is not a TIFF, whatever its container.
    """
    if open_raw(data, limits):
        return None
    with _without_pillows_limit():
        image = open_image(data)
        if image.format not in formats:
            return None
        orientation = _exif(image).get(Base.Orientation, 1)
    return int(orientation) if orientation in _TRANSPOSE_BY_ORIENTATION else 1


def _read(data: bytes, limits: Limits, max_side: int, *, texture: bool) -> Picture:
    limits.check("max_file_bytes", len(data))
    reject_junk(data)
    try:
        try:
            return _decode(data, limits, max_side, texture)
        except Image.DecompressionBombError:
            with _without_pillows_limit():
                return _decode(data, limits, max_side, texture)
    except (InputError, MemoryError, ImportError):
        raise
    except Exception as error:  # Pillow's decoders raise a dozen kinds for damaged data.
        raise InputError(f"is a damaged, incomplete or unsupported image ({error})") from error


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """Lift Pillow's global pixel limit briefly. The calling program may rely on it elsewhere."""
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _decode(data: bytes, limits: Limits, max_side: int, texture: bool) -> Picture:
    raw = None if texture else open_raw(data, limits)
    image = raw[0] if raw else open_image(data, or_tga=texture)
    limits.check("max_pixels", image.width * image.height)
    full = image.size
    scale = min(1, max_side / max(full))
    size = max(1, round(full[0] * scale)), max(1, round(full[1] * scale))
    reduced = image.draft(None, size)
    try:
        image.load()
    except OSError:
        if raw or image.format != "JPEG" or not (ended := with_end_marker(data)):
            raise
        image = open_image(ended)
        image.draft(None, size)
        image.load()
    # Read after the pixels: a TIFF is turned as it loads, and then no longer has the tag.
    # libheif turns a HEIC likewise, and Pillow gives an AVIF's own rotation as this tag.
    exif = raw[1] if raw else _exif(image)
    orientation = None if texture else exif.get(Base.Orientation)
    packet = image.info.get("xmp") or exif.get(Base.XMLPacket)
    xmp = read_xmp(packet if isinstance(packet, bytes) else b"")
    profile = image.info.get("icc_profile")
    box = reduced[1] if reduced else None
    image = to_eight_bit(image).resize(size, Image.Resampling.LANCZOS, box, reducing_gap=2.0)
    if orientation in _TRANSPOSE_BY_ORIENTATION:
        image = image.transpose(_TRANSPOSE_BY_ORIENTATION[orientation])
    alpha = None
    if image.mode.endswith("A"):
        alpha, image = np.array(image.getchannel("A")), image.convert(image.mode[:-1])
    return Picture(
        rgb=np.array(to_srgb(image, profile)),
        alpha=None if alpha is None or alpha.min() == 255 else alpha,
        full_size=(full[1], full[0]) if orientation in _SWAPS_AXES else full,
        tags=read_tags(exif, xmp, full),
    )


def _exif(image: Image.Image) -> Image.Exif:
    try:
        return image.getexif()
    except Exception:  # Damaged EXIF data is treated as absent.
        return Image.Exif()
