"""Nearest neighbours: exact within a cell, and cells of similar points by hierarchical k-means."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.vectors import l2_normalise

_BLOCK = 1024
_MAX_BRANCHES = 64
_SAMPLES_PER_BRANCH = 64
_ITERATIONS = 8


def nearest_neighbours(
    points: NDArray[np.float32], k: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return each unit vector's `k` nearest others (points, k), in any order, and their cosines."""
    neighbours, cosines = np.empty((len(points), k), np.int32), np.empty((len(points), k), "f4")
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        products = points[block] @ points.T
        np.fill_diagonal(products[:, start:], -np.inf)
        neighbours[block] = np.argpartition(products, -k, axis=1)[:, -k:]
        cosines[block] = np.take_along_axis(products, neighbours[block], axis=1)
    return neighbours, cosines


def neighbours_within(
    cells: Iterable[NDArray[np.int64]],
    points_of: Callable[[NDArray[np.int64]], NDArray[np.float32]],
    size: int,
    k: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return each point's `k` nearest among those that share any cell with it, and their cosines.

    Where fewer are found, the row is padded with the point itself, at cosine -1.
    """
    neighbours = np.arange(size, dtype=np.int32)[:, None].repeat(k, axis=1)
    cosines = np.full((size, k), -1, np.float32)
    for cell in cells:
        if len(cell) > 1:
            places, found = nearest_neighbours(points_of(cell), min(k, len(cell) - 1))
            found[(cell[places][:, :, None] == neighbours[cell][:, None]).any(axis=2)] = -np.inf
            both = np.hstack([cosines[cell], found])
            best = np.argsort(-both, axis=1, kind="stable")[:, :k]
            neighbours[cell] = np.take_along_axis(
                np.hstack([neighbours[cell], cell[places]]), best, 1
            )
            cosines[cell] = np.take_along_axis(both, best, 1)
    return neighbours, cosines


def partition(
    points: NDArray[np.floating], centre: NDArray[np.float32], max_size: int, seed: int = 0
) -> Iterator[NDArray[np.int64]]:
    """Yield cells of points that lie in similar directions from `centre`, as sorted indices."""
    rng, waiting = np.random.default_rng(seed), [np.arange(len(points))]
    while waiting:
        if len(members := waiting.pop()) <= max_size:
            yield members
            continue
        branches = min(_MAX_BRANCHES, -(-3 * len(members) // (2 * max_size)))
        sample = rng.choice(members, min(len(members), branches * _SAMPLES_PER_BRANCH), False)
        centroids = _spherical_k_means(l2_normalise(points[sample] - centre), branches)
        blocks = (members[start : start + _BLOCK] for start in range(0, len(members), _BLOCK))
        labels = np.concatenate([((points[b] - centre) @ centroids.T).argmax(1) for b in blocks])
        if (sizes := np.bincount(labels)).max() == len(members):  # Equal points cannot be split.
            waiting += np.array_split(members, branches)
        else:
            grouped = members[np.argsort(labels, kind="stable")]
            waiting += filter(len, np.split(grouped, sizes.cumsum()))


def _spherical_k_means(points: NDArray[np.float32], k: int) -> NDArray[np.float32]:
    """The points are in random order, so the first `k` serve as seeds."""
    centroids = points[:k]
    for _ in range(_ITERATIONS):
        membership = np.eye(k, dtype=np.float32)[(points @ centroids.T).argmax(axis=1)]
        centroids = l2_normalise(membership.T @ points + 1e-3 * centroids)
    return centroids
