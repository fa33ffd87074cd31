"""Rendering a shape as RGB, RGBA or PNG, in grey or in its materials."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.mesh import Part
from veduta_workers.geometry.normalise import Shape
from veduta_workers.rendering.materials import paint
from veduta_workers.rendering.shaded import as_rgba, on_white, render_shaded, shading_normals


@dataclass(frozen=True)
class Renderer:
    """Draws a shape from rotations (views, 3, 3): in its parts' materials, or grey without any."""

    shape: Shape
    parts: tuple[Part, ...] = ()

    def rgba(self, cam_from_model: NDArray[np.floating], side: int) -> NDArray[np.uint8]:
        """Return views (views, side, side, 4) on a transparent background."""
        views = as_rgba(self._shaded(cam_from_model, side))
        if self.parts:
            paint(views, self.shape, self.parts, cam_from_model)
        return views

    def on_white(self, cam_from_model: NDArray[np.floating], side: int) -> NDArray[np.uint8]:
        """Return views (views, side, side, 3)."""
        if not self.parts:
            return on_white(self._shaded(cam_from_model, side))
        views = self.rgba(cam_from_model, side).astype(np.float32)
        return np.rint(255 - (255 - views[..., :3]) * views[..., 3:] / 255).astype(np.uint8)

    def _shaded(self, cam_from_model: NDArray[np.floating], side: int) -> NDArray[np.uint8]:
        vertices, faces = self.shape.vertices, self.shape.faces
        return render_shaded(vertices, faces, cam_from_model, side, self._normals)

    @cached_property
    def _normals(self) -> NDArray[np.float32]:
        vertices = np.ascontiguousarray(self.shape.vertices, np.float64)
        return shading_normals(vertices, np.ascontiguousarray(self.shape.faces, np.int32))


def render_png(
    vertices: NDArray[np.floating], faces: NDArray[np.integer], cam_from_model: NDArray, side: int
) -> bytes:
    """Return one grey view on a transparent background."""
    return encode_png(as_rgba(render_shaded(vertices, faces, cam_from_model[None], side))[0])


def encode_png(rgba: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))[1].tobytes()
