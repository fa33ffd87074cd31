"""Closest-point queries on triangles, through a bounding volume hierarchy."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Triple = tuple[float, float, float]
_LEAF = 4


class Nearest(NamedTuple):
    """One row a query point."""

    distances: Floats
    points: Floats
    faces: NDArray[np.int64]
    """-1 where nothing lies within reach."""


class TriangleTree:
    """A complete binary tree over triangles (faces, 3, 3): node n has children 2n and 2n + 1."""

    def __init__(self, triangles: Floats) -> None:
        self._order, self._boxes = _build(triangles)
        self._triangles = triangles[self._order]

    def nearest(self, points: Floats, reach: float) -> Nearest:
        """Find the nearest surface point to each point (n, 3). No distance exceeds `reach`."""
        points = np.ascontiguousarray(points, np.float64)
        distances, found, places = _search(self._triangles, self._boxes, points, reach)
        return Nearest(distances, found, np.where(places < 0, -1, self._order[places]))


@njit(cache=True, nogil=True)
def _build(triangles: Floats) -> tuple[NDArray[np.int64], Floats]:
    leaves = 1
    while leaves * _LEAF < len(triangles):
        leaves *= 2
    order, boxes = np.arange(len(triangles)), np.empty((2 * leaves, 6))
    first = 1
    for node in range(1, 2 * leaves):
        first *= 2 if node == 2 * first else 1
        start = (node - first) * len(order) // first
        members = order[start : (node - first + 1) * len(order) // first]
        widest, most = 0, -1.0
        for axis in range(3):
            low, high, least, greatest = np.inf, -np.inf, np.inf, -np.inf
            for face in members:
                a, b, c = (
                    triangles[face, 0, axis],
                    triangles[face, 1, axis],
                    triangles[face, 2, axis],
                )
                low, high = min(low, a, b, c), max(high, a, b, c)
                least, greatest = min(least, a + b + c), max(greatest, a + b + c)
            boxes[node, axis], boxes[node, 3 + axis] = low, high
            if greatest - least > most:
                widest, most = axis, greatest - least
        if node < leaves:
            keys = np.empty(len(members))
            for i, face in enumerate(members):
                keys[i] = triangles[face, :, widest].sum()
            half = (2 * (node - first) + 1) * len(order) // (2 * first) - start
            for i, face in enumerate(members[np.argpartition(keys, half)]):
                members[i] = face
    return order, boxes


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    triangles: Floats, boxes: Floats, points: Floats, reach: float
) -> tuple[Floats, Floats, NDArray[np.int64]]:
    distances, found, places = np.empty(len(points)), points.copy(), np.full(len(points), -1)
    leaves, stack = len(boxes) // 2, np.empty(64, np.int64)
    for i in range(len(points)):
        point, best = (points[i, 0], points[i, 1], points[i, 2]), reach * reach
        stack[0], depth = 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if _to_box(point, boxes, node) >= best:
                continue
            if node < leaves:
                near = 2 * node + (
                    _to_box(point, boxes, 2 * node + 1) < _to_box(point, boxes, 2 * node)
                )
                stack[depth], stack[depth + 1] = near ^ 1, near
                depth += 2
                continue
            leaf = node - leaves
            for face in range(
                leaf * len(triangles) // leaves, (leaf + 1) * len(triangles) // leaves
            ):
                gap = _to_triangle(point, triangles, face)
                if _dot(gap, gap) < best:
                    best, places[i] = _dot(gap, gap), face
                    for axis in range(3):
                        found[i, axis] = point[axis] + gap[axis]
        distances[i] = np.sqrt(best)
    return distances, found, places


@njit(cache=True)
def _to_box(point: Triple, boxes: Floats, node: int) -> float:
    square = 0.0
    for axis in range(3):
        square += max(boxes[node, axis] - point[axis], point[axis] - boxes[node, 3 + axis], 0) ** 2
    return square


@njit(cache=True, error_model="numpy")
def _to_triangle(point: Triple, triangles: Floats, face: int) -> Triple:
    """Return the shortest vector from a point to a triangle, which may be a line."""
    a = _subtract_scaled(
        (triangles[face, 0, 0], triangles[face, 0, 1], triangles[face, 0, 2]), point, 1.0
    )
    b = _subtract_scaled(
        (triangles[face, 1, 0], triangles[face, 1, 1], triangles[face, 1, 2]), point, 1.0
    )
    c = _subtract_scaled(
        (triangles[face, 2, 0], triangles[face, 2, 1], triangles[face, 2, 2]), point, 1.0
    )
    normal = _cross(_subtract_scaled(b, a, 1.0), _subtract_scaled(c, a, 1.0))
    sides = _dot(_cross(a, b), normal), _dot(_cross(b, c), normal), _dot(_cross(c, a), normal)
    if min(sides) > 0 and _dot(normal, normal) > 1e-28:
        return _subtract_scaled((0.0, 0.0, 0.0), normal, -_dot(a, normal) / _dot(normal, normal))
    best = a
    for start, end in ((a, b), (b, c), (c, a)):
        back = _subtract_scaled(start, end, 1.0)
        gap = _subtract_scaled(
            start, back, min(max(_dot(start, back) / (_dot(back, back) + 1e-30), 0), 1)
        )
        best = gap if _dot(gap, gap) < _dot(best, best) else best
    return best


@njit(cache=True)
def _subtract_scaled(a: Triple, b: Triple, times: float) -> Triple:
    return a[0] - times * b[0], a[1] - times * b[1], a[2] - times * b[2]


@njit(cache=True)
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True)
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
