"""How far off each camera's pose may be, in degrees.

A pair's error is the larger of its errors in relative rotation and in direction of translation.
A camera's error is its median against the other cameras, which depends on no frame or scale.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.photos.arrays import Floats, Ints
from veduta_workers.photos.sfm.bundle_adjustment import subsample_tracks
from veduta_workers.photos.sfm.posterior import Posterior
from veduta_workers.photos.sfm.reconstruction import Reconstruction, Views
from veduta_workers.photos.sfm.validation import is_planar

SIGMAS = 1.5
"""About nine in ten errors are under this many times their root mean square."""
MAX_UNCERTAINTY_DEG = 30
"""A pose that is less certain than this says too little to be worth publishing."""
_SAMPLES = 48
_PARTNERS = 24
_SAME_SPOT = 0.02
"""In viewing distances. The direction between closer cameras counts for less."""


def with_uncertainties(model: Reconstruction, views: Views) -> Reconstruction:
    """Give each camera the error that about nine in ten samples of the posterior stay under.

    The posterior frees the intrinsics that the model held, so a wrong assumption counts too.
    """
    partners = np.unique(np.linspace(0, len(model) - 1, _PARTNERS).astype(int))
    rotations, directions = _relative_poses(model, partners)
    baselines = np.linalg.norm(model.centers[partners] - model.centers[:, None], axis=2)
    apart, errors = np.minimum(baselines / (_SAME_SPOT * model.median_depth()), 1), []
    for sample in _posterior(model, views).samples(_SAMPLES):
        sample_rotations, sample_directions = _relative_poses(sample, partners)
        chords = np.maximum(
            np.linalg.norm(sample_rotations - rotations, axis=(2, 3)) / np.sqrt(2),
            np.linalg.norm(sample_directions - directions, axis=2) * apart,
        )
        chords[partners, np.arange(len(partners))] = np.nan
        errors.append(2 * np.arcsin(np.minimum(np.nanmedian(chords, axis=1) / 2, 1)))
    uncertainties = (
        SIGMAS * np.degrees(np.sqrt(np.mean(np.square(errors), axis=0))) * _misfit_factors(model)
    )
    return replace(model, uncertainties_deg=np.minimum(uncertainties, 180))


def _posterior(model: Reconstruction, views: Views) -> Posterior:
    """Photos of a plane fit shared intrinsics even if they have none, so only tags can show it."""
    ids, quota = model.intrinsics_ids, 150 if len(model) < 150 else 60
    if is_planar(model):
        untagged = [views[photo].focal_px is None for photo in model.photos]
        ids = np.where(untagged, ids.max() + 1 + np.arange(len(model)), ids)
    return Posterior(subsample_tracks(replace(model, intrinsics_ids=ids), quota), views)


def _misfit_factors(model: Reconstruction) -> Floats:
    """A picture that fits far worse than the others was probably stretched or retouched."""
    errors, cameras = model.reprojection_errors(), model.observations[:, 0]
    own = ndimage.median(errors, cameras, np.arange(len(model)))
    return np.maximum(own / (2 * max(np.median(errors), 0.05)), 1)


def _relative_poses(model: Reconstruction, partners: Ints) -> tuple[Floats, Floats]:
    """Return the partners' rotations (n, k, 3, 3) and directions (n, k, 3) from each camera."""
    rotations = model.rotations[:, None] @ model.rotations[partners].transpose(0, 2, 1)
    steps = (model.centers[partners] - model.centers[:, None]) @ model.rotations.transpose(0, 2, 1)
    return rotations, l2_normalise(steps.reshape(-1, 3)).reshape(steps.shape)
