"""Pictures of a model. They come from a small stored copy, so its source need not be reachable."""

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.search.columns import Arrays
from veduta_workers.shapes.clay import as_rgba, render_clay
from veduta_workers.shapes.normalise import Shape
from veduta_workers.shapes.simplify import cluster_vertices
from veduta_workers.store.bundle import Bundle

_MOST_FACES = 20_000
_UNIT = 2**15 - 1


def pack_preview(shape: Shape) -> Arrays:
    """Return the shape itself if it is small, and otherwise as fine a copy as fits."""
    vertices, faces, cells = shape.vertices, shape.faces, 256.0
    while len(faces) > _MOST_FACES:
        cell = float(shape.extents.max()) / shape.radius / cells
        vertices, faces = cluster_vertices(vertices, faces, cell)
        cells *= min(0.9, (_MOST_FACES / max(len(faces), 1)) ** 0.5)
    used, faces = np.unique(faces, return_inverse=True)
    return {
        "preview_vertices": np.rint(vertices[used].clip(-1, 1) * _UNIT).astype(np.int16),
        "preview_faces": faces.reshape(-1, 3).astype(np.uint16),
    }


def unpack_preview(result: Bundle) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return vertices (n, 3) in the unit ball, on the file's axes, and faces (m, 3)."""
    vertices = result["preview_vertices"].astype(np.float32) / _UNIT
    return vertices, result["preview_faces"].astype(np.int32)


def render_png(
    vertices: NDArray[np.floating], faces: NDArray[np.integer], cam_from_model: NDArray, side: int
) -> bytes:
    """Return one shaded view on a transparent ground."""
    view = as_rgba(render_clay(vertices, faces, cam_from_model[None], side))[0]
    return cv2.imencode(".png", view)[1].tobytes()
