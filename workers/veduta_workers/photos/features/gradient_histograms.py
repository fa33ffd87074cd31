"""SIFT's orientations and descriptors, from a fixed grid of samples around each keypoint.

The bins follow OpenCV's, so descriptors that it computed match these. A fixed grid needs a third
of the samples that visiting every pixel does, and its weights are computed once.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.photos.features.scale_space import LAYERS, SIGMA, Octave

_SPACING = 0.75
"""Between samples, in the keypoint's sigma. A descriptor's cell is four samples wide."""
_ORIENTATION_BINS = 36
_MIN_PEAK = 0.8
_MAX_PEAKS = 4


def _window(side: int, sigma: float) -> NDArray[np.float32]:
    offsets = (np.arange(side) - (side - 1) / 2) * _SPACING
    return np.exp(-np.add.outer(offsets**2, offsets**2) / (2 * sigma**2)).astype(np.float32)


_ORIENTATION_WINDOW = _window(12, 1.5)
_DESCRIPTOR_WINDOW = _window(20, 6.0)
_CELL_WEIGHTS = np.maximum(
    1 - np.abs((np.arange(20) - 9.5) / 4 - (np.arange(4)[:, None] - 1.5)), 0
).astype(np.float32)
"""Shape (4, 20): how much each row or column of samples counts towards each cell."""


def describe(octave: Octave, extrema: NDArray[np.float32]) -> tuple[NDArray, NDArray, NDArray]:
    """Return, for each strong orientation of each extremum, its row, angle and 128 bins."""
    capacity = _MAX_PEAKS * len(extrema)
    rows, angles = np.empty(capacity, np.int64), np.empty(capacity, np.float32)
    count = _orient(octave, extrema, _ORIENTATION_WINDOW, rows, angles)
    rows, angles, histograms = rows[:count], angles[:count], np.zeros((count, 128), np.float32)
    _describe(octave, extrema[rows], angles, _DESCRIPTOR_WINDOW, _CELL_WEIGHTS, histograms)
    return rows, angles, histograms


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _gradients(
    octave: Octave, extremum: NDArray, angle: np.float32, window: NDArray, out: NDArray
) -> None:
    """Fill `out[0]` with weighted magnitudes, and `out[1]` with directions in turns, 0 to 1.

    `out[2]` takes the samples. Its rows are one longer than the window's, and so are the others.
    """
    image, side = octave[round(extremum[2])], len(window) + 1
    step = _SPACING * SIGMA * 2 ** (extremum[2] / LAYERS)
    cos, sin = np.float32(step * np.cos(angle)), np.float32(step * np.sin(angle))
    middle, zero, one = np.float32((side - 1) / 2), np.float32(0), np.float32(1)
    right, bottom = np.float32(image.shape[1] - 1.01), np.float32(image.shape[0] - 1.01)
    magnitudes, directions, patch = out[0], out[1], out[2]
    # These serve as scratch space for the samples' coordinates first.
    for i in range(side):
        for j in range(side):
            u, v = np.float32(j) - middle, np.float32(i) - middle
            magnitudes[i * side + j] = min(max(extremum[0] + u * cos - v * sin, zero), right)
            directions[i * side + j] = min(max(extremum[1] + u * sin + v * cos, zero), bottom)
    for k in range(side * side):
        column, row = np.uint32(magnitudes[k]), np.uint32(directions[k])
        across, down = magnitudes[k] - np.float32(column), directions[k] - np.float32(row)
        beside, below = column + np.uint32(1), row + np.uint32(1)
        upper = image[row, column] + across * (image[row, beside] - image[row, column])
        lower = image[below, column] + across * (image[below, beside] - image[below, column])
        patch[k] = upper + down * (lower - upper)
    next_row = patch[side:]
    for k in range(side * (side - 1) - 1):
        falling, rising = next_row[k + 1] - patch[k], patch[k + 1] - next_row[k]
        gx, gy = falling + rising, falling - rising
        magnitudes[k] = np.sqrt(gx * gx + gy * gy)
        # An arctangent to a quarter of a degree, which unlike the library's is vectorised.
        slope = min(abs(gx), abs(gy)) / (max(abs(gx), abs(gy)) + np.float32(1e-12))
        turns = slope * (np.float32(0.125) + np.float32(0.04345) * (one - slope))
        turns = np.float32(0.25) - turns if abs(gy) > abs(gx) else turns
        turns = np.float32(0.5) - turns if gx < 0 else turns
        directions[k] = one - turns if gy < 0 else turns
    for i in range(side - 1):
        for j in range(side - 1):
            magnitudes[i * side + j] *= window[i, j]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _orient(
    octave: Octave, extrema: NDArray, window: NDArray, rows: NDArray, angles: NDArray
) -> int:
    """Find the peaks of each keypoint's histogram of directions. Return how many there are."""
    side, bins, count = len(window) + 1, _ORIENTATION_BINS, 0
    samples, votes = np.empty((3, side * side), np.float32), np.empty((2, bins + 4), np.float32)
    raw, smooth = votes[0], votes[1]
    for row in range(len(extrema)):
        _gradients(octave, extrema[row], np.float32(0), window, samples)
        for b in range(bins + 4):
            raw[b] = 0
        for i in range(side - 1):
            for k in range(i * side, (i + 1) * side - 1):
                at = samples[1, k] * np.float32(bins)
                lower = np.uint32(at)
                share = (at - np.float32(lower)) * samples[0, k]
                raw[lower + 2] += samples[0, k] - share
                raw[lower + 3] += share
        # Bin b is at b + 2, with two bins of the other end on each side.
        for b in range(2):
            raw[b + 2] = raw[bins + b + 2] = raw[b + 2] + raw[bins + b + 2]
            raw[b] = raw[bins + b]
        highest = np.float32(0)
        for b in range(bins):
            smooth[b] = raw[b] + raw[b + 4] + 4 * (raw[b + 1] + raw[b + 3]) + 6 * raw[b + 2]
            highest = max(highest, smooth[b])
        for b in range(bins):
            before, peak, after = smooth[(b + bins - 1) % bins], smooth[b], smooth[(b + 1) % bins]
            if peak >= _MIN_PEAK * highest and before < peak > after and count < len(rows):
                offset = (before - after) / (2 * (before - 2 * peak + after))
                rows[count], angles[count] = row, (b + offset) * 2 * np.pi / bins
                count += 1
    return count


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _describe(
    octave: Octave, extrema: NDArray, angles: NDArray, window: NDArray, cells: NDArray, out: NDArray
) -> None:
    """Bin each sample's direction, then pool over rows and over columns, by linear weights."""
    side = len(window) + 1
    samples = np.empty((3, side * side), np.float32)
    binned = np.zeros(8 * (side - 1), np.float32)
    pooled = np.zeros((4, 8 * (side - 1)), np.float32)
    for row in range(len(extrema)):
        _gradients(octave, extrema[row], angles[row], window, samples)
        for i in range(side - 1):
            for j in range(side - 1):
                # OpenCV counts directions anticlockwise.
                at = (np.float32(1) - samples[1, i * side + j]) * np.float32(8)
                b, magnitude = np.int64(at), samples[0, i * side + j]
                share = (at - np.float32(b)) * magnitude
                binned[8 * j + (b & 7)], binned[8 * j + (b + 1 & 7)] = magnitude - share, share
            for cell in range(4):
                weight = cells[cell, i]
                if weight > 0:
                    for k in range(len(binned)):
                        pooled[cell, k] += weight * binned[k]
            for k in range(len(binned)):
                binned[k] = 0
        _pool_columns(pooled, cells, out[row])


@njit(cache=True, nogil=True, fastmath=True)
def _pool_columns(pooled: NDArray, cells: NDArray, out: NDArray) -> None:
    """Make a descriptor of the four pooled rows, and clear them."""
    for cell in range(4):
        for column in range(4):
            for b in range(8):
                total = np.float32(0)
                for j in range(4 * column, 4 * column + 8):
                    total += cells[column, j] * pooled[cell, 8 * j + b]
                out[32 * cell + 8 * column + b] = total
        for k in range(pooled.shape[1]):
            pooled[cell, k] = 0
