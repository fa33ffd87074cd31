"""Detecting an image's format by its signature, and opening it without decoding."""

import importlib
import io
import re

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


def open_image(data: bytes, *, or_tga: bool = False) -> ImageFile:
    """Read the header. TGA has no signature, so it is tried only on request, for textures."""
    matches = (name for start, name in _FORMATS.items() if re.match(start, data, re.DOTALL))
    name = next(matches, _TGA if or_tga else None)
    if name is None:
        raise InputError("is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF image")
    module, _, class_name = name.rpartition(".")
    return getattr(importlib.import_module(module), class_name)(io.BytesIO(data))
