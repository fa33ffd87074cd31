"""Recognising failed downloads, such as a login page saved under a mesh's name."""

import re

from veduta_schemas.errors import InputError

_CAUSES = {
    rb"\s*+\Z": "is empty",
    rb"\0++\Z": "holds only zeros; the copy may be incomplete",
    rb"(?i)(\xef\xbb\xbf)?\s*+<(!doctype html|html|head|body)\b": (
        "is a web page; the download may have needed a login"
    ),
    rb"version \S+git-lfs": "is a Git LFS pointer; run `git lfs pull` to fetch the file",
}


def reject_junk(data: bytes) -> None:
    """Raise `InputError` if the bytes are of a well-known kind that holds no model or picture."""
    for pattern, cause in _CAUSES.items():
        if re.match(pattern, data):
            raise InputError(cause)
