"""Reading text files, whichever Unicode encoding and line ends they were saved with."""

import io
import json
import os
from pathlib import Path

from veduta_schemas.errors import InputError, prefix_errors
from veduta_schemas.record import shown


def read_text(path: str | os.PathLike[str]) -> str:
    with prefix_errors(shown(os.fspath(path))):
        try:
            return decode_text(Path(path).read_bytes())
        except OSError as error:
            raise InputError(str(error.strerror)) from None


def decode_text(data: bytes) -> str:
    """Return UTF-8 or UTF-16 text, with no byte-order mark and `\\n` ending its lines.

    A legacy code page is refused, since only a guess could tell which one it is.
    """
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
