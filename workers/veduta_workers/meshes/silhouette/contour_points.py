"""Contour points: surface points on the edge of some silhouette, which pose fitting projects."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

POINTS = 1024
UNIT = 127
"""The stored coordinate of a point at one radius from the model's centre."""


def pack_contour_points(points: NDArray[np.float32]) -> NDArray[np.int8]:
    """Choose POINTS of the points (n, 3), as int8 (3, POINTS). Any prefix is evenly spread."""
    columns = np.rint(points.T * UNIT).astype(np.int16, order="C")
    return columns[:, _farthest_point_sampling(columns)].astype(np.int8, order="C")


@njit(cache=True, nogil=True)
def _farthest_point_sampling(columns: NDArray[np.int16]) -> NDArray[np.int64]:
    x, y, z = columns[0], columns[1], columns[2]
    # Keys pack the squared distance above the index, so argmax becomes a vectorised max.
    keys = (np.arange(len(x)) + (2**17 << 12)).astype(np.int32)
    order = np.empty(POINTS + 1, np.int64)
    last = 0
    for step in range(POINTS + 1):
        a, b, c, largest = x[last], y[last], z[last], np.int32(0)
        for i in range(len(x)):
            square = (x[i] - a) * (x[i] - a) + (y[i] - b) * (y[i] - b) + (z[i] - c) * (z[i] - c)
            key = keys[i] = min(keys[i], np.int32(square << 12 | keys[i] & 4095))
            largest = max(largest, key)
        order[step] = last
        last = int(largest & 4095)
    return order[:POINTS]
