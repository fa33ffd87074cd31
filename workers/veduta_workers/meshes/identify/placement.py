"""Placing a model in a scene whose cameras are known: one similarity for all photos and points."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.photos import Camera
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.meshes.identify import edges, pose_search
from veduta_workers.meshes.identify.crops import SIDE, Crop
from veduta_workers.meshes.identify.edges import Floats
from veduta_workers.meshes.identify.rendering import Surface, rotation_of

Array = NDArray[np.float64]
_UP = [0, -1, 0]
_MAX_INVERSE_DISTANCE, _MAX_POINTS, _DAMPING = 0.8, 400, 1e-3
ON_SURFACE = 0.03
"""How near a scene's point must be to lie on the model, as a share of its radius."""


@dataclass(frozen=True)
class Similarity:
    """Maps a point p of the model's unit ball to `centre + radius * rotation @ p`."""

    rotation: Array
    centre: Array
    radius: float

    def to_model(self, points: Array) -> Array:
        return (points - self.centre) @ self.rotation / self.radius


class View:
    """A crop whose camera is known."""

    def __init__(self, crop: Crop, camera: Camera) -> None:
        self.crop, self.position = crop, np.array(camera.center)
        self._crop_from_world = crop.crop_from_cam @ np.array(camera.rotation)
        self.pixels_from_world = crop.intrinsics @ self._crop_from_world
        """Applies to a point less `position`."""

    def ray(self, pixel: Sequence[float] | NDArray = (SIDE / 2, SIDE / 2)) -> Array:
        direction = np.linalg.solve(self.pixels_from_world, [*pixel, 1])
        return direction / np.linalg.norm(direction)

    def project(self, points: Array) -> Array:
        """Return the pixels (n, 2) of points (n, 3). Those behind the camera land far outside."""
        seen = (points - self.position) @ self.pixels_from_world.T
        return seen[:, :2] / np.maximum(seen[:, 2:], 1e-9) - 1e9 * (seen[:, 2:] <= 0)

    def pose_of(self, placed: Similarity) -> Floats:
        """Express a placement as a pose: that of a camera that faces the model's centre."""
        offset = placed.centre - self.position
        nearness = min(placed.radius / np.linalg.norm(offset), _MAX_INVERSE_DISTANCE)
        rotation = self._facing(offset) @ placed.rotation
        shift = self.project(placed.centre[None])[0].clip(-4 * SIDE, 4 * SIDE)
        return np.array(
            [*rotation.ravel(), self.crop.intrinsics[0, 0] * nearness, *shift, nearness], np.float32
        )

    def placement_of(self, pose: Floats, near: Array) -> Similarity:
        """One photo leaves the distance open, so take that of the point `near`."""
        ray = self.ray(pose[10:12])
        distance = abs(ray @ (near - self.position))
        radius = distance * pose[9] / self.crop.intrinsics[0, 0]
        return Similarity(
            self._facing(ray).T @ rotation_of(pose), self.position + distance * ray, radius
        )

    def _facing(self, direction: Array) -> Array:
        return look_from(-self._crop_from_world @ direction, _UP) @ self._crop_from_world


def triangulate(views: Sequence[View], rays: Sequence[Array]) -> Array:
    """Return the point nearest to the rays, by least squares."""
    across = np.eye(3) - np.einsum("ni,nj->nij", rays, rays)
    moments = np.einsum("nij,nj->i", across, [view.position for view in views])
    return np.linalg.lstsq(across.sum(axis=0), moments)[0]


def score(
    views: Sequence[View], surface: Surface, placed: Similarity, coarse: bool = False
) -> float:
    drawings = (surface.draw(view.pose_of(placed), coarse)[:2] for view in views)
    return float(
        np.mean([pose_search.score(v.crop, *d) for v, d in zip(views, drawings, strict=True)])
    )


def refine(
    views: Sequence[View], surface: Surface, placed: Similarity, points: Array, coarse: bool = False
) -> Similarity:
    """Render once for each view, then align edges in all of them and the points at once."""
    drawn = []
    for view in views:
        _, found, model = surface.draw(view.pose_of(placed), coarse)
        step = 1 + len(found) // _MAX_POINTS
        drawn.append((view, found[::step].copy(), model.T[::step]))
    for reach in pose_search.COARSE_REACHES if coarse else pose_search.FINE_REACHES:
        terms = [_edge_terms(*one, placed, reach) for one in drawn]
        if not coarse and len(points):
            terms.append(_point_terms(surface, placed, points))
        arms, gradients, offsets, weights = map(np.concatenate, zip(*terms, strict=True))
        rows = np.c_[np.cross(arms, gradients), (arms * gradients).sum(axis=1), gradients]
        normal = (rows.T * weights) @ rows
        normal += np.eye(7) * (_DAMPING * np.trace(normal) / 7 + 1e-9)
        change = np.linalg.solve(normal, rows.T @ (weights * offsets)).clip(-0.2, 0.2)
        placed = Similarity(
            cv2.Rodrigues(change[:3])[0] @ placed.rotation,
            placed.centre + placed.radius * change[4:],
            placed.radius * np.exp(change[3]),
        )
    return placed


def _edge_terms(
    view: View, found: Floats, model: Floats, placed: Similarity, reach: int
) -> tuple[NDArray, ...]:
    """A term is a point from the centre in radii, its residual's gradient, residual and weight."""
    arms = model @ placed.rotation.T
    points = placed.centre + placed.radius * arms
    found[:, :2] = pixels = view.project(points)
    offsets, weights = edges.match_along_normals(view.crop.guide.responses, found, reach)
    normals = np.c_[np.cos(found[:, edges.ANGLE]), np.sin(found[:, edges.ANGLE])]
    lines = np.c_[normals, -(normals * pixels).sum(axis=1)] @ view.pixels_from_world
    depths = (points - view.position) @ view.pixels_from_world[2]
    return arms, lines * placed.radius / np.maximum(depths, 1e-9)[:, None], offsets, weights


def _point_terms(surface: Surface, placed: Similarity, points: Array) -> tuple[NDArray, ...]:
    """Point-to-plane residuals, in about the pixels of a crop."""
    own = placed.to_model(points)
    nearest = surface.tree.nearest(own, ON_SURFACE)
    kept = (nearest.faces >= 0) & (nearest.distances > 0)
    gaps, lengths = (own - nearest.points)[kept], nearest.distances[kept]
    gradients = gaps / lengths[:, None] @ placed.rotation.T * (SIDE / 2)
    weights = min(_MAX_POINTS / (kept.sum() + 1), 1) / (1 + (3 * lengths / ON_SURFACE) ** 2)
    return nearest.points[kept] @ placed.rotation.T, gradients, lengths * (SIDE / 2), weights
