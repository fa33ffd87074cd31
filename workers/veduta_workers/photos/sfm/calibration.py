"""Find out which photos share a lens, and which of its parameters the photos can show."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.reconstruction import Floats, Ints, Mask, Reconstruction, Views

_FOCAL_GAP = 0.05
"""Focal lengths further apart than this, as a share, belong to different settings."""
FURTHEST_OFF_CENTRE = 0.03
"""As a share of the diagonal. No lens is further off its sensor's middle."""
_MIN_SHARING = 3
_MIN_FOR_PRINCIPAL_POINT = 5
_LONGEST_FOCAL_IN_DIAGONALS = 1.2
"""Through a longer lens, moving the principal point looks like turning the camera."""


def calibrate(
    model: Reconstruction, views: Views, retriangulated: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Adjust a model with the fewest lens parameters that explain its photos.

    Needless parameters are the main source of pose error: they trade against rotation and depth.
    """
    free = adjust(model, 15)
    shared = _share_lenses(free, views, retriangulated)
    return _free_principal_points(_drop_needless_distortion(shared), views)


def _share_lenses(
    model: Reconstruction, views: Views, retriangulated: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Try one lens for photos of one size and focal length; undo it where it fits worse."""
    groups = _likely_lenses(model, views)
    if len(np.unique(groups)) >= len(np.unique(model.lenses)):
        return model
    shared = adjust(_with_lenses(model, groups))
    # The more photos share a lens, the likelier it is that one more of them does.
    slack = 1.2 + 0.04 * np.minimum(np.bincount(groups)[groups], 12)
    allowed = slack * costs_of(model) + 0.02
    if (costs_of(shared) > allowed).any():
        # Free focal lengths gather stray matches that fit them, and hide a principal point's shift.
        shared = _free_principal_points(adjust(retriangulated(shared)), views)
    worse = costs_of(shared) > allowed
    if not worse.any():
        return shared
    worse |= (np.bincount(groups, worse) > 0.3 * np.bincount(groups))[groups]
    return adjust(_with_lenses(model, np.where(worse, groups.max() + 1 + model.lenses, groups)))


def _likely_lenses(model: Reconstruction, views: Views) -> Ints:
    bodies = defaultdict(list)
    for row in np.argsort(model.intrinsics[:, 0], kind="stable"):
        bodies[views[model.photos[row]].body].append(row)
    lenses = model.lenses.copy()
    for rows in bodies.values():
        focals = np.log(np.abs(model.intrinsics[rows, 0]))
        for run in np.split(np.array(rows), np.flatnonzero(np.diff(focals) > _FOCAL_GAP) + 1):
            run_focals = model.intrinsics[run, 0]
            alike = run[np.abs(run_focals / np.median(run_focals) - 1) < 2 * _FOCAL_GAP]
            if len(alike) >= _MIN_SHARING:
                lenses[alike] = lenses[alike[0]]
    return lenses


def _with_lenses(model: Reconstruction, lenses: Ints) -> Reconstruction:
    intrinsics = model.intrinsics.copy()
    for lens in np.unique(lenses):
        intrinsics[lenses == lens] = np.median(intrinsics[lenses == lens], axis=0)
    return replace(model, lenses=lenses, intrinsics=intrinsics)


def _drop_needless_distortion(model: Reconstruction) -> Reconstruction:
    """One coefficient for many photos is well determined; one for each must earn its place."""
    if len(np.unique(model.lenses)) <= len(model) / _MIN_SHARING or len(model) > 30:
        return model
    straight = adjust(replace(model, intrinsics=model.intrinsics * [1, 1, 1, 0]), distortion=False)
    return straight if costs_of(straight).mean() < 1.06 * costs_of(model).mean() else model


def _free_principal_points(model: Reconstruction, views: Views) -> Reconstruction:
    diagonals = np.array([np.hypot(*views[photo].size) for photo in model.photos])
    observable: Mask = np.bincount(model.lenses)[model.lenses] >= _MIN_FOR_PRINCIPAL_POINT
    observable &= model.intrinsics[:, 0] < _LONGEST_FOCAL_IN_DIAGONALS * diagonals
    if not observable.any():
        return model
    freed = adjust(model, principal_points=observable)
    return freed if (off_centre(freed, views) < FURTHEST_OFF_CENTRE).all() else model


def off_centre(model: Reconstruction, views: Views) -> Floats:
    """Return each principal point's distance from its picture's middle, in diagonals."""
    shifts = np.zeros(len(model))
    for row in np.flatnonzero(model.support()):
        if view := views.get(model.photos[row]):
            shifts[row] = np.hypot(*model.intrinsics[row, 1:3] - view.size / 2) / np.hypot(
                *view.size
            )
    return shifts


def costs_of(model: Reconstruction) -> Floats:
    """Return each camera's mean loss."""
    losses = np.log1p((np.minimum(model.errors(), 5) / 0.5) ** 2)
    return np.bincount(model.seen[:, 0], losses, len(model)) / np.maximum(model.support(), 1)
