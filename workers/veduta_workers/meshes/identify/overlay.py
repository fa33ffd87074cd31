"""Drawing an identified model so that it can be laid over the photo."""

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_workers.meshes.identify.rendering import draw_projected

_TINT = 0.25
_MAX_EXTENT = 1000
"""In widths of the picture. The rasteriser's pixel coordinates must not overflow."""


def draw_overlay(
    vertices: NDArray[np.float32],
    faces: NDArray[np.int32],
    projection: NDArray[np.float64],
    width: int,
    height: int,
    colour: NDArray,
) -> NDArray[np.uint8]:
    """Return RGBA (height, width, 4): the silhouette tinted, and the edges traced.

    Lines are white with a coloured rim, so that they show on an object of any colour.
    """
    seen = vertices @ projection[:, :3].T + projection[:, 3]
    in_front = (np.abs(seen[:, :2]) < _MAX_EXTENT * seen[:, 2:]).all()
    if not in_front or np.linalg.matrix_rank(projection) < 3:
        raise UsageError("that projection does not put the model in front of a camera")
    silhouette, lines = draw_projected(vertices, faces, projection, width, height)
    rim = cv2.dilate(lines, np.ones((3, 3)))
    alpha = 1 - (1 - _TINT * silhouette) * (1 - rim) * (1 - lines)
    whiteness = lines / np.maximum(alpha, 1e-6)
    rgb = colour + whiteness[..., None] * (255.0 - colour)
    return np.dstack([rgb, 255 * alpha]).round().clip(0, 255).astype(np.uint8)
