"""Projection and its inverse, for the three of COLMAP's camera models that sites use.

Intrinsics are (focal length, cx, cy, k) in pixels for all three. An equirectangular camera's focal
length is its pixels per radian, and its k is 0.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veduta_workers.photos.arrays import Floats, dot


class CameraModel(IntEnum):
    """The names are COLMAP's. The numbers are stored."""

    SIMPLE_RADIAL = 0
    """A pinhole with one coefficient: radius = f · r · (1 + k r²), where r = tan θ."""
    SIMPLE_RADIAL_FISHEYE = 1
    """Equidistant with one coefficient: radius = f · θ · (1 + k θ²)."""
    EQUIRECTANGULAR = 2
    """x and y are proportional to longitude and latitude."""


def spherical_intrinsics(size: Floats) -> Floats:
    """Return the intrinsics of an equirectangular picture of this (width, height)."""
    return np.array([size[0] / (2 * np.pi), *size / 2, 0])


def project(local: Floats, intrinsics: Floats, models: ArrayLike) -> Floats:
    """Return the pixels (n, 2) of points (n, 3) in their cameras' frames.

    `intrinsics` and `models` are those of one camera, or of each point's. A point behind a
    camera that is not spherical lands far outside the picture.
    """
    flat = local[:, :2] / np.maximum(local[:, 2:], 1e-9)
    if np.any(fisheye := np.equal(models, CameraModel.SIMPLE_RADIAL_FISHEYE)):
        radius = np.sqrt(dot(flat, flat) + 1e-24)
        flat *= np.where(fisheye & (local[:, 2] > 0), np.arctan(radius) / radius, 1)[:, None]
    if np.any(spherical := np.equal(models, CameraModel.EQUIRECTANGULAR)):
        x, y, z = local.T
        angles = np.column_stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))])
        flat = np.where(np.reshape(spherical, (-1, 1)), angles, flat)
    scale = intrinsics[..., :1] * (1 + intrinsics[..., 3:] * dot(flat, flat)[:, None])
    return flat * scale + intrinsics[..., 1:3]


def unproject(xy: NDArray, intrinsics: Floats, models: ArrayLike) -> Floats:
    """Return the unit rays (n, 3) of pixels (n, 2), in their cameras' frames."""
    flat = distorted = (xy - intrinsics[..., 1:3]) / intrinsics[..., :1]
    for _ in range(6):
        flat = distorted / np.maximum(1 + intrinsics[..., 3:] * dot(flat, flat)[:, None], 0.3)
    squares = dot(flat, flat)[:, None]
    rays = np.column_stack([flat, np.ones(len(flat))]) / np.sqrt(1 + squares)
    if np.any(fisheye := np.equal(models, CameraModel.SIMPLE_RADIAL_FISHEYE)):
        theta = np.sqrt(squares)
        bent = np.hstack([flat * np.sinc(theta / np.pi), np.cos(theta)])
        rays = np.where(np.reshape(fisheye, (-1, 1)), bent, rays)
    if np.any(spherical := np.equal(models, CameraModel.EQUIRECTANGULAR)):
        (sin_x, sin_y), (cos_x, cos_y) = np.sin(flat.T), np.cos(flat.T)
        around = np.column_stack([sin_x * cos_y, sin_y, cos_x * cos_y])
        rays = np.where(np.reshape(spherical, (-1, 1)), around, rays)
    return rays


def reprojection_errors(
    local: Floats, xy: NDArray, intrinsics: Floats, models: ArrayLike
) -> Floats:
    """Return how far, in pixels, each point's projection is from its keypoint."""
    offsets = project(local, intrinsics, models) - xy
    return np.minimum(np.sqrt(dot(offsets, offsets)), 1e9)
