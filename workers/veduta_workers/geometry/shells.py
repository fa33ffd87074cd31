"""A mesh's shells: its connected components, where faces connect through shared edges."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.mesh import Mesh, Part

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

Y_UP, Z_UP = 1, 2


@dataclass(frozen=True)
class Shells:
    """Shells are numbered in order of their first face."""

    of_face: NDArray[np.int32]
    open_edges: Mask
    """Shape (faces, 3): whether the edge from each corner to the next has no second face."""
    face_areas: Floats
    areas: Floats
    low: Floats
    """Shape (shells, 3): a corner of each bounding box."""
    high: Floats

    def __len__(self) -> int:
        return len(self.areas)

    @property
    def diagonals(self) -> Floats:
        return np.linalg.norm(self.high - self.low, axis=1)

    @property
    def open_share(self) -> Floats:
        """The share of each shell's edges that are open: 0 for a solid."""
        edges = 3 * np.bincount(self.of_face)
        return np.bincount(self.of_face, self.open_edges.sum(axis=1)) / edges

    def box(self, chosen: Mask) -> tuple[Floats, Floats]:
        return self.low[chosen].min(axis=0), self.high[chosen].max(axis=0)


def find_shells(mesh: Mesh) -> Shells:
    roots, open_edges = _connect(mesh.faces, len(mesh.vertices))
    numbers = np.cumsum(roots == np.arange(len(roots)), dtype=np.int32) - 1
    of_face = numbers[roots]
    return Shells(of_face, open_edges, *_measure(mesh.vertices, mesh.faces, of_face))


def submesh(mesh: Mesh, chosen: Mask) -> Mesh:
    """Return the chosen faces, with their colours."""
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.faces[chosen]] = True
    faces = (np.cumsum(used, dtype=np.int32) - 1)[mesh.faces[chosen]]
    vertices = mesh.vertices[used]
    parts = (_on_vertices(part, vertices) for part in mesh.parts)
    return Mesh(vertices, faces, mesh.unit, tuple(part for part in parts if len(part.faces)))


def _has_rows(points: NDArray, among: NDArray) -> Mask:
    """Return which of (n, 3) points are exactly among (m, 3) others."""
    mixers = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)
    bits = ((rows.astype(np.float64) + 0.0).view(np.uint64) for rows in (points, among))
    ours, theirs = ((rows ^ (rows >> np.uint64(32))) @ mixers for rows in bits)
    return np.isin(ours, theirs)


def _on_vertices(part: Part, vertices: Floats) -> Part:
    kept = _has_rows(part.vertices, vertices)[part.faces].all(axis=1)
    colors = None if part.colors is None else part.colors[kept]
    uv = None if part.uv is None else part.uv[kept]
    used, faces = np.unique(part.faces[kept], return_inverse=True)
    corners = faces.astype(np.int32).reshape(-1, 3)
    return replace(part, vertices=part.vertices[used], faces=corners, colors=colors, uv=uv)


@njit(cache=True, inline="always")
def _root(parents: NDArray[np.int32], item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@njit(cache=True, nogil=True)
def _connect(faces: NDArray[np.int32], vertex_count: int) -> tuple[NDArray[np.int32], Mask]:
    """Return the first face of each face's shell, by union-find, and the open edges."""
    # Each vertex heads a linked list of the edges whose lower end it is.
    heads, following = np.full(vertex_count, -1, np.int32), np.empty(faces.size, np.int32)
    for edge in range(faces.size):
        low = min(faces[edge // 3, edge % 3], faces[edge // 3, (edge + 1) % 3])
        following[edge], heads[low] = heads[low], edge
    parents = np.arange(len(faces), dtype=np.int32)
    open_edges = np.ones(faces.size, np.bool_)
    seen_from, seen_as = np.full(vertex_count, -1, np.int32), np.empty(vertex_count, np.int32)
    for low in range(vertex_count):
        edge = heads[low]
        while edge >= 0:
            high = max(faces[edge // 3, edge % 3], faces[edge // 3, (edge + 1) % 3])
            if seen_from[high] == low:
                open_edges[edge] = open_edges[seen_as[high]] = False
                one, other = _root(parents, edge // 3), _root(parents, seen_as[high] // 3)
                parents[max(one, other)] = min(one, other)
            seen_from[high], seen_as[high] = low, edge
            edge = following[edge]
    for face in range(len(faces)):
        parents[face] = parents[parents[face]]
    return parents, open_edges.reshape(-1, 3)


@njit(cache=True, nogil=True)
def _measure(
    vertices: Floats, faces: NDArray[np.int32], of_face: NDArray[np.int32]
) -> tuple[Floats, Floats, Floats, Floats]:
    count = of_face.max() + 1
    face_areas, areas = np.empty(len(faces)), np.zeros(count)
    low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
    for face in range(len(faces)):
        a, b, c, shell = faces[face, 0], faces[face, 1], faces[face, 2], of_face[face]
        square = 0.0
        for x in range(3):
            y = (x + 1) % 3
            ux, uy = vertices[b, x] - vertices[a, x], vertices[b, y] - vertices[a, y]
            vx, vy = vertices[c, x] - vertices[a, x], vertices[c, y] - vertices[a, y]
            square += (ux * vy - uy * vx) ** 2
            low[shell, x] = min(low[shell, x], vertices[a, x], vertices[b, x], vertices[c, x])
            high[shell, x] = max(high[shell, x], vertices[a, x], vertices[b, x], vertices[c, x])
        face_areas[face] = np.sqrt(square) / 2
        areas[shell] += face_areas[face]
    return face_areas, areas, low, high
