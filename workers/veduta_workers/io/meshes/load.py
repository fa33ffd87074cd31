"""Loading a mesh from bytes. The caller supplies side files: no reader opens a path."""

import importlib
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.io.junk import reject_junk
from veduta_workers.io.meshes.source import INCOMPLETE, Source

if TYPE_CHECKING:
    from veduta_workers.io.meshes.scene import Scene

# Readers are imported on first use, since each takes time to import or to compile.
_READERS = {
    ".obj": "obj.read",
    ".stl": "stl.read",
    ".ply": "ply.read",
    ".off": "off.read",
    ".gltf": "gltf.read",
    ".glb": "gltf.read",
    ".3mf": "threemf.read",
    ".dae": "dae.read",
    ".step": "cad.read_step",
    ".stp": "cad.read_step",
    ".fbx": "cad.read_fbx",
    ".3ds": "cad.read_3ds",
}
_SIDE_FILE_LISTERS = {
    ".obj": "obj.side_names",
    ".mtl": "obj.texture_names",
    ".ply": "ply.side_names",
    ".gltf": "gltf.side_names",
    ".glb": "gltf.side_names",
    ".dae": "dae.side_names",
    ".fbx": "cad.side_names",
    ".3ds": "cad.side_names",
}
_JSON_OR_XML = (".gltf", ".glb", ".3mf", ".dae")
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""The exceptions raised by walking JSON or XML that lacks a field or has one of the wrong type."""


def load_mesh(
    data: bytes,
    name: str,
    limits: Limits = Limits(),
    side_files: Mapping[str, bytes] = {},
    *,
    materials: bool = False,
) -> Mesh:
    """Return the surface in a file, or raise `InputError` with the cause.

    The suffix of `name` tells the format. `side_files` holds those of `side_file_names` that
    exist, under normalised paths relative to this file's folder.
    """
    suffix = _suffix(name)
    if suffix not in _READERS:
        raise InputError(
            f"does not have the suffix of a readable mesh format: {' '.join(_READERS)}"
        )
    limits.check("max_file_bytes", len(data))
    reject_junk(data)
    # Readers let NaN and overflow propagate. `weld` rejects them in one place.
    with np.errstate(all="ignore"):
        try:
            scene = _function(_READERS[suffix])(Source(data, limits, side_files, materials))
        except _MALFORMED as error:
            if suffix not in _JSON_OR_XML:
                raise
            detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise InputError(f"is a damaged {suffix[1:].upper()} file ({detail[:200]})") from error
        return _merged(scene)


def side_file_names(data: bytes, name: str, *, materials: bool) -> list[str]:
    """Return the files that this one may need, relative to its folder; some may not exist.

    Absolute paths and URLs are left out. A name may start with `../`: only the caller knows where
    the source ends. A damaged file names none, and `load_mesh` says what is wrong with it.
    """
    suffix = _suffix(name)
    if suffix not in _SIDE_FILE_LISTERS or not (materials or suffix in (".gltf", ".glb")):
        return []
    try:
        return list(dict.fromkeys(_function(_SIDE_FILE_LISTERS[suffix])(data, materials)))
    except (InputError, *_MALFORMED):
        return []


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _function(name: str) -> Callable[..., Any]:
    module, function = name.split(".")
    return getattr(importlib.import_module(f"veduta_workers.io.meshes.{module}"), function)


def _merged(scene: "Scene") -> Mesh:
    from veduta_workers.io.meshes.scene import compact
    from veduta_workers.io.meshes.weld import is_closed, weld

    parts = [compact(part) for part in scene.parts if len(part.faces)]
    if not parts:
        raise InputError("has no faces; point clouds and curves are not read")
    vertices, faces = parts[0].vertices, parts[0].faces
    if len(parts) > 1:
        offsets = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]]).tolist()
        vertices = np.concatenate([part.vertices for part in parts], dtype=np.float64)
        faces = np.concatenate([part.faces + at for part, at in zip(parts, offsets, strict=True)])
    vertices, faces = weld(vertices, faces)
    if scene.truncation_sign and not is_closed(faces):
        raise InputError(f"{scene.truncation_sign}; {INCOMPLETE}")
    if not any(part.material or part.colors is not None for part in parts):
        return Mesh(vertices, faces, scene.unit)
    colored = (
        replace(part, vertices=part.vertices.astype(np.float64, copy=False)) for part in parts
    )
    return Mesh(vertices, faces, scene.unit, tuple(colored))
