"""Writing archives of every format from a mapping of names to contents."""

import io
import struct
import tarfile
import zipfile
import zlib

import py7zr

SUFFIXES = ("zip", "7z", "rar", "tar", "tar.gz", "tar.xz")


def packed(suffix, members):
    members = {name: d.encode() if isinstance(d, str) else d for name, d in members.items()}
    file = io.BytesIO()
    if suffix == "rar":
        return _rar(members)
    if suffix == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    elif suffix == "7z":
        with py7zr.SevenZipFile(file, "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]) as z:
            for number, (name, data) in enumerate(members.items()):
                z.writestr(data, str(number))
                z.header.files_info.files[-1]["filename"] = name  # py7zr writes no `..` itself.
    else:
        with tarfile.open(fileobj=file, mode=f"w:{suffix[4:]}") as archive:
            for name, data in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def pack(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(packed(path.name.partition(".")[2], members))
    return path


def _rar(members, flags=0):
    """A RAR 4 file whose members are stored. The flag 4 marks them as encrypted."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    blocks = [b"Rar!\x1a\x07\x00", block(0x73, 0, bytes(6))]
    for name, data in members.items():
        sizes, name = (len(data), len(data)), name.encode()
        fields = (*sizes, 3, zlib.crc32(data), 0x21 << 16, 20, 0x30, len(name), 0o100644)
        blocks += [block(0x74, 0x8000 | flags, struct.pack("<IIBIIBBHI", *fields) + name), data]
    return b"".join([*blocks, block(0x7B, 0, b"")])


def encrypted(suffix, name, data):
    if suffix == "rar":
        return _rar({name: data}, flags=4)
    if suffix == "7z":
        with py7zr.SevenZipFile(file := io.BytesIO(), "w", password="secret") as archive:
            archive.writestr(data, name)
        return file.getvalue()
    plain = bytearray(packed("zip", {name: data}))
    plain[6] |= 1
    plain[plain.rindex(b"PK\1\2") + 8] |= 1
    return bytes(plain)
