"""Triangulation of matches between cameras whose poses are known."""

from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Floats, Ints, Mask
from veduta_workers.photos.sfm import track_growing
from veduta_workers.photos.sfm.reconstruction import ROWS_AT_ONCE, Matches, Reconstruction, Views
from veduta_workers.photos.sfm.tracks import FEATURE_SPAN, MatchTable

_MIN_ANGLE = np.radians(1.0)


def match_table(model: Reconstruction, matches: Matches) -> MatchTable:
    """Return the matches between the model's cameras, with rows in the place of photos."""
    row = model.rows()
    return MatchTable.of(
        {(row[a], row[b]): m for (a, b), m in matches.items() if a in row and b in row}
    )


class MatchedRays:
    """The matches between a model's cameras, as a graph whose nodes are keypoints."""

    def __init__(self, model: Reconstruction, views: Views, matches: Matches) -> None:
        row = model.rows()
        own = {(row[a], row[b]): m for (a, b), m in matches.items() if a in row and b in row}
        self.pairs = np.array(list(own), np.int64).reshape(-1, 2)
        self.counts = np.array([len(rows) for rows in own.values()], np.int64)
        """How many of `edges` each of `pairs` has."""
        seen = {camera: views[model.photos[camera]] for camera in np.unique(self.pairs).tolist()}
        sizes = np.zeros(len(model), np.int32)
        sizes[list(seen)] = [len(view.xy) for view in seen.values()]
        offsets = (sizes.cumsum() - sizes).astype(np.int32)
        edges = np.concatenate([np.empty((0, 2), np.int32), *own.values()], dtype=np.int32)
        edges += offsets[self.pairs].repeat(self.counts, axis=0)
        matched = np.zeros(sizes.sum(), bool)
        matched[edges.ravel()] = True
        self.edges = (matched.cumsum(dtype=np.int32) - 1)[edges]
        nodes = np.flatnonzero(matched)
        self.cameras = np.arange(len(model)).repeat(sizes)[nodes]
        self.features = nodes - offsets[self.cameras]
        xy = np.concatenate([np.empty((0, 2), np.float32), *(v.xy for v in seen.values())])
        colours = np.concatenate([np.empty((0, 3), np.uint8), *(v.colours for v in seen.values())])
        self.xy, self.colours = xy.take(nodes, axis=0), colours.take(nodes, axis=0)
        directions = np.empty((len(nodes), 3))
        for start in range(0, len(nodes), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            directions[part] = model.rays(self.cameras[part], self.xy[part])
        lenses = np.column_stack([model.centers, model.intrinsics[:, 0]])
        self.rays = directions, self.cameras, np.ascontiguousarray(lenses)

    def epipolar_inliers(self, max_px: float) -> Mask:
        """Return which edges the poses explain."""
        inliers = np.empty(len(self.edges), bool)
        track_growing.mark_epipolar_inliers(self.rays, self.edges, float(max_px), inliers)
        return inliers


def triangulate_matches(
    model: Reconstruction, views: Views, matches: Matches, max_px: float
) -> Reconstruction:
    """Lengthen the model's tracks with `matches`, and triangulate those that form new ones."""
    matched = MatchedRays(model, views, matches)
    known = observed_points(model, matched.cameras * FEATURE_SPAN + matched.features)
    owners, points = _tracks(matched, model.points, known.copy(), float(max_px))
    nodes = np.flatnonzero((owners >= 0) & (known < 0))
    if not len(nodes):
        return model
    owners, old = owners[nodes], len(model.points)
    colours = np.zeros((len(points), 3), np.uint8)
    colours[owners] = matched.colours.take(nodes, axis=0)
    colours[:old] = model.colours
    extra = replace(
        model,
        points=points,
        colours=colours,
        observations=np.column_stack([matched.cameras[nodes], matched.features[nodes], owners]),
        xy=matched.xy.take(nodes, axis=0).astype(float),
    )
    good = extra.reprojection_errors() < max_px
    rays = matched.rays[0].take(nodes[good], axis=0)
    sums = np.stack([np.bincount(owners[good], axis, len(points)) for axis in rays.T], axis=1)
    lengths = np.bincount(owners[good], minlength=len(points))
    wide = np.linalg.norm(sums, axis=1) < lengths * np.cos(_MIN_ANGLE / 2)
    good &= wide[owners] | (owners < old)
    if not old:
        return extra.with_observations(good)
    observations = np.vstack([model.observations, extra.observations[good]])
    once = np.zeros(len(observations), bool)
    once[np.unique(observations[:, 2] * len(model) + observations[:, 0], True)[1]] = True
    xy = np.vstack([model.xy, extra.xy[good]])
    return replace(extra, observations=observations, xy=xy).with_observations(once)


def _tracks(
    matched: MatchedRays, known: Floats, owners: Ints, max_px: float
) -> tuple[Ints, Floats]:
    """Return each node's point or -1, and the points: the `known` ones, and then the new."""
    edges = matched.edges.compress(matched.epipolar_inliers(max_px), axis=0)
    degrees = np.bincount(edges.ravel(), minlength=len(owners))
    graph = np.concatenate([[0], degrees.cumsum()]), np.empty(edges.size, np.int32)
    track_growing.fill_neighbours(edges, graph[0].copy(), graph[1])
    points, count = np.vstack([known, np.empty((len(owners) // 2, 3))]), len(known)
    track_growing.extend_tracks(matched.rays, graph, points, max_px, owners, np.empty_like(owners))
    # A keypoint with many matches is likely right, and so is a point that a third view confirms.
    seeds = np.argsort(-np.minimum(degrees, 8).astype(np.int8), kind="stable")
    for min_length in (3, 2):
        count = track_growing.grow_tracks(
            matched.rays, graph, seeds, max_px, min_length, owners, points, count
        )
    return owners, points[:count]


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
