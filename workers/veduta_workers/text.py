"""Text files as editors and spreadsheets save them."""

import os
from pathlib import Path

from veduta_schemas.errors import InputError
from veduta_schemas.record import shown


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text, with no byte-order mark and with `\\n` ending its lines."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{shown(os.fspath(path))}: line {line} is not UTF-8 text; save the file as UTF-8"
        ) from None
    except OSError as error:
        raise InputError(f"{shown(os.fspath(path))}: {error.strerror}") from None
