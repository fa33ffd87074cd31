"""Simplification by vertex clustering, so that rendering costs the same for any size of mesh."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def cluster_vertices(
    vertices: NDArray[np.float32], faces: NDArray[np.int32], cell: float
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return vertices (n, 3) and faces (m, 3) with one vertex a grid cell and each face once.

    The vertices must lie in the unit ball, and `cell` must exceed 1e-6. Corners come sorted, so
    winding is lost. A face that shrinks to a line stays, as (a, b, b): it may be a spoke.
    """
    merged, cluster_of = _merge_vertices(vertices, cell)
    table = _empty_table(len(faces))
    keys = np.empty(len(faces), np.int64)
    kept = np.empty((len(faces), 3), np.int32)
    count = 0
    for face in range(len(faces)):
        a, b, c = cluster_of[faces[face, 0]], cluster_of[faces[face, 1]], cluster_of[faces[face, 2]]
        low, high = min(a, b, c), max(a, b, c)
        if low == high:
            continue
        middle = a + b + c - low - high
        if middle == low:
            middle = high
        key = (low * len(merged) + middle) * len(merged) + high
        if _find_or_insert(table, keys, key, count) == count:
            kept[count, 0], kept[count, 1], kept[count, 2] = low, middle, high
            count += 1
    return merged, kept[:count].copy()


@njit(cache=True, nogil=True)
def _merge_vertices(
    vertices: NDArray[np.float32], cell: float
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return each cell's vertex and each vertex's cell.

    A cell's vertex is the middle of its members' box, which, unlike their mean, does not depend
    on how often a format repeats them.
    """
    table = _empty_table(len(vertices))
    keys = np.empty(len(vertices), np.int64)
    low, high = np.empty_like(vertices), np.empty_like(vertices)
    cluster_of = np.empty(len(vertices), np.int64)
    count = 0
    for vertex in range(len(vertices)):
        key = 0
        for axis in range(3):
            # An odd offset keeps round coordinates off the cells' walls.
            key = key << 21 | int(vertices[vertex, axis] / cell + (2**20 + 0.4637))
        cluster = cluster_of[vertex] = _find_or_insert(table, keys, key, count)
        for axis in range(3):
            value = vertices[vertex, axis]
            low[cluster, axis] = value if cluster == count else min(value, low[cluster, axis])
            high[cluster, axis] = value if cluster == count else max(value, high[cluster, axis])
        count += cluster == count
    for cluster in range(count):
        for axis in range(3):
            low[cluster, axis] = (low[cluster, axis] + high[cluster, axis]) / 2
    return low[:count].copy(), cluster_of


@njit(cache=True, nogil=True)
def pair_edges(
    vertices: NDArray[np.float32], faces: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return the ends (edges, 2) of a clustered mesh's edges and their normals (6, edges).

    Each edge carries two of its faces' normals, turned so that the face runs along the edge from
    its first end to its second; a missing face has zeros. An edge with more faces is repeated.
    """
    table = _empty_table(3 * len(faces))
    keys = np.empty(3 * len(faces), np.int64)
    waiting = np.empty(3 * len(faces), np.int32)
    ends = np.empty((3 * len(faces), 2), np.int32)
    normals = np.empty((3 * len(faces), 6), np.float32)
    distinct = count = 0
    for lines in (False, True):
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            if (b == c) != lines:
                continue
            normal = _normal(vertices, a, b, c)
            for side in range(1 if lines else 3):
                start, end, sign = ((a, b, 1), (b, c, 1), (a, c, -1))[side]
                slot = _find_or_insert(table, keys, start * len(vertices) + end, distinct)
                if slot == distinct:
                    waiting[slot] = -1
                    distinct += 1
                elif lines:
                    continue
                edge, first = waiting[slot], 3
                waiting[slot] = -1
                if edge < 0:
                    edge, first, waiting[slot] = count, 0, count
                    ends[edge, 0], ends[edge, 1] = start, end
                    normals[edge, 3] = normals[edge, 4] = normals[edge, 5] = 0
                    count += 1
                for axis in range(3):
                    normals[edge, first + axis] = sign * normal[axis]
    return ends[:count].copy(), normals[:count].T.copy()


@njit(cache=True, inline="always")
def _normal(vertices: NDArray[np.float32], a: int, b: int, c: int) -> tuple[float, float, float]:
    ux, vx = vertices[b, 0] - vertices[a, 0], vertices[c, 0] - vertices[a, 0]
    uy, vy = vertices[b, 1] - vertices[a, 1], vertices[c, 1] - vertices[a, 1]
    uz, vz = vertices[b, 2] - vertices[a, 2], vertices[c, 2] - vertices[a, 2]
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@njit(cache=True)
def _empty_table(most: int) -> NDArray[np.int32]:
    size = 16
    while size < 1.5 * most:
        size *= 2
    return np.zeros(size, np.int32)


@njit(cache=True, inline="always")
def _find_or_insert(table: NDArray[np.int32], keys: NDArray[np.int64], key: int, count: int) -> int:
    """Return the number of a key in an open-addressed table; a new key gets `count`.

    numba's own dictionary is several times slower.
    """
    slot = (key * 0x61C8864680B583EB >> 36) & (len(table) - 1)
    while table[slot] and keys[table[slot] - 1] != key:
        slot = (slot + 1) & (len(table) - 1)
    if not table[slot]:
        table[slot], keys[count] = count + 1, key
    return table[slot] - 1
