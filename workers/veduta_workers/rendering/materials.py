"""Textures and colours, by deferred shading in software.

The surface's own colours, unlit, tint the grey view. So a coloured view is framed and shaded like
a grey one, and needs no normals and no consistent winding.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.geometry.normalise import Shape
from veduta_workers.rendering.shaded import SUPERSAMPLING, frame_view, rasterise

_BRIGHTENING = 1.3
"""Grey views are darker than white, and would dull every colour."""
UNSTATED_TINT = 1 / _BRIGHTENING
_MAX_TEXTURE_SIDE = 1024
"""A larger texture is averaged down, which keeps its detail from aliasing."""
_MIN_CONTRAST = 0.06
_WHITE = np.full((1, 1, 3), 255, np.uint8)
_NO_UV = np.zeros((1, 3, 2), np.float32)
_NO_COLORS = np.full((1, 3, 3), 255, np.uint8)


def is_plain_grey(parts: Sequence[Part]) -> bool:
    """Tell whether a surface has one neutral tone, as exporters give a mesh that has no colour."""
    extremes: list[float] = []
    for part in parts:
        material = part.material or Material()
        if material.texture is not None:
            return False
        if part.material or part.colors is not None:
            colors = (_NO_COLORS if part.colors is None else part.colors).reshape(-1, 3)
            for tone in (colors.min(axis=0), colors.max(axis=0)):
                extremes.extend(tone / 255 * material.color)
    return not extremes or max(extremes) - min(extremes) < _MIN_CONTRAST


def paint(
    views: NDArray[np.uint8],
    shape: Shape,
    parts: Sequence[Part],
    cam_from_model: NDArray[np.floating],
) -> None:
    """Colour grey views (views, side, side, 4) in place."""
    vertices = (np.concatenate([part.vertices for part in parts]) - shape.centre) / shape.radius
    offsets = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = np.concatenate([part.faces + at for part, at in zip(parts, offsets, strict=False)])
    faces, starts = faces.astype(np.int32), np.cumsum([0, *(len(part.faces) for part in parts)])
    texels, side = cache(_texels), views.shape[1] * SUPERSAMPLING
    for view, rotation in zip(views, np.asarray(cam_from_model, np.float64), strict=True):
        framing = frame_view(shape.vertices, rotation)
        seen = vertices @ rotation.T + framing.translation
        seen[:, 2] = 1 / np.maximum(seen[:, 2], 1e-3)
        seen[:, :2] = (seen[:, :2] * seen[:, 2:] * framing.focal + framing.principal) * side
        inverse_depth, face_at = rasterise(seen, faces, side)
        pixels = np.flatnonzero(inverse_depth)
        pixels = pixels[np.argsort(face_at.ravel()[pixels])]
        shown = face_at.ravel()[pixels]
        weights = _barycentric(seen, faces, shown, pixels, side)
        drawn = np.zeros((side * side, 4), np.float32)
        drawn[pixels] = UNSTATED_TINT, UNSTATED_TINT, UNSTATED_TINT, 1
        bounds = np.searchsorted(shown, starts)
        for at in np.flatnonzero(np.diff(bounds)).tolist():
            part, rows = parts[at], slice(bounds[at], bounds[at + 1])
            if part.material or part.colors is not None:
                drawn[pixels[rows], :3] = (part.material or Material()).color * _sample(
                    shown[rows] - starts[at],
                    weights[rows],
                    _NO_COLORS
                    if part.colors is None
                    else np.require(part.colors, None, ["C", "W"]),
                    _NO_UV if part.uv is None else np.require(part.uv, np.float32, ["C", "W"]),
                    texels(part.material),
                )
        small = cv2.resize(
            drawn.reshape(side, side, 4), view.shape[:2], interpolation=cv2.INTER_AREA
        )
        coverage = small[..., 3:]  # The colours are premultiplied by it.
        tints = np.where(coverage > 0, small[..., :3] / np.maximum(coverage, 1e-6), UNSTATED_TINT)
        view[..., :3] = np.rint(view[..., :3] * tints * _BRIGHTENING).clip(0, 255)


def _texels(material: Material | None) -> NDArray[np.uint8]:
    if material is None or material.texture is None:
        return _WHITE
    return texture_rgb(material.texture, _MAX_TEXTURE_SIDE)


def texture_rgb(texture: NDArray[np.uint8], max_side: int) -> NDArray[np.uint8]:
    """Where a texture is transparent the surface is still there, and is left white."""
    size = [min(length, max_side) for length in texture.shape[1::-1]]
    texture = np.asarray(cv2.resize(texture, size, interpolation=cv2.INTER_AREA))
    return (255 - (255 - texture[..., :3]) * (texture[..., 3:] / np.float32(255))).astype(np.uint8)


@njit(cache=True, nogil=True)
def _barycentric(
    points: NDArray, faces: NDArray, shown: NDArray, pixels: NDArray, side: int
) -> NDArray[np.float64]:
    """Return the perspective-correct weights (pixels, 3) of the corners of each pixel's face."""
    weights = np.empty((len(pixels), 3))
    for row, pixel in enumerate(pixels):
        x, y, face, total = pixel % side + 0.5, pixel // side + 0.5, shown[row], 0.0
        for corner in range(3):
            a, b, c = faces[face, corner], faces[face, corner - 2], faces[face, corner - 1]
            area = (points[b, 0] - x) * (points[c, 1] - y) - (points[c, 0] - x) * (points[b, 1] - y)
            weights[row, corner] = abs(area) * points[a, 2] + 1e-30
            total += weights[row, corner]
        for corner in range(3):
            weights[row, corner] /= total
    return weights


@njit(cache=True, nogil=True)
def _sample(
    faces: NDArray, weights: NDArray, colors: NDArray, uv: NDArray, texels: NDArray
) -> NDArray[np.float32]:
    """Return corner colours times the nearest texel, from 0 to 1. One row may serve all faces."""
    tints = np.empty((len(faces), 3), np.float32)
    height, width = texels.shape[:2]
    for row, face in enumerate(faces):
        u = v = 0.0
        for corner in range(3):
            u += weights[row, corner] * uv[face % len(uv), corner, 0]
            v += weights[row, corner] * uv[face % len(uv), corner, 1]
        if not np.isfinite(u + v):
            u = v = 0.0
        y, x = min(int((-v % 1) * height), height - 1), min(int((u % 1) * width), width - 1)
        for channel in range(3):
            level = 0.0
            for corner in range(3):
                level += weights[row, corner] * colors[face % len(colors), corner, channel]
            tints[row, channel] = level * texels[y, x, channel] / 255**2
    return tints
