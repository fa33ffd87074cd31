"""Vertex welding, which gives a surface one canonical form whatever its file format."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Mesh, Part
from veduta_workers.io.meshes.inlining import inlined
from veduta_workers.io.meshes.scene import compact

Vertices = NDArray[np.float64]
Faces = NDArray[np.int32]

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)
_MAX_COORDINATE = 1e100
_MIN_ASPECT_RATIO = 1e-12


def merge_parts(parts: Sequence[Part], unit: str | None = None) -> Mesh:
    """Return the parts as one welded surface. It keeps them too if any has a colour."""
    parts = [compact(part) for part in parts if len(part.faces)]
    if not parts:
        raise InputError("has no faces, and not enough points for a point cloud")
    vertices, faces = parts[0].vertices, parts[0].faces
    if len(parts) > 1:
        offsets = np.cumsum([0] + [len(part.vertices) for part in parts[:-1]]).tolist()
        vertices = np.concatenate([part.vertices for part in parts], dtype=np.float64)
        faces = np.concatenate([part.faces + at for part, at in zip(parts, offsets, strict=True)])
    vertices, faces = weld(vertices, faces)
    if not any(part.material or part.colors is not None for part in parts):
        return Mesh(vertices, faces, unit)
    colored = (replace(part, vertices=np.asarray(part.vertices, np.float64)) for part in parts)
    return Mesh(vertices, faces, unit, tuple(colored))


def weld(vertices: NDArray, faces: Faces) -> tuple[Vertices, Faces]:
    """Merge equal vertices; drop unused ones, collapsed faces, and duplicate faces.

    Shapes are (vertices, 3) and (faces, 3). Raise `InputError` unless some finite area is left.
    """
    points = np.require(vertices, np.float64, ("C", "W", "A"))
    corners = np.require(faces, np.int32, ("C", "W", "A"))
    if not _finite(points, corners):
        raise InputError("has a coordinate that is NaN, infinite or absurdly large")
    kept, corners = _merge_vertices(points, corners, _table(min(len(points), corners.size)))
    points = points.take(kept, axis=0)
    corners = corners[: _drop_duplicate_faces(corners, _table(len(corners)))]
    if not _has_area(points, corners):
        raise InputError("has no extent: its faces are all points or lines")
    return points, corners


def is_closed(faces: Faces) -> bool:
    """Return whether every edge of a welded surface belongs to at least two faces."""
    edges = np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    return bool(np.unique(edges.ravel().view(np.int64), return_counts=True)[1].min() > 1)


def _table(entries: int) -> NDArray[np.int32]:
    """Return an empty open-addressing hash table that `entries` fill by at most a half."""
    return np.full(2 << entries.bit_length(), -1, np.int32)


@inlined
def _hash_slot(a: np.uint64, b: np.uint64, c: np.uint64, size: int) -> np.int64:
    mixed = (a ^ (a >> _HALF_WORD)) * _HASH_MULTIPLIER + b
    mixed = (mixed ^ (mixed >> _HALF_WORD)) * _HASH_MULTIPLIER + c
    mixed = (mixed ^ (mixed >> _HALF_WORD)) * _HASH_MULTIPLIER
    return np.int64(mixed >> _HALF_WORD) & (size - 1)


@inlined
def _bits(coordinate: float) -> np.uint64:
    """Adding zero turns -0.0 into 0.0."""
    return np.float64(coordinate + 0.0).view(np.uint64)


@inlined
def _same(points: Vertices, a: int, b: int) -> bool:
    return (
        (points[a, 0] == points[b, 0])
        & (points[a, 1] == points[b, 1])
        & (points[a, 2] == points[b, 2])
    )


@njit(cache=True)
def _finite(points: Vertices, faces: Faces) -> bool:
    valid = True
    for vertex in faces.ravel():
        valid &= (
            abs(points[vertex, 0]) + abs(points[vertex, 1]) + abs(points[vertex, 2])
            < _MAX_COORDINATE
        )
    return valid


@njit(cache=True)
def _merge_vertices(points: Vertices, faces: Faces, table: Faces) -> tuple[Faces, Faces]:
    """Return the vertices to keep, in order of first use, and faces that index those."""
    renumbered = np.full(len(points), -1, np.int32)
    kept = np.empty(len(points), np.int32)
    merged = np.empty_like(faces)
    vertex_count = face_count = 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        if _same(points, a, b) | _same(points, b, c) | _same(points, c, a):
            continue
        for corner in range(3):
            old = faces[face, corner]
            if renumbered[old] < 0:
                x, y, z = _bits(points[old, 0]), _bits(points[old, 1]), _bits(points[old, 2])
                slot = _hash_slot(x, y, z, len(table))
                while table[slot] >= 0 and not _same(points, table[slot], old):
                    slot = (slot + 1) & (len(table) - 1)
                if table[slot] < 0:
                    table[slot] = kept[vertex_count] = old
                    renumbered[old] = vertex_count
                    vertex_count += 1
                renumbered[old] = renumbered[table[slot]]
            merged[face_count, corner] = renumbered[old]
        face_count += 1
    return kept[:vertex_count], merged[:face_count]


@inlined
def _sorted(faces: Faces, face: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    a, b, c = np.uint64(faces[face, 0]), np.uint64(faces[face, 1]), np.uint64(faces[face, 2])
    low, high = min(a, b, c), max(a, b, c)
    return low, a + b + c - low - high, high


@njit(cache=True)
def _drop_duplicate_faces(faces: Faces, table: Faces) -> int:
    """Move the first of each set of faces with the same corners to the front; count those."""
    count = 0
    for face in range(len(faces)):
        key = _sorted(faces, face)
        slot = _hash_slot(key[0], key[1], key[2], len(table))
        while table[slot] >= 0 and _sorted(faces, table[slot]) != key:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = count
            for corner in range(3):
                faces[count, corner] = faces[face, corner]
            count += 1
    return count


@inlined
def _edge(points: Vertices, a: int, b: int) -> tuple[float, float, float]:
    return points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]


@njit(cache=True)
def _has_area(points: Vertices, faces: Faces) -> bool:
    for face in range(len(faces)):
        ax, ay, az = _edge(points, faces[face, 0], faces[face, 1])
        bx, by, bz = _edge(points, faces[face, 0], faces[face, 2])
        area = abs(ay * bz - az * by) + abs(az * bx - ax * bz) + abs(ax * by - ay * bx)
        length = abs(ax) + abs(ay) + abs(az) + abs(bx) + abs(by) + abs(bz)
        if area > max(_MIN_ASPECT_RATIO * length * length, 1 / _MAX_COORDINATE):
            return True
    return False
