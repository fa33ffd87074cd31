"""From a mapper's rough cameras to a calibrated model with all its points."""

from collections.abc import Callable

import numpy as np

from veduta_workers.photos.sfm.bundle_adjustment import adjust, strongest
from veduta_workers.photos.sfm.calibration import calibrate, off_centre
from veduta_workers.photos.sfm.crops import recentre_crops
from veduta_workers.photos.sfm.reconstruction import MIN_PHOTOS, Matches, Reconstruction, Views
from veduta_workers.photos.sfm.triangulation import add_points
from veduta_workers.photos.sfm.validation import is_slight, well_founded

MANY_PHOTOS = 30
"""From here on, cameras hold each other in place with fewer points each."""
_ROUNDS = 4
_ENOUGH_CONFIRMED = 250


def refined(model: Reconstruction | None, views: Views, matches: Matches) -> Reconstruction | None:
    """Drop doubtful cameras, calibrate the rest, and triangulate every match that fits."""
    if not model:
        return None
    quota = 300 if len(model) < MANY_PHOTOS else 120

    def triangulated(model: Reconstruction, max_px: float = 3.0) -> Reconstruction:
        return add_points(model.without_points(), views, matches, max_px)

    def sampled(model: Reconstruction) -> Reconstruction:
        return strongest(triangulated(model, 4.0), quota)

    def polished(model: Reconstruction) -> Reconstruction:
        model = strongest(_confirmed(triangulated(model)), 3 * quota)
        loss_px = np.clip(2 * np.median(model.errors()), 0.25, 0.6) if len(model.seen) else 1
        bends = bool(model.intrinsics[:, 3].any())
        freed = np.ones(len(model), bool) if (off_centre(model, views) > 1e-6).all() else None
        return adjust(model, 15, float(loss_px), distortion=bends, principal_points=freed)

    model = _settled(model, lambda model: adjust(sampled(model), 15, 1.0, distortion=False))
    model = recentre_crops(triangulated(model), views, matches, np.ones(len(model), bool))
    if not (model := _sound_part(model, views, matches)):
        return None
    model = _settled(calibrate(strongest(model, quota), views, sampled), polished)
    return _sound_part(triangulated(model), views, matches)


def _settled(
    model: Reconstruction, improve: Callable[[Reconstruction], Reconstruction]
) -> Reconstruction:
    """Focal lengths trade against depth along a flat valley, so go on while they move.

    The points that would tell them apart fit only once the cameras are nearer the truth, which
    is why each round triangulates again.
    """
    for _ in range(_ROUNDS):
        focals, model = model.intrinsics[:, 0], improve(model)
        if np.quantile(np.abs(model.intrinsics[:, 0] / focals - 1), 0.75) < 0.01:
            break
    return model


def _confirmed(model: Reconstruction) -> Reconstruction:
    """Two photos cannot expose a match with the wrong window of a row, so prefer three."""
    cameras, _, points = model.seen.T
    keep = model.track_lengths() > 2
    needy = np.bincount(cameras, keep[points], len(model)) < _ENOUGH_CONFIRMED
    keep[points[needy[cameras]]] = True
    return model.with_observations(keep[points])


def _sound_part(model: Reconstruction, views: Views, matches: Matches) -> Reconstruction | None:
    while len(model) >= MIN_PHOTOS:
        sound = well_founded(model, views, matches)
        if sound.all():
            return None if is_slight(model) else model
        model = model.with_cameras(sound)
    return None
