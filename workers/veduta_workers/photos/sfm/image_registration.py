"""Image registration: add photos to a reconstruction whose cameras stay fixed."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Mask
from veduta_workers.photos.sfm.absolute_pose import MAX_INLIER_PX, estimate_absolute_pose
from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.crops import refine_cropped_cameras
from veduta_workers.photos.sfm.reconstruction import Matches, Reconstruction, Views, involving
from veduta_workers.photos.sfm.triangulation import triangulate_matches
from veduta_workers.photos.sfm.uncertainty import MAX_UNCERTAINTY_DEG
from veduta_workers.photos.sfm.validation import valid_cameras


def register_images(model: Reconstruction, views: Views, matches: Matches) -> Reconstruction:
    """Pose those of `views` that the model lacks. `views` must also hold their neighbours."""
    rejected: set[int] = set()
    while True:
        grown = _estimate_poses(model, views, matches, rejected)
        if len(grown) == len(model):
            return model
        new = np.arange(len(grown)) >= len(model)
        photos = set(grown.photos[new].tolist())
        theirs = involving(matches, photos)
        grown = _local_bundle_adjustment(
            triangulate_matches(grown, views, theirs, MAX_INLIER_PX), new
        )
        grown = refine_cropped_cameras(grown, views, theirs, new)
        valid = valid_cameras(grown, views, theirs, new)
        valid &= ~(new & (grown.uncertainties_deg > MAX_UNCERTAINTY_DEG))
        rejected.update(grown.photos[~valid].tolist())
        model = grown.with_cameras(valid)


def _estimate_poses(
    model: Reconstruction, views: Views, matches: Matches, rejected: set[int]
) -> Reconstruction:
    row = model.rows()
    by_photo: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for (a, b), rows in matches.items():
        if a in row and b not in row:
            by_photo[b][row[a]] = rows[:, ::-1]
        elif b in row and a not in row:
            by_photo[a][row[b]] = rows
    grown = model
    for photo in sorted(by_photo.keys() - rejected):
        neighbours = {camera: views[model.photos[camera]] for camera in by_photo[photo]}
        if found := estimate_absolute_pose(model, views[photo], neighbours, by_photo[photo]):
            pose, shared = found
            grown = grown.with_camera(
                photo, pose, grown.intrinsics_ids.max() + 1 if shared is None else shared
            )
    return grown


def _local_bundle_adjustment(model: Reconstruction, new: Mask) -> Reconstruction:
    """Adjust the `new` cameras and the points that they see."""
    touched, points = model.points_seen_by(new), model.observations[:, 2]
    part = adjust(model.with_observations(touched[points]), 4, 1.0, fixed=~new, distortion=False)
    moved = replace(model.with_cameras_from(part, new), points=model.points.copy())
    moved.points[touched] = part.points
    return moved
