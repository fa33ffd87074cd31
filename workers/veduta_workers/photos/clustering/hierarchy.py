"""Constrained agglomerative clustering of cameras (Yoon and Graf 2009), cut into nested layers."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from veduta_schemas.photos import Constraints
from veduta_workers.photos.arrays import Floats, Ints, components, rank_within
from veduta_workers.photos.clustering.agglomeration import centres_of, merge_clusters, spanning_tree

MAX_CHILDREN = 12

_USUAL_CHILDREN = 4
_DEFAULT_B_MIN = 0.02
"""Photos this close, in viewing distances, show the same view."""
_DEFAULT_W_MAX = 1.0
"""A step as long as the viewing distance leads to another view."""
_DIRECTION_WEIGHT = 0.5
_NEIGHBOURS = 6
_CENTRALITY_WEIGHT = 0.2
"""The merit that a representative loses by lying one RMS radius from its cluster's centre."""


@dataclass(frozen=True)
class Hierarchy:
    """Layers run from the whole site to single photos."""

    labels: list[Ints]
    """For each layer, each camera's cluster."""
    representatives: list[Ints]
    """For each layer, each cluster's camera."""
    constraints: Constraints


def view_space(rotations: Floats, centers: Floats, viewing_distance: float) -> Floats:
    """Return the (cameras, 6) points that are clustered: position, and direction of view.

    Facing the other way counts as much as moving by the viewing distance.
    """
    return np.hstack([centers / viewing_distance, _DIRECTION_WEIGHT * rotations[:, 2]])


def build_hierarchy(points: Floats, wanted: Constraints, merits: Floats | None = None) -> Hierarchy:
    """Cluster points of `view_space`. The constraints bind all but the first and last layer.

    `merits`, from 0 to 1, affect only the choice of representatives.
    """
    tree = spanning_tree(points)
    lengths = _lengths(points, tree)
    b_min, w_max = _distances(points, tree, lengths, wanted)
    finest = components(tree[lengths < b_min], len(points))
    edges = np.vstack([tree, _neighbour_edges(points)])
    edges = edges[_lengths(points, edges) <= w_max]
    k_max = int(finest.max()) + 1
    k_min = max(len(points) - int((lengths <= w_max).sum()), min(wanted.k_min or 1, k_max))
    layers = [np.arange(len(points))]
    if wanted.k_max and wanted.k_max < k_max:
        finest = merge_clusters(
            points, finest, edges, np.bincount(finest), math.inf, max(wanted.k_max, k_min)
        )
        k_max = int(finest.max()) + 1
    if (wanted.k_max or wanted.b_min) and 1 < k_max < len(points):
        layers.append(finest)
    _add_coarser_layers(points, edges, layers, finest, k_min, wanted)
    used = Constraints(b_min=b_min, w_max=w_max, k_max=k_max, k_min=k_min)
    merits = np.ones(len(points)) if merits is None else merits
    return Hierarchy(layers[::-1], _representatives(points, layers, merits)[::-1], used)


def _add_coarser_layers(
    points: Floats, edges: Ints, layers: list[Ints], start: Ints, k_min: int, wanted: Constraints
) -> None:
    """Append ever coarser layers, each with about a quarter of the clusters, and then the site.

    Nothing caps their number: merging starts at k_max clusters and ends at k_min.
    """
    count = len(points)
    top = k_min if wanted.k_min or wanted.w_max else 1
    while layers[-1].max() + 1 > k_min:
        below = layers[-1]
        # Choose the target so that the number of clusters falls geometrically to `top`.
        excess = int(below.max()) + 2 - top
        steps = math.ceil(math.log(excess, _USUAL_CHILDREN) - 1e-9)
        target = top - 1 + round(excess ** (1 - 1 / steps))
        children = np.bincount(start[np.unique(below, return_index=True)[1]])
        start = merge_clusters(points, start, edges, children, MAX_CHILDREN, max(target, k_min))
        if start.max() in (0, below.max()) or (target == 1 and below.max() < MAX_CHILDREN):
            break
        layers.append(start)
    if count > 1:
        layers.append(np.zeros(count, np.int64))


def _distances(
    points: Floats, tree: Ints, lengths: Floats, wanted: Constraints
) -> tuple[float, float]:
    """Return B_min and W_max. By default at most four groups are too far apart to be joined."""
    fourth_longest = np.sort(lengths)[-_USUAL_CHILDREN:][0] if len(lengths) else 0
    # W_max must be long enough to leave at most k_max groups.
    reachable = np.sort(lengths)[::-1][min(wanted.k_max or len(lengths), len(lengths)) - 1 :][:1]
    w_max = wanted.w_max or float(
        max(_DEFAULT_W_MAX, fourth_longest, wanted.b_min or 0, *reachable)
    )
    if wanted.b_min is not None:
        return wanted.b_min, w_max
    b_min = min(_DEFAULT_B_MIN, w_max)
    while b_min > 1e-6 and _is_chained(
        points, components(tree[lengths < b_min], len(points)), b_min
    ):
        b_min /= 2
    return b_min, w_max


def _is_chained(points: Floats, labels: Ints, b_min: float) -> bool:
    """Whether single linkage at B_min chains closely spaced photos into one long cluster."""
    reach = np.linalg.norm(points - centres_of(points, labels)[labels], axis=1)
    return bool((reach[np.bincount(labels)[labels] > MAX_CHILDREN] > 2 * b_min).any())


def _neighbour_edges(points: Floats) -> Ints:
    places = list(range(1, min(_NEIGHBOURS + 1, len(points)) + 1))
    nearest = KDTree(points).query(points, places)[1]
    return np.column_stack([np.arange(len(points)).repeat(len(places)), nearest.ravel()])


def _lengths(points: Floats, edges: Ints) -> Floats:
    return np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)


def _representatives(points: Floats, layers: list[Ints], merits: Floats) -> list[Ints]:
    """A cluster's representative is that of its children's which is both good and central."""
    chosen = [np.arange(len(points))]
    for labels in layers[1:]:
        candidates = np.sort(chosen[-1])
        cluster = labels[candidates]
        gaps = np.linalg.norm(points - centres_of(points, labels)[labels], axis=1)
        radii = np.sqrt(np.bincount(labels, gaps**2) / np.bincount(labels)) + _DEFAULT_B_MIN
        scores = merits[candidates] - _CENTRALITY_WEIGHT * gaps[candidates] / radii[cluster]
        winners = candidates[rank_within(cluster, scores) == 0]
        chosen.append(winners[np.argsort(labels[winners])])
    return chosen
