"""One open archive of any format."""

import contextlib
import errno
import io
from collections.abc import Iterator
from typing import BinaryIO

from veduta_schemas.errors import InputError, VedutaError
from veduta_schemas.limits import Limits
from veduta_workers.io.archives.members import CUT_SHORT, Members, Totals
from veduta_workers.io.archives.sequential import unpack_7z, unpack_rar, unpack_tar
from veduta_workers.io.archives.zip import list_zip
from veduta_workers.io.folders import FileStat
from veduta_workers.io.junk import reject_junk

_FORMATS = {b"PK\3\4": list_zip, b"PK\5\6": list_zip, b"7z\xbc\xaf": unpack_7z, b"Rar!": unpack_rar}
_HEAD_BYTES = 1024


class Archive:
    """A `Folder` of members. It raises `InputError` if the archive is at fault."""

    def __init__(
        self, path: str, file: BinaryIO, file_stat: FileStat, limits: Limits, totals: Totals
    ) -> None:
        """Takes over `file`, whose format is told by its content."""
        self.path = path
        self._prefix = f"{path}!/"
        self._file = file
        self._file_stat = file_stat
        self._limits = limits
        self._members = Members(limits, totals)
        try:
            with _damage_reported():
                head = file.read(_HEAD_BYTES)
                file.seek(0)
                if head.strip(b"\0") or not head:  # An empty tar file is all zeros.
                    reject_junk(head)
                _FORMATS.get(head[:4], unpack_tar)(file, self._members)
        except BaseException:
            self.close()
            raise

    def paths(self) -> list[str]:
        return [self._prefix + name for name in self._members.by_name]

    def stat(self, path: str) -> FileStat | None:
        """A member has its archive's stamp, and so changes whenever the archive does."""
        member = self._members.by_name.get(path.removeprefix(self._prefix))
        return self._file_stat._replace(size=member.size) if member else None

    def read(self, path: str) -> bytes:
        if (member := self._members.by_name.get(path.removeprefix(self._prefix))) is None:
            raise FileNotFoundError(errno.ENOENT, "it is no longer in its archive")
        self._limits.check("max_unpacked_bytes", member.size)
        self._limits.check("max_file_bytes", member.size)
        with _damage_reported():
            return member.read()

    def open(self, path: str) -> BinaryIO:
        return io.BytesIO(self.read(path))

    def close(self) -> None:
        self._members.close()
        self._file.close()


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    """The libraries raise errors of many kinds on bad bytes. Those of a disk or service pass."""
    try:
        yield
    except (VedutaError, ImportError):
        raise
    except EOFError:
        raise InputError(CUT_SHORT) from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(f"is damaged ({str(error)[:200] or type(error).__name__})") from None
