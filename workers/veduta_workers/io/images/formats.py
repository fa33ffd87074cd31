"""Detecting image and video formats by their signatures, and opening an image's header."""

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
RAW_SIGNATURE = rb"II\*\0....CR|....ftypcrx |FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|\0MRM|II....HEAPCCDR"
"""The RAW formats that cannot be taken for a TIFF picture."""
_DEMUXERS = {
    rb"....(ftyp|moov|mdat|wide|free|skip)": "mov",
    rb"\x1a\x45\xdf\xa3": "matroska",
    rb"RIFF....AVI ": "avi",
    rb"(G.{187}){3}|(....G.{187}){3}": "mpegts",
    rb"\0\0\x01\xba": "mpeg",
    rb"FLV\x01": "flv",
    rb"\x30\x26\xb2\x75": "asf",
}


def is_image(data: bytes) -> bool:
    return any(re.match(start, data, re.DOTALL) for start in (*_FORMATS, RAW_SIGNATURE))


def video_demuxer(data: bytes) -> str | None:
    """Return FFmpeg's name for a video's container, or None if this is not a video."""
    matches = (name for start, name in _DEMUXERS.items() if re.match(start, data, re.DOTALL))
    return None if is_image(data) else next(matches, None)


def open_image(data: bytes, *, or_tga: bool = False) -> ImageFile:
    """Read the header. TGA has no signature, so it is tried only on request, for textures."""
    matches = (name for start, name in _FORMATS.items() if re.match(start, data, re.DOTALL))
    name = next(matches, _TGA if or_tga else None)
    if name is None:
        raise InputError("is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, BMP or GIF image")
    module, _, class_name = name.rpartition(".")
    return getattr(importlib.import_module(module), class_name)(io.BytesIO(data))
