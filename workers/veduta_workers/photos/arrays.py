"""Array types and small array routines that all the photo algorithms use."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def components(edges: Ints, count: int) -> Ints:
    """Return the connected component of each of `count` nodes, given edges of shape (n, 2)."""
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def rank_within(groups: Ints, scores: np.ndarray) -> Ints:
    """Return each item's rank within its group: 0 for the highest score."""
    order = np.lexsort((-scores, groups))
    places, ranks = np.arange(len(order)), np.empty(len(order), np.int64)
    is_first = np.diff(groups[order], prepend=0) != 0
    ranks[order] = places - np.maximum.accumulate(places * is_first)
    return ranks


def dot(a: NDArray, b: NDArray) -> Floats:
    """Return the inner product of each row of `a` with the same row of `b`."""
    return np.einsum("ij,ij->i", a, b)
