"""The k nearest neighbours of every point, by faiss: exact for few points, IVF for many."""

from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Points = Callable[[slice], NDArray[np.float32]]
"""Computes a slice of the unit vectors on demand, so that they need not all be in memory."""

_MAX_EXACT = 20_000
_BLOCK = 8192
_CELLS_SEARCHED = 3
_SAMPLES_PER_CELL = 40


def nearest_neighbours(
    points: Points, size: int, k: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return each point's neighbours (size, k), nearest first, and their cosines.

    Where fewer than `k` are found, the row is padded with the point itself, at cosine 0.
    """
    points = _padded(points)
    index = _build_index(points, size)
    neighbours, cosines = np.empty((size, k), np.int32), np.empty((size, k), np.float32)
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        found, others = index.search(points(block), k + 1)
        own = np.arange(start, start + len(others))[:, None]
        invalid = (others == own) | (others < 0)
        order = np.argsort(invalid, axis=1, kind="stable")[:, :k]
        neighbours[block] = np.take_along_axis(np.where(invalid, own, others), order, axis=1)
        cosines[block] = np.take_along_axis(np.where(invalid, 0, found), order, axis=1)
    return neighbours, cosines


def _padded(points: Points) -> Points:
    """Pad the points with zeros: faiss scans twenty times faster at a multiple of 16 columns."""
    extra = -points(slice(1)).shape[1] % 16
    return lambda rows: np.pad(points(rows), ((0, 0), (0, extra)))


def _build_index(points: Points, size: int) -> Any:
    """Return an exact index, or for many points an inverted file with 2√n cells."""
    width, cells = points(slice(1)).shape[1], 2 * int(size**0.5)
    factory = "Flat" if size <= _MAX_EXACT else f"IVF{cells},SQ8"
    index: Any = faiss.index_factory(width, factory, faiss.METRIC_INNER_PRODUCT)
    if not index.is_trained:
        index.train(points(slice(None, None, max(size // (_SAMPLES_PER_CELL * cells), 1))))
        index.nprobe = _CELLS_SEARCHED
    for start in range(0, size, _BLOCK):
        index.add(points(slice(start, start + _BLOCK)))
    return index
