"""Crops and screenshots, whose principal point is far from the middle of the picture.

If it is held in the middle, such a photo fits passably and is posed as if it faced another way.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Mask
from veduta_workers.photos.sfm.bundle_adjustment import adjust, subsample_tracks
from veduta_workers.photos.sfm.calibration import (
    MAX_PRINCIPAL_POINT_OFFSET,
    mean_losses,
    principal_point_offsets,
)
from veduta_workers.photos.sfm.posterior import adjust_with_priors, looks_cropped
from veduta_workers.photos.sfm.reconstruction import (
    MIN_POINTS,
    Matches,
    Reconstruction,
    Views,
    involving,
)
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.validation import inlier_ratios

_ROUNDS = 3
_MAX_SET = 30
"""In a larger site, enough photos are whole for the crops to stand out."""
_TRACKS_PER_CAMERA = 300
_MIN_INLIER_RATIO = 0.75


def refine_cropped_cameras(
    model: Reconstruction, views: Views, matches: Matches, candidates: Mask
) -> Reconstruction:
    """Free the principal point of those `candidates` that then fit clearly better.

    One that then still fits badly is left without points.
    """
    if not len(model.observations):
        return model
    costs, alone = mean_losses(model), model.sharing_counts() == 1
    suspects = candidates & alone & (costs > 1.3 * np.median(costs[model.observation_counts() > 0]))
    if not suspects.any():
        return model
    before, trial = _with_free_principal_points(model, suspects)
    crops = suspects & (principal_point_offsets(trial, views) > MAX_PRINCIPAL_POINT_OFFSET)
    crops &= mean_losses(trial) < 0.85 * mean_losses(before)
    photos = set(model.photos[crops].tolist())
    theirs = involving(matches, photos)
    for iteration in range(_ROUNDS if photos else 0):
        trial = _with_free_principal_points(model, crops)[1] if iteration else trial
        # Points that were triangulated with the wrong pose would pull the camera back to it.
        model = model.with_cameras_from(trial, crops).with_observations(
            ~crops[model.observations[:, 0]]
        )
        model = triangulate_matches(model, views, theirs, 4.0)
    if not photos:
        return model
    # With a free principal point, almost any image fits locally, even a panorama. Accept a crop
    # only if most of its matches agree with its pose.
    misfits = crops & (inlier_ratios(model, views, theirs) < _MIN_INLIER_RATIO)
    return model.with_observations(~misfits[model.observations[:, 0]])


def refine_cropped_set(
    model: Reconstruction, views: Views, retriangulated: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Free all principal points if most photos are crops, so that none stands out as a misfit."""
    cropped = [looks_cropped(views[photo]) for photo in model.photos] & (
        model.sharing_counts() == 1
    )
    if cropped.mean() <= 0.5 or len(model) > _MAX_SET or len(model.points) < MIN_POINTS:
        return model
    trial = model
    for _ in range(_ROUNDS):
        trial = adjust_with_priors(retriangulated(trial), views, 8)
        if mean_losses(trial).mean() > 0.9 * mean_losses(model).mean():
            return model  # Crops show most of their gain in the first round.
    return trial if mean_losses(trial).mean() < 0.7 * mean_losses(model).mean() else model


def _with_free_principal_points(
    model: Reconstruction, cameras: Mask
) -> tuple[Reconstruction, Reconstruction]:
    """Return the part that the marked cameras see, before and after their adjustment."""
    touched = model.points_seen_by(cameras)[model.observations[:, 2]]
    part = subsample_tracks(model.with_observations(touched), _TRACKS_PER_CAMERA)
    intrinsics = part.intrinsics.copy()
    intrinsics[cameras, 3] = 0
    start = replace(part, intrinsics=intrinsics)
    return part, adjust(start, 20, 1.0, distortion=False, principal_points=cameras, fixed=~cameras)
