"""Silhouette-based pose refinement: fit a perspective camera so that a model fills a mask.

A pose maps a point p of the unit ball to the pixel `shift + scale * q[:2] / (1 + w * q[2])`, where
q = cam_from_model p and w is the camera's inverse distance. Iteratively reweighted Gauss-Newton
steps minimise a two-way chamfer distance: from model points outside the mask to the mask, and from
each point of the mask's contour to the nearest model point, mostly along the contour's normal.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.meshes.silhouette.contour_points import UNIT

Floats = NDArray[np.float32]

POSE_SIZE = 13
"""A pose holds cam_from_model by rows, the scale, the shift in x and y, and inverse distance."""
MASK_POINTS = 128
_SCALE, _X, _Y, _INVERSE_DISTANCE = 9, 10, 11, 12
_MARGIN = 8
_INITIAL_INVERSE_DISTANCE, _MAX_INVERSE_DISTANCE = 0.25, 0.6
_HUBER_SCALE = np.float32(0.01)
"""The pseudo-Huber loss is quadratic below this share of the mask's size, and linear above it."""
_OUTSIDE_WEIGHT = np.float32(3)
_ALONG_WEIGHT = np.float32(0.3)
_DAMPING = np.float32(0.01)
_OVER_RELAXATION = np.float32(1.2)
"""Reweighted steps fall short, so each is lengthened."""
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Target(NamedTuple):
    """A mask prepared for fitting, cropped to its bounding box and a margin."""

    outside: Floats
    """Shape (height, width): the distance to the nearest pixel of the mask."""
    contour: Floats
    """Shape (points, 4): x, y and the normal. The first 2^n points are evenly spread."""
    size: float
    """The contour's radius of gyration, the unit of errors."""
    origin: tuple[int, int]
    """Where the top left pixel of `outside` lies in the mask."""


def make_target(mask: NDArray[np.bool_]) -> Target:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    padded = np.zeros((height + 2 * _MARGIN, width + 2 * _MARGIN), np.uint8)
    padded[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = mask[y : y + height, x : x + width]
    contours, _ = cv2.findContours(padded, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    longest = max(map(len, contours))
    loops = [loop[:, 0] for loop in contours if len(loop) >= longest / 40]
    contour = _sample_contour(np.concatenate(loops), np.cumsum([0, *map(len, loops)]))
    outside = np.asarray(cv2.distanceTransform(1 - padded, cv2.DIST_L2, 3), np.float32)
    size = float(np.sqrt(contour[:, :2].var(axis=0).sum())) + 1
    return Target(outside, contour, size, (x - _MARGIN, y - _MARGIN))


@njit(cache=True, nogil=True)
def _sample_contour(points: NDArray[np.int32], bounds: NDArray[np.int64]) -> Floats:
    contour = np.empty((MASK_POINTS, 4), np.float32)
    for sample in range(MASK_POINTS):
        share = 0.0
        for bit in range(7):
            share += (sample >> bit & 1) / (2 << bit)
        at, loop = int(share * len(points)), 0
        while bounds[loop + 1] <= at:
            loop += 1
        start, length = bounds[loop], bounds[loop + 1] - bounds[loop]
        before = points[start + (at - start - 3) % length]
        after = points[start + (at - start + 3) % length]
        nx, ny = float(before[1] - after[1]), float(after[0] - before[0])
        if nx == 0 and ny == 0:  # The tip of a line.
            nx, ny = points[at, 0] - before[0] + 1e-3, float(points[at, 1] - before[1])
        norm = np.sqrt(nx * nx + ny * ny)
        nx, ny = nx / norm, ny / norm
        contour[sample, 0], contour[sample, 1] = points[at, 0] + 0.4 * nx, points[at, 1] + 0.4 * ny
        contour[sample, 2], contour[sample, 3] = nx, ny
    return contour


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def refine(
    outside: Floats,
    contour: Floats,
    size: float,
    model_points: NDArray[np.int8],
    poses: Floats,
    steps: int,
) -> Floats:
    """Improve poses (n, POSE) in place, and return their errors (n,) as shares of `size`.

    `model_points` has shape (n, 3, points). A pose whose scale is 0 starts from the bounding boxes.
    """
    errors, unit = np.full(len(poses), 1e30, np.float32), np.float32(size)
    max_terms = model_points.shape[2] + len(contour) + 1
    projected, trial = (
        np.empty((5, model_points.shape[2]), np.float32),
        np.empty(POSE_SIZE, np.float32),
    )
    # A term is a model point, with the direction, the length and the weight of its residual.
    points, terms = np.empty(max_terms, np.uint32), np.empty((4, max_terms), np.float32)
    rows, system = np.empty((11, max_terms), np.float32), np.empty((7, 8), np.float32)
    for i in range(len(poses)):
        for j in range(POSE_SIZE):
            trial[j] = poses[i, j]
        if trial[_SCALE] == 0:
            _align_boxes(model_points[i], trial, outside.shape, projected)
        for step in range(steps + 1):
            project(model_points[i], trial, projected)
            count, outside_error = _outside_terms(outside, unit, projected, points, terms)
            error = (
                outside_error + _contour_terms(contour, unit, projected, points, terms, count)
            ) / unit
            if error < errors[i]:
                errors[i] = error
                for j in range(POSE_SIZE):
                    poses[i, j] = trial[j]
            if step < steps:
                _jacobian(points[: count + len(contour)], terms, projected, trial, unit, rows)
                _solve(rows, count + len(contour), system)
                _update_pose(system, trial, unit)
    return errors


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def gauss_newton_step(
    points: NDArray[np.uint32], terms: Floats, projected: Floats, pose: Floats, size: np.float32
) -> None:
    """Improve one pose in place, for residuals that the caller measured after `project`.

    `terms` has shape (4, points): each residual's direction in x and y, length and weight.
    """
    rows, system = np.empty((11, len(points)), np.float32), np.empty((7, 8), np.float32)
    _jacobian(points, terms, projected, pose, size, rows)
    _solve(rows, len(points), system)
    _update_pose(system, pose, size)


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def project(model: NDArray, pose: Floats, projected: Floats) -> None:
    """Write each point's pixel, then its camera coordinates."""
    unit = np.float32(1 / UNIT)
    for axis in range(3):
        a, b, c = pose[3 * axis] * unit, pose[3 * axis + 1] * unit, pose[3 * axis + 2] * unit
        for i in range(projected.shape[1]):
            x, y, z = np.float32(model[0, i]), np.float32(model[1, i]), np.float32(model[2, i])
            projected[2 + axis, i] = a * x + b * y + c * z
    scale, inverse_distance, left, top = pose[_SCALE], pose[_INVERSE_DISTANCE], pose[_X], pose[_Y]
    for i in range(projected.shape[1]):
        zoom = scale / (_ONE + inverse_distance * projected[4, i])
        projected[0, i], projected[1, i] = (
            left + zoom * projected[2, i],
            top + zoom * projected[3, i],
        )


@njit(cache=True, fastmath=True, error_model="numpy")
def _align_boxes(
    model: NDArray[np.int8], pose: Floats, shape: tuple[int, int], projected: Floats
) -> None:
    pose[_SCALE], pose[_X], pose[_Y], pose[_INVERSE_DISTANCE] = (
        2**20,
        0,
        0,
        _INITIAL_INVERSE_DISTANCE,
    )
    project(model, pose, projected)
    left = top = np.int32(2**30)
    right = bottom = np.int32(-(2**30))
    for i in range(projected.shape[1]):
        x, y = np.int32(projected[0, i]), np.int32(projected[1, i])
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    scale = (shape[0] + shape[1] - 4 * _MARGIN) / (right - left + bottom - top + 2**13)
    pose[_SCALE] *= scale
    pose[_X] = (shape[1] - 1 - scale * (left + right)) / 2
    pose[_Y] = (shape[0] - 1 - scale * (top + bottom)) / 2


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _outside_terms(
    outside: Floats, size: np.float32, projected: Floats, points: NDArray[np.uint32], terms: Floats
) -> tuple[int, np.float32]:
    """Write a term for each model point outside the mask; return their number and error."""
    right, bottom = np.float32(outside.shape[1] - 1.01), np.float32(outside.shape[0] - 1.01)
    width, flat, count = np.int32(outside.shape[1]), outside.reshape(-1), np.uint64(0)
    for i in range(projected.shape[1]):
        x, y = min(max(projected[0, i], _ZERO), right), min(max(projected[1, i], _ZERO), bottom)
        points[i] = np.int32(y + _HALF) * width + np.int32(x + _HALF)
    for i in range(projected.shape[1]):
        out = flat[points[i]] > 0
        points[count] = i
        count += np.uint64(out)
    for term in range(int(count)):
        u, v = projected[0, points[term]], projected[1, points[term]]
        x, y = min(max(u, _ZERO), right), min(max(v, _ZERO), bottom)
        row, column = np.int32(y), np.int32(x)
        fx, fy, at = x - np.float32(column), y - np.float32(row), row * width + column
        a, b = flat[np.uint64(at)], flat[np.uint64(at + 1)]
        c, d = flat[np.uint64(at + width)], flat[np.uint64(at + width + 1)]
        twist = a - b - c + d
        terms[0, term], terms[1, term] = b - a + twist * fy, c - a + twist * fx
        terms[2, term] = a + (b - a) * fx + terms[1, term] * fy + abs(u - x) + abs(v - y)
    total, delta, share = (
        _ZERO,
        _HUBER_SCALE * size,
        _OUTSIDE_WEIGHT / np.float32(projected.shape[1]),
    )
    for term in range(int(count)):
        residual = terms[2, term] = max(terms[2, term] - _HALF, _ZERO)
        root = np.sqrt(residual * residual + delta * delta)
        total += root - delta
        terms[3, term] = share / root
    return int(count), total * share


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _contour_terms(
    contour: Floats,
    size: np.float32,
    projected: Floats,
    points: NDArray[np.uint32],
    terms: Floats,
    first: int,
) -> np.float32:
    """Write a term for each point of the contour, after `first` others; return their error."""
    total, delta, share = _ZERO, _HUBER_SCALE * size, np.float32(1 / len(contour))
    for point in range(len(contour)):
        x, y, nx, ny = contour[point, 0], contour[point, 1], contour[point, 2], contour[point, 3]
        tx, ty = _ALONG_WEIGHT * ny, -_ALONG_WEIGHT * nx
        n0, t0, least = nx * x + ny * y, tx * x + ty * y, np.int32(2**31 - 1)
        # Keys pack the squared distance above the index, so argmin becomes a vectorised min.
        for i in range(projected.shape[1]):
            p, q = (
                nx * projected[0, i] + ny * projected[1, i] - n0,
                tx * projected[0, i] + ty * projected[1, i] - t0,
            )
            bits = np.float32(p * p + q * q).view(np.int32)
            least = min(least, np.int32(bits & ~1023 | i))
        nearest, term = np.uint32(least & 1023), np.uint64(first + point)
        root = np.sqrt(np.int32(least).view(np.float32) + delta * delta)
        total += root - delta
        points[term], terms[0, term], terms[1, term], terms[3, term] = nearest, nx, ny, share / root
        terms[2, term] = nx * projected[0, nearest] + ny * projected[1, nearest] - n0
    return total * share


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _jacobian(
    points: NDArray[np.uint32],
    terms: Floats,
    projected: Floats,
    pose: Floats,
    size: np.float32,
    rows: Floats,
) -> None:
    """Write the weighted Jacobian (rotation, scale, shift, inverse distance) and the residuals."""
    scale, inverse_distance = pose[_SCALE], pose[_INVERSE_DISTANCE]
    for term in range(len(points)):
        for axis in range(3):
            rows[8 + axis, term] = projected[2 + axis, points[term]]
    # Several short loops, because one that wrote every row would not be vectorised.
    for term in range(len(points)):
        weight = np.sqrt(terms[3, term] / size)
        rows[4, term], rows[5, term] = weight * terms[0, term], weight * terms[1, term]
        rows[7, term] = weight * terms[2, term]
    for term in range(len(points)):
        x, y, z = rows[8, term], rows[9, term], rows[10, term]
        shrink = _ONE / (_ONE + inverse_distance * z)
        gx, gy = scale * shrink * rows[4, term], scale * shrink * rows[5, term]
        zoom = gx * x + gy * y
        gz = -zoom * shrink * inverse_distance
        rows[0, term], rows[1, term] = y * gz - z * gy, z * gx - x * gz
        rows[2, term], rows[3, term], rows[6, term] = x * gy - y * gx, zoom, -zoom * shrink * z
    for term in range(len(points)):
        rows[4, term] *= size
        rows[5, term] *= size


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _solve(rows: Floats, count: int, system: Floats) -> None:
    """Form the damped normal equations, and diagonalise them by Gauss-Jordan elimination."""
    for j in range(7):
        for k in range(j, 8):
            total = _DAMPING if j == k else _ZERO
            for term in range(count):
                total += rows[j, term] * rows[k, term]
            system[j, k] = total
        for k in range(j):
            system[j, k] = system[k, j]
    for j in range(7):
        pivot = _ONE / system[j, j]
        for other in range(7):
            if other != j:
                factor = system[other, j] * pivot
                for k in range(j, 8):
                    system[other, k] -= factor * system[j, k]


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _update_pose(system: Floats, pose: Floats, size: np.float32) -> None:
    for j in range(7):
        system[j, 7] = min(max(-_OVER_RELAXATION * system[j, 7] / system[j, j], -0.3), 0.3)
    # Cayley's formula, which is a true rotation for any step.
    a, b, c = system[0, 7] / 2, system[1, 7] / 2, system[2, 7] / 2
    gain = 2 / (1 + a * a + b * b + c * c)
    for axis in range(3):
        x, y, z = pose[axis], pose[3 + axis], pose[6 + axis]
        p, q, r = b * z - c * y, c * x - a * z, a * y - b * x
        pose[axis] += gain * (p + b * r - c * q)
        pose[3 + axis] += gain * (q + c * p - a * r)
        pose[6 + axis] += gain * (r + a * q - b * p)
    pose[_SCALE] *= 1 + system[3, 7]
    pose[_X] += size * system[4, 7]
    pose[_Y] += size * system[5, 7]
    pose[_INVERSE_DISTANCE] = min(
        max(pose[_INVERSE_DISTANCE] + system[6, 7], 0), _MAX_INVERSE_DISTANCE
    )
