"""The zip container of a 3MF or USDZ file."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from urllib.parse import unquote

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.archives.zip import open_zip
from veduta_workers.io.meshes.source import INCOMPLETE

_CHUNK_BYTES = 1 << 22


class ZipPackage:
    """Counts what it unpacks against the limits."""

    def __init__(self, data: bytes, limits: Limits, format_name: str) -> None:
        try:
            self._zip = open_zip(io.BytesIO(data), limits)
        except (zipfile.BadZipFile, NotImplementedError):
            cause = (
                f"is cut short; {INCOMPLETE}"
                if data[:2] == b"PK"
                else f"is not a {format_name} package"
            )
            raise InputError(cause) from None
        self._members = {member_key(info.filename): info for info in self._zip.infolist()}
        self.limits = limits
        self._unpacked = 0

    def __contains__(self, path: str) -> bool:
        return member_key(path) in self._members

    def matching(self, pattern: str) -> list[str]:
        """Return the keys of the members that match a regular expression, in their stored order."""
        return [key for key in self._members if re.fullmatch(pattern, key)]

    def read(self, path: str) -> bytes:
        return b"".join(self.chunks(path))

    def chunks(self, path: str) -> Iterator[bytes]:
        """zipfile stops at a member's stated size, so a false size unpacks no more than that."""
        if path not in self:
            raise InputError(f"lacks its part {path[:200]!r}")
        member = self._members[member_key(path)]
        self._unpacked += member.file_size
        self.limits.check("max_unpacked_bytes", self._unpacked)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("is packed by a method that its format does not allow")
        try:
            with self._zip.open(member) as stream:
                yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"is a damaged or encrypted package ({error})") from None


def member_key(path: str) -> str:
    """Names in a package ignore case, and may or may not be percent-encoded."""
    return posixpath.normpath(unquote(path).replace("\\", "/").lower()).lstrip("/")
