"""SIFT's detector (Lowe 2004): extrema of the difference of Gaussians, refined to subpixels."""

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.photos.small_systems import solve_symmetric

SIGMA = 1.4
"""The blur of each octave's first layer, in its own pixels."""
LAYERS = 3
"""The blur doubles over this many layers."""

_MIN_CONTRAST = 1.7
"""In grey levels."""
_MAX_TRACE_RATIO = (10 + 1) ** 2 / 10
"""The squared trace over the determinant, where one curvature is ten times the other."""
_BORDER = 5
_MAX_STEPS = 5

Octave = NDArray[np.float32]
"""Shape (LAYERS + 3, height, width)."""


def gaussian_pyramid(grey: NDArray[np.uint8]) -> list[Octave]:
    """The first octave has twice the picture's size, and each further one half the last's."""
    sigmas = SIGMA * 2 ** (np.arange(LAYERS + 3) / LAYERS)
    # A picture is taken to have a blur of half a pixel, which doubling makes one.
    increments = np.sqrt(np.diff(sigmas**2, prepend=1))
    base = cv2.resize(grey.astype(np.float32), None, fx=2, fy=2)
    octaves: list[Octave] = []
    while min(base.shape) > 2 * _BORDER + 2:
        octave = np.empty((LAYERS + 3, *base.shape), np.float32)
        for layer, sigma in enumerate(increments):
            if octaves and not layer:
                octave[0] = base
            else:
                side = 2 * round(3 * sigma) + 1
                source = octave[layer - 1] if layer else base
                cv2.GaussianBlur(source, (side, side), sigma, octave[layer])
        octaves.append(octave)
        base = octave[LAYERS, ::2, ::2]
    return octaves


def find_extrema(octave: Octave) -> NDArray[np.float32]:
    """Return shape (n, 4): x, y, fractional layer and contrast."""
    found = np.empty((octave[0].size // 8, 4), np.float32)
    rows = np.empty((LAYERS + 2, 3, octave.shape[2]), np.float32)
    found = found[: _scan(octave, rows, np.zeros(octave.shape[2], np.uint8), found)]
    # Two starting points can converge to one extremum.
    return found[np.unique(found[:, :2].copy().view(np.int64), return_index=True)[1]]


@njit(cache=True, nogil=True, fastmath=True)
def _scan(octave: Octave, rows: NDArray, marks: NDArray, found: NDArray) -> int:
    """`rows` holds the last three rows of each difference, so that none is stored whole."""
    _, height, width = octave.shape
    count = 0
    for y in range(_BORDER - 1, height - _BORDER + 1):
        for layer in range(LAYERS + 2):
            finer, coarser, row = octave[layer, y], octave[layer + 1, y], rows[layer, y % 3]
            for x in range(width):
                row[x] = coarser[x] - finer[x]
        if y <= _BORDER:
            continue
        for layer in range(1, LAYERS + 1):
            _mark(rows[layer, (y - 2) % 3], rows[layer, (y - 1) % 3], rows[layer, y % 3], marks)
            for x in range(_BORDER, width - _BORDER):
                if marks[x - 1] and count < len(found) and _beats_layers(rows, layer, y - 1, x):
                    count += _refine(octave, layer, y - 1, x, found[count])
    return count


@njit(cache=True, nogil=True, fastmath=True)
def _mark(above: NDArray, row: NDArray, below: NDArray, marks: NDArray) -> None:
    """Set `marks[x]` if `row[x + 1]` is an extremum within its layer. This loop is vectorised."""
    floor = np.float32(0.8 * _MIN_CONTRAST)
    for x in range(len(row) - 2):
        a, b, c, d, e = above[x], above[x + 1], above[x + 2], row[x], row[x + 2]
        f, g, h, value = below[x], below[x + 1], below[x + 2], row[x + 1]
        high, low = max(a, b, c, d, e, f, g, h, floor), min(a, b, c, d, e, f, g, h, -floor)
        marks[x] = (value >= high) | (value <= low)


@njit(cache=True, nogil=True, fastmath=True)
def _beats_layers(rows: NDArray, layer: int, y: int, x: int) -> bool:
    value = rows[layer, y % 3, x]
    for other in range(layer - 1, layer + 2, 2):
        for row in range(3):
            for column in range(x - 1, x + 2):
                if (rows[other, row, column] - value) * value > 0:
                    return False
    return True


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _refine(octave: Octave, s: int, y: int, x: int, out: NDArray) -> bool:
    """Move to the extremum of a quadratic fit. Reject it if it is faint or lies on an edge."""
    for _ in range(_MAX_STEPS):
        value = _difference(octave, s, y, x)
        left, right = _difference(octave, s, y, x - 1), _difference(octave, s, y, x + 1)
        up, down = _difference(octave, s, y - 1, x), _difference(octave, s, y + 1, x)
        finer, coarser = _difference(octave, s - 1, y, x), _difference(octave, s + 1, y, x)
        gx, gy, gs = (right - left) / 2, (down - up) / 2, (coarser - finer) / 2
        xx, yy, ss = left + right - 2 * value, up + down - 2 * value, finer + coarser - 2 * value
        xy = xs = ys = 0.0
        for i in range(-1, 2, 2):
            for j in range(-1, 2, 2):
                xy += i * j * _difference(octave, s, y + i, x + j) / 4
                xs += i * j * _difference(octave, s + i, y, x + j) / 4
                ys += i * j * _difference(octave, s + i, y + j, x) / 4
        dx, dy, ds = solve_symmetric((xx, xy, xs, yy, ys, ss, -gx, -gy, -gs))
        if max(abs(dx), abs(dy), abs(ds)) < 0.5:
            contrast = abs(value + (gx * dx + gy * dy + gs * ds) / 2)
            out[0], out[1], out[2], out[3] = x + dx, y + dy, s + ds, contrast
            is_corner = (xx + yy) ** 2 < _MAX_TRACE_RATIO * (xx * yy - xy * xy)
            return contrast >= _MIN_CONTRAST and is_corner
        x, y, s = x + round(dx), y + round(dy), s + round(ds)
        if min(x, y, octave.shape[2] - 1 - x, octave.shape[1] - 1 - y) < _BORDER:
            return False
        if not 1 <= s <= LAYERS:
            return False
    return False


@njit(cache=True, nogil=True)
def _difference(octave: Octave, layer: int, y: int, x: int) -> float:
    return np.float64(octave[layer + 1, y, x] - octave[layer, y, x])
