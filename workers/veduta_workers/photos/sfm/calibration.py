"""Self-calibration: which photos share their intrinsics, and which parameters are observable."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Floats, Mask
from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.reconstruction import Reconstruction, Views
from veduta_workers.photos.sfm.shared_intrinsics import MIN_SHARING, groups_from_focals, with_groups

MAX_PRINCIPAL_POINT_OFFSET = 0.03
"""As a fraction of the diagonal. A larger offset means that the picture was cropped."""
_MIN_FOR_PRINCIPAL_POINT = 5
_MAX_FOCAL_IN_DIAGONALS = 1.2
"""Through a longer lens, moving the principal point looks like rotating the camera."""


def calibrate(
    model: Reconstruction, views: Views, retriangulated: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Adjust a model with the fewest intrinsic parameters that explain its photos.

    Needless parameters are the main source of pose error: they trade against rotation and depth.
    """
    free = adjust(model, 15)
    shared = _share_intrinsics(free, views, retriangulated)
    return _free_principal_points(_drop_needless_distortion(shared), views)


def _share_intrinsics(
    model: Reconstruction, views: Views, retriangulated: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Share intrinsics among photos of one size and focal length, except where they fit worse."""
    groups = groups_from_focals(model, views)
    if len(np.unique(groups)) >= len(np.unique(model.intrinsics_ids)):
        return model
    shared = adjust(with_groups(model, groups))
    # The more photos share a lens, the likelier it is that one more of them does.
    slack = 1.2 + 0.04 * np.minimum(np.bincount(groups)[groups], 12)
    allowed = slack * mean_losses(model) + 0.02
    if (mean_losses(shared) > allowed).any():
        # Separate focal lengths absorb outliers and a principal point's offset. Remove both.
        shared = _free_principal_points(adjust(retriangulated(shared)), views)
    worse = mean_losses(shared) > allowed
    if not worse.any():
        return shared
    worse |= (np.bincount(groups, worse) > 0.3 * np.bincount(groups))[groups]
    return adjust(
        with_groups(model, np.where(worse, groups.max() + 1 + model.intrinsics_ids, groups))
    )


def _drop_needless_distortion(model: Reconstruction) -> Reconstruction:
    """Drop per-photo distortion unless it lowers the loss. A shared one is well determined."""
    if len(np.unique(model.intrinsics_ids)) <= len(model) / MIN_SHARING or len(model) > 30:
        return model
    pinhole = adjust(replace(model, intrinsics=model.intrinsics * [1, 1, 1, 0]), distortion=False)
    return pinhole if mean_losses(pinhole).mean() < 1.06 * mean_losses(model).mean() else model


def _free_principal_points(model: Reconstruction, views: Views) -> Reconstruction:
    diagonals = np.array([np.hypot(*views[photo].size) for photo in model.photos])
    observable: Mask = model.sharing_counts() >= _MIN_FOR_PRINCIPAL_POINT
    observable &= model.intrinsics[:, 0] < _MAX_FOCAL_IN_DIAGONALS * diagonals
    if not observable.any():
        return model
    freed = adjust(model, principal_points=observable)
    return (
        freed
        if (principal_point_offsets(freed, views) < MAX_PRINCIPAL_POINT_OFFSET).all()
        else model
    )


def principal_point_offsets(model: Reconstruction, views: Views) -> Floats:
    """Return each principal point's distance from its picture's middle, in diagonals."""
    shifts = np.zeros(len(model))
    for row in np.flatnonzero(model.observation_counts()):
        if view := views.get(model.photos[row]):
            shifts[row] = np.hypot(*model.intrinsics[row, 1:3] - view.size / 2) / np.hypot(
                *view.size
            )
    return shifts


def mean_losses(model: Reconstruction) -> Floats:
    """Return each camera's mean Cauchy loss."""
    losses = np.log1p((np.minimum(model.reprojection_errors(), 5) / 0.5) ** 2)
    return np.bincount(model.observations[:, 0], losses, len(model)) / np.maximum(
        model.observation_counts(), 1
    )
