"""Pose normalisation: a mesh's canonical axes, found from its shape and not its file's frame."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.normalise import Shape
from veduta_workers.geometry.simplify import cluster_vertices

_SIDE = 64
_MAX_FACES = 60_000
_NORMALS_TRIED = 48
_PARALLEL_COSINE = 0.997


@dataclass(frozen=True)
class CanonicalFrame:
    """Three orthogonal axes, and the shape's height maps along each from both ends."""

    axes: NDArray[np.float64]
    """Shape (3, 3): one axis a row, in the file's frame."""
    low: NDArray[np.float64]
    """Shape (3,): the bounding box's corner, along those axes."""
    extents: NDArray[np.float64]
    """Shape (3,): its sides."""
    heights: NDArray[np.float32]
    """Shape (3, 2, 64, 64): the least and the greatest, as shares of the box; NaN off the shape.

    Rows run along the next axis and columns along the one after, each across the whole box.
    """

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        """Shape (3, 64, 64): the silhouette along each axis."""
        return ~np.isnan(self.heights[:, 0])

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """Shape (3,): of those silhouettes."""
        return self.covered.mean(axis=(1, 2)) * self.extents.prod() / self.extents

    @cached_property
    def symmetry(self) -> NDArray[np.float64]:
        """Shape (3,): 1 where the shape is its own mirror image along an axis, falling to 0."""
        return _symmetry(self.heights)


def find_axes(shape: Shape) -> CanonicalFrame:
    """Return the frame with the most symmetry and axis-aligned area, and the smallest box."""
    vertices, faces = shape.vertices, shape.faces
    if len(faces) > _MAX_FACES:
        vertices, faces = cluster_vertices(vertices, faces, 1 / _SIDE)
    normals, areas = _normals(vertices, faces)

    def quality(frame: CanonicalFrame) -> float:
        axis_aligned = areas @ (np.abs(frame.axes @ normals).max(axis=0) > _PARALLEL_COSINE)
        log_volume = np.log(frame.extents + 0.05).sum()
        return float(
            2 * frame.symmetry.max() + frame.symmetry.sum() / 2 + 2 * axis_aligned - log_volume
        )

    candidates = _distinct(_candidate_axes(shape, vertices, normals, areas))
    frames = [CanonicalFrame(axes, *_height_maps(axes @ vertices.T, faces)) for axes in candidates]
    # Earlier frames win near ties, so that rounding errors do not decide.
    return frames[np.argmax([quality(frame) - 0.01 * i for i, frame in enumerate(frames)])]


def _candidate_axes(
    shape: Shape,
    vertices: NDArray[np.float32],
    normals: NDArray[np.float32],
    areas: NDArray[np.float32],
) -> list[NDArray[np.float64]]:
    """Return frames whose first axis is a principal axis or the dominant normal."""
    principal = np.linalg.eigh(shape.covariance)[1].T
    candidates = [principal]
    for axis in [_dominant_normal(normals, areas), *principal]:
        plane = np.linalg.svd(axis[None])[2][1:]
        across = plane @ normals
        weights = areas * (np.abs(axis @ normals) < 0.05)
        flat = np.ascontiguousarray(vertices @ plane.T, np.float32)
        angle = np.radians(cv2.minAreaRect(flat)[2])
        seconds = [
            _dominant_normal(across, weights) if weights.sum() > 0.02 else None,
            np.array([np.cos(angle), np.sin(angle)]),
            np.linalg.eigh(plane @ shape.covariance @ plane.T)[1][:, 1],
        ]
        for second in (second @ plane for second in seconds if second is not None):
            candidates.append(np.stack([axis, second, np.cross(axis, second)]))
    return candidates


def _distinct(candidates: list[NDArray[np.float64]]) -> list[NDArray[np.float64]]:
    kept: list[NDArray[np.float64]] = []
    for frame in candidates:
        if all(np.abs(frame @ other.T).max(axis=1).min() < 0.9998 for other in kept):
            kept.append(frame)
    return kept


def _dominant_normal(
    normals: NDArray[np.floating], areas: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Return the direction that the most area faces, from normals of shape (2 or 3, faces)."""
    order = np.argsort(areas)
    steps = (np.arange(_NORMALS_TRIED) + 0.5) / _NORMALS_TRIED * areas.sum()
    tried = normals[:, order[np.searchsorted(np.cumsum(areas[order]), steps) % len(order)]].T
    weights = np.maximum(np.abs(tried @ normals) - _PARALLEL_COSINE, 0)
    best = (weights @ areas).argmax()
    mean = normals @ (weights[best] * areas * np.sign(tried[best] @ normals)).astype(np.float64)
    return mean / np.linalg.norm(mean)


def _normals(
    vertices: NDArray[np.float32], faces: NDArray[np.int32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return unit normals, shape (3, faces), and each face's share of the area."""
    a, b, c = (vertices[faces[:, corner]] for corner in range(3))
    normals = np.cross(b - a, c - a).T
    areas = np.sqrt((normals**2).sum(axis=0))
    return normals / (areas + np.float32(1e-20)), areas / areas.sum()


@njit(cache=True, nogil=True)
def _height_maps(
    points: NDArray[np.float64], faces: NDArray[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float32]]:
    """Return a frame's low, extents and heights, from points of shape (3, vertices)."""
    low, extents = np.empty(3), np.empty(3)
    boxed = np.empty_like(points)
    for axis in range(3):
        least, most = points[axis].min(), points[axis].max()
        extents[axis] = max(most - least, 1e-3)
        low[axis] = (least + most - extents[axis]) / 2
        for i in range(points.shape[1]):
            boxed[axis, i] = (points[axis, i] - low[axis]) / extents[axis] * _SIDE
    heights = np.full((3, 2, _SIDE, _SIDE), np.nan, np.float32)
    for axis in range(3):
        xs, ys, zs = boxed[(axis + 1) % 3], boxed[(axis + 2) % 3], boxed[axis]
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            ux, uy, vx, vy = xs[b] - xs[a], ys[b] - ys[a], xs[c] - xs[a], ys[c] - ys[a]
            area = ux * vy - uy * vx
            if abs(area) < 1e-9:
                continue
            top, bottom = min(ys[a], ys[b], ys[c]) + 0.499, max(ys[a], ys[b], ys[c]) + 0.501
            left, right = min(xs[a], xs[b], xs[c]) + 0.499, max(xs[a], xs[b], xs[c]) + 0.501
            for x in range(int(left), int(right)):
                for y in range(int(top), int(bottom)):
                    dx, dy = x + 0.5 - xs[a], y + 0.5 - ys[a]
                    u, v = (dx * vy - dy * vx) / area, (dy * ux - dx * uy) / area
                    if min(u, v, 1 - u - v) > -1e-4:
                        z = (zs[a] + u * (zs[b] - zs[a]) + v * (zs[c] - zs[a])) / _SIDE
                        if not z >= heights[axis, 0, x, y]:
                            heights[axis, 0, x, y] = z
                        if not z <= heights[axis, 1, x, y]:
                            heights[axis, 1, x, y] = z
    return low, extents, heights


@njit(cache=True, nogil=True)
def _symmetry(heights: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of covered pixels at which the two ends of the shape mirror each other."""
    symmetry = np.zeros(3)
    for axis in range(3):
        sums = (heights[axis, 0] + heights[axis, 1]).ravel()
        errors = np.abs(sums[~np.isnan(sums)] - 1)
        symmetry[axis] = np.exp(-errors / 0.04).sum() / max(len(errors), 1)
    return symmetry
