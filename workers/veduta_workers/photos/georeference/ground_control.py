"""Ground control: positions, headings and distances that a user gave. They overrule geotags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veduta_schemas.photos import Georeference, Position
from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.geodesy import distance_m, metres_between, moved
from veduta_workers.photos.georeference.geotags import position_of

_MIN_SPREAD = 0.02
"""Of the cameras' spread. Pins that are closer on the ground give no scale and no direction."""


class ControlPoint(NamedTuple):
    point: Floats
    """In the site's frame."""
    position: Position


@dataclass(frozen=True)
class GroundControl:
    points: Sequence[ControlPoint] = ()
    metres_per_unit: float | None = None
    turn_deg: float | None = None
    """As in `Georeference`."""


def turn_for_heading(forward: Sequence[float], heading_deg: float) -> float:
    """Return the `turn_deg` at which a direction of the site has this compass heading."""
    return float(np.degrees(np.arctan2(forward[0], forward[1])) - heading_deg + 180) % 360 - 180


def fit_control(
    control: GroundControl,
    from_tags: Georeference | None,
    centers: Floats,
    tags: Sequence[Position | None],
) -> Georeference | None:
    """Take the place, the scale and the rotation each from the control, or else from the geotags.

    Return None unless all three are known.
    """
    if not (control.points or control.metres_per_unit):
        return from_tags
    points, middle = list(control.points), centers.mean(axis=0)
    if not points and from_tags:
        points = [ControlPoint(middle, position_of(from_tags, middle))]
    if not points:
        return None
    start = points[0].position
    site = np.array([complex(*one.point[:2]) for one in points])
    ground = np.array([complex(*metres_between(start, one.position)) for one in points])
    scale, turn_deg = (from_tags.metres_per_unit, from_tags.turn_deg) if from_tags else (None, None)
    covariance = np.vdot(site - site.mean(), ground - ground.mean())
    if covariance and site.std() > _MIN_SPREAD * np.linalg.norm(centers.std(axis=0)):
        scale, turn_deg = abs(covariance) / (len(site) * site.var()), np.angle(covariance, deg=True)
    scale = control.metres_per_unit or scale
    turn_deg = turn_deg if control.turn_deg is None else control.turn_deg
    if scale is None or turn_deg is None:
        return None
    shift = ground.mean() - scale * np.exp(1j * np.radians(turn_deg)) * site.mean()
    if from_tags:
        points.append(ControlPoint(middle, position_of(from_tags, middle)))
    heights = (
        at.altitude_m - scale * point[2] for point, at in points if at.altitude_m is not None
    )
    origin = start.model_copy(update={"altitude_m": next(heights, None)})
    fit = Georeference(
        origin=moved(origin, shift.real, shift.imag, 0),
        metres_per_unit=scale,
        turn_deg=turn_deg,
        median_error_m=0,
        tags=from_tags.tags if from_tags else 0,
    )
    errors = [
        distance_m(position_of(fit, center), tag)
        for center, tag in zip(centers, tags, strict=True)
        if tag
    ]
    return fit.model_copy(update={"median_error_m": float(np.median(errors or [0]))})
