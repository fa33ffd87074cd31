"""Running a native library in a child process, and reading the scene that it returns."""

import contextlib
import importlib.util
import io
import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError, LimitError, MissingExtraError, UnavailableError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes import converter_process
from veduta_workers.io.meshes.polygons import Coloring, polygon_parts
from veduta_workers.io.meshes.scene import IDENTITY, Node, Scene, read_graph
from veduta_workers.io.meshes.source import Source
from veduta_workers.processes import resident_bytes, start_module

_BASE_MEMORY_BYTES = 2**30
_KILLED = -9
_POLL_S = 0.1

Key = tuple[str, tuple[int, ...]]
"""A node's number, or the numbers of the meshes that make up one object."""


def convert(source: Source, format_name: str, files: Mapping[str, bytes], library: str) -> bytes:
    """Convert the first of `files`, which are written to a temporary folder by these names."""
    if importlib.util.find_spec(library) is None:
        raise MissingExtraError(f'{format_name} files need an extra: pip install "veduta[cad]"')
    memory = _BASE_MEMORY_BYTES + source.limits.max_unpacked_bytes
    try:
        with tempfile.TemporaryDirectory(prefix="veduta-") as folder:
            for name, data in files.items():
                Path(folder, name).write_bytes(data)
            status, errors = _run_converter(folder, next(iter(files)), memory)
            if status == 0:
                return Path(folder, "out").read_bytes()
    except OSError as error:
        raise UnavailableError(f"could not run the {format_name} reader: {error}") from error
    message = errors.decode(errors="replace").strip().rpartition("\n")[2][:200]
    if status == converter_process.TOO_LARGE or "bad_alloc" in message:
        raise LimitError(
            f"needs over {memory:,} bytes of memory to unpack; "
            "raise VEDUTA_MAX_UNPACKED_BYTES to read it"
        )
    if status == converter_process.REFUSED:
        raise InputError(message)
    if status == converter_process.DAMAGED:
        raise InputError(f"is a damaged {format_name} file ({message})")
    if status in (1, _KILLED):
        raise UnavailableError(f"the {format_name} reader failed or was killed: {message}")
    raise InputError(f"is a damaged {format_name} file: its reader crashed")


def _run_converter(folder: str, name: str, memory_bytes: int) -> tuple[int, bytes]:
    """Return its exit status and standard error. Only on Linux can it cap its own memory."""
    with start_module(
        converter_process.__name__,
        *(name, "out", str(memory_bytes)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PXR_WORK_THREAD_LIMIT": "1"},
        interruptible=True,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as child:
        try:
            while resident_bytes(child.pid) <= memory_bytes:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    errors = child.communicate(timeout=_POLL_S)[1]
                    return child.returncode, errors
            return converter_process.TOO_LARGE, b""
        finally:
            child.kill()


def read_converted(
    source: Source, packed: bytes, texture_file: Callable[[str], NDArray[np.uint8] | None]
) -> Scene:
    """Return the scene that `converter_process.ConvertedScene` saved."""
    arrays = np.load(io.BytesIO(packed))
    nodes, materials, metres = json.loads(str(arrays["graph"]))

    def mesh(index: int) -> list[Part]:
        vertices, corners, sizes, colors, uv = (
            arrays.get(f"{name}{index}")
            for name in ("vertices", "corners", "sizes", "colors", "uv")
        )
        if corners is None:
            from veduta_workers.io.meshes.point_cloud import surface_of

            return surface_of(vertices, source, colors)
        coloring = None
        if source.materials:
            color, file = materials[index]
            texture = texture_file(file) if file else None
            plain = Material(tuple(np.nan_to_num(color[:3]).clip(0, 1))) if color else None
            material = plain if texture is None else Material(texture=texture)
            coloring = Coloring(colors, uv, [material])
        return polygon_parts(vertices, corners, sizes.astype(np.int64), source.limits, coloring)

    def node(key: Key) -> Node[Key]:
        kind, numbers = key
        if kind == "meshes":
            return Node([part for number in numbers for part in mesh(number)])
        name, _, meshes, children = nodes[numbers[0]] if numbers else ("", None, [], [0])
        links = [(("node", (child,)), np.array(nodes[child][1], float)) for child in children]
        own = [(("meshes", tuple(meshes)), IDENTITY)] if meshes else []
        return Node((), [*links, *own], name)

    root: Key = "node", ()
    return read_graph(root, node, source.limits, metres)
