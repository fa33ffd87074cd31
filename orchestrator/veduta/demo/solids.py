"""The few closed solids from which the demo's models are put together. Y is up."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import make_interp_spline
from trimesh import Trimesh, creation, transformations, util

Point = Sequence[float]
X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)


def join(*parts: Trimesh) -> Trimesh:
    return cast(Trimesh, util.concatenate(parts))


def moved(part: Trimesh, by: Point) -> Trimesh:
    return part.copy().apply_translation(by)


def turned(part: Trimesh, degrees: float, axis: Point) -> Trimesh:
    return part.copy().apply_transform(transformations.rotation_matrix(np.radians(degrees), axis))


def both_sides(part: Trimesh, axis: Point = X) -> Trimesh:
    """Return a part with its mirror image across the plane at right angles to an axis."""
    return join(part, part.copy().apply_scale(1 - 2 * np.array(axis)))


def corners(part: Trimesh) -> Trimesh:
    """Return four mirror images of a part, such as the legs of a table."""
    return both_sides(both_sides(part, X), Z)


def around(part: Trimesh, count: int, axis: Point = Y) -> Trimesh:
    return join(*(turned(part, 360 * k / count, axis) for k in range(count)))


def smooth(points: ArrayLike, count: int = 24) -> NDArray[np.float64]:
    """Return `count` points of a smooth curve through the given ones."""
    knots = np.asarray(points, np.float64)
    spline = make_interp_spline(np.linspace(0, 1, len(knots)), knots, k=min(3, len(knots) - 1))
    return spline(np.linspace(0, 1, count))


def box(size: Point, at: Point = (0, 0, 0)) -> Trimesh:
    return creation.box(size).apply_translation(at)


def blob(size: Point, at: Point = (0, 0, 0), roundness: float = 1.0) -> Trimesh:
    """Return an ellipsoid, which becomes a cushion and then a box as `roundness` falls to 0."""
    ball = creation.uv_sphere(count=(17, 16))
    points = ball.vertices.round(9)
    ball.vertices = np.sign(points) * np.abs(points) ** roundness * np.array(size) / 2 + at
    return ball


def lathe(*profile: ArrayLike, sides: int = 48) -> Trimesh:
    """Return the solid swept about Y by a profile of (radius, height) points or runs of them."""
    points = np.vstack([np.atleast_2d(run) for run in profile]).astype(np.float64)
    return turned(creation.revolve(points, sections=sides), -90, X)


def tube(path: ArrayLike, radius: ArrayLike, sides: int = 14) -> Trimesh:
    """Return a round bar along a path (points, 3), with one radius or one for each point."""
    points = np.asarray(path, np.float64)
    tangents = np.gradient(points, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)[:, None]
    side, rings = np.eye(3)[np.abs(tangents[0]).argmin()], []
    for point, tangent, size in zip(
        points, tangents, np.broadcast_to(radius, len(points)), strict=True
    ):
        side = side - side @ tangent * tangent
        side /= np.linalg.norm(side)
        across = np.cos(angles) * side + np.sin(angles) * np.cross(tangent, side)
        rings.append(point + size * across)
    return _loft(np.array(rings))


def plate(outline: ArrayLike, thickness: float) -> Trimesh:
    """Return a flat part in the XY plane. Its whole outline must be in sight of its centre."""
    flat = np.asarray(outline, np.float64)
    return _loft(np.array([np.c_[flat, np.full(len(flat), z * thickness)] for z in (-0.5, 0.5)]))


def washer(radii: ArrayLike, bore: float, thickness: float) -> Trimesh:
    """Return a flat part in the XY plane with a round hole, given its radius at even angles."""
    outer = np.asarray(radii, np.float64)
    angles = np.linspace(0, 2 * np.pi, len(outer), endpoint=False)
    steps = [(bore, -0.5), (outer, -0.5), (outer, 0.5), (bore, 0.5), (bore, -0.5)]
    rings = [
        np.c_[r * np.cos(angles), r * np.sin(angles), np.full(len(angles), z * thickness)]
        for r, z in steps
    ]
    return _loft(np.array(rings), capped=False)


def _loft(rings: NDArray[np.float64], capped: bool = True) -> Trimesh:
    """Return the surface over closed rings of points, shape (rings, sides, 3)."""
    vertices = rings.reshape(-1, 3)
    here = np.arange(len(vertices)).reshape(rings.shape[:2])
    beside = np.roll(here, -1, axis=1)
    faces = [(here[:-1], beside[:-1], beside[1:]), (here[:-1], beside[1:], here[1:])]
    if capped:
        hub = np.full_like(here[0], len(vertices))
        faces += [(hub, beside[0], here[0]), (hub + 1, here[-1], beside[-1])]
        vertices = np.vstack([vertices, rings[0].mean(axis=0), rings[-1].mean(axis=0)])
    surface = Trimesh(vertices, np.vstack([np.stack(f, axis=-1).reshape(-1, 3) for f in faces]))
    if surface.volume < 0:
        surface.invert()
    return surface
