"""Photos of meshes with known poses: lit, shadowed, in clutter and partly hidden.

Only the rasteriser is shared with the views that `identify` compares them with.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from veduta_workers.rendering.shaded import rasterise

Triangles = tuple[NDArray[np.float32], NDArray[np.int32]]
WIDTH, HEIGHT, FOCAL_PX = 800, 600, 850.0
INTRINSICS = np.array([[FOCAL_PX, 0, (WIDTH - 1) / 2], [0, FOCAL_PX, (HEIGHT - 1) / 2], [0, 0, 1]])
_SHADOW_SIDE = 512


@dataclass(frozen=True)
class Body:
    """Triangles in the camera's frame, and their paint."""

    vertices: NDArray[np.float64]
    faces: NDArray[np.int32]
    colour: NDArray[np.float64]


def draw(
    bodies: Sequence[Body], background: NDArray[np.uint8], light: NDArray
) -> tuple[NDArray, NDArray]:
    """Return a picture, and each pixel's body or -1. `light` points to the lamp."""
    starts = np.cumsum([0, *(len(body.vertices) for body in bodies)])
    vertices = np.concatenate([body.vertices for body in bodies])
    faces = np.concatenate([b.faces + s for b, s in zip(bodies, starts, strict=False)]).astype(
        np.int32
    )
    owners = np.repeat(np.arange(len(bodies)), [len(body.faces) for body in bodies])
    projected = vertices @ INTRINSICS.T / vertices[:, 2:] + 0.5
    projected[:, 2] = 1 / vertices[:, 2]
    inverse_depth, face_at = (a[:HEIGHT] for a in rasterise(projected, faces, WIDTH))
    rows, columns = np.nonzero(inverse_depth)
    seen = face_at[rows, columns]
    rays = np.stack([columns, rows, np.ones(len(rows))], axis=1) @ np.linalg.inv(INTRINSICS).T
    points = rays / inverse_depth[rows, columns, None]
    a, b, c = vertices[faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)[seen]
    normals *= -np.sign((normals * rays).sum(axis=1, keepdims=True))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    lit = np.maximum(normals @ light, 0) * _in_light(vertices, faces, points, light)
    shade = 0.45 - 0.15 * normals[:, 1] - 0.1 * normals[:, 2] + 0.45 * lit
    shadow = cv2.GaussianBlur(
        np.roll(inverse_depth > 0, (9, round(-20 * light[0])), (0, 1)) * 0.4, (0, 0), 7
    )
    picture = background * (1 - shadow[..., None])
    picture[rows, columns] = (
        np.stack([body.colour for body in bodies])[owners[seen]] * shade[:, None]
    )
    return picture, np.where(inverse_depth > 0, owners[face_at], -1)


def _in_light(vertices: NDArray, faces: NDArray, points: NDArray, light: NDArray) -> NDArray:
    """Shadow mapping under a distant lamp."""
    frame = Rotation.align_vectors([[0, 0, 1]], [light])[0].as_matrix()
    low, span = (vertices @ frame.T).min(axis=0), np.ptp(vertices @ frame.T, axis=0).max()
    lamp, own = ((p @ frame.T - low) / span * (_SHADOW_SIDE - 2) + 1 for p in (vertices, points))
    nearest = rasterise(lamp, faces, _SHADOW_SIDE)[0]
    x, y = own[:, :2].astype(int).clip(0, _SHADOW_SIDE - 1).T
    return nearest[y, x] < own[:, 2] + 3


def develop(picture: NDArray, random: np.random.Generator) -> bytes:
    """Return a JPEG with a lens's blur and a sensor's noise."""
    blurred = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.7, 1.4))
    noisy = (blurred + random.normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", noisy[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def photograph(
    model: Triangles,
    props: Sequence[Triangles],
    background: NDArray[np.uint8],
    random: np.random.Generator,
) -> tuple[bytes, float]:
    """Return a JPEG of a model among props that touch it, and the share of it that is visible."""
    distance = random.uniform(2.8, 5)
    centre = np.array([*random.normal(0, 0.05, 2), 1]) * distance
    rotation = Rotation.random(rng=random).as_matrix()
    bodies = [Body(model[0] @ rotation.T + centre, model[1], random.uniform(30, 255, 3))]
    for vertices, faces in props:
        turned = vertices @ Rotation.random(rng=random).as_matrix().T * random.uniform(0.4, 1)
        place = random.choice(bodies[0].vertices) + random.normal(0, 0.25, 3)
        bodies.append(
            Body(turned + place + 0.5 * (place - centre), faces, random.uniform(30, 255, 3))
        )
    light = np.array([random.normal(0, 0.6), -0.7, -0.7])
    picture, owners = draw(
        bodies, cv2.resize(background, (WIDTH, HEIGHT)), light / np.linalg.norm(light)
    )
    alone = draw(bodies[:1], picture, light)[1]
    return develop(picture, random), np.count_nonzero(owners == 0) / np.count_nonzero(alone == 0)
