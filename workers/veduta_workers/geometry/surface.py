"""The compressed copy of a mesh's surface, and its moment invariants."""

import zlib
from collections.abc import Mapping

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.normalise import Shape
from veduta_workers.geometry.simplify import cluster_vertices

MAX_FACES = 100_000
SKETCH_SIZE = 64
_UNIT = 2**15 - 1
# Dunavant's rule of degree 4: barycentric (a, a, 1 - 2a) in each order, and its weight.
_RULE = ((0.445948490915965, 0.223381589678011), (0.091576213509771, 0.109951743655322))


def pack_surface(shape: Shape) -> dict[str, NDArray]:
    """Return the shape in 16-bit coordinates, simplified if it has more than MAX_FACES."""
    vertices, faces, cell = shape.vertices, shape.faces, 0.0
    while len(faces) > MAX_FACES:
        cell = max(cell * 1.1 * (len(faces) / MAX_FACES) ** 0.5, 2e-3)
        vertices, faces = cluster_vertices(shape.vertices, shape.faces, cell)
    return {
        "surface_vertices": _deflate(np.rint(vertices.clip(-1, 1) * _UNIT).astype("<i2")),
        "surface_faces": _deflate(faces.astype("<i4")),
        "surface_cell": np.array(cell),
    }


def unpack_surface(packed: Mapping[str, NDArray]) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return vertices (n, 3) in the unit ball, on the file's axes, and faces (m, 3)."""
    vertices = _inflate(packed["surface_vertices"], "<i2") * np.float32(1 / _UNIT)
    return vertices, _inflate(packed["surface_faces"], "<i4")


def _deflate(rows: NDArray[np.integer]) -> NDArray[np.uint8]:
    """Compress rows by delta coding, byte shuffling and zlib."""
    steps = np.diff(rows, axis=0, prepend=np.zeros((1, 3), rows.dtype))
    planes = np.ascontiguousarray(steps).view(np.uint8).reshape(len(rows), -1).T
    return np.frombuffer(zlib.compress(planes.tobytes(), 1), np.uint8)


def _inflate(packed: NDArray[np.uint8], dtype: str) -> NDArray:
    planes = np.frombuffer(zlib.decompress(packed.tobytes()), np.uint8)
    steps = planes.reshape(3 * np.dtype(dtype).itemsize, -1).T.copy().view(dtype)
    return steps.cumsum(axis=0, dtype=dtype)


def gyration(shape: Shape) -> float:
    """Return the surface's root mean square distance from its centre, in the file's unit."""
    return float(np.sqrt(np.trace(shape.covariance))) * shape.radius


def triangle_sketch(shape: Shape) -> NDArray[np.uint32]:
    """Return a bottom-k MinHash of the triangles' side lengths, padded with zeros.

    Meshes that share many triangles, as a decimated copy and its original do, share some values.
    Lengths count modulo powers of ten, so that metric units do not matter.
    """
    sketch = np.zeros(SKETCH_SIZE, np.uint32)
    if len(shape.faces) <= MAX_FACES:
        triangles = shape.vertices[shape.faces]
        edges = triangles - triangles[:, [1, 2, 0]]
        squares = np.einsum("ijk,ijk->ij", edges, edges).clip(1e-20)
        decades = np.log10(squares) / 2 + np.float32(np.log10(shape.radius) % 1)
        # An odd offset keeps round lengths off the cells' walls.
        cells = (np.floor(400 * decades + 0.37) % 400).astype(np.uint32)
        hashes = np.sort(cells, axis=1) @ np.array([1, 400, 400**2], np.uint32)
        for multiplier in (0x9E3779B1, 0x85EBCA6B):
            hashes = (hashes ^ (hashes >> 15)) * np.uint32(multiplier) + np.uint32(1)
        least = np.unique(hashes)[:SKETCH_SIZE]
        sketch[: len(least)] = least
    return sketch


def shape_invariants(shape: Shape) -> NDArray[np.float32]:
    """Return 8 moment invariants, unchanged by rotation, mirroring, scaling and subdivision.

    They are exact surface integrals, weighted so that remeshing changes each by a similar amount.
    """
    size = np.trace(shape.covariance)
    third, fourth = _higher_moments(shape.vertices, shape.faces)
    spreads = np.linalg.eigvalsh([shape.covariance / size, fourth / size**2 / 2]).clip(0)
    skew, area = np.linalg.norm(third) / size**1.5 / 3, np.log(shape.area / size) / 5
    # The root of a spread near 0 would magnify rounding errors.
    return np.array([*np.sqrt(spreads + 1e-4).ravel(), skew, area], np.float32)


@njit(cache=True, nogil=True, fastmath=True)
def _higher_moments(
    vertices: NDArray[np.float32], faces: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the means of r² x and r² x xᵀ over the surface."""
    total, third, fourth = 0.0, np.zeros(3), np.zeros((3, 3))
    for face in range(len(faces)):
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        ux, uy, uz = float(b[0] - a[0]), float(b[1] - a[1]), float(b[2] - a[2])
        vx, vy, vz = float(c[0] - a[0]), float(c[1] - a[1]), float(c[2] - a[2])
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        area = np.sqrt(nx * nx + ny * ny + nz * nz)
        total += area
        for share, weight in _RULE:
            for s, t in ((share, share), (share, 1 - 2 * share), (1 - 2 * share, share)):
                point = (a[0] + s * ux + t * vx, a[1] + s * uy + t * vy, a[2] + s * uz + t * vz)
                mass = area * weight * (point[0] ** 2 + point[1] ** 2 + point[2] ** 2)
                for i in range(3):
                    third[i] += mass * point[i]
                    for j in range(3):
                        fourth[i, j] += mass * point[i] * point[j]
    return third / total, fourth / total
