"""From a file's bytes to a mesh."""

import io
from collections.abc import Mapping
from pathlib import PurePosixPath

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.shapes.mesh import Mesh


def load_mesh(
    data: bytes,
    name: str,
    limits: Limits = Limits(),
    side_files: Mapping[str, bytes] = {},
    *,
    materials: bool = False,
) -> Mesh:
    """Return the triangles of a mesh file, or raise `InputError` with the cause."""
    import trimesh

    limits.check("max_file_bytes", len(data))
    kind = PurePosixPath(name).suffix.lower()[1:]
    try:
        mesh = trimesh.load_mesh(io.BytesIO(data), kind, process=False, skip_materials=True)
    except Exception as error:
        raise InputError(f"is not a readable {kind.upper()} file ({error})") from error
    if not len(mesh.faces):
        raise InputError("has no faces")
    used, faces = np.unique(mesh.faces, return_inverse=True)
    return Mesh(np.array(mesh.vertices)[used], faces.reshape(-1, 3).astype(np.int32))


def side_file_names(data: bytes, name: str, *, materials: bool) -> list[str]:
    """Return the files that this one needs, relative to its folder."""
    return []
