"""Zernike moments of binary images, from the runs of pixels in their rows.

A Zernike polynomial of order n is a polynomial of degree n in x and y, so all 49 moments are one
fixed linear map of the 91 sums of x^p y^q. A run adds to those through a table of prefix sums, and
no pixel is visited.
"""

from functools import cache
from math import comb, factorial

import numpy as np
from numba import njit
from numpy.typing import NDArray

MAX_ORDER = 12
ORDERS, REPETITIONS = np.array(
    [(n, m) for n in range(MAX_ORDER + 1) for m in range(n % 2, n + 1, 2)]
).T
MOMENTS = len(ORDERS)
_POWERS = MAX_ORDER + 1
_VARIANCE_FLOOR = 0.01
"""Added to each variance, as a share of both, so that a line is not stretched without end."""


def zernike_moments(masks: NDArray[np.bool_]) -> NDArray[np.complex128]:
    """Return the moments (images, 49) of masks (images, height, width), by order and repetition.

    Each mask is centred on its centroid, scaled so that its farthest pixel meets the unit circle,
    and given unit mass. Rotating it by t, from x (right) towards y (down), multiplies a moment of
    repetition m by exp(-imt), and mirroring y conjugates it: magnitudes change with neither.
    """
    return both_moments(masks)[0]


def both_moments(masks: NDArray[np.bool_]) -> NDArray[np.complex128]:
    """Return `zernike_moments` of the masks, then of the half-whitened masks: (2, images, 49).

    Half-whitening is the affine stretch that undoes half of a mask's elongation. Neighbouring
    views differ mostly by foreshortening, so their half-whitened moments are more alike.
    """
    count, height, width = masks.shape
    if width % 64:
        masks = np.pad(masks, ((0, 0), (0, 0), (0, -width % 64)))
    words = np.packbits(masks, bitorder="little").view("<u8").reshape(count, height, -1)
    sums, angles = _power_sums(words)
    moments = (sums.reshape(2 * count, -1) @ _from_power_sums()).view(np.complex128)
    moments[count:] *= np.exp(-1j * np.outer(angles, np.arange(_POWERS)))[:, REPETITIONS]
    return moments.reshape(2, count, MOMENTS)


@cache
def _from_power_sums() -> NDArray[np.float64]:
    """Return the map from sums of y^q x^p to real and imaginary parts, shape (169, 98)."""
    terms = np.zeros((_POWERS, _POWERS, MOMENTS), np.complex128)
    for moment, (n, m) in enumerate(zip(ORDERS.tolist(), REPETITIONS.tolist(), strict=True)):
        for s in range((n - m) // 2 + 1):
            # This term of the radial polynomial, times exp(-imθ), is (x² + y²)^k (x - iy)^m.
            k = (n - m) // 2 - s
            radial = (-1) ** s * factorial(n - s) / (factorial(s) * factorial(k + m) * factorial(k))
            for i, j in np.ndindex(k + 1, m + 1):
                q = 2 * i + j
                factor = radial * comb(k, i) * comb(m, j) * (-1j) ** j
                terms[q, 2 * k + m - q, moment] += factor * (n + 1) / np.pi
    return terms.reshape(-1, MOMENTS).view(np.float64)


@njit(cache=True, nogil=True, error_model="numpy")
def _power_sums(words: NDArray[np.uint64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the mean of y^q x^p over each bit-packed image, plain and half-whitened.

    The shape is (2, images, 13, 13). The half-whitened images have yet to be rotated by the angles.
    """
    width = 64 * words.shape[2]
    sums, angles = np.zeros((2, len(words), _POWERS, _POWERS)), np.zeros(len(words))
    runs = np.empty((words.shape[1] * (width // 2 + 1), 3), np.int32)
    prefix = np.zeros((width + 1, _POWERS))
    for image in range(len(words)):
        count = _find_runs(words[image], runs)
        if count:
            x0, y0, radius = _sum_runs(runs[:count], prefix, sums[0, image])
            a, b, d, angles[image] = _half_whitening(sums[0, image])
            reach = _max_radius(runs[:count], x0, y0, a, b, d) / radius
            _shear(sums[0, image], a / reach, b / reach, d / reach, sums[1, image])
    return sums, angles


# Multiplying this De Bruijn sequence by a single bit leaves a distinct number in its top six bits.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_BIT_NUMBERS = np.argsort((_DE_BRUIJN << np.arange(64, dtype=np.uint64)) >> np.uint64(58))


@njit(cache=True)
def _find_runs(words: NDArray[np.uint64], runs: NDArray[np.int32]) -> int:
    """Write each run's row, first column and the column after its last; return their number."""
    one, ends = np.uint64(1), 0
    for row in range(words.shape[0]):
        carry = np.uint64(0)
        for index in range(words.shape[1] + 1):
            word = words[row, index] if index < words.shape[1] else np.uint64(0)
            changes = word ^ (word << one | carry)
            carry = word >> np.uint64(63)
            while changes:
                lowest = changes & ~(changes - one)
                column = 64 * index + _BIT_NUMBERS[(lowest * _DE_BRUIJN) >> np.uint64(58)]
                runs[ends >> 1, 0], runs[ends >> 1, 1 + (ends & 1)] = row, column
                changes ^= lowest
                ends += 1
    return ends // 2


@njit(cache=True, error_model="numpy", fastmath=True)
def _sum_runs(
    runs: NDArray[np.int32], prefix: NDArray[np.float64], sums: NDArray[np.float64]
) -> tuple[float, float, float]:
    """Write the sums over the unit disc, and return the disc's centre and radius in pixels."""
    area, x0, y0 = _centroid(runs)
    radius = _max_radius(runs, x0, y0, 1.0, 0.0, 1.0)
    for column in range(len(prefix) - 1):
        x, power = (column - x0) / radius, 1.0
        x = x if abs(x) < 1.001 else 0.0  # Powers outside the disc would swamp the prefix sums.
        for p in range(_POWERS):
            prefix[column + 1, p] = prefix[column, p] + power
            power *= x
    across = np.zeros(_POWERS)
    for run in range(len(runs)):
        row, start, stop = runs[run, 0], np.uint32(runs[run, 1]), np.uint32(runs[run, 2])
        for p in range(_POWERS):
            across[p] += prefix[stop, p] - prefix[start, p]
        if run + 1 == len(runs) or runs[run + 1, 0] != row:
            y, power = (row - y0) / radius, 1 / area
            for q in range(_POWERS):
                for p in range(_POWERS - q):
                    sums[q, p] += power * across[p]
                power *= y
            across[:] = 0
    return x0, y0, radius


@njit(cache=True, error_model="numpy", fastmath=True)
def _centroid(runs: NDArray[np.int32]) -> tuple[float, float, float]:
    """Return the area and the centroid."""
    area = x = y = 0.0
    for run in range(len(runs)):
        length = runs[run, 2] - runs[run, 1]
        area += length
        x += length * (runs[run, 1] + runs[run, 2] - 1) / 2
        y += length * runs[run, 0]
    return area, x / area, y / area


@njit(cache=True, error_model="numpy", fastmath=True)
def _max_radius(
    runs: NDArray[np.int32], x0: float, y0: float, a: float, b: float, d: float
) -> float:
    """Return the distance to the farthest pixel's edge, with (x, y) moved to (ax + by, dy)."""
    reach = 0.0
    for run in range(len(runs)):
        y = runs[run, 0] - y0
        across = max(a * (x0 - runs[run, 1]) - b * y, a * (runs[run, 2] - 1 - x0) + b * y)
        reach = max(reach, across**2 + (d * y) ** 2)
    return np.sqrt(reach) + 0.5


@njit(cache=True, error_model="numpy")
def _half_whitening(sums: NDArray[np.float64]) -> tuple[float, float, float, float]:
    """Return the covariance to the power -1/4, as a shear (ax + by, dy) and a rotation."""
    xx, xy, yy = sums[0, 2], sums[1, 1], sums[2, 0]
    floor = _VARIANCE_FLOOR * (xx + yy) + 1e-12
    xx, yy = xx + floor, yy + floor
    for _ in range(2):
        # Up to a factor, the root of a 2 x 2 matrix is itself plus the root of its determinant.
        root = np.sqrt(xx * yy - xy * xy)
        xx, yy = xx + root, yy + root
    unit = np.sqrt(xx * yy - xy * xy)
    a = np.hypot(yy, xy) / unit
    return a, -xy * (xx + yy) / unit**2 / a, 1 / a, np.arctan2(-xy, yy)


@njit(cache=True, fastmath=True)
def _shear(
    sums: NDArray[np.float64], a: float, b: float, d: float, out: NDArray[np.float64]
) -> None:
    """Write the sums of (dy)^q (ax + by)^p."""
    work = sums.copy()
    for p in range(_POWERS):
        scale = 1.0
        for q in range(_POWERS - p):
            out[q, p] = scale * work[q, 0]
            scale *= d
        for q in range(_POWERS - p - 1):
            for i in range(_POWERS - p - 1 - q):
                work[q, i] = a * work[q, i + 1] + b * work[q + 1, i]
