"""STEP through OpenCASCADE, and FBX and 3DS through Assimp: the extra `cad`."""

import importlib.util
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from veduta_schemas.errors import InputError, LimitError, MissingExtraError, UnavailableError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes import cad_child, gltf
from veduta_workers.io.meshes.polygons import Coloring, triangle_parts
from veduta_workers.io.meshes.rows import ascii_compatible
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, flatten_graph
from veduta_workers.io.meshes.source import (
    INCOMPLETE,
    Source,
    candidate_paths,
    decoded_name,
    truncation_error,
)

_BASE_MEMORY_BYTES = 2**30
_KILLED = -9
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
    glb = _convert(replace(source, data=text), "step", "cascadio")
    if not glb:
        raise InputError("has no surfaces that could be read")
    return gltf.read(replace(source, data=glb))


def read_fbx(source: Source) -> Scene:
    if not re.search(rb"Kaydara FBX|FBXHeaderExtension", source.data[:4096]):
        raise InputError("is not an FBX file")
    return _read_arrays(source, _convert(source, "fbx", "assimp_py"))


def read_3ds(source: Source) -> Scene:
    if not source.data.startswith(b"MM"):
        raise InputError("is not a 3DS file")
    if (stated := int.from_bytes(source.data[2:6], "little")) > len(source.data):
        raise truncation_error(len(source.data), stated, "bytes")
    return _read_arrays(source, _convert(source, "3ds", "assimp_py"))


def side_names(data: bytes, materials: bool) -> list[str]:
    """Return every string in the file that looks like a texture's name."""
    ends = [match.end() for match in _TEXTURE_SUFFIX.finditer(data)] if materials else []
    paths = (re.split(rb'[\x00-\x1f"]', data[max(end - 260, 0) : end])[-1] for end in ends)
    return [name for path in paths for name in candidate_paths(decoded_name(path))]


def _convert(source: Source, format_name: str, library: str) -> bytes:
    if importlib.util.find_spec(library) is None:
        raise MissingExtraError(
            f'{format_name.upper()} files need an extra: pip install "veduta[cad]"'
        )
    memory = _BASE_MEMORY_BYTES + source.limits.max_unpacked_bytes
    try:
        with tempfile.TemporaryDirectory(prefix="veduta-") as folder:
            Path(folder, f"model.{format_name}").write_bytes(source.data)
            done = subprocess.run(
                [
                    sys.executable,
                    "-P",
                    cad_child.__file__,
                    f"model.{format_name}",
                    "out",
                    str(memory),
                ],
                cwd=folder,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
            if done.returncode == 0:
                return Path(folder, "out").read_bytes()
    except OSError as error:
        raise UnavailableError(
            f"could not run the {format_name.upper()} reader: {error}"
        ) from error
    message = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
    if done.returncode == cad_child.TOO_LARGE or "bad_alloc" in message:
        raise LimitError(
            f"needs over {memory:,} bytes of memory to unpack; "
            "raise VEDUTA_MAX_UNPACKED_BYTES to read it"
        )
    if done.returncode == cad_child.DAMAGED:
        raise InputError(f"is a damaged {format_name.upper()} file ({message})")
    if done.returncode in (1, _KILLED):
        raise UnavailableError(f"the {format_name.upper()} reader failed or was killed: {message}")
    raise InputError(f"is a damaged {format_name.upper()} file: its reader crashed")


def _read_arrays(source: Source, packed: bytes) -> Scene:
    arrays = np.load(io.BytesIO(packed))
    nodes, materials = json.loads(str(arrays["graph"]))

    def mesh(index: int) -> list[Part]:
        if f"corners{index}" not in arrays:
            return []
        corners, coloring = arrays[f"corners{index}"], None
        if source.materials:
            color, files = materials[index]
            texture = source.texture_file(files[0]) if files else None
            plain = Material(tuple(np.clip(color[:3], 0, 1))) if color else None
            colors, uv = (
                arrays[name][corners, :width] if name in arrays else None
                for name, width in ((f"colors{index}", 3), (f"uv{index}", 2))
            )
            coloring = Coloring(
                colors, uv, [plain if texture is None else Material(texture=texture)]
            )
        return triangle_parts(arrays[f"vertices{index}"], corners, source.limits, coloring)

    def node(key: tuple[str, int]) -> Node[tuple[str, int]]:
        kind, index = key
        if kind == "mesh":
            return mesh(index), []
        _, meshes, children = nodes[index] if kind == "node" else (None, [], [0])
        placed = [(("node", child), np.array(nodes[child][0])) for child in children]
        return [], placed + [(("mesh", number), IDENTITY) for number in meshes]

    return Scene(flatten_graph(("scene", 0), node, source.limits))
