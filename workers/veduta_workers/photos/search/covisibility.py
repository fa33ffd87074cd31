"""Which cameras see the spot in a box: lift the box to the surface, and reproject it.

Tracks alone miss most of those cameras, since features stop matching when the view changes much.
So each camera's own points serve as a sparse depth map, against which the spot is tested.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veduta_schemas.meshes import Box
from veduta_schemas.photos import Camera
from veduta_workers.photos.arrays import Floats, Ints, Mask, dot
from veduta_workers.photos.camera_models import CameraModel, project, unproject
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_GRID = 9
_MIN_POINTS = 3
_MAX_MARGIN = 0.1
"""In picture sides. A box without points, as on a bare wall, borrows those within this margin."""
_MAX_DEPTH_RATIO = 1.5
"""Points this much nearer or further than a box's median are foreground or background."""
_MIN_VISIBLE = 0.5
_NEIGHBOURS = 5
_OCCLUDER_GAP = 0.1
"""A point hides the spot only if it is nearer by this share of the spot's distance."""
_OCCLUDER_REACH = 0.03
"""And only within this share of the picture's longer side."""
_MIN_FACING, _MIN_MATCHED_FACING = 0.05, 0.15
"""Cosines with the normal, below which a surface cannot be seen, and cannot be matched."""
_FLAT = 0.3
"""The greatest ratio of thickness to width at which points define a normal."""
_AMPLE_SPOT_PX = 400


@dataclass(frozen=True)
class Sighting:
    """How one camera sees a spot."""

    box: Box
    clarity: float
    """From 0 to 1: the visible share, times how frontally and at how many pixels it is seen."""


@dataclass(frozen=True)
class Spot:
    samples: Floats
    """Shape (n, 3): a grid over the box, on the surface."""
    points: Ints
    """The site's points that lie in it."""
    normal: Floats
    """The side from which it can be seen."""


class SiteVisibility:
    """A camera is given with its `row` in the model. A crop or a copy has its original's."""

    def __init__(self, model: Reconstruction) -> None:
        self._model = model

    def lift(self, camera: Camera, row: int, box: Box) -> Spot | None:
        """Return the surface that a box shows, or None if the site has no points there."""
        model, own, (low, high) = self._model, self.points_of[row], np.reshape(box, (2, 2))
        at, depths = _project(camera, model.points[own])
        outside = np.maximum(low - at, at - high).max(axis=1)
        if np.count_nonzero(outside <= _MAX_MARGIN) < _MIN_POINTS:
            return None
        near = outside <= max(np.sort(outside)[_MIN_POINTS - 1], 0)
        middle = np.quantile(depths[near], 0.5, method="lower")
        near &= np.abs(np.log(depths / middle)) < np.log(_MAX_DEPTH_RATIO)
        own, at, depths = own[near], at[near], depths[near]
        steps = np.linspace(low, high, _GRID)
        grid = np.dstack(np.meshgrid(steps[:, 0], steps[:, 1])).reshape(-1, 2)
        nearest = np.argsort(np.linalg.norm(grid[:, None] - at, axis=2), axis=1)[:, :_MIN_POINTS]
        ranges = np.median(depths[nearest], axis=1, keepdims=True)
        samples = camera.center + ranges * (_unproject(camera, grid) @ np.array(camera.rotation))
        observers = np.unique(model.observations[np.isin(model.observations[:, 2], own), 0])
        seen_from = _unit(model.centers[observers] - samples.mean(axis=0))
        return Spot(samples, own, _normal(model.points[own], seen_from))

    def sighting(self, spot: Spot, camera: Camera, row: int) -> Sighting | None:
        """Return None unless at least half of the spot is in the frame, facing it and unhidden."""
        at, depths = _project(camera, spot.samples)
        visible: Mask = (at.min(axis=1) >= 0) & (at.max(axis=1) <= 1)
        if visible.mean() < _MIN_VISIBLE:
            return None
        towards = _unit(camera.center - spot.samples.mean(axis=0, keepdims=True))[0]
        facing = float(towards @ spot.normal)
        if np.isin(spot.points, self.points_of[row]).sum() < min(_MIN_POINTS, len(spot.points)):
            if facing < _MIN_FACING:
                return None
            visible[visible] = ~self._hidden(camera, row, at[visible], depths[visible])
            if visible.mean() < _MIN_VISIBLE:
                return None
        low, high = np.clip([np.nanmin(at, axis=0), np.nanmax(at, axis=0)], 0, 1).round(4)
        if (low >= high).any():
            return None
        side_px = np.sqrt(np.prod((high - low) * (camera.width, camera.height)))
        clarity = visible.mean() * np.sqrt(max(facing, _MIN_FACING))
        clarity *= side_px / (side_px + _AMPLE_SPOT_PX)
        return Sighting((*low.tolist(), *high.tolist()), float(clarity))

    @cached_property
    def points_of(self) -> list[Ints]:
        """For each camera, the points that it observes."""
        cameras, _, points = self._model.observations.T
        ends = np.cumsum(self._model.observation_counts())[:-1]
        return np.split(points[np.argsort(cameras, kind="stable")], ends)

    def _hidden(self, camera: Camera, row: int, at: Floats, depths: Floats) -> Mask:
        """A sample is hidden if the camera's points around it are all well in front of it."""
        own_at, own_depths = _project(camera, self._model.points[self.points_of[row]])
        aspect = np.array([camera.width, camera.height]) / max(camera.width, camera.height)
        at, own_at = at * aspect, own_at * aspect
        margins = np.maximum(at.min(axis=0) - own_at, own_at - at.max(axis=0)).max(axis=1)
        if (around := margins < _OCCLUDER_REACH).sum() < _NEIGHBOURS:
            return np.zeros(len(at), bool)
        gaps = np.linalg.norm(at[:, None] - own_at[around], axis=2)
        nearest = np.argpartition(gaps, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
        in_front = own_depths[around][nearest].max(axis=1) < (1 - _OCCLUDER_GAP) * depths
        return in_front & (gaps.min(axis=1) < _OCCLUDER_REACH)


def _project(camera: Camera, points: Floats) -> tuple[Floats, Floats]:
    """Return the points as fractions of the picture, and their distances from the camera.

    A point is NaN if it is behind the camera, or if distortion folds it back into the frame.
    """
    local = (points - camera.center) @ np.array(camera.rotation).T
    depths = np.sqrt(dot(local, local))
    at = project(local, *_lens(camera)) / (camera.width, camera.height)
    at[~(dot(_unproject(camera, at), local) > 0.99 * depths)] = np.nan
    return at, depths


def _unproject(camera: Camera, at: Floats) -> Floats:
    return unproject(at * (camera.width, camera.height), *_lens(camera))


def _lens(camera: Camera) -> tuple[Floats, CameraModel]:
    intrinsics = np.array([camera.focal_px, *camera.principal_point_px, camera.distortion])
    return intrinsics, CameraModel[camera.camera_model]


def _normal(points: Floats, seen_from: Floats) -> Floats:
    """Return the normal of flat points, or else the mean of the directions `seen_from`."""
    usual = _unit(seen_from.mean(axis=0, keepdims=True))[0]
    if len(points) < 2 * _MIN_POINTS:
        return usual
    _, spreads, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    if spreads[2] > _FLAT * spreads[1]:
        return usual
    normal = axes[2] * np.sign(np.median(seen_from @ axes[2]))
    # Two columns also lie in a plane. A real surface faces every camera that matched it.
    return normal if (seen_from @ normal).min() > _MIN_MATCHED_FACING else usual


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
