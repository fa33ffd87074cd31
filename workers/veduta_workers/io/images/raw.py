"""Cameras' RAW files, through LibRaw. The embedded preview serves if it is large enough."""

import io
import re
import warnings
from typing import TYPE_CHECKING

from PIL import Image
from PIL.ExifTags import IFD, Base

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.images.formats import RAW_SIGNATURE, open_image

if TYPE_CHECKING:
    import rawpy

_MIN_PREVIEW_SIDE = 1000
_HALF_SIZE_FROM = 3200
"""A sensor this wide gives enough pixels without demosaicing."""
_ORIENTATION_BY_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
_TIFF_HEADERS = {b"II": b"II*\0", b"MM": b"MM\0*"}
_COLOUR_FILTER_ARRAY = 32803


def open_raw(data: bytes, limits: Limits) -> tuple[Image.Image, Image.Exif] | None:
    """Return the picture, not yet upright, and the file's tags. Return None for other formats."""
    certain = re.match(RAW_SIGNATURE, data, re.DOTALL)
    exif = _container_exif(data) if certain or data[:4] in _TIFF_HEADERS.values() else None
    if not (certain or (exif and _may_be_raw(exif))):
        return None
    import rawpy

    try:
        with rawpy.imread(io.BytesIO(data)) as raw:
            sizes = raw.sizes
            limits.check("max_pixels", sizes.raw_width * sizes.raw_height)
            sensor_side, image = max(sizes.width, sizes.height), _preview(raw)
            exif = exif or (image.getexif() if image else Image.Exif())
            if image is None or max(image.size) < min(_MIN_PREVIEW_SIDE, 0.9 * sensor_side):
                half = sensor_side >= _HALF_SIZE_FROM
                rgb = raw.postprocess(half_size=half, use_camera_wb=True, user_flip=0)
                image = Image.fromarray(rgb)
    except rawpy.LibRawError as error:
        if not (certain or (exif and Base.DNGVersion in exif)):
            return None  # Ordinary TIFF files have sub-images too.
        raise InputError(
            f"is a damaged, incomplete or unsupported RAW file ({type(error).__name__})"
        ) from error
    exif[Base.Orientation] = _ORIENTATION_BY_FLIP[sizes.flip % 8]
    return image, exif


def _may_be_raw(exif: Image.Exif) -> bool:
    """DNG, NEF, ARW, PEF and others are TIFF files, most of them with the sensor in a sub-image."""
    mosaic = exif.get(Base.PhotometricInterpretation) == _COLOUR_FILTER_ARRAY
    return mosaic or Base.DNGVersion in exif or Base.SubIFDs in exif


def _preview(raw: "rawpy.RawPy") -> Image.Image | None:
    import rawpy

    try:
        thumbnail = raw.extract_thumb()
    except rawpy.LibRawError:
        return None
    if isinstance(thumbnail.data, bytes):
        return open_image(thumbnail.data)
    return Image.fromarray(thumbnail.data.squeeze())


def _container_exif(data: bytes) -> Image.Exif:
    """CR3 keeps each directory as a TIFF file in a box. RAF has tags only in its preview."""
    if data[4:8] != b"ftyp":
        return _tiff_directory(data)
    exif, *others = (
        _tiff_directory(data[at + 4 : at + 2**16] if at > 0 else b"")
        for at in (data.find(box, 0, 2**20) for box in (b"CMT1", b"CMT2", b"CMT4"))
    )
    for which, directory in zip((IFD.Exif, IFD.GPSInfo), others, strict=True):
        exif.get_ifd(which).update(directory)
    return exif


def _tiff_directory(data: bytes) -> Image.Exif:
    """ORF and RW2 differ from TIFF in their magic number."""
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            header = _TIFF_HEADERS[data[:2]]
            exif.load(data if data.startswith(header) else header + data[4:])
    except Exception:  # Damaged EXIF data is treated as absent.
        return Image.Exif()
    return exif
