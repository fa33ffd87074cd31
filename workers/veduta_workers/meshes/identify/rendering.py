"""Rendering a model at a pose. Poses are those of `pose_fitting`, in a crop's pixels."""

from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.nearest import TriangleTree
from veduta_workers.geometry.simplify import cluster_vertices
from veduta_workers.meshes.identify import edges
from veduta_workers.meshes.identify.crops import SIDE
from veduta_workers.meshes.identify.edges import Floats
from veduta_workers.meshes.segmentation.morphology import Mask
from veduta_workers.rendering.shaded import CAMERA_DISTANCE, rasterise, shade_view, shading_normals

_MAX_FACES = 12_000
"""A mesh of more faces is simplified to about a pixel of the picture that it is drawn in."""


class Surface:
    """A model's stored triangles, in the unit ball, and its indexed contour points."""

    def __init__(
        self,
        vertices: NDArray[np.float32],
        faces: NDArray[np.int32],
        contour_points: NDArray[np.int8],
    ) -> None:
        self.contour_points = contour_points
        self.vertices, self.faces = np.ascontiguousarray(vertices), np.ascontiguousarray(faces)

    def draw(self, pose: Floats, coarse: bool = False) -> tuple[Mask, Floats, Floats]:
        """Return the silhouette, the edges (n, 6) and the model points (3, n) under them.

        A coarse drawing has half the resolution. Its edges are still in the crop's pixels.
        """
        zoom = 0.5 if coarse else 1.0
        vertices, faces = self._coarse if coarse else (self.vertices, self.faces)
        points = project(vertices, pose, zoom, zoom * pose[9])
        depth, face_at = rasterise(points, faces, round(zoom * SIDE))
        found = edges.depth_edges(points, faces, depth, face_at)
        return depth > 0, found, _lift(found, pose, zoom)

    def shaded(self, pose: Floats, side: int = SIDE) -> NDArray[np.uint8]:
        """Return the grey level on white and the coverage, shape (side, side, 2)."""
        points = project(self.vertices, pose, 1 / SIDE, CAMERA_DISTANCE**-2)
        return shade_view(points, self.faces, self._normals, rotation_of(pose), side)

    @cached_property
    def tree(self) -> TriangleTree:
        return TriangleTree(self.vertices[self.faces].astype(np.float64))

    @cached_property
    def _coarse(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        if len(self.faces) <= _MAX_FACES:
            return self.vertices, self.faces
        return cluster_vertices(self.vertices, self.faces, 4 / SIDE)

    @cached_property
    def _normals(self) -> NDArray[np.float32]:
        return shading_normals(self.vertices.astype(np.float64), self.faces)


def rotation_of(pose: Floats) -> NDArray[np.float64]:
    return pose[:9].reshape(3, 3).astype(np.float64)


def projection_of(pose: Floats) -> NDArray[np.float64]:
    """Return the camera matrix (3, 4) from the model's unit ball to the crop's pixels."""
    rotation = rotation_of(pose)
    depth = np.append(pose[12] * rotation[2], 1)
    return np.vstack([pose[9] * np.c_[rotation[:2], [0, 0]] + np.outer(pose[10:12], depth), depth])


def draw_projected(
    vertices: Floats,
    faces: NDArray[np.int32],
    projection: NDArray[np.float64],
    width: int,
    height: int,
) -> tuple[Mask, Floats]:
    """Return a silhouette and an image of edges, under a camera matrix to picture fractions."""
    seen = (vertices @ projection[:, :3].T + projection[:, 3]) * (width, height, 1)
    points = seen / seen[:, 2:]
    # The matrix keeps no depth for a distant camera, so measure it along the line of sight.
    across = (projection[:2, :3] - projection[:2, 3:] * projection[2, :3]) * [[width], [height]]
    forward = np.cross(*across) / np.linalg.norm(across[0])
    points[:, 2] = 2 * CAMERA_DISTANCE * np.linalg.norm(forward) - vertices @ forward / seen[:, 2]
    depth, face_at = rasterise(points, faces, max(width, height))
    found, lines = edges.depth_edges(points, faces, depth, face_at), np.zeros_like(depth)
    lines[found[:, edges.Y].astype(int), found[:, edges.X].astype(int)] = found[:, edges.WEIGHT]
    return depth[:height, :width] > 0, lines[:height, :width]


@njit(cache=True, nogil=True, fastmath=True)
def project(vertices: Floats, pose: Floats, zoom: float, depth_unit: float) -> NDArray[np.float64]:
    """Return points (n, 3) for `rasterise`: x and y from the picture's corner, and a depth.

    The depth is positive, grows towards the camera and is linear across a projected triangle.
    """
    points = np.empty((len(vertices), 3))
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        away = pose[6] * x + pose[7] * y + pose[8] * z
        shrink = 1 / (1 + pose[12] * away)
        for axis in range(2):
            across = pose[3 * axis] * x + pose[3 * axis + 1] * y + pose[3 * axis + 2] * z
            points[i, axis] = zoom * (pose[10 + axis] + 0.5 + pose[9] * across * shrink)
        points[i, 2] = depth_unit * (CAMERA_DISTANCE - away * shrink)
    return points


@njit(cache=True, nogil=True, fastmath=True)
def _lift(found: Floats, pose: Floats, zoom: float) -> Floats:
    """Invert `project` for edges, and change their coordinates to the crop's pixels in place."""
    model = np.empty((3, len(found)), np.float32)
    for i, edge in enumerate(found):
        edge[edges.X], edge[edges.Y] = (
            (edge[edges.X] + 0.5) / zoom - 0.5,
            (edge[edges.Y] + 0.5) / zoom - 0.5,
        )
        shrunk = CAMERA_DISTANCE - edge[edges.DEPTH] / (zoom * pose[9])
        away = shrunk / (1 - pose[12] * shrunk)
        grow = (1 + pose[12] * away) / pose[9]
        right, down = (edge[edges.X] - pose[10]) * grow, (edge[edges.Y] - pose[11]) * grow
        for axis in range(3):
            model[axis, i] = pose[axis] * right + pose[3 + axis] * down + pose[6 + axis] * away
    return model
