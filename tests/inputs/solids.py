"""Shapes with known dimensions, and assertions that compare surfaces."""

import numpy as np

from veduta_workers.io.meshes.load import load_mesh

OUTLINE = np.array([(3, 0), (3, 1), (1, 1), (1, 2), (0, 2), (0, 0)], float)
"""An L of area 4. A fan from its first corner would cover the notch."""

VERTICES = np.array([(x, y, z) for z in (0, 0.5) for x, y in OUTLINE])
WALLS = [(a, (a + 1) % 6, (a + 1) % 6 + 6, a + 6) for a in range(6)]
POLYGONS = [(5, 4, 3, 2, 1, 0), (6, 7, 8, 9, 10, 11), *WALLS]
_CAP = np.array([(2, 3, 4), (2, 4, 5), (2, 5, 0), (2, 0, 1)])
FACES = np.vstack([_CAP[:, ::-1], _CAP + 6, np.array(WALLS)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)])
AREA = 2 * 4 + 10 * 0.5

SQUARE = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], float)
SQUARE_FACES = np.array([(0, 1, 2), (0, 2, 3)])


def areas(triangles):
    sides = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2


def area(mesh):
    return areas(mesh.vertices[mesh.faces]).sum()


def moments(triangles):
    """Return a surface's moments up to the second, which do not depend on its triangulation."""
    midpoints = (triangles + np.roll(triangles, 1, axis=1)) / 2
    points = np.dstack([midpoints, np.ones(triangles.shape[:2])])
    return np.einsum("t,tci,tcj->ij", areas(triangles) / 3, points, points)


def assert_surface(mesh, *copies, faces=FACES):
    """Assert that `mesh` is `faces` over each of the given arrays of vertices."""
    expected = np.concatenate([vertices[faces] for vertices in copies or [VERTICES]])
    origin, size = expected[0, 0], np.ptp(expected, axis=(0, 1)).max()
    found = (mesh.vertices[mesh.faces] - origin) / size
    np.testing.assert_allclose(moments(found), moments((expected - origin) / size), atol=1e-5)
    assert len(mesh.vertices) == len(np.unique(expected.reshape(-1, 3), axis=0))


def assert_bracket(data, name, **options):
    assert_surface(load_mesh(data, name, **options))
