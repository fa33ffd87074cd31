"""Telling image formats by their content, and opening them without decoding."""

import importlib
import io
import re
import zlib

from PIL import Image
from PIL.ImageFile import ImageFile

from veduta_schemas.errors import InputError

# `Image.open` would import every plugin, and apply its own pixel limit in place of ours.
_FORMATS = {
    rb"\xff\xd8\xff": "PIL.JpegImagePlugin.JpegImageFile",
    rb"\x89PNG": "PIL.PngImagePlugin.PngImageFile",
    rb"RIFF....WEBP": "PIL.WebPImagePlugin.WebPImageFile",
    rb"....ftyp(....){0,12}avi[fs]": "PIL.AvifImagePlugin.AvifImageFile",
    rb"....ftyp(....){0,12}(he[iv].|m[is]f1)": "pillow_heif.as_plugin.HeifImageFile",
    rb"II[*+]\0|MM\0[*+]": "PIL.TiffImagePlugin.TiffImageFile",
    rb"BM....\0\0\0\0": "PIL.BmpImagePlugin.BmpImageFile",
    rb"GIF8[79]a": "PIL.GifImagePlugin.GifImageFile",
}
_TGA = "PIL.TgaImagePlugin.TgaImageFile"
_MOST_PIXELS_A_BYTE = {"JPEG": 8 * 64, "PNG": 8 * 1032, "BMP": 128, "TGA": 128}
"""JPEG spends at least a bit on a block of 64 pixels, and deflate packs at most 1032 to 1."""
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def open_image(data: bytes, *, or_tga: bool = False) -> ImageFile:
    """Read the header. TGA has no signature, so it is tried only on request, for textures."""
    matches = (name for start, name in _FORMATS.items() if re.match(start, data, re.DOTALL))
    name = next(matches, _TGA if or_tga else None)
    if name is None:
        raise InputError("is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF image")
    module, _, kind = name.rpartition(".")
    image = getattr(importlib.import_module(module), kind)(io.BytesIO(data))
    most = _MOST_PIXELS_A_BYTE.get(image.format)
    if most and image.width * image.height > most * len(data):
        raise too_few_pixels(image)
    return image


def too_few_pixels(image: Image.Image) -> InputError:
    return InputError(f"holds less than the {image.width} x {image.height} pixels that it states")


def png_ends_early(image: Image.Image, data: bytes) -> bool:
    """Pillow leaves rows at zero, without an error, if a PNG's stream ends before they come."""
    last_row = image.transform(
        (image.width, 1), Image.Transform.AFFINE, (1, 0, 0, 0, 1, image.height - 1)
    )
    if any(last_row.tobytes()):
        return False
    stream, at, unpacked = zlib.decompressobj(), 8, 0
    stated = image.width * image.height * data[24] * _PNG_CHANNELS[data[25]] // 8
    while at < len(data) and unpacked < stated:
        size = int.from_bytes(data[at : at + 4])
        chunk = data[at + 8 : at + 8 + size] if data[at + 4 : at + 8] == b"IDAT" else b""
        while chunk and not stream.eof and unpacked < stated:
            unpacked += len(stream.decompress(chunk, 1 << 22))
            chunk = stream.unconsumed_tail
        at += size + 12
    return unpacked < stated
