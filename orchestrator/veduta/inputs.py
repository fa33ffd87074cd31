"""Reading a file that a user names as a query."""

import os
from pathlib import Path

from veduta.sources.request import PathLike
from veduta_schemas.errors import InputError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown


def read_file(path: PathLike, limits: Limits) -> bytes:
    """Return the file's bytes, or raise `InputError` with its name and the cause."""
    with prefix_errors(shown(os.fspath(path))):
        try:
            limits.check("max_file_bytes", Path(path).stat().st_size)
            return Path(path).read_bytes()
        except OSError as error:
            raise InputError(error.strerror) from None
