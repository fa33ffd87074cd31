"""Characteristic views by X-means (Pelleg and Moore 2000), as Filali Ansary et al. (2006) use it.

Everything works on the matrix of squared distances between views: a point's squared distance from
a cluster's mean is its mean squared distance from the members, less the members' own spread.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

MAX_CLUSTERS = 40
_MAX_ROUNDS = 20


def characteristic_views(
    descriptors: NDArray[np.floating], noise: float, max_clusters: int = MAX_CLUSTERS
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the views nearest their clusters' centres and the clusters' sizes, largest first.

    `descriptors` has shape (views, dimensions). `noise` is the error of one coordinate: spread
    below it is no evidence for a split, so that a sphere gets one view and not forty.
    """
    centred = descriptors - descriptors.mean(axis=0)
    products = centred @ centred.T
    lengths = np.diag(products)
    squares = np.maximum(lengths[:, None] + lengths - 2 * products, 0).astype(np.float32)
    labels, errors = _x_means(squares, descriptors.shape[1], noise**2, max_clusters)
    order = np.lexsort((errors, labels))
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")
    return order[starts][largest], sizes[largest]


@njit(cache=True, nogil=True)
def _x_means(
    squares: NDArray[np.float32], dimensions: int, floor: float, max_clusters: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return each point's cluster and squared error, in the clustering with the best BIC."""
    labels, count = np.zeros(len(squares), np.int64), np.int64(1)
    errors = _k_means(squares, labels, count)
    best, best_labels, best_errors = _bic(labels, errors, dimensions, floor), labels.copy(), errors
    while count < max_clusters:
        gains, halves = np.zeros(count), np.zeros(len(squares), np.int64)
        for cluster in range(count):
            gains[cluster] = _try_split(squares, labels, cluster, dimensions, floor, halves)
        if gains.max() <= 0:
            break
        while count < max_clusters and gains.max() > 0:
            cluster = int(gains.argmax())
            for point in range(len(labels)):
                if labels[point] == cluster and halves[point]:
                    labels[point] = count
            gains[cluster], count = 0, count + 1
        errors = _k_means(squares, labels, count)
        score = _bic(labels, errors, dimensions, floor)
        if score > best:
            best, best_labels, best_errors = score, labels.copy(), errors
    return best_labels, best_errors


@njit(cache=True)
def _try_split(
    squares: NDArray[np.float32],
    labels: NDArray[np.int64],
    cluster: int,
    dimensions: int,
    floor: float,
    halves: NDArray[np.int64],
) -> float:
    """Split a cluster from its farthest pair, write its `halves`, and return the gain in BIC."""
    members = np.nonzero(labels == cluster)[0]
    size = len(members)
    if size < 3:
        return 0.0
    local = np.empty((size, size), np.float32)
    for i in range(size):
        for j in range(size):
            local[i, j] = squares[members[i], members[j]]
    first, second = divmod(local.argmax(), size)
    sides = np.zeros(size, np.int64)
    whole = _bic(sides, _k_means(local, sides, np.int64(1)), dimensions, floor)
    for i in range(size):
        sides[i] = local[second, i] < local[first, i]
    errors = _k_means(local, sides, np.int64(2))
    for i in range(size):
        halves[members[i]] = sides[i]
    return _bic(sides, errors, dimensions, floor) - whole


@njit(cache=True, fastmath=True)
def _k_means(
    squares: NDArray[np.float32], labels: NDArray[np.int64], count: np.int64
) -> NDArray[np.float32]:
    """Improve `labels` in place, and return each point's squared distance from its centre."""
    points = len(squares)
    errors = np.empty(points, np.float32)
    for _ in range(_MAX_ROUNDS):
        sums, sizes, within = (
            np.zeros((count, points), np.float32),
            np.zeros(count),
            np.zeros(count),
        )
        for point in range(points):
            total, row = sums[labels[point]], squares[point]
            for other in range(points):
                total[other] += row[other]
        for point in range(points):
            sizes[labels[point]] += 1
            within[labels[point]] += sums[labels[point], point]
        errors[:], nearest = 1e30, labels.copy()
        for cluster in range(count):
            if sizes[cluster]:
                share = np.float32(1 / sizes[cluster])
                spread = np.float32(within[cluster] / sizes[cluster] ** 2 / 2)
                for point in range(points):
                    error = sums[cluster, point] * share - spread
                    nearest[point] = cluster if error < errors[point] else nearest[point]
                    errors[point] = min(error, errors[point])
        moved = 0
        for point in range(points):
            moved += labels[point] != nearest[point]
            labels[point] = nearest[point]
        if not moved:
            break
    return errors


@njit(cache=True)
def _bic(
    labels: NDArray[np.int64], errors: NDArray[np.float32], dimensions: int, floor: float
) -> float:
    """Return Schwarz's criterion for spherical Gaussians of one variance, constants left out."""
    points, sizes = len(labels), np.zeros(labels.max() + 1)
    for label in labels:
        sizes[label] += 1
    clusters, score = 0, 0.0
    for size in sizes:
        if size:
            clusters, score = clusters + 1, score + size * np.log(size / points)
    error = max(errors.sum(), 0.0)
    variance = error / (dimensions * max(points - clusters, 1)) + floor
    score -= points * dimensions / 2 * np.log(variance) + error / (2 * variance)
    return score - clusters * (dimensions + 1) / 2 * np.log(points)
