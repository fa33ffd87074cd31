"""Pictures of a model. They come from a stored copy, so its source need not be reachable."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.mesh import Part
from veduta_workers.geometry.normalise import Shape
from veduta_workers.geometry.surface import unpack_surface
from veduta_workers.rendering.shaded import as_rgba, on_white, render_clay
from veduta_workers.storage.bundle import Bundle


@dataclass(frozen=True)
class Renderer:
    """Draws a shape from rotations (views, 3, 3): in its parts' materials, or grey without any."""

    shape: Shape
    parts: tuple[Part, ...] = ()

    def rgba(self, cam_from_model: NDArray[np.floating], side: int) -> NDArray[np.uint8]:
        """Return views (views, side, side, 4) on a transparent ground."""
        views = as_rgba(render_clay(self.shape.vertices, self.shape.faces, cam_from_model, side))
        if self.parts:
            from veduta_workers.rendering.materials import paint

            paint(views, self.shape, self.parts, cam_from_model)
        return views

    def on_white(self, cam_from_model: NDArray[np.floating], side: int) -> NDArray[np.uint8]:
        """Return views (views, side, side, 3)."""
        if not self.parts:
            vertices, faces = self.shape.vertices, self.shape.faces
            return on_white(render_clay(vertices, faces, cam_from_model, side))
        views = self.rgba(cam_from_model, side).astype(np.float32)
        return np.rint(255 - (255 - views[..., :3]) * views[..., 3:] / 255).astype(np.uint8)


def unpack_preview(result: Bundle) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return vertices (n, 3) in the unit ball, on the file's axes, and faces (m, 3)."""
    return unpack_surface(result["surface_vertices"], result["surface_faces"])


def render_png(
    vertices: NDArray[np.floating], faces: NDArray[np.integer], cam_from_model: NDArray, side: int
) -> bytes:
    """Return one grey view on a transparent ground."""
    return encode_png(as_rgba(render_clay(vertices, faces, cam_from_model[None], side))[0])


def encode_png(rgba: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGRA))[1].tobytes()
