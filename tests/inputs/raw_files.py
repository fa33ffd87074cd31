"""Minimal RAW files: a Bayer mosaic in a DNG, with or without a preview."""

import io
import struct

import numpy as np
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

_STRIP, _STRIP_BYTES = 273, 279


def dng(rgb, preview=None, orientation=1, taken="2024:05:01 10:00:00"):
    """`preview` is a PIL image. As in a camera's file, it comes first and the sensor follows."""
    height, width = rgb.shape[:2]
    rows, columns = np.indices((height, width))
    linear = (rgb / 255) ** 2.2 * 65535
    mosaic = linear[rows, columns, rows % 2 + columns % 2].astype("<u2").tobytes()
    sensor = {254: 0, 256: width, 257: height, 258: 16, 259: 1, 262: 32803, 277: 1}
    sensor |= {Base.CFARepeatPatternDim: (2, 2), 33422: b"\0\1\1\2"}
    camera = {
        Base.Make: "Acme",
        Base.Model: "One",
        Base.Orientation: orientation,
        Base.DNGVersion: b"\1\4\0\0",
        IFD.Exif: {Base.DateTimeOriginal: taken, Base.FocalLengthIn35mmFilm: 28},
        IFD.GPSInfo: {1: "N", 2: (47.0, 0.0, 0.0), 3: "E", 4: (8.0, 0.0, 0.0)},
    }
    if preview is None:
        return b"II*\0" + struct.pack("<I", 8) + _directory(sensor | camera, mosaic, 8)
    file = io.BytesIO()
    preview.save(file, "JPEG", quality=90)
    first = {254: 1, 256: preview.width, 257: preview.height, 258: (8, 8, 8), 259: 7, 262: 6}
    body = _directory(sensor, mosaic, 8)
    head = _directory(first | camera | {277: 3, Base.SubIFDs: 8}, file.getvalue(), 8 + len(body))
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + head


def _directory(tags, strip, offset):
    """Pillow counts a strip's offset from the end of its directory."""
    directory = ImageFileDirectory_v2()
    for tag, value in (tags | {_STRIP: 0, _STRIP_BYTES: len(strip)}).items():
        directory[tag] = value
    return directory.tobytes(offset) + strip
