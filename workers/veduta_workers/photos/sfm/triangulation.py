"""Triangulation of matches between cameras whose poses are known."""

from dataclasses import replace
from typing import Literal

import numpy as np

from veduta_workers.photos.arrays import Floats, Ints, Mask, components, dot, rank_within
from veduta_workers.photos.sfm.reconstruction import Matches, Reconstruction, Views
from veduta_workers.photos.sfm.tracks import FEATURE_SPAN, MatchTable

_MIN_ANGLE = np.radians(1.0)


def match_table(model: Reconstruction, matches: Matches) -> MatchTable:
    """Return the matches between the model's cameras, with rows in the place of photos."""
    row = model.rows()
    return MatchTable.of(
        {(row[a], row[b]): m for (a, b), m in matches.items() if a in row and b in row}
    )


def epipolar_inliers(model: Reconstruction, views: Views, table: MatchTable, max_px: float) -> Mask:
    """Return which matches the poses explain: their rays nearly meet, in front of both cameras."""
    if not len(table.pair):
        return np.zeros(0, bool)
    nodes, ends = np.unique(table.nodes(), return_inverse=True)
    rays = model.rays(nodes // FEATURE_SPAN, _gather(model, views, nodes, "xy"))
    a, b = rays[ends[:, 0]], rays[ends[:, 1]]
    first, second = table.pairs.T
    bases = model.centers[second] - model.centers[first]
    base = (bases / (np.linalg.norm(bases, axis=1, keepdims=True) + 1e-12))[table.pair]
    along_a, along_b = dot(a, base), dot(b, base)
    focal_a, focal_b = model.intrinsics[table.pairs, 0][table.pair].T
    slack = max_px * np.sqrt((1 - along_b**2) / focal_a**2 + (1 - along_a**2) / focal_b**2 + 1e-12)
    same_side = dot(a, b) >= along_a * along_b
    return (abs(dot(np.cross(a, b), base)) < slack) & same_side & (along_a > along_b - slack)


def triangulate_matches(
    model: Reconstruction, views: Views, matches: Matches, max_px: float
) -> Reconstruction:
    """Lengthen the model's tracks with `matches`, and triangulate those that form new ones."""
    table = match_table(model, matches)
    nodes, edges = np.unique(
        table.nodes()[epipolar_inliers(model, views, table, max_px)], return_inverse=True
    )
    if not len(nodes):
        return model
    track = components(edges, len(nodes))
    known = observed_points(model, nodes)
    point = np.full(track.max() + 1, -1)
    point[track[known >= 0]] = known[known >= 0]
    fresh = point < 0
    point[fresh] = len(model.points) + np.arange(fresh.sum())
    nodes, track = nodes[known < 0], track[known < 0]
    if not len(nodes):
        return model
    colours = np.zeros((len(point), 3), np.uint8)
    colours[track] = _gather(model, views, nodes, "colours")
    extra = replace(
        model,
        points=np.vstack([model.points, np.zeros((fresh.sum(), 3))]),
        colours=np.vstack([model.colours, colours[fresh]]),
        observations=np.column_stack([*np.divmod(nodes, FEATURE_SPAN), point[track]]),
        xy=_gather(model, views, nodes, "xy").astype(float),
    )
    good = _triangulate(extra, len(model.points), max_px)
    joined = replace(
        extra,
        observations=np.vstack([model.observations, extra.observations[good]]),
        xy=np.vstack([model.xy, extra.xy[good]]),
    )
    once = np.zeros(len(joined.observations), bool)
    once[
        np.unique(
            joined.observations[:, 2] * len(model) + joined.observations[:, 0], return_index=True
        )[1]
    ] = True
    return joined.with_observations(once)


def observed_points(model: Reconstruction, nodes: Ints) -> Ints:
    """Return the point that each node (row · FEATURE_SPAN + feature) observes, or -1."""
    near = np.zeros(len(model), bool)
    near[nodes // FEATURE_SPAN] = True
    seen = model.observations[near[model.observations[:, 0]]]
    if not len(seen):
        return np.full(len(nodes), -1)
    observed = seen[:, 0] * FEATURE_SPAN + seen[:, 1]
    order = np.argsort(observed)
    at = order[np.searchsorted(observed[order], nodes).clip(max=len(order) - 1)]
    return np.where(observed[at] == nodes, seen[at, 2], -1)


def _gather(
    model: Reconstruction, views: Views, nodes: Ints, what: Literal["xy", "colours"]
) -> np.ndarray:
    """Return the keypoint or colour of each node. `nodes` must be sorted and not empty."""
    rows, features = np.divmod(nodes, FEATURE_SPAN)
    present, starts = np.unique(rows, return_index=True)
    parts = zip(model.photos[present], np.split(features, starts[1:]), strict=True)
    return np.concatenate([getattr(views[photo], what)[part] for photo, part in parts])


def _triangulate(model: Reconstruction, first: int, max_px: float) -> Mask:
    """Fill in the points from row `first` on, and return which observations fit their point.

    Each round intersects a track's rays by least squares, and drops the one that fits worst.
    """
    cameras, _, point = model.observations.T
    rays, count = model.rays(cameras, model.xy), len(model.points)
    good, weights = np.ones(len(point), bool), np.ones(len(point))
    active = np.flatnonzero(point >= first)
    for iteration in range(6):
        part = replace(model, observations=model.observations[active], xy=model.xy[active])
        origins = model.centers[cameras[active]]
        rows, track = np.unique(point[active], return_inverse=True)
        model.points[rows] = _intersect(origins, rays[active], weights[active], track, len(rows))
        gaps = model.points[point[active]] - origins
        weights[active] = model.intrinsics[cameras[active], 0] ** 2 / (dot(gaps, gaps) + 1e-12)
        if iteration:
            errors = part.reprojection_errors()
            over = np.flatnonzero(errors > max_px)
            good[active[over[rank_within(track[over], errors[over]) == 0]]] = False
            active = active[good[active] & np.isin(track, track[over])]
    good &= model.reprojection_errors() < max_px
    sums = np.stack([np.bincount(point[good], axis, count) for axis in rays[good].T], axis=1)
    lengths = np.bincount(point[good], minlength=count)
    wide = np.linalg.norm(sums, axis=1) < lengths * np.cos(_MIN_ANGLE / 2)
    return good & (wide[point] | (point < first))


def _intersect(origins: Floats, rays: Floats, weights: Floats, track: Ints, count: int) -> Floats:
    """Return the point nearest to each track's rays, shape (count, 3)."""
    weights = weights / np.bincount(track, weights, count)[track]
    matrices = np.empty((count, 3, 3))
    for i, j in zip(*np.triu_indices(3), strict=True):
        total = np.bincount(track, weights * rays[:, i] * rays[:, j], count)
        matrices[:, i, j] = matrices[:, j, i] = (i == j) * (1 + 1e-12) - total
    across = weights[:, None] * (origins - rays * dot(rays, origins)[:, None])
    targets = np.stack([np.bincount(track, axis, count) for axis in across.T], axis=1)
    return np.linalg.solve(matrices, targets[..., None])[..., 0].astype(float)
