"""Fitting an upright site to its photos' geotags."""

from collections.abc import Sequence

import numpy as np

from veduta_schemas.photos import Georeference, Position
from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.geodesy import EQUATOR_M, metres_between, middle_of, moved
from veduta_workers.photos.sfm.reconstruction import Similarity

_USUAL_ERROR_M = 8.0
_MIN_WRONG_M = 30.0
_MARKER_PX = 72


def fit_geotags(centers: Floats, tags: Sequence[Position | None]) -> Georeference | None:
    """Fit a scale, a rotation about z and a shift, by RANSAC, if the tags determine them.

    The site's own vertical is kept: tags along a street could not give one, and their altitudes
    are poor.
    """
    tagged = [row for row, tag in enumerate(tags) if tag]
    known = [tag for tag in tags if tag]
    if len(known) < 3:
        return None
    middle = middle_of(known)
    site = centers[tagged, 0] + 1j * centers[tagged, 1]
    ground = np.array([complex(*metres_between(middle, tag)) for tag in known])
    i, j = np.random.default_rng(0).integers(len(site), size=(2, 300))
    similarities = (ground[i] - ground[j]) / (site[i] - site[j] + 1e-12)
    errors = np.abs(similarities[:, None] * (site - site[i, None]) + ground[i, None] - ground)
    errors = errors[np.minimum(errors, _MIN_WRONG_M).sum(axis=1).argmin()]
    for _ in range(10):
        weights = (errors < _outlier_threshold_m(np.median(errors))) / (
            1 + (errors / _USUAL_ERROR_M) ** 2
        )
        site_middle, ground_middle = (np.average(x, weights=weights) for x in (site, ground))
        spread = weights @ np.abs(site - site_middle) ** 2
        turn = weights @ ((ground - ground_middle) * (site - site_middle).conj()) / (spread + 1e-18)
        errors = np.abs(turn * (site - site_middle) + ground_middle - ground)
    error_m, agree = float(np.median(errors)), weights > 0
    extent_m = abs(turn) * np.sqrt(spread / weights.sum())
    if agree.sum() < 3 or extent_m < max(1.5 * error_m, 2):
        return None
    shift = ground_middle - turn * site_middle
    heights = [
        tag.altitude_m - abs(turn) * z
        for tag, z, good in zip(known, centers[tagged, 2], agree, strict=True)
        if good and tag.altitude_m is not None
    ]
    middle = middle.model_copy(
        update={"altitude_m": float(np.median(heights)) if heights else None}
    )
    return Georeference(
        origin=moved(middle, shift.real, shift.imag, 0),
        metres_per_unit=abs(turn),
        turn_deg=np.angle(turn, deg=True),
        median_error_m=error_m,
        tags=int(agree.sum()),
    )


def is_wrong(fit: Georeference, error_m: float) -> bool:
    """Whether a tag is further from its camera than the site's other tags can explain."""
    return error_m > _outlier_threshold_m(fit.median_error_m)


def to_metres(fit: Georeference) -> Similarity:
    """Return the similarity from the site's frame to metres east, north and up."""
    cos, sin = np.cos(np.radians(fit.turn_deg)), np.sin(np.radians(fit.turn_deg))
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return Similarity(fit.metres_per_unit, rotation, np.zeros(3))


def position_of(fit: Georeference, point: Floats) -> Position:
    """Return where on Earth a point of the site is."""
    return moved(fit.origin, *to_metres(fit)(point))


def zoom_for(fit: Georeference, spacing: float) -> float:
    """Return the web-map zoom at which markers `spacing` site units apart stop overlapping."""
    metres_a_pixel = 2 * np.pi * EQUATOR_M / 256 * np.cos(np.radians(fit.origin.latitude))
    return float(np.log2(metres_a_pixel * _MARKER_PX / (spacing * fit.metres_per_unit)))


def _outlier_threshold_m(median_error_m: float) -> float:
    return max(_MIN_WRONG_M, 5 * median_error_m)
