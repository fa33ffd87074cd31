"""Point clouds, which are given a surface so that they can be rendered like any mesh.

The surface is a locally scaled alpha complex: the Delaunay triangles whose edges are about as short
as the spacing of the points there. It needs no normals, and passes through the points themselves.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, KDTree, QhullError

from veduta_schemas.errors import InputError
from veduta_workers.geometry.mesh import Part
from veduta_workers.io.meshes.polygons import Coloring, triangle_parts
from veduta_workers.io.meshes.rows import ascii_compatible, read_rows
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import Source
from veduta_workers.io.meshes.tokens import Floats, Ints

MIN_POINTS = 100
_MAX_POINTS = 20_000
_NEIGHBOURS = 24
_MAX_REACH_OVER_MEDIAN = 3.0
"""Keeps outliers, whose neighbours are all far away, out of the surface."""
_FACES_OF_TETRAHEDRON = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]


def read_xyz(source: Source) -> Scene:
    """Read one point a line, as scanners write XYZ and PTS files."""
    rows = read_rows(ascii_compatible(source.data))
    points = rows.values[rows.starts[:-1][rows.widths >= 3, None] + np.arange(3)]
    if not np.isfinite(points).all(axis=1).any():
        raise InputError("is not a list of points: no line starts with three numbers")
    return Scene(surface_of(points, source))


def surface_of(points: NDArray, source: Source, colors: NDArray | None = None) -> list[Part]:
    """Return a surface through (points, 3), or nothing if they are too few to show a shape."""
    chosen = np.flatnonzero(np.isfinite(points).all(axis=1))
    if len(chosen) > _MAX_POINTS:
        chosen = np.random.default_rng(0).choice(chosen, _MAX_POINTS, replace=False)
    vertices, firsts = np.unique(points[chosen].astype(np.float64), axis=0, return_index=True)
    if len(vertices) < MIN_POINTS:
        return []
    corners = _alpha_complex(vertices - np.median(vertices, axis=0)).ravel()
    coloring = None
    if source.materials and colors is not None:
        coloring = Coloring(colors[chosen[firsts]][corners])
    return triangle_parts(vertices, corners, source.limits, coloring)


def _alpha_complex(points: Floats) -> Ints:
    reach = KDTree(points).query(points, [_NEIGHBOURS + 1])[0][:, 0]
    reach = np.minimum(reach, _MAX_REACH_OVER_MEDIAN * np.median(reach))
    # Jitter breaks the ties of planes, spheres and grids, on which Qhull is slow or fails.
    jitter = np.random.default_rng(0).normal(size=points.shape) * 1e-2 * np.median(reach)
    try:
        tetrahedra = np.sort(Delaunay(points + jitter).simplices, axis=1)
    except QhullError:
        raise InputError("has points that do not lie on a surface") from None
    faces = tetrahedra[:, _FACES_OF_TETRAHEDRON].reshape(-1, 3).astype(np.int64)
    longest = np.linalg.norm(points[faces] - points[np.roll(faces, 1, axis=1)], axis=2).max(axis=1)
    return np.unique(faces[longest <= reach[faces].max(axis=1)], axis=0)
