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


def zernike_moments(masks: NDArray[np.bool_]) -> NDArray[np.complex128]:
    """Return the moments (images, 49) of masks (images, height, width), by order and repetition.

    Each mask is centred on its centroid, scaled so that its farthest pixel meets the unit circle,
    and given unit mass. Turning it by t, from x (right) towards y (down), multiplies a moment of
    repetition m by exp(-imt), and mirroring y conjugates it: magnitudes change with neither.
    """
    count, height, width = masks.shape
    if width % 64:
        masks = np.pad(masks, ((0, 0), (0, 0), (0, -width % 64)))
    words = np.packbits(masks, bitorder="little").view("<u8").reshape(count, height, -1)
    return (_power_sums(words).reshape(count, -1) @ _from_power_sums()).view(np.complex128)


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
def _power_sums(words: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Return the mean of y^q x^p over each bit-packed image's pixels, shape (images, 13, 13)."""
    width = 64 * words.shape[2]
    sums = np.zeros((len(words), _POWERS, _POWERS))
    runs = np.empty((words.shape[1] * (width // 2 + 1), 3), np.int32)
    prefix = np.zeros((width + 1, _POWERS))
    for image in range(len(words)):
        count = _find_runs(words[image], runs)
        if count:
            _sum_runs(runs[:count], prefix, sums[image])
    return sums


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
) -> None:
    area, x0, y0, radius = _disc(runs)
    for column in range(len(prefix) - 1):
        x, power = (column - x0) / radius, 1.0
        x = x if abs(x) < 1.001 else 0.0  # No pixel is out there, and its powers would swamp ours.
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


@njit(cache=True, error_model="numpy", fastmath=True)
def _disc(runs: NDArray[np.int32]) -> tuple[float, float, float, float]:
    """Return the area, the centroid and the distance from it to the farthest pixel's rim."""
    area = x = y = reach = 0.0
    for run in range(len(runs)):
        length = runs[run, 2] - runs[run, 1]
        area += length
        x += length * (runs[run, 1] + runs[run, 2] - 1) / 2
        y += length * runs[run, 0]
    x, y = x / area, y / area
    for run in range(len(runs)):
        across = max(x - runs[run, 1], runs[run, 2] - 1 - x)
        reach = max(reach, across**2 + (runs[run, 0] - y) ** 2)
    return area, x, y, np.sqrt(reach) + 0.5
