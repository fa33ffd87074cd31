"""A surface prepared for comparison: its probe points, and each face's sag (chordal error)."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from veduta_workers.geometry.nearest import Floats, TriangleTree

_AREA_SAMPLES = 2048
_CREASE_ANGLE = np.radians(40)
"""A sharper fold is a feature of the shape, such as a chamfer, and not a curve's faceting."""


class SampledSurface:
    """Triangles in the unit ball, about their centre of mass."""

    def __init__(self, vertices: NDArray[np.floating], faces: NDArray[np.int32]) -> None:
        self.vertices: Floats = vertices.astype(np.float64)
        self.faces = faces
        self.triangles: Floats = self.vertices[faces]
        a, b, c = self.triangles.transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        self.areas: Floats = np.linalg.norm(normals, axis=1) + 1e-30
        self.normals: Floats = normals / self.areas[:, None]
        self.centroids: Floats = (a + b + c) / 3

    @cached_property
    def tree(self) -> TriangleTree:
        return TriangleTree(self.triangles)

    @cached_property
    def vertex_tree(self) -> KDTree:
        return KDTree(self.vertices)

    @cached_property
    def ordered_triangles(self) -> tuple[Floats, Floats]:
        """The triangles and their sides' lengths, with corners in order of the opposite side."""
        sides = np.linalg.norm(self.triangles[:, [1, 2, 0]] - self.triangles[:, [2, 0, 1]], axis=2)
        order = np.argsort(sides, axis=1)
        return np.take_along_axis(self.triangles, order[..., None], 1), np.sort(sides, axis=1)

    @cached_property
    def covariance(self) -> Floats:
        points = np.concatenate([self.triangles, 3 * self.centroids[:, None]], axis=1)
        points = (points * np.sqrt(self.areas / self.areas.sum())[:, None, None]).reshape(-1, 3)
        return points.T @ points / 12

    @cached_property
    def area_samples(self) -> tuple[Floats, NDArray[np.int64]]:
        """Points that cover the area evenly, in random order, and their faces."""
        rng = np.random.default_rng(0)
        steps = (rng.permutation(_AREA_SAMPLES) + 0.5) / _AREA_SAMPLES * self.areas.sum()
        faces = np.searchsorted(self.areas.cumsum(), steps)
        weights = rng.dirichlet(np.ones(3), _AREA_SAMPLES)
        return np.einsum("ij,ijk->ik", weights, self.triangles[faces]), faces

    @cached_property
    def sample(self) -> NDArray[np.int64]:
        """Indices of 512 probes: half cover the area, and half are vertices, which mark details."""
        vertices = np.random.default_rng(0).integers(len(self.vertices), size=256)
        return np.c_[len(self.vertices) + len(self.faces) + np.arange(256), vertices].ravel()

    @cached_property
    def probes(self) -> Floats:
        """Every vertex, then the middle of every face, then the points that cover the area."""
        return np.concatenate([self.vertices, self.centroids, self.area_samples[0]])

    def of_faces(self, of_probes: NDArray) -> NDArray:
        """Select, from one value per probe, those of the face centroids."""
        return of_probes[len(self.vertices) :][: len(self.faces)]

    @cached_property
    def probe_sags(self) -> Floats:
        return np.concatenate([self.vertex_sags, self.sags, self.sags[self.area_samples[1]]])

    @cached_property
    def sags(self) -> Floats:
        """How far each face may lie from the smooth surface that it stands for; 0 if it is flat.

        A chord of length h, turned by an angle t from the next, sags by h t / 8.
        """
        pairs, angles, lengths = self._smooth_edges
        heights = self.areas[pairs] / (lengths + 1e-30)
        # A wide face beside a narrow one is a plane that meets a fillet.
        shares = np.minimum(4 * heights.min(axis=0) / heights, 1)
        sags = np.zeros(len(self.faces))
        np.maximum.at(sags, pairs.ravel(), (shares * angles * heights.min(axis=0) / 8).ravel())
        return sags

    @cached_property
    def patches(self) -> NDArray[np.int32]:
        """Each face's label of its smooth patch: a connected region bounded by creases."""
        pairs = self._smooth_edges[0]
        links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (len(self.faces),) * 2)
        return connected_components(links, directed=False)[1]

    @cached_property
    def vertex_sags(self) -> Floats:
        sags = np.zeros(len(self.vertices))
        np.maximum.at(sags, self.faces.ravel(), self.sags.repeat(3))
        return sags

    @cached_property
    def median_sag(self) -> float:
        """The median over the area, which is 0 for a part made mostly of planes."""
        return float(np.median(self.sags[self.area_samples[1]]))

    @cached_property
    def coplanar_share(self) -> float:
        """The share of the area whose faces lie in one plane with a neighbour."""
        pairs, angles, _ = self._smooth_edges
        return float(self.areas[np.unique(pairs[:, angles < 2e-3])].sum() / self.areas.sum())

    @cached_property
    def _smooth_edges(self) -> tuple[NDArray[np.int64], Floats, Floats]:
        """The faces (2, edges) that meet without a sharp fold, their angles and edge lengths."""
        starts, ends = self.faces.ravel().astype(np.int64), self.faces[:, [1, 2, 0]].ravel()
        keys = np.minimum(starts, ends) * len(self.vertices) + np.maximum(starts, ends)
        order = np.argsort(keys)
        shared = np.flatnonzero(np.diff(keys[order]) == 0)
        one, other = order[shared], order[shared + 1]
        cosines = np.einsum("ij,ij->i", self.normals[one // 3], self.normals[other // 3])
        angles = np.arccos(np.where(starts[one] == starts[other], -cosines, cosines).clip(-1, 1))
        lengths = np.linalg.norm(self.vertices[starts[one]] - self.vertices[ends[one]], axis=1)
        smooth = angles < _CREASE_ANGLE
        return np.stack([one, other])[:, smooth] // 3, angles[smooth], lengths[smooth]
