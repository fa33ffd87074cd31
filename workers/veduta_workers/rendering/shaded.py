"""A software z-buffer renderer of shaded grey views. It ignores winding and stored normals.

Cameras have x right, y down and z forward. A view is a mild perspective, zoomed and shifted so
that the model fills the picture.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

CAMERA_DISTANCE = 4.0
"""From the camera to the middle of the model, in radii of the model."""
FILL = 0.9
"""The share of the picture's side that the model's longer extent takes."""

SUPERSAMPLING = 2
_CREASE_COSINE = 0.75
_MAX_FACES_SMOOTHED = 200_000
_MAX_FACES_AVERAGED = 32


@dataclass(frozen=True)
class Framing:
    """A pinhole camera: a point p appears at `focal * q[:2] / q[2] + principal`, q = R p + t."""

    translation: NDArray[np.float64]
    """Shape (3,), in the model's unit."""
    focal: float
    """In picture sides."""
    principal: NDArray[np.float64]
    """Shape (2,), in picture sides from the top left corner."""


def frame_view(vertices: NDArray[np.floating], cam_from_model: NDArray[np.floating]) -> Framing:
    """Return the camera that `render_shaded` uses for one rotation, for other renderers to use."""
    _, translation, focal, principal = _project(
        np.ascontiguousarray(vertices, np.float64), np.ascontiguousarray(cam_from_model, np.float64)
    )
    return Framing(translation, focal, principal)


def render_shaded(
    vertices: NDArray[np.floating],
    faces: NDArray[np.integer],
    cam_from_model: NDArray[np.floating],
    size: int = 224,
    normals: NDArray[np.float32] | None = None,
) -> NDArray[np.uint8]:
    """Return one picture for each rotation in `cam_from_model`, shape (views, 3, 3).

    The result has shape (views, size, size, 2): the grey level as seen on white, and the
    coverage. The mesh may be in any place and unit. `normals` are its `shading_normals`, if known.
    """
    vertices = np.ascontiguousarray(vertices, np.float64)
    faces = np.ascontiguousarray(faces, np.int32)
    normals = shading_normals(vertices, faces) if normals is None else normals
    views = np.empty((len(cam_from_model), size, size, 2), np.uint8)
    for view, rotation in zip(views, np.ascontiguousarray(cam_from_model, np.float64), strict=True):
        view[:] = shade_view(_project(vertices, rotation)[0], faces, normals, rotation, size)
    return views


def shade_view(
    points: NDArray[np.float64],
    faces: NDArray[np.int32],
    normals: NDArray[np.float32],
    cam_from_model: NDArray[np.float64],
    size: int,
) -> NDArray[np.uint8]:
    """Return one view (size, size, 2) of projected vertices (n, 3), under any camera.

    A point is x and y in picture sides, and the inverse depth as seen from CAMERA_DISTANCE.
    """
    side = size * SUPERSAMPLING
    points = points * (side, side, 1)
    inverse_depth, face_at = rasterise(points, faces, side)
    shadow = _blurred_depth(inverse_depth, size // 2)
    picture = _shade(points, faces, normals, cam_from_model, inverse_depth, face_at, shadow)
    return np.asarray(cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def on_white(views: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return what `render_shaded` made as RGB, shape (..., size, size, 3)."""
    return np.stack([views[..., 0]] * 3, axis=-1)


def as_rgba(views: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return what `render_shaded` made on a transparent background, shape (..., size, size, 4)."""
    alpha = views[..., 1:]
    grey = 255 - (255 - views[..., :1].astype(np.float32)) * 255 / np.maximum(alpha, 1)
    return np.concatenate([np.repeat(grey.clip(0, 255).astype(np.uint8), 3, axis=-1), alpha], -1)


def shading_normals(vertices: NDArray[np.float64], faces: NDArray[np.int32]) -> NDArray[np.float32]:
    """Return normals of either sign, shape (faces, 3, 3), or (faces, 1, 3) if faces are tiny.

    Corners are joined by position, because formats such as STL repeat each vertex.
    """
    low = vertices.min(axis=0)
    unit = (vertices - low) / (vertices.max(axis=0) - low).max()
    normals = _face_normals(unit, faces)
    if len(faces) > _MAX_FACES_SMOOTHED:
        return normals[:, None]
    cells = np.rint(unit * 2**20).astype(np.int64) @ np.array([1, 2**21, 2**42])
    corner_place = np.unique(cells, return_inverse=True)[1][faces].ravel()
    starts = np.concatenate([[0], np.cumsum(np.bincount(corner_place))])
    return _smooth(normals, np.argsort(corner_place, kind="stable"), starts)


@njit(cache=True, nogil=True, fastmath=True)
def _face_normals(vertices: NDArray[np.float64], faces: NDArray[np.int32]) -> NDArray[np.float32]:
    normals = np.zeros((len(faces), 3), np.float32)
    for f in range(len(faces)):
        a, b, c = vertices[faces[f, 0]], vertices[faces[f, 1]], vertices[faces[f, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(x * x + y * y + z * z) + 1e-30
        normals[f, 0], normals[f, 1], normals[f, 2] = x / length, y / length, z / length
    return normals


@njit(cache=True, nogil=True, fastmath=True)
def _smooth(
    normals: NDArray[np.float32], corners: NDArray[np.int64], starts: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Average each corner's normal with those that meet it at less than a crease."""
    smooth = np.empty((len(normals), 3, 3), np.float32)
    for place in range(len(starts) - 1):
        first, last = starts[place], starts[place + 1]
        step = 1 + (last - first) // _MAX_FACES_AVERAGED
        for i in range(first, last):
            f, corner = corners[i] // 3, corners[i] % 3
            x, y, z = normals[f, 0] * 1e-3, normals[f, 1] * 1e-3, normals[f, 2] * 1e-3
            for j in range(first, last, step):
                g = corners[j] // 3
                nx, ny, nz = normals[g, 0], normals[g, 1], normals[g, 2]
                cosine = nx * normals[f, 0] + ny * normals[f, 1] + nz * normals[f, 2]
                weight = max(abs(cosine) - _CREASE_COSINE, 0.0) * np.sign(cosine)
                x, y, z = x + weight * nx, y + weight * ny, z + weight * nz
            length = np.sqrt(x * x + y * y + z * z) + 1e-30
            smooth[f, corner, 0] = x / length
            smooth[f, corner, 1] = y / length
            smooth[f, corner, 2] = z / length
    return smooth


@njit(cache=True, nogil=True, fastmath=True)
def _project(
    vertices: NDArray[np.float64], rotation: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], float, NDArray[np.float64]]:
    """Return points (x and y in picture sides, radius / depth), then a Framing's fields."""
    points = np.empty_like(vertices)
    translation = np.empty(3)
    for k in range(3):
        x, y, z = rotation[k]
        for i in range(len(points)):
            points[i, k] = x * vertices[i, 0] + y * vertices[i, 1] + z * vertices[i, 2]
        translation[k] = -(points[:, k].min() + points[:, k].max()) / 2
    radius = 0.0
    for i in range(len(points)):
        for k in range(3):
            points[i, k] += translation[k]
        radius = max(radius, points[i, 0] ** 2 + points[i, 1] ** 2 + points[i, 2] ** 2)
    radius = np.sqrt(radius)
    translation[2] += CAMERA_DISTANCE * radius
    for i in range(len(points)):
        depth = points[i, 2] + CAMERA_DISTANCE * radius
        points[i, 0] /= depth
        points[i, 1] /= depth
        points[i, 2] = radius / depth
    left, right = points[:, 0].min(), points[:, 0].max()
    top, bottom = points[:, 1].min(), points[:, 1].max()
    focal = FILL / max(right - left, bottom - top, 1e-9)
    principal = np.array([0.5 - focal * (left + right) / 2, 0.5 - focal * (top + bottom) / 2])
    for i in range(len(points)):
        for k in range(2):
            points[i, k] = points[i, k] * focal + principal[k]
    return points, translation, focal, principal


@njit(cache=True, nogil=True, fastmath=True)
def rasterise(
    points: NDArray[np.float64], faces: NDArray[np.int32], side: int
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return each pixel's inverse depth (0 on the background) and face, each (side, side)."""
    inverse_depth = np.zeros((side, side), np.float32)
    face_at = np.zeros((side, side), np.int32)
    for f in range(len(faces)):
        a, b, c = faces[f, 0], faces[f, 1], faces[f, 2]
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        if points[b, 1] > points[c, 1]:
            b, c = c, b
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        ax, ay, az = points[a, 0], points[a, 1], points[a, 2]
        ux, uy, uz = points[b, 0] - ax, points[b, 1] - ay, points[b, 2] - az
        vx, vy, vz = points[c, 0] - ax, points[c, 1] - ay, points[c, 2] - az
        first, last = max(int(ay + 0.5), 0), min(int(ay + vy + 0.5), side)
        area = ux * vy - uy * vx
        if first >= last or abs(area) < 1e-12:
            continue
        dz_dx, dz_dy = (uz * vy - vz * uy) / area, (vz * ux - uz * vx) / area
        long, upper, lower = vx / vy, ux / max(uy, 1e-12), (vx - ux) / max(vy - uy, 1e-12)
        for y in range(first, last):
            down = y + 0.5 - ay
            one = ax + long * down
            other = ax + upper * down if down < uy else ax + ux + lower * (down - uy)
            row_z = az + dz_dy * down + dz_dx * (0.5 - ax)
            for x in range(
                max(int(min(one, other) + 0.5), 0), min(int(max(one, other) + 0.5), side)
            ):
                z = np.float32(row_z + dz_dx * x)
                if z > inverse_depth[y, x]:
                    inverse_depth[y, x], face_at[y, x] = z, f
    return inverse_depth, face_at


def _blurred_depth(inverse_depth: NDArray[np.float32], small_side: int) -> NDArray[np.float32]:
    """Return the local mean of inverse depth, for screen-space ambient occlusion."""
    small = cv2.resize(
        inverse_depth, (small_side, small_side), interpolation=cv2.INTER_NEAREST_EXACT
    )
    sigma = small_side / 45
    weight = cv2.GaussianBlur((small > 0).astype(np.float32), (0, 0), sigma)
    around = cv2.GaussianBlur(small, (0, 0), sigma) / np.maximum(weight, 1e-6)
    return cv2.resize(around, inverse_depth.shape, interpolation=cv2.INTER_LINEAR).astype(
        np.float32
    )


@njit(cache=True, nogil=True, fastmath=True)
def _shade(
    points: NDArray[np.float64],
    faces: NDArray[np.int32],
    normals: NDArray[np.float32],
    rotation: NDArray[np.float64],
    inverse_depth: NDArray[np.float32],
    face_at: NDArray[np.int32],
    around: NDArray[np.float32],
) -> NDArray[np.uint8]:
    """Return grey and coverage, shape (side, side, 2), lit from the viewer's upper left."""
    side = len(inverse_depth)
    picture = np.zeros((side, side, 2), np.uint8)
    picture[:, :, 0] = 255
    plane = np.zeros((3, 3))
    known = -1
    for y in range(1, side - 1):
        for x in range(1, side - 1):
            z = inverse_depth[y, x]
            if z == 0:
                continue
            if face_at[y, x] != known:
                known = face_at[y, x]
                _normal_plane(points, faces[known], normals[known], rotation, plane)
            nx = plane[0, 0] * x + plane[0, 1] * y + plane[0, 2]
            ny = plane[1, 0] * x + plane[1, 1] * y + plane[1, 2]
            nz = plane[2, 0] * x + plane[2, 1] * y + plane[2, 2]
            scale = 1 / (np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-30)
            key = max((-0.42 * nx - 0.68 * ny - 0.60 * nz) * scale, 0.0)
            fill = max((0.70 * nx + 0.10 * ny - 0.70 * nz) * scale, 0.0)
            gloss = max((-0.23 * nx - 0.38 * ny - 0.895 * nz) * scale, 0.0) ** 32
            light = 0.20 + 0.52 * key + 0.16 * fill + 0.08 * gloss
            light *= 1 - min(max(around[y, x] - z, 0.0) * 70, 0.4)
            nearer = max(
                inverse_depth[y, x - 1] + inverse_depth[y, x + 1],
                inverse_depth[y - 1, x] + inverse_depth[y + 1, x],
            )
            light *= 1 - min(max(nearer - 2 * z - 3e-4, 0.0) * 400, 0.5)
            picture[y, x, 0], picture[y, x, 1] = int(255 * light), 255
    return picture


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _normal_plane(
    points: NDArray[np.float64],
    face: NDArray[np.int32],
    normals: NDArray[np.float32],
    rotation: NDArray[np.float64],
    plane: NDArray[np.float64],
) -> None:
    """Fill `plane` so that plane @ (x, y, 1) is the normal at a pixel, turned to the camera."""
    ax, ay = points[face[0], 0], points[face[0], 1]
    ux, uy = points[face[1], 0] - ax, points[face[1], 1] - ay
    vx, vy = points[face[2], 0] - ax, points[face[2], 1] - ay
    area = ux * vy - uy * vx
    towards = -np.sign(area)
    b, c = min(1, len(normals) - 1), len(normals) - 1
    for k in range(3):
        x, y, z = rotation[k, 0] * towards, rotation[k, 1] * towards, rotation[k, 2] * towards
        at_a = x * normals[0, 0] + y * normals[0, 1] + z * normals[0, 2]
        along_u = x * normals[b, 0] + y * normals[b, 1] + z * normals[b, 2] - at_a
        along_v = x * normals[c, 0] + y * normals[c, 1] + z * normals[c, 2] - at_a
        plane[k, 0] = (along_u * vy - along_v * uy) / area
        plane[k, 1] = (along_v * ux - along_u * vx) / area
        plane[k, 2] = at_a + plane[k, 0] * (0.5 - ax) + plane[k, 1] * (0.5 - ay)
