"""A seeded town square as textured faces, in metres east, north and up from its middle."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from veduta.demo.scene_paint import (
    TEXELS_PER_METRE,
    TILE,
    Texture,
    house_front,
    masonry,
    tower_front,
)

_HALF_SIDE_M = 29.0
_UP = np.array([0.0, 0, 1])
_SUN = np.array([-0.42, -0.58, 0.7])
_SHADE = np.array([0.72, 0.75, 0.83], np.float32)
_SUNLIGHT = np.array([0.46, 0.39, 0.24], np.float32)
_PLASTERS = (
    (236, 196, 120),
    (226, 150, 112),
    (238, 222, 190),
    (176, 200, 190),
    (222, 170, 160),
    (170, 192, 214),
    (240, 214, 150),
)


@dataclass(frozen=True)
class Face:
    """The points corner + s · right + t · up, seen from the side where `right` points right."""

    corner: NDArray
    right: NDArray
    up: NDArray
    texture: Texture
    taper: float = 0.0
    """How much of its width the face has lost at the top: 1 makes a triangle."""

    def outline(self) -> NDArray:
        shares = [(0, 0), (1, 0), (1 - self.taper / 2, 1), (self.taper / 2, 1)]
        return self.corner + np.array(shares) @ [self.right, self.up]


def build_town(seed: int) -> list[Face]:
    """Return a hall with a clock tower, four rows of houses around it, and the paving."""
    rng = np.random.default_rng(seed)
    hall, tower = rng.uniform((9, 6, 5.5), (12, 8, 7)), rng.uniform((4.2, 4.2, 12), (4.8, 4.8, 13))
    faces = [
        *_building(rng, np.array([2.0, 0, 0]), 0, hall, 2.6, tower_front),
        *_building(rng, np.array([-4.0, -2, 0]), 0, tower, 3.2, tower_front),
    ]
    for angle in np.arange(4) * np.pi / 2:
        faces += _terrace(rng, angle)
    return [*map(_lit, faces), _paving(rng, faces)]


def _terrace(rng: Generator, angle: float) -> Iterator[Face]:
    along, back = _axes(angle)
    widths = rng.uniform(6, 11, 8)
    widths *= (2 * _HALF_SIDE_M + 8) / widths.sum()
    for width, end in zip(widths, widths.cumsum() - _HALF_SIDE_M - 4, strict=True):
        size = np.array([width, 8, rng.choice([6.6, 9.3, 9.6, 12.2])])
        middle = (end - width / 2) * along + (_HALF_SIDE_M + 4 + rng.uniform(-1.5, 0)) * back
        colour = _PLASTERS[rng.integers(len(_PLASTERS))]
        paint = partial(house_front, colour=colour)
        yield from _building(rng, middle, angle, size, rng.uniform(2.2, 3.2), paint, hidden=2)


def _building(
    rng: Generator,
    middle: NDArray,
    angle: float,
    size: NDArray,
    roof_m: float,
    paint: Callable[[Generator, NDArray], Texture],
    hidden: int | None = None,
) -> Iterator[Face]:
    """Yield the walls and hipped roof of a box. Sides count anticlockwise from the front."""
    for side in {0, 1, 2, 3} - {hidden}:
        along, back = _axes(angle + side * np.pi / 2)
        width, depth = size[side % 2], size[1 - side % 2]
        corner = middle - width / 2 * along - depth / 2 * back
        yield Face(corner, width * along, size[2] * _UP, paint(rng, np.array([width, size[2]])))
        run = size[:2].min() / 2 + 0.3
        eaves = corner + (size[2] - 0.3 * roof_m / run) * _UP - 0.3 * (along + back)
        slope = run * back + roof_m * _UP
        tiles = masonry(rng, np.array([width, np.linalg.norm(slope)]), TILE, (0.4, 0.3), 0.1)
        yield Face(eaves, (width + 0.6) * along, slope, tiles, 2 * run / (width + 0.6))


def _axes(angle: float) -> tuple[NDArray, NDArray]:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([cos, sin, 0]), np.array([-sin, cos, 0])


def _lit(face: Face) -> Face:
    normal = np.cross(face.right, face.up)
    face.texture[:] *= _SHADE + max(float(normal @ _SUN / np.linalg.norm(normal)), 0) * _SUNLIGHT
    return face


def _paving(rng: Generator, casting: list[Face]) -> Face:
    side = 2 * _HALF_SIDE_M + 2
    texture = masonry(rng, np.array([side, side]), (196, 186, 170), (0.9, 0.6), 0.075)
    sunny = np.ones(texture.shape[:2], np.float32)
    for outline in map(Face.outline, casting):
        shadow = (outline - outline[:, 2:] / _SUN[2] * _SUN)[:, :2] * [1, -1] + side / 2
        cv2.fillConvexPoly(sunny, (shadow * TEXELS_PER_METRE).astype(np.int32), 0)
    texture *= _SHADE + cv2.blur(sunny, (7, 7))[..., None] * (np.float32(_SUN[2]) * _SUNLIGHT)
    east, north = _axes(0)
    return Face(-side / 2 * (east + north), side * east, side * north, texture)
