"""The directions from which every model is seen."""

from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray

VIEWS = 160
"""Half of the 320 viewpoints: each other one faces one of these, and sees its mirror image."""


@cache
def view_rotations() -> NDArray[np.float32]:
    """Return `cam_from_model` of each view, shape (160, 3, 3): rows are right, down and forward.

    The cameras stand over the face centres of an icosphere of two subdivisions.
    """
    triangles = _icosahedron()
    for _ in range(2):
        a, b, c = triangles.transpose(1, 0, 2)
        ab, bc, ca = _unit(a + b), _unit(b + c), _unit(c + a)
        quarters = [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]
        triangles = np.concatenate([np.stack(quarter, axis=1) for quarter in quarters])
    centres = _unit(triangles.sum(axis=1))
    # No centre lies on this tilted equator, so it separates each from its opposite.
    eyes = centres[centres @ [1e-3, 1.0, 2e-3] > 0]
    rotations = look_from(eyes, np.array([0.0, 1.0, 0.0])).astype(np.float32)
    rotations.flags.writeable = False
    return rotations


def look_from(eyes: ArrayLike, up: ArrayLike) -> NDArray[np.float64]:
    """Return `cam_from_model` (..., 3, 3) of cameras at `eyes` (..., 3) that face the origin.

    A camera that looks along `up` takes another axis as its up direction.
    """
    forward = -_unit(np.asarray(eyes, np.float64))
    right = np.cross(forward, np.asarray(up, np.float64))
    fallback = np.cross(forward, np.eye(3)[np.abs(forward).argmin(axis=-1)])
    right = _unit(np.where(np.linalg.norm(right, axis=-1, keepdims=True) < 1e-6, fallback, right))
    return np.stack([right, np.cross(forward, right), forward], axis=-2)


@cache
def uniform_rotations(count: int) -> NDArray[np.float64]:
    """Return evenly spread rotations (count, 3, 3), by super-Fibonacci spirals (Alexa 2022)."""
    steps = np.arange(count) + 0.5
    radii = np.sqrt([steps / count, 1 - steps / count])
    angles = 2 * np.pi * steps / np.array([[2**0.5], [1.533751168755204]])
    (x, z), (y, w) = radii * np.sin(angles), radii * np.cos(angles)
    cross = np.cross(np.eye(3), np.stack([x, y, z], axis=1)[:, None])
    return np.eye(3) + 2 * w[:, None, None] * cross + 2 * cross @ cross


def _icosahedron() -> NDArray[np.float64]:
    golden = (1 + 5**0.5) / 2
    corners = np.array(
        [np.roll([0, a, b], k) for k in range(3) for a in (-1, 1) for b in (-golden, golden)]
    )
    adjacent = corners @ corners.T > 0
    faces = [
        (a, b, c)
        for a, b, c in combinations(range(12), 3)
        if adjacent[a, b] and adjacent[b, c] and adjacent[a, c]
    ]
    return _unit(corners)[np.array(faces)]


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


STANDARD_VIEW = look_from([0.6, 0.45, 1], [0, 1, 0])
"""`cam_from_model` for showing a mesh whose upright orientation is not known."""
