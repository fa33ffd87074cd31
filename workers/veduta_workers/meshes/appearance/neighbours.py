"""Each point's nearest others, in bounded memory and, for many points, less than n² time."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Points = Callable[[slice], NDArray[np.float32]]
"""Makes some of the points, each of length 1, so that they need not all be held."""

_MAX_EXACT = 20_000
_BLOCK = 8192
_CELLS_SEARCHED = 3
_SAMPLES_A_CELL = 40


def nearest(points: Points, size: int, count: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return each point's nearest others (size, count), the nearest first, and their cosines.

    Where too few are found, the rest are the point itself, at cosine 0.
    """
    points = _padded(points)
    finder = _finder(points, size)
    places, cosines = np.empty((size, count), np.int32), np.empty((size, count), np.float32)
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        found, others = finder.search(points(block), count + 1)
        own = np.arange(start, start + len(others))[:, None]
        unreal = (others == own) | (others < 0)
        order = np.argsort(unreal, axis=1, kind="stable")[:, :count]
        places[block] = np.take_along_axis(np.where(unreal, own, others), order, axis=1)
        cosines[block] = np.take_along_axis(np.where(unreal, 0, found), order, axis=1)
    return places, cosines


def _padded(points: Points) -> Points:
    """faiss scans its cells twenty times faster when the width is a multiple of 16."""
    extra = -points(slice(1)).shape[1] % 16
    return lambda some: np.pad(points(some), ((0, 0), (0, extra)))


def _finder(points: Points, size: int) -> Any:
    """Many points are parted into 2√n cells, of which each searches the nearest."""
    width, cells = points(slice(1)).shape[1], 2 * int(size**0.5)
    plan = "Flat" if size <= _MAX_EXACT else f"IVF{cells},SQ8"
    finder: Any = faiss.index_factory(width, plan, faiss.METRIC_INNER_PRODUCT)
    if not finder.is_trained:
        finder.train(points(slice(None, None, max(size // (_SAMPLES_A_CELL * cells), 1))))
        finder.nprobe = _CELLS_SEARCHED
    for start in range(0, size, _BLOCK):
        finder.add(points(slice(start, start + _BLOCK)))
    return finder
