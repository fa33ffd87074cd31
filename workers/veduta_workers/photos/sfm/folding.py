"""Disambiguation of symmetric scenes, whose doppelganger pairs fold one side onto the other.

A fold satisfies the doppelganger pairs, but breaks the true pairs somewhere between the two sides.
So the most reliable pairs are found without a model, as a spanning tree. If the model contradicts
one of them, the tree and its neighbourhood give a skeletal model that tells true pairs from false.
"""

from collections import defaultdict
from collections.abc import Set
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.camera_models import reprojection_errors
from veduta_workers.photos.matching.match_graph import Edge, edge
from veduta_workers.photos.sfm.reconstruction import (
    Matches,
    Reconstruction,
    Views,
    among,
    among_pairs,
)
from veduta_workers.photos.sfm.triangulation import match_table, observed_points

_GRID = 12
_CONSECUTIVE_BONUS = 3.0
_MAX_PAUSE_S = 120
_MIN_MATCHES = 60
_MIN_COVERAGE = 0.4
"""A weaker pair of the tree may itself be false, so it is no evidence of a fold."""
_MIN_KNOWN = 10
_LOOSE_PX = 30.0
"""A skeletal model drifts, so a true pair that closes a loop may be this far off."""
_HOPS = 3
_GEOTAG_ERROR_M = 10.0


def reliable_tree(views: Views, matches: Matches) -> tuple[set[Edge], Matches]:
    """Return the maximum spanning tree of the pairs, weighted by how likely each is to be true.

    The weight counts matches and missing correspondences: a doppelganger pair matches on the
    symmetric object, but not on the background that each photo shares with others. Photos that
    one camera took in succession get a bonus, and those with distant geotags a penalty.

    Also return the matches of those of its pairs that are all but certain.
    """
    cells: dict[tuple[Edge, int], np.ndarray] = {}
    matchable: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(_GRID**2, bool))
    for pair, rows in matches.items():
        for photo, features in zip(pair, rows.T, strict=True):
            column, row = (
                (views[photo].xy[features] / views[photo].size * _GRID)
                .astype(int)
                .clip(0, _GRID - 1)
                .T
            )
            cells[pair, photo] = np.bincount(row * _GRID + column, minlength=_GRID**2) > 0
            matchable[photo] |= cells[pair, photo]
    consecutive, costs, certain = _consecutive(views), [], set()
    for (pair, rows), nearness in zip(matches.items(), _nearness(views, matches), strict=True):
        coverage = np.prod([cells[pair, photo].sum() / matchable[photo].sum() for photo in pair])
        if len(rows) >= _MIN_MATCHES and (
            pair in consecutive or coverage * nearness > _MIN_COVERAGE
        ):
            certain.add(pair)
        costs.append(
            1
            / (len(rows) * coverage * nearness * (_CONSECUTIVE_BONUS if pair in consecutive else 1))
        )
    ends, count = np.array(list(matches), np.int32).reshape(-1, 2).T, max(views) + 1
    tree = minimum_spanning_tree(coo_array((costs, tuple(ends)), shape=(count, count))).tocoo()
    pairs = set(map(edge, tree.row.tolist(), tree.col.tolist()))
    return pairs, among_pairs(matches, pairs & certain)


def is_folded(model: Reconstruction, views: Views, certain: Matches) -> bool:
    """Whether the model flatly contradicts one of the `certain` pairs."""
    return bool((_loose_inlier_ratios(model, views, among(certain, model.rows())) < 0.3).any())


def local_pairs(tree: Set[Edge]) -> set[Edge]:
    """Return the pairs of photos that are at most `_HOPS` edges apart in the tree."""
    adjacent, pairs = defaultdict(set), set()
    for a, b in tree:
        adjacent[a].add(b)
        adjacent[b].add(a)
    for photo, near in adjacent.items():
        for _ in range(_HOPS - 1):
            near = near.union(*(adjacent[other] for other in near))
        pairs |= {edge(photo, other) for other in near - {photo}}
    return pairs


def consistent_pairs(skeletal: Reconstruction, views: Views, matches: Matches) -> Matches:
    """Return the pairs among the skeletal model's cameras that its poses roughly explain."""
    matches = among(matches, skeletal.rows())
    ratios = _loose_inlier_ratios(skeletal, views, matches)
    return {pair: matches[pair] for pair, ratio in zip(matches, ratios, strict=True) if ratio > 0.6}


def _loose_inlier_ratios(model: Reconstruction, views: Views, matches: Matches) -> Floats:
    """Return, for each pair, how often the point that one keypoint sees projects near the other.

    Epipolar geometry is too weak a test: around an object, twin features lie on the same lines.
    The ratio is NaN if too few of the keypoints see a point.
    """
    table = match_table(model, matches)
    known, near = np.zeros((2, len(table.pairs)))
    for own, other in ((0, 1), (1, 0)):
        points = observed_points(model, table.nodes()[:, own])
        cameras = table.pairs[table.pair, other]
        xy = np.vstack(
            [np.empty((0, 2)), *(views[e[other]].xy[m[:, other]] for e, m in matches.items())]
        )
        lenses = model.intrinsics[cameras], model.camera_models[cameras]
        errors = reprojection_errors(model.in_camera(cameras, model.points[points]), xy, *lenses)
        known += np.bincount(table.pair, points >= 0, len(known))
        near += np.bincount(table.pair, (points >= 0) & (errors < _LOOSE_PX), len(known))
    return near / np.where(known >= _MIN_KNOWN, known, np.nan)


def _nearness(views: Views, matches: Matches) -> Floats:
    """Return 1 for each pair, or less as its geotags are further apart than most pairs' are."""
    tags = [[views[photo].geotag_m or (np.nan,) * 3 for photo in pair] for pair in matches]
    gaps = np.linalg.norm(np.diff(np.reshape(tags, (-1, 2, 3)), axis=1)[:, 0], axis=1)
    if np.isnan(gaps).all():
        return np.ones(len(gaps))
    usual = 2 * np.nanquantile(gaps, 0.25) + _GEOTAG_ERROR_M
    return (usual / np.fmax(gaps, usual)) ** 2


def _consecutive(views: Views) -> set[Edge]:
    order = sorted((v.camera or "", v.taken_s, p) for p, v in views.items() if v.taken_s)
    return {
        edge(a, b)
        for (camera, time_s, a), (next_camera, next_s, b) in pairwise(order)
        if camera == next_camera and 0 < next_s - time_s < _MAX_PAUSE_S
    }
