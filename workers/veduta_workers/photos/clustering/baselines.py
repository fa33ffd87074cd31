"""The baselines that the paper compares with. All take points of `view_space`."""

import warnings

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from veduta_workers.photos.arrays import Floats, Ints, components


def unconstrained_tree(points: Floats) -> Floats:
    """Return the whole dendrogram as SciPy's linkage matrix."""
    return linkage(points, "ward")


def depth_of(tree: Floats) -> int:
    """Return the most merges between a photo and the root."""
    depths = [0] * (len(tree) + 1)
    for a, b in tree[:, :2].astype(int):
        depths.append(1 + max(depths[a], depths[b]))
    return depths[-1]


def unconstrained(points: Floats, clusters: int) -> Ints:
    return cut_tree(unconstrained_tree(points), clusters).ravel()


def k_means(points: Floats, clusters: int) -> Ints:
    """Return the best of five seeded runs."""
    clusters = min(clusters, len(np.unique(points, axis=0)))
    with warnings.catch_warnings(action="ignore"):  # A run with an empty cluster scores worse.
        runs = [kmeans2(points, clusters, 30, minit="++", seed=seed) for seed in range(5)]
    _, labels = min(runs, key=lambda run: np.square(points - run[0][run[1]]).sum())
    return np.unique(labels, return_inverse=True)[1]


def mean_shift(points: Floats, bandwidth: float | None = None) -> Ints:
    """Use a flat kernel, by default wide enough to reach a fifth of the site."""
    tree = KDTree(points)
    bandwidth = bandwidth or float(np.median(tree.query(points, [len(points) // 5 + 2])[0])) + 1e-9
    modes, follows = points, np.arange(len(points))
    for _ in range(50):
        moved = np.array([points[near].mean(0) for near in tree.query_ball_point(modes, bandwidth)])
        if np.array_equal(moved, modes):
            break
        modes, inverse = np.unique(moved, axis=0, return_inverse=True)
        follows = inverse[follows]
    close = KDTree(modes).query_pairs(bandwidth / 2, output_type="ndarray")
    return components(close, len(modes))[follows]
