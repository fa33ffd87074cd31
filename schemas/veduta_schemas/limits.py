"""Sizes past which an input is refused."""

from typing import Literal

from pydantic import PositiveInt

from veduta_schemas.errors import LimitError
from veduta_schemas.record import Record

LimitName = Literal[
    "max_file_bytes",
    "max_unpacked_bytes",
    "max_faces",
    "max_pixels",
    "max_archive_bytes",
    "max_archive_members",
    "max_archive_depth",
]

_COUNTED = {
    "max_file_bytes": "bytes",
    "max_unpacked_bytes": "bytes once unpacked",
    "max_faces": "faces or more",
    "max_pixels": "pixels",
    "max_archive_bytes": "bytes or more once unpacked",
    "max_archive_members": "members or more",
    "max_archive_depth": "levels of nesting",
}


class Limits(Record):
    """Each is set by the environment variable of its name, such as `VEDUTA_MAX_FACES`."""

    max_file_bytes: PositiveInt = 2**31
    max_unpacked_bytes: PositiveInt = 2**31
    max_faces: PositiveInt = 20_000_000
    max_pixels: PositiveInt = 260_000_000
    max_archive_bytes: PositiveInt = 2**34
    max_archive_members: PositiveInt = 200_000
    max_archive_depth: PositiveInt = 4

    def check(self, limit: LimitName, size: int) -> None:
        """Raise `LimitError`, naming the limit and its setting, if `size` is past it."""
        allowed = getattr(self, limit)
        if size > allowed:
            raise LimitError(
                f"has {size:,} {_COUNTED[limit]}, past the limit of {allowed:,}; "
                f"raise VEDUTA_{limit.upper()} to read it"
            )
