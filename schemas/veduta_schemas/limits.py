"""Sizes past which an input is refused."""

from pydantic import PositiveInt

from veduta_schemas.record import Record


class Limits(Record):
    """Each is set by the environment variable of its name, such as `VEDUTA_MAX_FACES`."""

    max_file_bytes: PositiveInt = 2**31
    max_unpacked_bytes: PositiveInt = 2**31
    max_faces: PositiveInt = 20_000_000
    max_pixels: PositiveInt = 260_000_000
