"""Iterative refinement: retriangulation, bundle adjustment, self-calibration and filtering."""

from collections.abc import Callable

import numpy as np

from veduta_workers.photos.sfm.bundle_adjustment import adjust, subsample_tracks
from veduta_workers.photos.sfm.calibration import calibrate, principal_point_offsets
from veduta_workers.photos.sfm.crops import refine_cropped_cameras, refine_cropped_set
from veduta_workers.photos.sfm.reconstruction import MIN_PHOTOS, Matches, Reconstruction, Views
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.turned_pictures import split_turned_pictures
from veduta_workers.photos.sfm.validation import is_degenerate, valid_cameras

MANY_PHOTOS = 30
"""In a model of this size, fewer points for each camera constrain it as well."""
_MAX_ROUNDS = 4
_SEAM_PX = 12.0
_MERGED_QUOTA = 200
_ENOUGH_THREE_VIEW_POINTS = 250


def refine_reconstruction(
    model: Reconstruction | None, views: Views, matches: Matches
) -> Reconstruction | None:
    """Drop invalid cameras, calibrate the rest, and triangulate every match that fits."""
    if not model:
        return None
    quota = 300 if len(model) < MANY_PHOTOS else 120

    def triangulated(model: Reconstruction, max_px: float = 3.0) -> Reconstruction:
        return triangulate_matches(model.without_points(), views, matches, max_px)

    def sampled(model: Reconstruction) -> Reconstruction:
        return subsample_tracks(triangulated(model, 4.0), quota)

    def polished(model: Reconstruction) -> Reconstruction:
        model = subsample_tracks(_prefer_three_view_tracks(triangulated(model)), 3 * quota)
        loss_px = (
            np.clip(2 * np.median(model.reprojection_errors()), 0.25, 0.6)
            if len(model.observations)
            else 1
        )
        has_distortion = bool(model.intrinsics[:, 3].any())
        freed = (
            np.ones(len(model), bool)
            if (principal_point_offsets(model, views) > 1e-6).all()
            else None
        )
        return adjust(model, 15, float(loss_px), distortion=has_distortion, principal_points=freed)

    model = _until_focals_converge(
        model, lambda model: adjust(sampled(model), 15, 1.0, distortion=False)
    )
    model = refine_cropped_set(model, views, sampled)
    model = refine_cropped_cameras(triangulated(model), views, matches, np.ones(len(model), bool))
    if not (model := _without_invalid_cameras(model, views, matches)):
        return None
    model = _until_focals_converge(
        calibrate(subsample_tracks(model, quota), views, sampled), polished
    )
    model = split_turned_pictures(subsample_tracks(model, max(quota, 250)), views)
    return _without_invalid_cameras(triangulated(model), views, matches)


def refine_merged(cameras: Reconstruction, views: Views, matches: Matches) -> Reconstruction | None:
    """Adjust the merged parts of a site as a whole. Each part has been refined already."""

    def triangulated(model: Reconstruction, max_px: float) -> Reconstruction:
        return triangulate_matches(model.without_points(), views, matches, max_px)

    # The parts disagree where they meet, so the first round accepts large errors.
    model = subsample_tracks(triangulated(cameras, _SEAM_PX), _MERGED_QUOTA // 2)
    model = triangulated(adjust(model, 6, _SEAM_PX / 4, distortion=False), 3.0)
    model = subsample_tracks(_prefer_three_view_tracks(model), _MERGED_QUOTA)
    model = triangulated(calibrate(model, views, lambda model: model), 3.0)
    # Cameras stand close in a large site, and the directions between them need more points.
    model = subsample_tracks(_prefer_three_view_tracks(model), 4 * _MERGED_QUOTA)
    model = adjust(model, 3, 0.3, distortion=bool(model.intrinsics[:, 3].any()))
    return _without_invalid_cameras(triangulated(model, 3.0), views, matches)


def _until_focals_converge(
    model: Reconstruction, improve: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Repeat `improve` while the focal lengths change, since they trade against depth.

    The points that would tell the two apart fit only once the cameras are nearer the truth, which
    is why each round triangulates again.
    """
    for _ in range(_MAX_ROUNDS):
        focals, model = model.intrinsics[:, 0], improve(model)
        if np.quantile(np.abs(model.intrinsics[:, 0] / focals - 1), 0.75) < 0.01:
            break
    return model


def _prefer_three_view_tracks(model: Reconstruction) -> Reconstruction:
    """Drop two-view points where possible: a mismatch along an epipolar line needs a third view."""
    cameras, _, points = model.observations.T
    keep = model.track_lengths() > 2
    too_few = np.bincount(cameras, keep[points], len(model)) < _ENOUGH_THREE_VIEW_POINTS
    keep[points[too_few[cameras]]] = True
    return model.with_observations(keep[points])


def _without_invalid_cameras(
    model: Reconstruction, views: Views, matches: Matches
) -> Reconstruction | None:
    while len(model) >= MIN_PHOTOS:
        valid = valid_cameras(model, views, matches)
        if valid.all():
            return None if is_degenerate(model) else model
        model = model.with_cameras(valid)
    return None
