"""Initial poses for fitting: the view, in-plane rotation and mirroring that best match a mask.

The phases of complex Zernike moments, which the paper discards, give the in-plane rotation. The
moments here are the half-whitened ones of `both_moments`.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.viewpoints import VIEWS, view_rotations
from veduta_workers.meshes.silhouette.zernike import ORDERS, REPETITIONS

POSES_PER_PAIR = 12
_ORDER = 8
"""Higher orders change too quickly between neighbouring views to help."""
_KEPT = np.flatnonzero((ORDERS >= 2) & (ORDERS <= _ORDER))
_COUNT = len(_KEPT)
_HARMONICS = REPETITIONS[_KEPT]
_ANGLES = 64
_PHASES = np.outer(np.arange(_ORDER + 1), np.arange(_ANGLES) * 2 * np.pi / _ANGLES)
_COSINES, _SINES = np.cos(_PHASES).astype(np.float32), np.sin(_PHASES).astype(np.float32)
_VIEWS_TRIED = 16


def pack_moments(moments: NDArray[np.complex128]) -> tuple[NDArray[np.int8], float]:
    """Quantise the low orders of moments (views, 49): int8 (23, 2, views), and the step."""
    parts = _real_and_imaginary(moments).transpose(1, 2, 0)
    step = float(np.abs(parts).max()) / 127 + 1e-12
    return np.rint(parts / step).astype(np.int8, order="C"), step


def query_moments(moments: NDArray[np.complex128]) -> NDArray[np.float32]:
    """Return the low orders of masks' moments (masks, 49), shape (masks, 23, 2)."""
    return _real_and_imaginary(moments).astype(np.float32)


def find_initial_poses(
    moments: NDArray[np.float32],
    packed: NDArray[np.int8],
    steps: NDArray[np.float32],
    rows: NDArray[np.int64],
    masks: NDArray[np.int64],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return ascending distances (pairs, 12) and their `cam_from_model` (pairs, 12, 3, 3).

    Pair i is the model `rows[i]` of `packed` and `steps`, and the mask `masks[i]` of `moments`.
    """
    return _find(moments, packed, steps, rows, masks, view_rotations())


def _real_and_imaginary(moments: NDArray[np.complex128]) -> NDArray[np.float64]:
    low = moments[:, _KEPT]
    return np.stack([low.real, low.imag], axis=-1)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _find(
    queries: NDArray[np.float32],
    packed: NDArray[np.int8],
    steps: NDArray[np.float32],
    rows: NDArray[np.int64],
    masks: NDArray[np.int64],
    rotations: NDArray[np.float32],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    distances = np.full((len(rows), POSES_PER_PAIR), 1e30, np.float32)
    poses = np.empty((len(rows), POSES_PER_PAIR, 3, 3), np.float32)
    bounds, keys = np.empty(VIEWS, np.float32), np.empty(VIEWS, np.int32)
    sums, correlation = np.empty((4, _ORDER + 1), np.float32), np.empty((2, _ANGLES), np.float32)
    query, chosen = np.empty((_COUNT, 2), np.float32), np.zeros(POSES_PER_PAIR, np.int64)
    for pair in range(len(rows)):
        model, step, best = packed[rows[pair]], steps[rows[pair]], distances[pair]
        for moment in range(_COUNT):
            for part in range(2):
                query[moment, part] = queries[masks[pair], moment, part] / step
        _lower_bounds(query, model, bounds, keys)
        for _ in range(_VIEWS_TRIED):
            view = _pop_min(keys)
            if bounds[view] >= best[-1]:
                break
            lengths = _correlate(query, model, view, sums, correlation)
            for mirrored in range(2):
                angle = _argmax(correlation[mirrored], lengths)
                square = max(lengths - 2 * correlation[mirrored, angle], 0)
                _insert(best, chosen, square, (view * 2 + mirrored) * _ANGLES + angle)
        for start in range(POSES_PER_PAIR):
            best[start] = np.sqrt(best[start]) * step
            _rotation(rotations, chosen[start], poses[pair, start])
    return distances, poses


@njit(cache=True, fastmath=True, inline="always")
def _lower_bounds(
    query: NDArray[np.float32],
    model: NDArray[np.int8],
    bounds: NDArray[np.float32],
    keys: NDArray[np.int32],
) -> None:
    """Write each view's squared distance by magnitudes: a lower bound over all rotations."""
    bounds[:] = 0
    for moment in range(_COUNT):
        wanted = np.sqrt(query[moment, 0] ** 2 + query[moment, 1] ** 2)
        for view in range(VIEWS):
            real, imaginary = np.float32(model[moment, 0, view]), np.float32(model[moment, 1, view])
            gap = np.sqrt(real * real + imaginary * imaginary) - wanted
            bounds[view] += gap * gap
    for view in range(VIEWS):
        keys[view] = np.int32(min(bounds[view], np.float32(2**22))) << 8 | view


@njit(cache=True, inline="always")
def _pop_min(keys: NDArray[np.int32]) -> int:
    """Remove the smallest key and return its index, which is packed into its low bits."""
    least = np.int32(2**31 - 1)
    for view in range(VIEWS):
        least = min(least, keys[view])
    keys[least & 255] = 2**31 - 1
    return int(least & 255)


@njit(cache=True, fastmath=True, inline="always")
def _correlate(
    query: NDArray[np.float32],
    model: NDArray[np.int8],
    view: int,
    sums: NDArray[np.float32],
    correlation: NDArray[np.float32],
) -> np.float32:
    """Write the inner product at each angle, plain and mirrored; return the squared norms' sum."""
    sums[:] = 0
    correlation[:] = 0
    lengths = np.float32(0)
    for moment in range(_COUNT):
        a, b, m = query[moment, 0], query[moment, 1], _HARMONICS[moment]
        c, d = np.float32(model[moment, 0, view]), np.float32(model[moment, 1, view])
        lengths += a * a + b * b + c * c + d * d
        sums[0, m] += a * c + b * d
        sums[1, m] += a * d - b * c
        sums[2, m] += a * c - b * d
        sums[3, m] -= a * d + b * c
    for mirrored in range(2):
        for m in range(_ORDER + 1):
            even, odd = sums[2 * mirrored, m], sums[2 * mirrored + 1, m]
            for angle in range(_ANGLES):
                correlation[mirrored, angle] += even * _COSINES[m, angle] + odd * _SINES[m, angle]
    return lengths


@njit(cache=True, fastmath=True, inline="always", error_model="numpy")
def _argmax(correlation: NDArray[np.float32], limit: np.float32) -> int:
    scale, largest = np.float32(2**24) / np.float32(limit + 1), np.int32(-(2**31))
    for angle in range(_ANGLES):
        largest = max(largest, np.int32(np.int32(correlation[angle] * scale) << 6 | angle))
    return int(largest & 63)


@njit(cache=True, inline="always")
def _insert(best: NDArray[np.float32], chosen: NDArray[np.int64], value: float, code: int) -> None:
    if value < best[-1]:
        place = POSES_PER_PAIR - 1
        while place and value < best[place - 1]:
            best[place], chosen[place] = best[place - 1], chosen[place - 1]
            place -= 1
        best[place], chosen[place] = value, code


@njit(cache=True, inline="always")
def _rotation(rotations: NDArray[np.float32], code: int, out: NDArray[np.float32]) -> None:
    """Decode a view, mirroring and angle. A mirrored view is the one from the opposite side."""
    view, side, angle = code // (2 * _ANGLES), 1 - 2 * (code // _ANGLES % 2), code % _ANGLES
    cosine, sine = _COSINES[1, angle], _SINES[1, angle]
    for axis in range(3):
        right, down = rotations[view, 0, axis], side * rotations[view, 1, axis]
        out[0, axis], out[1, axis] = cosine * right - sine * down, sine * right + cosine * down
        out[2, axis] = side * rotations[view, 2, axis]
