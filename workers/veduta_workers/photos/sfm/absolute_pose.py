"""The pose of one photo from its matches with known points."""

from collections.abc import Mapping

import numpy as np
import pycolmap

from veduta_workers.photos.sfm.colmap import first_guess, make_camera
from veduta_workers.photos.sfm.reconstruction import (
    MIN_POINTS,
    Floats,
    Pose,
    Reconstruction,
    View,
    project,
)
from veduta_workers.photos.sfm.tracks import FEATURE_SPAN
from veduta_workers.photos.sfm.triangulation import point_of
from veduta_workers.photos.sfm.validation import is_determined, is_real_lens, least_share

_MAX_PX = 3.0
_MIN_SHARE = 0.25


def resect_from(
    model: Reconstruction,
    view: View,
    neighbours: Mapping[int, View],
    matches: Mapping[int, np.ndarray],
) -> tuple[Pose, int | None] | None:
    """Return a photo's pose, if there is a sure one, and the model's lens that it shares, if any.

    `neighbours` and `matches` are by camera row; a match is the photo's feature, then the
    neighbour's. A shared lens is taken unless one of the photo's own fits clearly better.
    """
    nodes = [row * FEATURE_SPAN + rows[:, 1].astype(np.int64) for row, rows in matches.items()]
    features = np.concatenate([rows[:, 0] for rows in matches.values()])
    ties = np.column_stack([features, point_of(model, np.concatenate(nodes))])
    feature, point = np.unique(ties[ties[:, 1] >= 0], axis=0).T
    if len(point) < MIN_POINTS:
        return None
    xy, best, most = view.xy[feature].astype(float), None, 0.0
    for lens, intrinsics in [*_likely_lenses(model, view, neighbours).items(), (None, None)]:
        pose, fit = _estimate(view, xy, model.points[point], intrinsics)
        if pose and fit > most * (1.1 if lens is None else 1):
            best, most = (pose, lens), fit
    return best


def _likely_lenses(
    model: Reconstruction, view: View, neighbours: Mapping[int, View]
) -> dict[int, Floats]:
    """Return the commonest shared lenses among the neighbours that may be of the same camera."""
    users = np.bincount(model.lenses)[model.lenses]
    rows = [row for row, other in neighbours.items() if other.body == view.body and users[row] > 1]
    rows.sort(key=lambda row: -users[row])
    return dict(list({int(model.lenses[row]): model.intrinsics[row] for row in rows}.items())[:3])


def _estimate(
    view: View, xy: Floats, points: Floats, intrinsics: Floats | None
) -> tuple[Pose | None, float]:
    unknown = intrinsics is None
    camera = make_camera(view.size, first_guess(view) if intrinsics is None else intrinsics)
    search = pycolmap.AbsolutePoseEstimationOptions(estimate_focal_length=unknown)
    search.ransac.max_error, search.ransac.random_seed = 2 * _MAX_PX, 0
    search.ransac.min_num_trials, search.ransac.max_num_trials = 30, 1000
    refine = pycolmap.AbsolutePoseRefinementOptions(
        refine_focal_length=unknown, refine_extra_params=unknown and len(points) > 100
    )
    found = pycolmap.estimate_and_refine_absolute_pose(xy, points, camera, search, refine)
    if not found:
        return None, 0
    cam_from_world, lens = found["cam_from_world"], np.array(camera.params)
    local = cam_from_world * points
    errors = np.linalg.norm(project(local, lens) - xy, axis=1)
    inliers = (errors < _MAX_PX) & (local[:, 2] > 0)
    count = len(np.unique(xy[inliers], axis=0))
    if count < max(
        MIN_POINTS, least_share(count, view.size, _MIN_SHARE) * len(np.unique(xy, axis=0))
    ):
        return None, 0
    if not (is_real_lens(lens, view.size) and is_determined(local[inliers], lens[0], unknown)):
        return None, 0
    pose = Pose(cam_from_world.rotation.matrix(), cam_from_world.inverse().translation, lens, count)
    return pose, float((1 / (1 + errors[inliers] ** 2)).sum())
