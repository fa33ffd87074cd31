"""Boolean operations on solids, through Manifold."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import manifold3d
import numpy as np

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.io.meshes.weld import merge_parts

_OPERATIONS = {
    "union": manifold3d.OpType.Add,
    "difference": manifold3d.OpType.Subtract,
    "intersection": manifold3d.OpType.Intersect,
}


class NotSolidError(InputError):
    """An operand does not enclose a volume."""


def combine(base: Sequence[Part], operation: str, others: Sequence[Sequence[Part]]) -> list[Part]:
    """Return `base` combined with each other solid. It keeps only the base's first colour."""
    solids = [_solid(parts) for parts in (base, *others)]
    result = manifold3d.Manifold.batch_boolean(solids, _OPERATIONS[operation]).to_mesh64()
    part = Part(np.array(result.vert_properties[:, :3]), np.array(result.tri_verts, np.int32))
    if base[0].material:
        part = replace(part, material=Material(base[0].material.color))
    if base[0].colors is not None:
        part = replace(part, colors=np.tile(base[0].colors[0, 0], (len(part.faces), 3, 1)))
    return [part]


def _solid(parts: Sequence[Part]) -> manifold3d.Manifold:
    """Try the file's own indices first: welding can pinch a solid where two corners touch."""
    mesh = merge_parts(parts)
    candidates = [(part.vertices, part.faces) for part in parts if len(parts) == 1]
    for vertices, faces in [*candidates, (mesh.vertices, mesh.faces)]:
        if np.linalg.det(vertices[faces] - mesh.vertices[0]).sum() < 0:  # It was mirrored.
            faces = faces[:, ::-1]
        points, corners = np.array(vertices, float, order="C"), faces.astype(np.uint64, order="C")
        with suppress(manifold3d.ManifoldError):
            return manifold3d.Manifold(manifold3d.Mesh64(points, corners))
    raise NotSolidError("has a boolean operation on a mesh that is not a closed solid")
