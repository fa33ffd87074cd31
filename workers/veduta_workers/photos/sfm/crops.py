"""Crops and screenshots, whose principal point is far from the middle of the picture.

With it held in the middle, such a photo fits passably and is posed as if it faced another way.
"""

from dataclasses import replace

import numpy as np

from veduta_workers.photos.sfm.bundle_adjustment import adjust, strongest
from veduta_workers.photos.sfm.calibration import FURTHEST_OFF_CENTRE, costs_of, off_centre
from veduta_workers.photos.sfm.reconstruction import Mask, Matches, Reconstruction, Views
from veduta_workers.photos.sfm.triangulation import add_points
from veduta_workers.photos.sfm.validation import agreement

_ROUNDS = 3
_POINTS = 300
_MIN_AGREEMENT = 0.75


def recentre_crops(
    model: Reconstruction, views: Views, matches: Matches, doubted: Mask
) -> Reconstruction:
    """Free the principal point of those `doubted` cameras that fit clearly better for it.

    One that then still fits badly is left without points.
    """
    if not len(model.seen):
        return model
    costs, alone = costs_of(model), np.bincount(model.lenses)[model.lenses] == 1
    suspects = doubted & alone & (costs > 1.3 * np.median(costs[model.support() > 0]))
    if not suspects.any():
        return model
    before, trial = _freed(model, suspects)
    crops = suspects & (off_centre(trial, views) > FURTHEST_OFF_CENTRE)
    crops &= costs_of(trial) < 0.85 * costs_of(before)
    photos = set(model.photos[crops].tolist())
    theirs = {pair: rows for pair, rows in matches.items() if not photos.isdisjoint(pair)}
    for turn in range(_ROUNDS if photos else 0):
        trial = _freed(model, crops)[1] if turn else trial
        # The points that a crop made while it was askew would hold it there.
        model = model.with_cameras_from(trial, crops).with_observations(~crops[model.seen[:, 0]])
        model = add_points(model, views, theirs, 4.0)
    if not photos:
        return model
    # So free a lens fits some patch of anything, even of a panorama. A crop fits all over.
    misfits = crops & (agreement(model, views, theirs) < _MIN_AGREEMENT)
    return model.with_observations(~misfits[model.seen[:, 0]])


def _freed(model: Reconstruction, cameras: Mask) -> tuple[Reconstruction, Reconstruction]:
    """Return the part that the marked cameras see, before and after their adjustment."""
    rows, _, points = model.seen.T
    touched = np.zeros(len(model.points), bool)
    touched[points[cameras[rows]]] = True
    part = strongest(model.with_observations(touched[points]), _POINTS)
    intrinsics = part.intrinsics.copy()
    intrinsics[cameras, 3] = 0
    start = replace(part, intrinsics=intrinsics)
    return part, adjust(start, 20, 1.0, distortion=False, principal_points=cameras, fixed=~cameras)
