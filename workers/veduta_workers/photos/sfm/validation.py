"""Validation of a reconstruction and of each camera against the verified matches."""

from collections import Counter
from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Floats, Mask
from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    MIN_POINTS,
    Matches,
    Reconstruction,
    View,
    Views,
)
from veduta_workers.photos.sfm.triangulation import MatchedRays

_INLIER_PX = 3.0
_MIN_THREE_VIEW_POINTS = 12
_MANY_POINTS = 150
_ENOUGH_POINTS = 70
_MAX_USUAL_ASPECT = 1.9
_MAX_ROTATION_SIGMA_DEG = 1.5
_FOCALS_IN_LONG_SIDES = (0.25, 15.0)


def model_score(model: Reconstruction, max_px: float = 2.0) -> float:
    """Return an MSAC count of the observations that fit, less the points' degrees of freedom."""
    return float(
        np.maximum(1 - (model.reprojection_errors() / max_px) ** 2, 0).sum()
        - 1.5 * len(model.points)
    )


def inlier_ratios(model: Reconstruction, views: Views, matches: Matches) -> Floats:
    """Return, for each camera, the share of its verified matches that the poses explain."""
    matched = MatchedRays(model, views, matches)
    running = np.concatenate([[0], matched.epipolar_inliers(_INLIER_PX).cumsum()])
    ends, inliers = matched.pairs.ravel(), np.diff(running[matched.counts.cumsum()], prepend=0)
    total, inliers = np.bincount(ends, matched.counts.repeat(2), len(model)), inliers.repeat(2)
    return np.bincount(ends, inliers, len(model)) / np.maximum(total, 1)


def is_warped(model: Reconstruction, views: Views, matches: Matches) -> bool:
    """Whether the poses leave many matches unexplained, or well-matched photos without a place."""
    row, strength = model.rows(), Counter[int]()
    for (a, b), rows in matches.items():
        if (a in row) != (b in row):
            strength[b if a in row else a] += len(rows)
    unregistered = sum(count > 10 * MIN_POINTS for count in strength.values())
    return unregistered > 0.15 * len(model) or inlier_ratios(model, views, matches).mean() < 0.7


def is_degenerate(model: Reconstruction) -> bool:
    """Whether a handful of photos has too few points or too little baseline to fix its depth."""
    if len(model) > MIN_PHOTOS + 1:
        return False
    reach = np.linalg.norm(model.centers - model.centers.mean(axis=0), axis=1).max()
    return bool(
        np.median(model.observation_counts()) < _ENOUGH_POINTS
        or reach < 0.05 * model.median_depth()
    )


def is_ambiguous(model: Reconstruction, views: Views) -> bool:
    """Whether the scene is a plane, seen by too few photos to fix their unknown focal lengths.

    Each view of a plane gives two constraints, and its metric structure takes four.
    """
    untagged = [views[photo].focal_px is None for photo in model.photos]
    spare_constraints = 2 * len(model) - 4 - len(set(model.intrinsics_ids[untagged]))
    return spare_constraints < 2 and is_planar(model)


def is_planar(model: Reconstruction) -> bool:
    """Whether four fifths of the points lie on one plane."""
    points = model.points
    for _ in range(3):
        normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
        distances = np.abs((model.points - points.mean(axis=0)) @ normal)
        points = model.points[distances <= (thickness := np.quantile(distances, 0.8))]
    return bool(thickness < 0.003 * model.median_depth())


def has_plausible_intrinsics(intrinsics: Floats, view: View) -> bool:
    """Whether a real lens could have such intrinsics. Those fitted to a stitched strip fail."""
    if view.camera_model == CameraModel.EQUIRECTANGULAR:
        return True
    shortest, longest = _FOCALS_IN_LONG_SIDES
    in_range = shortest < intrinsics[0] / view.size.max() < longest
    return bool(in_range and abs(corner_distortion(intrinsics, view)) < 0.25)


def corner_distortion(intrinsics: Floats, view: View) -> float:
    """Return how far distortion moves a corner outwards, as a fraction of its radius."""
    return float(intrinsics[3] * (np.hypot(*view.size) / 2 / intrinsics[0]) ** 2)


def is_well_conditioned(local: Floats, focal_px: float, free_focal: bool) -> bool:
    """Whether points (n, 3) in a camera's frame fix its direction, despite a pixel of noise.

    Points in one patch or on one plane fit many poses, the more so with an unknown focal length.
    """
    return rotation_sigma_deg(local, focal_px, free_focal) < _MAX_ROTATION_SIGMA_DEG


def rotation_sigma_deg(
    local: Floats, focal_px: float, free_focal: bool, principal_point_px: float = 1e-3
) -> float:
    """Return the standard deviation of a rotation that is estimated from exact points (n, 3).

    `principal_point_px` is the standard deviation of the prior on the principal point.
    """
    distances = np.linalg.norm(local, axis=1, keepdims=True)
    rays = local / distances
    # How each ray moves with rotation, translation, focal length and principal point.
    tangents = [axis - rays * (rays @ axis)[:, None] for axis in np.eye(3)]
    moves = [np.cross(axis, rays) for axis in np.eye(3)] + [t / distances for t in tangents]
    moves += [free_focal * tangents[2] * rays[:, 2:]]
    moves += [t * rays[:, 2:] * principal_point_px / focal_px for t in tangents[:2]]
    jacobian = focal_px * np.array([move.ravel() for move in moves])
    covariance = np.linalg.pinv(jacobian @ jacobian.T + np.diag([1e-6] * 7 + [1, 1]), 0)
    return float(np.degrees(np.sqrt(abs(np.trace(covariance[:3, :3])))))


def min_inlier_ratio(points: int, view: View, usual: float) -> float:
    """Return the share of its matches that a pose must explain.

    Repeated structure gives a wrong pose a few dozen inliers, and so does the middle of a short
    panorama. Both leave other matches unexplained, so such poses need a higher ratio.
    """
    wide = view.size.max() > _MAX_USUAL_ASPECT * view.size.min()
    wide &= view.camera_model != CameraModel.EQUIRECTANGULAR
    return usual + max(0.3 * (1 - points / _MANY_POINTS), 0.35 * wide)


def valid_cameras(
    model: Reconstruction, views: Views, matches: Matches, candidates: Mask | None = None
) -> Mask:
    """Return which cameras rest on enough points, some of them confirmed by two other photos.

    If `candidates` marks some cameras, the others pass unchecked.
    """
    candidates = np.ones(len(model), bool) if candidates is None else candidates
    theirs = candidates[model.observations[:, 0]]
    close = (
        replace(
            model, observations=model.observations[theirs], xy=model.xy[theirs]
        ).reprojection_errors()
        < 2
    )
    cameras, _, points = model.observations[theirs][close].T
    support = np.bincount(cameras, minlength=len(model))
    three_view = np.bincount(cameras, model.track_lengths()[points] > 2, len(model))
    # Where photos share a thousand points, one that shares fifty may be a doppelganger.
    required = np.clip(np.median(model.observation_counts()) / 10, MIN_POINTS, _ENOUGH_POINTS)
    valid = (support >= required) & (three_view >= _MIN_THREE_VIEW_POINTS)
    ratios = inlier_ratios(model, views, matches)
    order, alone = np.argsort(cameras), model.sharing_counts() == 1
    local = np.split(model.in_camera(cameras, model.points[points])[order], support.cumsum())
    for row in np.flatnonzero(valid):
        lens, view = model.intrinsics[row], views[model.photos[row]]
        valid[row] = (
            ratios[row] > min_inlier_ratio(support[row], view, 0.5)
            and has_plausible_intrinsics(lens, view)
            and is_well_conditioned(local[row], lens[0], alone[row])
        )
    return valid | ~candidates
