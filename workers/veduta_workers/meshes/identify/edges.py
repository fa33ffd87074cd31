"""Oriented edges of photos and of depth maps, and how well one set lies on another.

Agreement is read from response maps, one for each orientation, as in LINE-2D (Hinterstoisser et
al. 2012). The mean response nearby is subtracted, so that texture and clutter agree with nothing.
"""

from functools import cached_property

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float32]

X, Y, ANGLE, WEIGHT, DEPTH, IS_OUTLINE = range(6)
"""The columns of edge points. The angle is the normal's. Only rendered edges have the last two."""
ORIENTATIONS = 12
_TOLERANCE_PX = 1.3
_CHANCE_WINDOW_PX = 17
_BY_ANGLE = np.array([0.25, 0.8, 1, 0.8, 0.25], np.float32)
"""The response of an edge at its own orientation and at the two on either side."""
_CELL_PX, _CELL_ORIENTATIONS = 12, 6
_NOISE_GRADIENT = 0.5
"""In levels of CIELAB per pixel."""
_CREASE_COSINES = 0.95, 0.75
_STEP_PX = 0.4, 1.6
"""Between these angles and these jumps in depth, a rendered edge rises from nothing to full."""


class EdgeMap:
    """Edge points (n, 4 or more) in a square picture."""

    def __init__(self, points: Floats, side: int) -> None:
        self.points, self._side = points, side

    @cached_property
    def responses(self) -> Floats:
        """Shape (ORIENTATIONS, side, side), from 0 to 1."""
        return _splat(self.points, self._side)

    @cached_property
    def above_chance(self) -> Floats:
        window = (_CHANCE_WINDOW_PX, _CHANCE_WINDOW_PX)
        return np.stack([response - cv2.blur(response, window) for response in self.responses])

    def support(self, points: Floats) -> Floats:
        """Return how much better than chance each of `points` lies on these edges."""
        return look_up(self.above_chance, points)


def image_edges(rgb: NDArray[np.uint8]) -> Floats:
    """Return the thinned edges (n, 4) of the colour structure tensor, weighed by local contrast."""
    lab = cv2.GaussianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB).astype(np.float32), (0, 0), 0.7)
    dx, dy = (cv2.Sobel(lab, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0))
    cosine, sine = (
        cv2.GaussianBlur(product @ np.ones(3, np.float32), (0, 0), 0.6)
        for product in (dx * dx - dy * dy, 2 * dx * dy)
    )
    magnitude = np.sqrt(np.hypot(cosine, sine))
    typical = cv2.blur(magnitude, (21, 21)) + _NOISE_GRADIENT
    return _thin(magnitude, (np.arctan2(sine, cosine) / 2).astype(np.float32), typical)


@njit(cache=True, nogil=True, fastmath=True)
def _thin(magnitude: Floats, angle: Floats, typical: Floats) -> Floats:
    points, count = np.empty((magnitude.size, 4), np.float32), 0
    for y in range(1, magnitude.shape[0] - 1):
        for x in range(1, magnitude.shape[1] - 1):
            own = magnitude[y, x]
            if own < 0.7 * typical[y, x]:
                continue
            dx, dy = round(1.3 * np.cos(angle[y, x])), round(1.3 * np.sin(angle[y, x]))
            before, after = magnitude[y - dy, x - dx], magnitude[y + dy, x + dx]
            if own > before and own >= after:
                offset = (after - before) / (2 * (2 * own - before - after))
                weight = own * own / (own * own + typical[y, x] ** 2)
                points[count, X], points[count, Y] = x + offset * dx, y + offset * dy
                points[count, ANGLE], points[count, WEIGHT] = angle[y, x], weight
                count += 1
    return points[:count].copy()


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def orientation_bin(angle: float) -> int:
    return int(angle * (ORIENTATIONS / np.pi) + 2 * ORIENTATIONS + 0.5) % ORIENTATIONS


@njit(cache=True, nogil=True, fastmath=True)
def _splat(points: Floats, side: int) -> Floats:
    responses = np.zeros((ORIENTATIONS, side, side), np.float32)
    for point in points:
        own = orientation_bin(point[ANGLE])
        column, row = round(point[X]), round(point[Y])
        for y in range(max(row - 3, 0), min(row + 4, side)):
            for x in range(max(column - 3, 0), min(column + 4, side)):
                square = (x - point[X]) ** 2 + (y - point[Y]) ** 2
                near = point[WEIGHT] * max(1 - square / (6 * _TOLERANCE_PX**2), 0) ** 3
                for step in range(5 * (near > 0)):
                    other = (own + step - 2) % ORIENTATIONS
                    responses[other, y, x] = max(responses[other, y, x], near * _BY_ANGLE[step])
    return responses


@njit(cache=True, nogil=True, fastmath=True)
def histogram(points: Floats, region: NDArray[np.bool_]) -> Floats:
    """Return a unit vector of edge density by place and orientation, inside `region`, as in HOG."""
    cells = len(region) // _CELL_PX + 2
    bins = np.zeros((cells, cells, _CELL_ORIENTATIONS), np.float32)
    for point in points:
        x, y = round(point[X]), round(point[Y])
        if 0 <= x < len(region) and 0 <= y < len(region) and region[y, x]:
            u, v = x / _CELL_PX + 0.5, y / _CELL_PX + 0.5
            turn = (point[ANGLE] / np.pi + 1) * _CELL_ORIENTATIONS
            for corner in range(8):
                i, j, k = (
                    int(v) + (corner & 1),
                    int(u) + (corner >> 1 & 1),
                    int(turn) + (corner >> 2),
                )
                share = (1 - abs(v - i)) * (1 - abs(u - j)) * (1 - abs(turn - k))
                bins[i, j, k % _CELL_ORIENTATIONS] += share * point[WEIGHT] ** 2
    return np.sqrt(bins.ravel() / np.float32(bins.sum() + 1))


@njit(cache=True, nogil=True, fastmath=True)
def look_up(maps: Floats, points: Floats) -> Floats:
    """Return each point's value in the map of its orientation, or 0 outside the picture."""
    values = np.zeros(len(points), np.float32)
    for i, point in enumerate(points):
        x, y = round(point[X]), round(point[Y])
        if 0 <= x < maps.shape[2] and 0 <= y < maps.shape[1]:
            values[i] = maps[orientation_bin(point[ANGLE]), y, x]
    return values


@njit(cache=True, nogil=True, fastmath=True)
def match_along_normals(responses: Floats, points: Floats, reach: int) -> tuple[Floats, Floats]:
    """Return each point's offset to the best edge within `reach`, and that match's weight.

    Nearer edges are preferred, and the weights are those of a Cauchy loss.
    """
    offsets, weights = np.zeros(len(points), np.float32), np.zeros(len(points), np.float32)
    for i, point in enumerate(points):
        x, y, nx, ny = point[X], point[Y], np.cos(point[ANGLE]), np.sin(point[ANGLE])
        plane, best = responses[orientation_bin(point[ANGLE])], 0.0
        for step in range(-reach, reach + 1):
            column, row = int(x + step * nx + 0.5), int(y + step * ny + 0.5)
            if 0 <= column < plane.shape[1] and 0 <= row < plane.shape[0]:
                value = plane[row, column] * (1 - 0.6 * (step / reach) ** 2)
                if value > best:
                    best, offsets[i] = value, (column - x) * nx + (row - y) * ny
        weights[i] = point[WEIGHT] * best**2 / (1 + (1.5 * offsets[i] / reach) ** 2)
    return offsets, weights


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def depth_edges(
    points: NDArray[np.float64], faces: NDArray[np.int32], depth: Floats, face_at: NDArray[np.int32]
) -> Floats:
    """Return the creases, steps and outline (n, 6) of a rendering.

    `points` are the projected vertices. Their third column and `depth` grow towards the camera, in
    pixels, and `depth` is 0 on the background.
    """
    side = len(depth)
    slopes, known = np.zeros((side, side, 2), np.float32), -1
    along_x = along_y = 0.0
    for y in range(side):
        for x in range(side):
            if depth[y, x] > 0:
                if face_at[y, x] != known:
                    known = face_at[y, x]
                    along_x, along_y = _slope(
                        points, faces[known, 0], faces[known, 1], faces[known, 2]
                    )
                slopes[y, x, 0], slopes[y, x, 1] = along_x, along_y
    strength = np.zeros((side, side), np.float32)
    edges, count = np.empty((side * side, 6), np.float32), 0
    for y in range(side - 1):
        for x in range(side - 1):
            for axis in range(2):
                u, v = x + 1 - axis, y + axis
                here, there = depth[y, x], depth[v, u]
                is_outline = (here > 0) != (there > 0)
                if is_outline:
                    weight = 1.0
                elif here == 0 or face_at[y, x] == face_at[v, u]:
                    continue
                else:
                    weight = _break(slopes[y, x], slopes[v, u], there - here, axis)
                if weight > max(strength[y, x], 0.2):
                    count += strength[y, x] == 0
                    strength[y, x] = weight
                    edge = edges[count - 1]
                    edge[X], edge[Y], edge[WEIGHT] = (x + u) / 2, (y + v) / 2, weight
                    edge[DEPTH], edge[IS_OUTLINE] = max(here, there), is_outline
    return _orient(edges[:count].copy(), strength)


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _slope(points: NDArray[np.float64], a: int, b: int, c: int) -> tuple[float, float]:
    ux, uy, uz = (
        points[b, 0] - points[a, 0],
        points[b, 1] - points[a, 1],
        points[b, 2] - points[a, 2],
    )
    vx, vy, vz = (
        points[c, 0] - points[a, 0],
        points[c, 1] - points[a, 1],
        points[c, 2] - points[a, 2],
    )
    area = ux * vy - uy * vx
    return (uz * vy - vz * uy) / area, (vz * ux - uz * vx) / area


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _break(first: Floats, second: Floats, rise: float, axis: int) -> float:
    """Return from 0 to 1 how sharply the surface folds or jumps between two pixels."""
    lengths = (1 + first[0] ** 2 + first[1] ** 2) * (1 + second[0] ** 2 + second[1] ** 2)
    cosine = (1 + first[0] * second[0] + first[1] * second[1]) / np.sqrt(lengths)
    jump = max(rise - max(first[axis], second[axis]), min(first[axis], second[axis]) - rise)
    crease = (_CREASE_COSINES[0] - cosine) / (_CREASE_COSINES[0] - _CREASE_COSINES[1])
    return min(max(crease, (jump - _STEP_PX[0]) / (_STEP_PX[1] - _STEP_PX[0])), 1.0)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _orient(edges: Floats, strength: Floats) -> Floats:
    """Take each normal from the spread of the edge pixels nearby; weigh it by their coherence."""
    side = len(strength)
    for edge in edges:
        column, row = int(edge[X]), int(edge[Y])
        total = sx = sy = difference = product = spread = 0.0
        for y in range(max(row - 2, 0), min(row + 3, side)):
            for x in range(max(column - 2, 0), min(column + 3, side)):
                weight, dx, dy = strength[y, x], x - column, y - row
                total, sx, sy = total + weight, sx + weight * dx, sy + weight * dy
                difference += weight * (dy * dy - dx * dx)
                product -= weight * 2 * dx * dy
                spread += weight * (dx * dx + dy * dy)
        difference -= (sy * sy - sx * sx) / total
        product += 2 * sx * sy / total
        spread -= (sx * sx + sy * sy) / total
        edge[ANGLE] = np.arctan2(product, difference) / 2
        edge[WEIGHT] *= np.hypot(difference, product) / (spread + 0.5)
    return edges
