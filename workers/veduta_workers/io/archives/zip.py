"""Zip files, whose members can be read in any order."""

import stat
import struct
import zipfile
import zlib
from functools import partial
from typing import BinaryIO

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.archives.members import CUT_SHORT, ENCRYPTED, Members

_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_UNICODE_PATH_FIELD = 0x7075
_SMALL_STEP_BYTES = 256


def open_zip(file: BinaryIO, limits: Limits) -> zipfile.ZipFile:
    """Stop at the limit on members. zipfile would first build the whole list, at 500 bytes each."""

    class Entries(list[zipfile.ZipInfo]):
        def append(self, entry: zipfile.ZipInfo) -> None:
            limits.check("max_archive_members", len(self) + 1)
            super().append(entry)

    class Bounded(zipfile.ZipFile):
        def _RealGetContents(self) -> None:
            self.filelist = Entries()
            super()._RealGetContents()  # type: ignore[misc]

    return Bounded(file)


def list_zip(file: BinaryIO, members: Members) -> None:
    try:
        archive = open_zip(file, members.limits)
    except zipfile.BadZipFile:
        raise InputError(CUT_SHORT) from None
    for info in archive.infolist():
        name = _name(info)
        if name.endswith(("/", "\\")) or stat.S_ISLNK(info.external_attr >> 16):
            members.count()
        elif info.flag_bits & _ENCRYPTED_FLAG:
            raise InputError(ENCRYPTED)
        else:
            members.add(name, info.file_size, partial(_read, archive, info))


def _name(info: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag the standard says code page 437, but macOS and Linux write UTF-8."""
    if info.flag_bits & _UTF8_FLAG:
        return info.filename
    stored = info.orig_filename.encode("cp437")
    try:
        return (_unicode_path(info.extra, stored) or stored).decode().partition("\0")[0]
    except UnicodeDecodeError:
        return info.filename


def _unicode_path(extra: bytes, stored_name: bytes) -> bytes | None:
    """Return the UTF-8 name that WinRAR, WinZip and Info-ZIP put beside one in a code page."""
    start = 0
    while start + 4 <= len(extra):
        field, length = struct.unpack_from("<HH", extra, start)
        body, start = extra[start + 4 : start + 4 + length], start + 4 + length
        if field == _UNICODE_PATH_FIELD and body[1:5] == struct.pack("<I", zlib.crc32(stored_name)):
            return body[5:]
    return None


def _read(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    try:
        stream = archive.open(info)
    except NotImplementedError:
        method = zipfile.compressor_names.get(info.compress_type, "an unknown method")  # type: ignore[attr-defined]
        raise InputError(f"is packed with {method}, which is not read; unpack it") from None
    with stream:
        if info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return stream.read(info.file_size)
        # zipfile does not bound what one step of bzip2 or LZMA unpacks, so the steps are small.
        stream.MIN_READ_SIZE = _SMALL_STEP_BYTES  # type: ignore[attr-defined]
        return b"".join(iter(partial(stream.read1, _SMALL_STEP_BYTES), b""))  # type: ignore[attr-defined]
