"""JPEG files that lack their end-of-image marker, as some cameras and phones write them."""

import re

from veduta_workers.io.images.formats import open_image

_END_OF_IMAGE = b"\xff\xd9"
_FILLER = bytes(range(0x55, 0xFF))
_TRAILER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7\xc4\xda\xdb\xdd]|\Z")
"""The first marker that belongs neither in a scan nor between two scans."""


def with_end_marker(data: bytes) -> bytes | None:
    """Return the file with the marker in place of any trailer, or None if it lacks pixels too.

    libjpeg skips bytes that follow a complete scan, but decodes those that follow a truncated one.
    So the pixels are complete if filler before the marker does not change them.
    """
    after_header = open_image(data).fp
    end = _TRAILER.search(data, after_header.tell() if after_header else 0)
    scans = data[: end.start()] if end else data
    ended, padded = scans + _END_OF_IMAGE, scans + _FILLER + _END_OF_IMAGE
    return ended if open_image(ended).tobytes() == open_image(padded).tobytes() else None
