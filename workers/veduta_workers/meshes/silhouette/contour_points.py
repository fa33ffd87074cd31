"""The points that stand for a model when it is fitted to an outline."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

POINTS = 1024
UNIT = 127
"""The stored coordinate of a point at one radius from the model's centre."""


def pack_rim(rim: NDArray[np.float32]) -> NDArray[np.int8]:
    """Return POINTS of the points (n, 3) as bytes (3, POINTS). Any first few are evenly spread."""
    columns = np.rint(rim.T * UNIT).astype(np.int16, order="C")
    return columns[:, _farthest_first(columns)].astype(np.int8, order="C")


@njit(cache=True, nogil=True)
def _farthest_first(columns: NDArray[np.int16]) -> NDArray[np.int64]:
    x, y, z = columns[0], columns[1], columns[2]
    # A key is a squared distance above a point's index, so the search is one vector maximum.
    keys = (np.arange(len(x)) + (2**17 << 12)).astype(np.int32)
    order = np.empty(POINTS + 1, np.int64)
    last = 0
    for step in range(POINTS + 1):
        a, b, c, most = x[last], y[last], z[last], np.int32(0)
        for i in range(len(x)):
            square = (x[i] - a) * (x[i] - a) + (y[i] - b) * (y[i] - b) + (z[i] - c) * (z[i] - c)
            key = keys[i] = min(keys[i], np.int32(square << 12 | keys[i] & 4095))
            most = max(most, key)
        order[step] = last
        last = int(most & 4095)
    return order[:POINTS]
