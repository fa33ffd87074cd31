"""Absolute pose estimation (PnP with RANSAC) from 2D-3D correspondences."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.camera_models import CameraModel, reprojection_errors
from veduta_workers.photos.colmap_library import pycolmap
from veduta_workers.photos.sfm.colmap import initial_camera, intrinsics_of, make_camera
from veduta_workers.photos.sfm.posterior import principal_point_sigma_px
from veduta_workers.photos.sfm.reconstruction import MIN_POINTS, Pose, Reconstruction, View
from veduta_workers.photos.sfm.shared_intrinsics import candidate_intrinsics
from veduta_workers.photos.sfm.tracks import FEATURE_SPAN
from veduta_workers.photos.sfm.triangulation import observed_points
from veduta_workers.photos.sfm.uncertainty import SIGMAS
from veduta_workers.photos.sfm.validation import (
    has_plausible_intrinsics,
    is_well_conditioned,
    min_inlier_ratio,
    rotation_sigma_deg,
)

MAX_INLIER_PX = 3.0
_MIN_INLIER_RATIO = 0.25


def estimate_absolute_pose(
    model: Reconstruction,
    view: View,
    neighbours: Mapping[int, View],
    matches: Mapping[int, np.ndarray],
) -> tuple[Pose, int | None] | None:
    """Return a photo's pose, if it is reliable, and the id of the intrinsics that it shares.

    `neighbours` and `matches` are by camera row; a match is the photo's feature, then the
    neighbour's. Shared intrinsics are used unless the photo's own fit clearly better.
    """
    nodes = [row * FEATURE_SPAN + rows[:, 1].astype(np.int64) for row, rows in matches.items()]
    features = np.concatenate([rows[:, 0] for rows in matches.values()])
    correspondences = np.column_stack([features, observed_points(model, np.concatenate(nodes))])
    feature, point = np.unique(correspondences[correspondences[:, 1] >= 0], axis=0).T
    if len(point) < MIN_POINTS:
        return None
    xy, best, best_fit = view.xy[feature].astype(float), None, 0.0
    inherited = np.median(model.uncertainties_deg[list(matches)])
    for row in [*candidate_intrinsics(model, view, neighbours), None]:
        if row is None:
            camera, shared = initial_camera(view), None
        else:
            camera = make_camera(view.size, model.intrinsics[row], model.camera_models[row])
            shared = int(model.intrinsics_ids[row])
        free = shared is None and not camera.is_spherical()
        pose, fit = _estimate(view, xy, model.points[point], camera, free)
        if pose and fit > best_fit * (1.1 if shared is None else 1):
            uncertainty = float(np.hypot(pose.uncertainty_deg, inherited))
            best, best_fit = (replace(pose, uncertainty_deg=uncertainty), shared), fit
    return best


def _estimate(
    view: View, xy: Floats, points: Floats, camera: pycolmap.Camera, unknown: bool
) -> tuple[Pose | None, float]:
    """Return the pose and how well it fits. If `unknown`, the intrinsics are estimated too."""
    search = pycolmap.AbsolutePoseEstimationOptions(estimate_focal_length=unknown)
    search.ransac.max_error, search.ransac.random_seed = 2 * MAX_INLIER_PX, 0
    search.ransac.min_num_trials, search.ransac.max_num_trials = 30, 1000
    refine = pycolmap.AbsolutePoseRefinementOptions(
        refine_focal_length=unknown, refine_extra_params=unknown and len(points) > 100
    )
    found = pycolmap.estimate_and_refine_absolute_pose(xy, points, camera, search, refine)
    if not found:
        return None, 0
    cam_from_world, lens = found["cam_from_world"], intrinsics_of(camera)
    local, camera_model = cam_from_world * points, CameraModel[camera.model_name]
    errors = reprojection_errors(local, xy, lens, camera_model)
    inliers = errors < MAX_INLIER_PX
    count = len(np.unique(xy[inliers], axis=0))
    if count < max(
        MIN_POINTS,
        min_inlier_ratio(count, view, _MIN_INLIER_RATIO) * len(np.unique(xy, axis=0)),
    ):
        return None, 0
    if not (
        has_plausible_intrinsics(lens, view)
        and is_well_conditioned(local[inliers], lens[0], unknown)
    ):
        return None, 0
    shift_px = principal_point_sigma_px(view) if unknown else 1e-3
    uncertainty = SIGMAS * rotation_sigma_deg(local[inliers], lens[0], unknown, shift_px)
    pose = Pose(
        cam_from_world.rotation.matrix(),
        cam_from_world.inverse().translation,
        lens,
        camera_model,
        uncertainty,
        count,
    )
    return pose, float((1 / (1 + errors[inliers] ** 2)).sum())
