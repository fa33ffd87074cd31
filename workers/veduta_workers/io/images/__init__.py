"""Decoding images to upright sRGB pixels and validated EXIF tags."""

from veduta_workers.io.images.picture import Picture, encode_jpeg, flatten
from veduta_workers.io.images.read import read_cropped, read_picture
from veduta_workers.io.images.tags import Gps, Tags

__all__ = ["Gps", "Picture", "Tags", "encode_jpeg", "flatten", "read_cropped", "read_picture"]
