"""A mesh's silhouette descriptors, and the collection statistics that the reduce stage adds."""

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import Prior
from veduta_workers.arrays import Arrays
from veduta_workers.geometry.normalise import Shape
from veduta_workers.geometry.viewpoints import view_rotations
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.silhouette import bayes
from veduta_workers.meshes.silhouette.contour_points import pack_contour_points
from veduta_workers.meshes.silhouette.initial_poses import pack_moments
from veduta_workers.meshes.silhouette.xmeans import MAX_CLUSTERS, characteristic_views
from veduta_workers.meshes.silhouette.zernike import both_moments
from veduta_workers.rendering.rasterise import silhouettes

_TEMPERATURE_SAMPLE = 512


def describe(shape: Shape) -> Arrays:
    """Return the characteristic views, and the moments and contour points that fitting needs.

    The views are padded to 40 with entries whose `view_represents` is 0.
    """
    rendered = silhouettes(shape, view_rotations())
    moments, half_whitened = both_moments(rendered.masks)
    magnitudes = np.abs(moments)
    views, sizes = characteristic_views(magnitudes, bayes.NOISE)
    views = np.resize(views, MAX_CLUSTERS)
    packed, step = pack_moments(half_whitened)
    return {
        "view_numbers": views.astype(np.uint8),
        "view_represents": np.pad(2 * sizes, (0, MAX_CLUSTERS - len(sizes))).astype(np.uint16),
        "view_magnitudes": np.rint(magnitudes[views] / bayes.MAGNITUDE_STEP).astype(np.uint16),
        "moments": packed,
        "moment_step": np.array(step, np.float32),
        "contour_points": pack_contour_points(rendered.contour_points),
    }


def collection_statistics(columns: Columns, prior: Prior) -> Arrays:
    """Return the model prior (equation 7), the view weights (8) and the temperature (9)."""
    sample = np.arange(0, len(columns), 1 + len(columns) // _TEMPERATURE_SAMPLE)
    magnitudes, represents = (
        columns.take(f"view_{n}", sample) for n in ("magnitudes", "represents")
    )
    counts = columns.scan(lambda part: np.count_nonzero(part["view_represents"], axis=1))
    # The prior is stored by number of views, so that one more model changes few bytes.
    log_priors = np.zeros(MAX_CLUSTERS + 1)
    log_priors[counts] = bayes.log_model_prior(counts, prior.alpha)
    denominators = columns.scan(
        lambda part: bayes.log_view_weights(part["view_represents"], prior.beta)[1]
    )
    return {
        "view_counts": counts.astype(np.uint8),
        "log_prior_by_count": log_priors,
        "view_numerators": bayes.log_view_weights(represents, prior.beta)[0],
        "view_denominators": denominators.astype(np.float32),
        "temperature": np.array(bayes.temperature(magnitudes, represents)),
    }


def stored_views(columns: Columns, model: int) -> tuple[NDArray[np.float32], NDArray[np.uint16]]:
    """Return each characteristic view's `cam_from_model`, and how many views it represents."""
    represents = columns.row("view_represents", model)
    numbers = columns.row("view_numbers", model)[represents > 0]
    return view_rotations()[numbers], represents[represents > 0]
