"""Loading a mesh from bytes. The caller supplies side files: no reader opens a path."""

import importlib
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.io.isolation import isolated
from veduta_workers.io.junk import reject_junk
from veduta_workers.io.meshes.source import INCOMPLETE, Source

if TYPE_CHECKING:
    from veduta_workers.io.meshes.objects import MeshObject
    from veduta_workers.io.meshes.scene import Scene
    from veduta_workers.io.meshes.subject import Subject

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
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), "usd.read"),
    **dict.fromkeys((".xyz", ".pts"), "point_cloud.read_xyz"),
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


@dataclass(frozen=True)
class MeshFile:
    """A file's subject, and the objects within it."""

    subject: "Subject"
    scene: "Scene"
    limits: Limits

    def objects(self) -> list["MeshObject"]:
        from veduta_workers.io.meshes.objects import find_objects

        with np.errstate(all="ignore"):
            return find_objects(self.scene, self.subject, self.limits)


@isolated
def load_mesh(
    data: bytes,
    name: str,
    limits: Limits = Limits(),
    side_files: Mapping[str, bytes] = {},
    *,
    materials: bool = False,
) -> Mesh:
    """Return the subject's surface, as `load_file` finds it."""
    return load_file(data, name, limits, side_files, materials=materials).subject.mesh


def load_file(
    data: bytes,
    name: str,
    limits: Limits = Limits(),
    side_files: Mapping[str, bytes] = {},
    *,
    materials: bool = False,
) -> MeshFile:
    """Read a mesh file, or raise `InputError` with the cause.

    The suffix of `name` tells the format. `side_files` holds those of `side_file_names` that
    exist, under normalised paths relative to this file's folder.
    """
    from veduta_workers.io.meshes.subject import subject_of_scene
    from veduta_workers.io.meshes.weld import is_closed, merge_parts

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
        merged = merge_parts(scene.parts, scene.unit)
        if scene.truncation_sign and not is_closed(merged.faces):
            raise InputError(f"{scene.truncation_sign}; {INCOMPLETE}")
        return MeshFile(subject_of_scene(scene, merged), scene, limits)


@isolated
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
