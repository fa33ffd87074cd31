"""Finding images that hold fewer pixels than they state, which decoders fill in without a word."""

import re
import zlib

import numpy as np
from PIL import Image

from veduta_schemas.errors import InputError
from veduta_workers.io.images.formats import open_image

_MAX_PIXELS_A_BYTE = {"JPEG": 8 * 64, "PNG": 8 * 1032, "BMP": 128, "TGA": 128}
"""JPEG spends at least a bit on a block of 64 pixels, and deflate packs at most 1032 to 1."""
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_END_OF_SCAN = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
_SHORT = "holds fewer pixels than its header states"


def check_stated_size(image: Image.Image, data: bytes) -> None:
    """Before decoding, refuse a size that no file of this length could hold."""
    unpacked = image.info.get("compression") == "raw"
    most = 8 if unpacked else _MAX_PIXELS_A_BYTE.get(image.format or "")
    if most and image.format == "PNG":
        most //= _png_pixel_bits(data)
    if most and image.width * image.height > most * len(data):
        raise InputError(f"{_SHORT}, {image.width} x {image.height}")


def check_decoded(image: Image.Image, data: bytes) -> None:
    """Look closer if the last pixel is the decoder's filling: black for PNG, grey for JPEG."""
    last = np.array(image.getpixel((image.width - 1, image.height - 1)))
    if image.format == "PNG" and not last.any() and _png_ends_early(image, data):
        raise InputError(_SHORT)
    if image.format == "JPEG" and (abs(last - 128) <= 1).all() and _jpeg_ends_early(data):
        raise InputError(_SHORT)


def _png_pixel_bits(data: bytes) -> int:
    return data[24] * _PNG_CHANNELS[data[25]]


def _png_ends_early(image: Image.Image, data: bytes) -> bool:
    row_bytes = 1 + -(-image.width * _png_pixel_bits(data) // 8)
    stream, at, missing = zlib.decompressobj(), 8, image.height * row_bytes
    while at < len(data) and missing > 0:
        size = int.from_bytes(data[at : at + 4])
        chunk = data[at + 8 : at + 8 + size] if data[at + 4 : at + 8] == b"IDAT" else b""
        while not stream.eof and missing > 0 and (rows := stream.decompress(chunk, 1 << 22)):
            missing -= len(rows)
            chunk = stream.unconsumed_tail
        at += size + 12
    return missing > 0


def _jpeg_ends_early(data: bytes) -> bool:
    """A decoder skips bytes after a whole scan, but makes pixels of those after a partial one."""
    header = open_image(data).fp
    end = _END_OF_SCAN.search(data, header.tell() if header else 0)
    if end is None:
        return False
    padded = data[: end.start()] + bytes(range(1, 255)) + data[end.start() :]
    return _small_pixels(data) != _small_pixels(padded)


def _small_pixels(data: bytes) -> bytes:
    image = open_image(data)
    image.draft(None, (1, 1))
    return image.tobytes()
