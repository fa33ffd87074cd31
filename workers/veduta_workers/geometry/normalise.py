"""Bring a mesh to a standard position and size, whatever its unit and offset."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Mesh


@dataclass(frozen=True)
class Shape:
    """A mesh about the centre of mass of its surface, its farthest vertex at distance 1.

    The axes are the file's own: a point of the file is `centre + radius * vertex`.
    """

    vertices: NDArray[np.float32]
    """Shape (vertices, 3)."""
    faces: NDArray[np.int32]
    """Shape (faces, 3)."""
    centre: NDArray[np.float64]
    """Shape (3,), in the file's unit."""
    radius: float
    """In the file's unit."""
    extents: NDArray[np.float64]
    """Shape (3,): the sides of the bounding box, in the file's unit."""
    area: float
    """Of the normalised surface."""
    covariance: NDArray[np.float64]
    """Shape (3, 3), of the normalised surface. It is exact, so tessellation does not matter."""


def normalise(mesh: Mesh) -> Shape:
    """Return the mesh centred and scaled. Raises InputError if its faces have no area."""
    vertices = np.ascontiguousarray(mesh.vertices, np.float64)
    faces = np.ascontiguousarray(mesh.faces, np.int32)
    columns = np.ascontiguousarray(vertices.T)
    low, high = columns.min(axis=1), columns.max(axis=1)
    # Sums are taken in the bounding box, where a huge offset or unit costs no precision.
    middle, side = (low + high) / 2, float((high - low).max())
    boxed = (vertices - middle) / side
    area, first, second = _surface_sums(boxed, faces)
    if area < 1e-12:
        raise InputError("has no surface: every face is a line or a point")
    centre = first / area
    boxed -= centre
    radius = float(np.sqrt(np.einsum("ij,ij->i", boxed, boxed).max()))
    return Shape(
        vertices=(boxed / radius).astype(np.float32),
        faces=faces,
        centre=middle + centre * side,
        radius=radius * side,
        extents=high - low,
        area=area / radius**2,
        covariance=(second / area - np.outer(centre, centre)) / radius**2,
    )


@njit(cache=True, nogil=True)
def _surface_sums(
    vertices: NDArray[np.float64], faces: NDArray[np.int32]
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
    """Return the integrals of 1, x and x xᵀ over the surface."""
    area, first, second = 0.0, np.zeros(3), np.zeros((3, 3))
    for face in range(len(faces)):
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        weight = np.sqrt(nx * nx + ny * ny + nz * nz) / 2
        area += weight
        total = (a[0] + b[0] + c[0], a[1] + b[1] + c[1], a[2] + b[2] + c[2])
        for i in range(3):
            first[i] += weight * total[i]
            for j in range(3):
                corners = a[i] * a[j] + b[i] * b[j] + c[i] * c[j]
                second[i, j] += weight * (corners + total[i] * total[j])
    return area, first / 3, second / 12
