"""Reading text files, whichever Unicode encoding and line ends they were saved with."""

import io
import json
import os
from pathlib import Path

from veduta_schemas.errors import InputError
from veduta_schemas.record import shown


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a UTF-8 or UTF-16 file's text, with no byte-order mark and `\\n` ending its lines.

    A legacy code page is refused, since only a guess could tell which one it is.
    """
    name = shown(os.fspath(path))
    try:
        data = Path(path).read_bytes()
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}: line {line} is not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
