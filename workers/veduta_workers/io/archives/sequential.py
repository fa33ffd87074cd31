"""Tar, 7z and rar files. They can only be read in order, so one pass unpacks all their members."""

import shutil
import tarfile
import tempfile
from types import SimpleNamespace
from typing import Any, BinaryIO

from veduta_schemas.errors import InputError, MissingExtraError
from veduta_workers.io.archives.members import CUT_SHORT, ENCRYPTED, Members

_CHUNK_BYTES = 2**20


def unpack_tar(file: BinaryIO, members: Members) -> None:
    try:
        archive = tarfile.open(fileobj=file, encoding="utf-8")  # noqa: SIM115
    except tarfile.ReadError:
        raise InputError("is not a zip, 7z, rar or tar file, or is damaged") from None
    link_targets = {}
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
        raise InputError("is packed with a method that is not read; unpack it") from None


def unpack_rar(file: BinaryIO, members: Members) -> None:
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):  # What ctypes raises depends on the system.
        raise MissingExtraError(
            "is a rar file, and reading those needs the system's libarchive; "
            "on Debian, `apt install libarchive13`"
        ) from None
    # An error raised in a callback would be lost, so libarchive gets a local copy to read.
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy, _CHUNK_BYTES)
        copy.seek(0)
        try:
            with libarchive.fd_reader(copy.fileno(), filter_name="none") as archive:
                for entry in archive:
                    _unpack_rar_entry(entry, members)
        except libarchive.ArchiveError as error:
            if "encrypt" in (cause := str(error.msg)).lower():
                raise InputError(ENCRYPTED) from None
            raise InputError(
                f"is damaged, encrypted, one of several volumes or a solid RAR 4 file ({cause})"
            ) from None


def _unpack_rar_entry(entry: Any, members: Members) -> None:
    name, size = entry.pathname or "", entry.size or 0
    name = name.decode("cp437") if isinstance(name, bytes) else name
    if not entry.isfile or entry.islnk:
        members.count(size)
    elif spooled := members.add_spooled(name, size):
        for block in entry.get_blocks(_CHUNK_BYTES):
            spooled.write(block)
