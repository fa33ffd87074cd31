"""A pinhole camera's picture of textured faces, by ray casting with mipmaps."""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta.demo.scene_town import Face

_LEVELS = 5
_OVERSAMPLING = 1.5
_ZENITH, _HORIZON = np.array([96, 150, 220]), np.array([214, 228, 240])


class Renderer:
    """Holds every face's texture at each level of detail."""

    def __init__(self, faces: Sequence[Face]) -> None:
        self._faces, levels = faces, []
        for face in faces:
            levels.append(face.texture.clip(0, 255).astype(np.uint8))
            for _ in range(_LEVELS - 1):
                half = [(side + 1) // 2 for side in levels[-1].shape[1::-1]]
                smaller = cv2.resize(levels[-1], half, interpolation=cv2.INTER_AREA)
                levels.append(np.asarray(smaller, np.uint8))
        shapes = np.array([level.shape[:2] for level in levels])
        starts = shapes.prod(axis=1).cumsum() - shapes.prod(axis=1)
        self._table = np.column_stack([starts, shapes]).reshape(len(faces), _LEVELS, 3)
        self._texels = np.concatenate([level.reshape(-1, 3) for level in levels])
        self._planes = np.array([np.column_stack([f.right, f.up, f.corner]) for f in faces])
        self._outlines = np.array([face.outline() for face in faces])
        self._tapers = np.array([face.taper for face in faces])

    def render(
        self, rotation: NDArray, center: NDArray, focal_px: float, size: tuple[int, int]
    ) -> NDArray[np.uint8]:
        """Return (height, width, 3) pixels. The principal point is the picture's middle."""
        width, height = (round(side * _OVERSAMPLING) for side in size)
        intrinsics = np.array([[focal_px, 0, size[0] / 2], [0, focal_px, size[1] / 2], [0, 0, 1]])
        projection = np.diag([width / size[0], height / size[1], 1]) @ intrinsics @ rotation
        planes = projection @ (self._planes - np.outer(center, [0, 0, 1]))
        corners = (self._outlines - center) @ projection.T
        shown = np.flatnonzero((np.linalg.det(planes) < -1e-6) & (corners[..., 2].max(axis=1) > 0))
        # A face that reaches behind the camera runs off the picture on that corner's side.
        pixels = corners[shown, :, :2] / np.maximum(corners[shown, :, 2:], 1e-3)
        low, high = pixels.min(axis=1), pixels.max(axis=1) + 1
        behind = corners[shown, :, 2].min(axis=1) <= 0
        low[behind], high[behind] = 0, (width, height)
        boxes = np.hstack([low, high]).clip(0, [width, height] * 2).astype(np.int64)
        rise = np.linalg.inv(projection)[2] @ [
            np.full(height, width / 2),
            np.arange(height),
            np.ones(height),
        ]
        sky = _HORIZON + np.clip(1.4 * rise, 0, 1)[:, None] * (_ZENITH - _HORIZON)
        picture = sky.astype(np.uint8)[:, None].repeat(width, axis=1)
        inverses = np.linalg.inv(planes[shown])
        nearest = _nearest_faces(inverses, self._tapers[shown], boxes, width, height)
        _paint(picture, nearest, inverses, self._table[shown], self._texels)
        return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)


@njit(cache=True, fastmath=True)
def _nearest_faces(
    inverses: NDArray, tapers: NDArray, boxes: NDArray, width: int, height: int
) -> NDArray:
    """`inverses` take a pixel to (s, t, 1) over the depth of that point of the face."""
    nearest = np.full((height, width), -1, np.int32)
    inverse_depth = np.zeros((height, width), np.float32)
    for face in range(len(inverses)):
        m, taper = inverses[face], tapers[face] / 2
        for y in range(boxes[face, 1], boxes[face, 3]):
            for x in range(boxes[face, 0], boxes[face, 2]):
                s, t, w = _hit(m, x + 0.5, y + 0.5)
                if w > inverse_depth[y, x] and 0 <= t <= w and taper * t <= s <= w - taper * t:
                    nearest[y, x], inverse_depth[y, x] = face, w
    return nearest


@njit(inline="always")
def _hit(m: NDArray, x: float, y: float) -> tuple[float, float, float]:
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2],
        m[1, 0] * x + m[1, 1] * y + m[1, 2],
        m[2, 0] * x + m[2, 1] * y + m[2, 2],
    )


@njit(cache=True, fastmath=True, error_model="numpy")
def _paint(
    picture: NDArray, nearest: NDArray, inverses: NDArray, table: NDArray, texels: NDArray
) -> None:
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            face = nearest[y, x]
            if face < 0:
                continue
            m = inverses[face]
            s, t, w = _hit(m, x + 0.5, y + 0.5)
            s, t = s / w, t / w
            across = (abs(m[0, 0] - s * m[2, 0]) + abs(m[0, 1] - s * m[2, 1])) * table[face, 0, 2]
            down = (abs(m[1, 0] - t * m[2, 0]) + abs(m[1, 1] - t * m[2, 1])) * table[face, 0, 1]
            level = 0
            while level < _LEVELS - 1 and max(across, down) > w * (3 << level):
                level += 1
            start, rows, columns = (
                table[face, level, 0],
                table[face, level, 1],
                table[face, level, 2],
            )
            u = min(max(s * columns - 0.5, 0), columns - 1.001)
            v = min(max((1 - t) * rows - 0.5, 0), rows - 1.001)
            at, du, dv = start + int(v) * columns + int(u), u - int(u), v - int(v)
            for c in range(3):
                upper = (1 - du) * texels[at, c] + du * texels[at + 1, c]
                lower = (1 - du) * texels[at + columns, c] + du * texels[at + columns + 1, c]
                picture[y, x, c] = int((1 - dv) * upper + dv * lower)
