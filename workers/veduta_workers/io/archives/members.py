"""An archive's table of members, which holds them to the limits as it is filled."""

import itertools
import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits

ENCRYPTED = "is encrypted; unpack it with its password, or exclude it"
CUT_SHORT = "is cut short or damaged; the download may be incomplete"
_SPOOL_MEMORY_BYTES = 2**25
_MAX_NAME_LENGTH = 4096


class Member(NamedTuple):
    size: int
    read: Callable[[], bytes]


@dataclass
class Totals:
    """What an archive holds together with those nested in it."""

    entries: int = 0
    size: int = 0


class Members:
    """Nothing is ever unpacked under a member's name, so no name can lead out of the archive."""

    def __init__(self, limits: Limits, totals: Totals) -> None:
        self.by_name: dict[str, Member] = {}
        self.limits = limits
        self._totals = totals
        self._numbers = defaultdict[str, "itertools.count[int]"](lambda: itertools.count(2))
        self._spool = tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES)  # noqa: SIM115
        self._reserved = 0

    def count(self, size: int = 0) -> None:
        """Count an entry of any kind against the limits."""
        if size < 0:
            raise InputError("is damaged: a file in it has a negative size")
        self._totals.entries += 1
        self._totals.size += size
        self.limits.check("max_archive_members", self._totals.entries)
        self.limits.check("max_archive_bytes", self._totals.size)

    def add(self, stored_name: str, size: int, read: Callable[[], bytes]) -> None:
        """Add a file that can be read at any time. A name that is taken gets a number."""
        self.count(size)
        if len(stored_name) > _MAX_NAME_LENGTH:
            raise InputError(f"holds a name of over {_MAX_NAME_LENGTH:,} characters")
        name = posixpath.normpath("/" + stored_name.replace("\\", "/")).lstrip("/")
        stem, suffix = posixpath.splitext(name)
        while name in self.by_name:
            name = f"{stem} ({next(self._numbers[stem + suffix])}){suffix}"
        self.by_name[name] = Member(size, read)

    def add_spooled(self, stored_name: str, size: int) -> "SpooledFile | None":
        """Add a file of a format that is read in order. Return where to write it, or None."""
        file = SpooledFile(self._spool, self._reserved, size)
        self.add(stored_name, size, file.read)
        if size > min(self.limits.max_file_bytes, self.limits.max_unpacked_bytes):
            return None
        self._reserved += size
        return file

    def close(self) -> None:
        self._spool.close()


class SpooledFile:
    """One member's range of a temporary file."""

    def __init__(
        self, spool: "tempfile.SpooledTemporaryFile[bytes]", start: int, size: int
    ) -> None:
        self._spool = spool
        self._start = start
        self.size = size
        self._written = 0

    def write(self, chunk: bytes | bytearray) -> int:
        if self._written + len(chunk) > self.size:
            raise InputError("is damaged: a file in it is longer than it says")
        self._spool.seek(self._start + self._written)
        self._written += len(chunk)
        return self._spool.write(chunk)

    def read(self) -> bytes:
        if self._written != self.size:
            raise InputError(CUT_SHORT)
        self._spool.seek(self._start)
        return self._spool.read(self.size)
