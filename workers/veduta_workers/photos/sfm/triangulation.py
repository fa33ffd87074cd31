"""Points from matches between cameras whose poses are known."""

from dataclasses import replace
from typing import Literal

import numpy as np

from veduta_workers.photos.sfm.reconstruction import (
    Floats,
    Ints,
    Mask,
    Matches,
    Reconstruction,
    Views,
)
from veduta_workers.photos.sfm.tracks import FEATURE_SPAN, Links, components, rank_within

_MIN_ANGLE = np.radians(1.0)


def links_within(model: Reconstruction, matches: Matches) -> Links:
    """Return the matches between the model's cameras, with rows in the place of photos."""
    row = model.rows()
    return Links.of({(row[a], row[b]): m for (a, b), m in matches.items() if a in row and b in row})


def agreeing(model: Reconstruction, views: Views, links: Links, max_px: float) -> Mask:
    """Return which matches the poses explain: their rays nearly meet, in front of both cameras."""
    if not len(links.pair):
        return np.zeros(0, bool)
    nodes, ends = np.unique(links.nodes(), return_inverse=True)
    rays = model.rays(nodes // FEATURE_SPAN, _gather(model, views, nodes, "xy"))
    a, b = rays[ends[:, 0]], rays[ends[:, 1]]
    first, second = links.pairs.T
    bases = model.centers[second] - model.centers[first]
    base = (bases / (np.linalg.norm(bases, axis=1, keepdims=True) + 1e-12))[links.pair]
    along_a, along_b = _dot(a, base), _dot(b, base)
    focal_a, focal_b = model.intrinsics[links.pairs, 0][links.pair].T
    slack = max_px * np.sqrt((1 - along_b**2) / focal_a**2 + (1 - along_a**2) / focal_b**2 + 1e-12)
    same_side = _dot(a, b) >= along_a * along_b
    return (abs(_dot(np.cross(a, b), base)) < slack) & same_side & (along_a > along_b - slack)


def add_points(
    model: Reconstruction, views: Views, matches: Matches, max_px: float
) -> Reconstruction:
    """Lengthen the model's tracks with `matches`, and triangulate those that form new ones."""
    links = links_within(model, matches)
    nodes, edges = np.unique(
        links.nodes()[agreeing(model, views, links, max_px)], return_inverse=True
    )
    if not len(nodes):
        return model
    track = components(edges, len(nodes))
    known = point_of(model, nodes)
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
        seen=np.column_stack([*np.divmod(nodes, FEATURE_SPAN), point[track]]),
        xy=_gather(model, views, nodes, "xy").astype(float),
    )
    good = _triangulate(extra, len(model.points), max_px)
    joined = replace(
        extra,
        seen=np.vstack([model.seen, extra.seen[good]]),
        xy=np.vstack([model.xy, extra.xy[good]]),
    )
    once = np.zeros(len(joined.seen), bool)
    once[np.unique(joined.seen[:, 2] * len(model) + joined.seen[:, 0], return_index=True)[1]] = True
    return joined.with_observations(once)


def point_of(model: Reconstruction, nodes: Ints) -> Ints:
    """Return the point that each node (row · FEATURE_SPAN + feature) observes, or -1."""
    near = np.zeros(len(model), bool)
    near[nodes // FEATURE_SPAN] = True
    seen = model.seen[near[model.seen[:, 0]]]
    if not len(seen):
        return np.full(len(nodes), -1)
    observed = seen[:, 0] * FEATURE_SPAN + seen[:, 1]
    order = np.argsort(observed)
    at = order[np.searchsorted(observed[order], nodes).clip(max=len(order) - 1)]
    return np.where(observed[at] == nodes, seen[at, 2], -1)


def _gather(
    model: Reconstruction, views: Views, nodes: Ints, what: Literal["xy", "colours"]
) -> np.ndarray:
    """There must be nodes, in ascending order."""
    rows, features = np.divmod(nodes, FEATURE_SPAN)
    present, starts = np.unique(rows, return_index=True)
    parts = zip(model.photos[present], np.split(features, starts[1:]), strict=True)
    return np.concatenate([getattr(views[photo], what)[part] for photo, part in parts])


def _triangulate(model: Reconstruction, first: int, max_px: float) -> Mask:
    """Fill in the points from row `first` on, and return which observations fit their point.

    Each round intersects a track's rays by least squares, and drops the one that fits worst.
    """
    cameras, _, point = model.seen.T
    rays, count = model.rays(cameras, model.xy), len(model.points)
    good, weights = np.ones(len(point), bool), np.ones(len(point))
    active = np.flatnonzero(point >= first)
    for turn in range(6):
        part = replace(model, seen=model.seen[active], xy=model.xy[active])
        origins = model.centers[cameras[active]]
        rows, track = np.unique(point[active], return_inverse=True)
        model.points[rows] = _intersect(origins, rays[active], weights[active], track, len(rows))
        gaps = model.points[point[active]] - origins
        weights[active] = model.intrinsics[cameras[active], 0] ** 2 / (_dot(gaps, gaps) + 1e-12)
        if turn:
            errors = part.errors()
            over = np.flatnonzero(errors > max_px)
            good[active[over[rank_within(track[over], errors[over]) == 0]]] = False
            active = active[good[active] & np.isin(track, track[over])]
    good &= model.errors() < max_px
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
    across = weights[:, None] * (origins - rays * _dot(rays, origins)[:, None])
    targets = np.stack([np.bincount(track, axis, count) for axis in across.T], axis=1)
    return np.linalg.solve(matrices, targets[..., None])[..., 0].astype(float)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
