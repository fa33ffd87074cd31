"""STEP through OpenCASCADE, and FBX and 3DS through Assimp: the extra `cad`."""

import re
from dataclasses import replace

from veduta_schemas.errors import InputError
from veduta_workers.io.meshes import gltf
from veduta_workers.io.meshes.converter import convert, read_converted
from veduta_workers.io.meshes.rows import ascii_compatible
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import (
    INCOMPLETE,
    Source,
    candidate_paths,
    decoded_name,
    truncation_error,
)

# OpenCASCADE would open whatever path these entities name.
_OTHER_FILES = re.compile(
    rb"D(?:OCUMENT_FILE|CMFL)\s*[(/]|ASSOCIATED_DOCUMENTS\s*[(/]|PDWAD\s*[(/]", re.IGNORECASE
)
_TEXTURE_SUFFIX = re.compile(rb"\.(?:png|jpe?g|tga|bmp|tiff?|webp)\b", re.IGNORECASE)


def read_step(source: Source) -> Scene:
    text = ascii_compatible(source.data)
    if b"ISO-10303-21" not in text[:4096]:
        raise InputError("is not a STEP file: it does not start with ISO-10303-21")
    if b"END-ISO-10303-21" not in text:
        raise InputError(f"ends before its last line; {INCOMPLETE}")
    if _OTHER_FILES.search(text):
        raise InputError("refers to other files, which are not read; export it as one STEP file")
    glb = convert(source, "STEP", {"model.step": text}, "cascadio")
    if not glb:
        raise InputError("has no surfaces that could be read")
    return gltf.read(replace(source, data=glb), from_cad=True)


def read_fbx(source: Source) -> Scene:
    if not re.search(rb"Kaydara FBX|FBXHeaderExtension", source.data[:4096]):
        raise InputError("is not an FBX file")
    return _read_with_assimp(source, "fbx")


def read_3ds(source: Source) -> Scene:
    if not source.data.startswith(b"MM"):
        raise InputError("is not a 3DS file")
    if (stated := int.from_bytes(source.data[2:6], "little")) > len(source.data):
        raise truncation_error(len(source.data), stated, "bytes")
    return _read_with_assimp(source, "3ds")


def _read_with_assimp(source: Source, suffix: str) -> Scene:
    packed = convert(source, suffix.upper(), {f"model.{suffix}": source.data}, "assimp_py")
    return read_converted(source, packed, source.texture_file)


def side_names(data: bytes, materials: bool) -> list[str]:
    """Return every string in the file that looks like a texture's name."""
    ends = [match.end() for match in _TEXTURE_SUFFIX.finditer(data)] if materials else []
    paths = (re.split(rb'[\x00-\x1f"]', data[max(end - 260, 0) : end])[-1] for end in ends)
    return [name for path in paths for name in candidate_paths(decoded_name(path))]
