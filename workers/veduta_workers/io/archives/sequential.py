"""Tar, 7z and rar files. They can only be read in order, so one pass unpacks all their members."""

import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, BinaryIO, NoReturn

from veduta_schemas.errors import InputError, MissingExtraError
from veduta_schemas.limits import Limits
from veduta_workers.io.archives.members import CUT_SHORT, ENCRYPTED, Members, SpooledFile

_CHUNK_BYTES = 2**20
_BCJ2 = b"\x03\x03\x01\x1b"
"""7-Zip's filter for programs, which py7zr lacks. The archive's other files can still be read."""
_EXTENDED_HEADERS = (
    tarfile.GNUTYPE_LONGNAME,
    tarfile.GNUTYPE_LONGLINK,
    tarfile.XHDTYPE,
    tarfile.XGLTYPE,
    tarfile.SOLARIS_XHDTYPE,
)


def _bounded_headers(limits: Limits) -> type[tarfile.TarInfo]:
    """tarfile reads long names and pax records whole, and keeps them, before it yields a member."""
    total = 0

    class Header(tarfile.TarInfo):
        def _proc_member(self, archive: tarfile.TarFile) -> Any:  # tarfile's hook for subclasses.
            nonlocal total
            if self.type in _EXTENDED_HEADERS:
                if self.size < 0:
                    raise InputError(CUT_SHORT)
                total += self.size
                limits.check("max_unpacked_bytes", total)
            return super()._proc_member(archive)  # type: ignore[misc]

    return Header


def unpack_tar(file: BinaryIO, members: Members) -> None:
    headers = _bounded_headers(members.limits)
    try:
        archive = tarfile.open(fileobj=file, encoding="utf-8", tarinfo=headers)  # noqa: SIM115
    except tarfile.ReadError:
        raise InputError("is not a zip, 7z, rar or tar file, or is damaged") from None
    link_targets: dict[str, SpooledFile] = {}
    with archive:
        for info in archive:
            if info.islnk() and (target := link_targets.get(info.linkname)):
                members.add(info.name, target.size, target.read)
            elif not info.isfile():
                members.count(info.size)
            elif spooled := members.add_spooled(info.name, info.size):
                link_targets[info.name] = spooled
                stream: Any = archive.extractfile(info)
                shutil.copyfileobj(stream, spooled, _CHUNK_BYTES)
        # tarfile takes a missing or broken header for the end, but a true end is blocks of zeros.
        # Reading on also makes the decompressor check its checksum.
        rest = archive.fileobj.read(_CHUNK_BYTES) if archive.fileobj else b""
        if not rest.startswith(bytes(tarfile.BLOCKSIZE)):
            raise InputError(CUT_SHORT)


def unpack_7z(file: BinaryIO, members: Members) -> None:
    import py7zr

    try:
        with py7zr.SevenZipFile(file) as archive:
            if archive.needs_password():
                raise InputError(ENCRYPTED)
            writers = {}
            for number, entry in enumerate(archive.files):
                if entry.is_directory or entry.is_symlink or entry.is_junction:
                    members.count(entry.uncompressed)
                elif entry.folder and any(c["method"] == _BCJ2 for c in entry.folder.coders):
                    members.add(entry.filename, entry.uncompressed, _refuse_method)
                elif spooled := members.add_spooled(entry.filename, entry.uncompressed):
                    writers[str(number)] = SimpleNamespace(
                        write=spooled.write, seek=lambda *_: 0, close=lambda: None
                    )
                # py7zr refuses the whole archive over one name with `..`, so it gets numbers.
                archive.header.files_info.files[number]["filename"] = str(number)
            factory: Any = SimpleNamespace(create=lambda path: writers[path.rpartition("/")[2]])
            archive.extract(targets=list(writers), factory=factory)
    except py7zr.PasswordRequired:
        raise InputError(ENCRYPTED) from None
    except py7zr.UnsupportedCompressionMethodError:
        _refuse_method()


def _refuse_method() -> NoReturn:
    raise InputError("is packed with a method that is not read; unpack it")


def unpack_rar(file: BinaryIO, members: Members) -> None:
    """rarfile reads the headers, because libarchive overlooks encryption and some checksums."""
    headers = _rar_headers(file)
    writers = []
    for header in headers:
        if header.is_file() and not header.file_redir:
            writers.append(members.add_spooled(header.filename, header.file_size))
        else:
            members.count(header.file_size)
            writers.append(None)
    libarchive = _libarchive()
    # An error raised in a callback would be lost, so libarchive gets a local copy to read.
    with tempfile.TemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy, _CHUNK_BYTES)
        copy.seek(0)
        try:
            with libarchive.fd_reader(copy.fileno(), filter_name="none") as archive:
                for entry, header, writer in zip(archive, headers, writers, strict=True):
                    if writer and header.file_size:
                        _copy_checked(entry.get_blocks(_CHUNK_BYTES), writer, header.CRC)
        except libarchive.ArchiveError as error:
            raise InputError(f"is damaged, or of a kind that is not read ({error.msg})") from None


def _rar_headers(file: BinaryIO) -> list[Any]:
    import rarfile

    archive = rarfile.RarFile(file, part_only=True)
    if archive.needs_password():
        raise InputError(ENCRYPTED)
    headers = archive.infolist()
    if any(
        h.flags & (rarfile.RAR_FILE_SPLIT_BEFORE | rarfile.RAR_FILE_SPLIT_AFTER) for h in headers
    ):
        raise InputError("is one of several volumes, which are not read; unpack them")
    end = max((header.data_offset + header.add_size for header in headers), default=0)
    if archive.strerror() or end > file.seek(0, os.SEEK_END):
        raise InputError(CUT_SHORT)
    return headers


def _libarchive() -> Any:
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):  # What ctypes raises depends on the system.
        raise MissingExtraError(
            "is a rar file, and reading those needs the system's libarchive; "
            "on Debian, `apt install libarchive13`"
        ) from None
    return libarchive


def _copy_checked(blocks: Iterable[bytes], target: SpooledFile, expected_crc: int | None) -> None:
    crc = 0
    for block in blocks:
        target.write(block)
        crc = zlib.crc32(block, crc)
    if expected_crc not in (None, crc):
        raise InputError("is damaged: a file in it fails its checksum")
