"""Gravity direction: which way is up in a reconstruction, from all the evidence at once.

Each kind of evidence is a cost over candidate directions, roughly a negative log-likelihood.
None decides alone. Cameras that look straight down along one strip, for example, are as
consistent with a wall as with the ground until their heights or geotags are considered.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from veduta_schemas.mapping import PhotoFacts
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.geodesy import metres_between, middle_of
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_GRID = 6000
_STARTS = 4
_MAX_CAMERAS = 100
_INDEPENDENT = 8
"""One photographer's or receiver's errors are correlated, so at most this many photos count."""
_PLAUSIBLE_COST = 2.0
"""A direction whose cost is within this much of the best cannot be ruled out."""
_WRONG_COST = 4.0
_WRONG_DEG = 3.0
_SIDEWAYS_COST = 8.0
_UNKNOWN_HOLD_COST = 12.0
_ROLL, _PITCH_TAG, _PLANE, _SLOPE = np.radians([2.0, 1.5, 2.0, 12.0])
_BEST_GEOTAG_M = 0.5
_GEOTAG_LAG = 0.08
"""Receivers smooth and lag, so a fit within this fraction of the tags' spread proves nothing."""


@dataclass(frozen=True)
class Vertical:
    """In the reconstruction's frame."""

    up: Floats
    uncertainty_deg: float
    """The angle to the furthest direction that the evidence cannot rule out."""
    contradicts_z: bool
    """Whether the evidence shows that the frame's z axis is not up."""


def estimate_vertical(model: Reconstruction, facts: Sequence[PhotoFacts]) -> Vertical:
    """Minimise the summed costs over the sphere. `facts` are those of the model's cameras."""
    cost, grid = _Evidence(model, facts).cost, _fibonacci_sphere(_GRID)
    costs = cost(grid)
    minima, remaining = [], costs.copy()
    for _ in range(_STARTS):
        start = grid[remaining.argmin()]
        remaining[grid @ start > np.cos(np.radians(20))] = np.inf
        simplex = np.array([[0, 0], [0.03, 0], [0, 0.03]])
        tangents = np.linalg.svd(start[None])[2][1:]
        found = minimize(
            lambda step, origin, axes: cost(l2_normalise(origin + step[None] @ axes))[0],
            simplex[0],
            (start, tangents),
            "Nelder-Mead",
            options={"initial_simplex": simplex, "xatol": 3e-4, "fatol": 0.01},
        )
        minima.append(start + found.x @ tangents)
    extra = l2_normalise(np.array([*minima, [0, 0, 1]]))
    directions, costs = np.vstack([grid, extra]), np.concatenate([costs, cost(extra)])
    up, excess = directions[costs.argmin()], costs - costs.min()
    angles = np.degrees(np.arccos((directions @ up).clip(-1, 1)))
    wrong = excess[-1] > _WRONG_COST and angles[-1] > _WRONG_DEG
    return Vertical(up, max(float(angles[excess < _PLAUSIBLE_COST].max()), 1.0), bool(wrong))


class _Evidence:
    """Each cost takes unit vectors (k, 3) and returns shape (k,)."""

    def __init__(self, model: Reconstruction, facts: Sequence[PhotoFacts]) -> None:
        some = slice(None, None, len(model) // _MAX_CAMERAS + 1)
        self._rotations = model.rotations[some]
        self._pitches = np.radians(np.array([photo.pitch_deg for photo in facts[some]], float))
        spread = np.cov(model.centers.T)
        self._spread = spread / (np.trace(spread) + 1e-18)
        self._planes = _dominant_planes(model)
        self._tagged, self._tags = _consistent_geotags(model.centers, facts)

    def cost(self, ups: Floats) -> Floats:
        right, down, forward = (self._rotations @ ups.T).transpose(1, 0, 2)
        held = np.minimum.reduce([
            _holding_cost(right, -down, forward),
            _holding_cost(down, np.abs(right), forward) + _SIDEWAYS_COST,
            np.full(len(ups), _UNKNOWN_HOLD_COST),
        ])  # fmt: skip
        tags = self._pitch_tag_cost(forward) + self._geotag_cost(ups)
        return held + tags + self._height_cost(ups) + self._plane_cost(ups)

    def _pitch_tag_cost(self, forward: Floats) -> Floats:
        """A gimbal or an accelerometer measured how far each camera pointed up or down."""
        tagged = ~np.isnan(self._pitches)
        errors = np.arcsin(forward[tagged].clip(-1, 1)) - self._pitches[tagged, None]
        return _tempered(np.log1p((errors / _PITCH_TAG) ** 2))

    def _geotag_cost(self, ups: Floats) -> Floats:
        """Fit the cameras to their geotags for each direction. The tags' accuracy is unknown."""
        if len(self._tags) < 3:
            return np.zeros(len(ups))
        east = l2_normalise(np.cross(ups, [0.36, 0.48, 0.8]) + 1e-12)
        plan = (east + 1j * np.cross(ups, east)) @ (self._tagged - self._tagged.mean(axis=0)).T
        ground = (self._tags[:, :2] - self._tags[:, :2].mean(axis=0)) @ [1, 1j]
        similarity = plan.conj() @ ground / ((np.abs(plan) ** 2).sum(axis=1) + 1e-18)
        squares = np.abs(similarity[:, None] * plan - ground) ** 2
        floor = _BEST_GEOTAG_M**2 + _GEOTAG_LAG**2 * np.mean(np.abs(ground) ** 2)
        cost = min(len(ground) - 2, _INDEPENDENT) * np.log(squares.mean(axis=1) + floor)
        if (known := ~np.isnan(self._tags[:, 2])).sum() >= 3:
            heights = np.abs(similarity[:, None]) * (ups @ self._tagged[known].T)
            variance = (heights - self._tags[known, 2]).var(axis=1)
            # Altitudes drift over a walk or a flight, which looks like a slope.
            cost += min(known.sum() - 1, _INDEPENDENT) / 4 * np.log(variance + floor)
        return cost

    def _height_cost(self, ups: Floats) -> Floats:
        """People and drones move much further sideways than up and down."""
        share = ((ups @ self._spread) * ups).sum(axis=1)
        return 5 * share + np.log1p(share / 0.05**2) / 3

    def _plane_cost(self, ups: Floats) -> Floats:
        """A large plane is likely to be a wall or the ground, which may slope."""
        cost = np.zeros(len(ups))
        for normal, share in self._planes:
            tilt = np.arccos((ups @ normal).clip(-1, 1))
            flat, wall = (1 / (1 + (off / _PLANE) ** 2) for off in (tilt, tilt - np.pi / 2))
            ground = 0.3 * flat + 0.7 / (1 + (tilt / _SLOPE) ** 2)
            cost -= min(2 * share, 1) * np.log(0.02 + np.maximum(ground, wall))
        return cost


def _holding_cost(right: Floats, top: Floats, forward: Floats) -> Floats:
    """Cameras are held without roll. Most face the horizon, some look down, and few look up.

    The arguments have shape (cameras, k): how far each of a camera's axes points up.
    """
    roll = _tempered(np.log(1 / (0.02 + 1 / (1 + (right / _ROLL) ** 2))))
    pitch = np.degrees(np.arctan2(forward, top))
    ahead = np.exp(-(((pitch - 5) / 25) ** 2) / 2)
    nadir = 0.45 / (1 + ((pitch + 90) / 4) ** 2)
    oblique = 0.15 * ((pitch > -90) & (pitch < 0))
    return roll - 2 * np.log(np.maximum(ahead, np.maximum(nadir, oblique)) + 0.005).mean(axis=0)


def _tempered(costs: Floats) -> Floats:
    """Sum the costs (photos, k) as if there were at most `_INDEPENDENT` photos."""
    return costs.sum(axis=0) * min(1, _INDEPENDENT / max(len(costs), 1))


def _dominant_planes(model: Reconstruction) -> list[tuple[Floats, float]]:
    """Find up to three planes by RANSAC. Return their normals and shares of the points.

    A normal points to the cameras' side.
    """
    rng, planes = np.random.default_rng(0), list[tuple[Floats, float]]()
    points = rng.permutation(model.points)[:2000]
    count, tolerance = len(points), 0.005 * model.median_depth()
    while len(planes) < 3 and len(points) > max(0.1 * count, 30):
        a, b, c = rng.choice(points, (3, 300))
        normals = l2_normalise(np.cross(b - a, c - a))
        near = np.abs(normals @ points.T - (normals * a).sum(axis=1, keepdims=True)) < tolerance
        inliers = near[(near.sum(axis=1) * normals.any(axis=1)).argmax()]
        if inliers.sum() < 0.1 * count:
            break
        middle = points[inliers].mean(axis=0)
        normal = np.linalg.eigh(np.cov(points[inliers].T))[1][:, 0]
        side = np.sign(np.median((model.centers - middle) @ normal))
        planes.append((side * normal, inliers.sum() / count))
        points = points[~inliers]
    return planes


def _consistent_geotags(centers: Floats, facts: Sequence[PhotoFacts]) -> tuple[Floats, Floats]:
    """Return camera centres and their tags in metres (east, north, altitude or NaN).

    Wrong tags are left out. They are found without a vertical, by their distances to the others.
    """
    tagged = [(row, photo.geotag) for row, photo in enumerate(facts) if photo.geotag]
    if len(tagged) < 3:
        return np.empty((0, 3)), np.empty((0, 3))
    rows, tags = zip(*tagged[:: len(tagged) // _MAX_CAMERAS + 1], strict=True)
    middle, centers = middle_of(tags), centers[list(rows)]
    metres = np.array([(*metres_between(middle, tag), tag.altitude_m) for tag in tags], float)
    on_ground, in_site = (np.linalg.norm(x[:, None] - x, axis=2) for x in (metres[:, :2], centers))
    pairs = np.triu_indices(len(tags), 1)
    scale = np.median(on_ground[pairs] / (in_site[pairs] + 1e-12))
    errors = np.median(np.abs(on_ground - scale * in_site), axis=1)
    good = errors < max(5 * np.median(errors), 10)
    return centers[good], metres[good]


def _fibonacci_sphere(count: int) -> Floats:
    z, longitude = np.linspace(1, -1, 2 * count + 1)[1::2], np.pi * (1 + 5**0.5) * np.arange(count)
    radius = np.sqrt(1 - z**2)
    return np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), z])
