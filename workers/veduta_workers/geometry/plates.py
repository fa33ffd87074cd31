"""The separate bodies of a print plate that was saved as one mesh."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.shells import Floats, Mask, Shells

MAX_BODIES = 150
"""With more, the mesh is one model made of loose shells, such as chain mail or confetti."""

_MAX_SHELLS = 2000
_MAX_OPEN_SHARE = 0.25
_MIN_BODY_AREA_SHARE = 1e-4
_ON_BED = 2e-3
"""As a share of the plate's diagonal."""
_GRID = 1024
_MAX_SAMPLES = 500 * _GRID**2
"""Bounds the cost. Footprints that cover the grid so many times over are no plate's."""


def plate_bodies(mesh: Mesh, shells: Shells, up: int) -> list[Mask]:
    """Return each body's faces, or nothing if the mesh is not a plate with this axis up.

    Bodies stand side by side: on one plane, or as closed solids at about one height. Shells whose
    footprints overlap are one body, such as a hollow part or a hinge that is printed in place.
    """
    if not 2 <= len(shells) <= _MAX_SHELLS or shells.open_edges.mean() > _MAX_OPEN_SHARE:
        return []
    from scipy.sparse.csgraph import connected_components

    low, high = shells.box(np.ones(len(shells), bool))
    across, tolerance = [(up + 1) % 3, (up + 2) % 3], _ON_BED * np.linalg.norm(high - low)
    cells = (mesh.vertices - low)[:, across] * (_GRID - 1) / (high - low)[across].max()
    overlaps = _overlaps(np.ascontiguousarray(cells), mesh.faces, shells.of_face, len(shells))
    body_of = connected_components(overlaps, directed=False)[1]
    areas = np.bincount(body_of, shells.areas)
    numbers = np.flatnonzero(areas > _MIN_BODY_AREA_SHARE * areas.sum())
    if not 2 <= len(numbers) <= MAX_BODIES:
        return []
    bottoms, tops = np.array([shells.box(body_of == body) for body in numbers])[:, :, up].T
    on_one_plane = np.ptp(bottoms) < tolerance and (tops > bottoms).all()
    level_solids = bottoms.max() <= tops.min() + tolerance and not shells.open_edges.any()
    if not (on_one_plane or level_solids):
        return []
    return [body_of[shells.of_face] == body for body in numbers]


def squared_up(mesh: Mesh, up: int) -> Floats:
    """Return the (3, 3) rotation about the up axis that undoes a slicer's turning of a body.

    It lays the direction with the most wall area along an axis, unless the walls already lie so.
    """
    x, y = (up + 1) % 3, (up + 2) % 3
    triangles = mesh.vertices[mesh.faces]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas, angles = np.hypot(normals[:, x], normals[:, y]), np.arctan2(normals[:, y], normals[:, x])
    bins = np.rint(angles / np.radians(0.5)).astype(int) % 180
    votes = np.bincount(bins, areas, 180)
    rotation = np.eye(3)
    if votes[0] < votes.max() / 2 and votes.max() > 0.2 * votes.sum():
        angle = angles[np.where(bins == votes.argmax(), areas, 0).argmax()]
        angle = (angle + np.pi / 4) % (np.pi / 2) - np.pi / 4
        rotation[[x, x, y, y], [x, y, x, y]] = (
            np.cos(angle),
            np.sin(angle),
            -np.sin(angle),
            np.cos(angle),
        )
    return rotation


@njit(cache=True, nogil=True)
def _overlaps(
    cells: Floats, faces: NDArray[np.int32], of_face: NDArray[np.int32], count: int
) -> Mask:
    """Rasterise the footprints, and return which (shells, shells) meet in or beside a cell."""
    owners = np.full((_GRID, _GRID), -1, np.int32)
    overlaps = np.zeros((count, count), np.bool_)
    lengths, samples = np.empty(3), 0
    for face in range(len(faces)):
        first = 0  # The corner opposite the shortest edge, so that a sliver takes few samples.
        for corner in range(3):
            one, other = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
            lengths[corner] = np.hypot(
                cells[one, 0] - cells[other, 0], cells[one, 1] - cells[other, 1]
            )
            first = corner if lengths[corner] < lengths[first] else first
        a, b, c = faces[face, first], faces[face, (first + 1) % 3], faces[face, (first + 2) % 3]
        along, across = int(lengths.max()) + 1, int(lengths[first]) + 1
        if (samples := samples + along * across) > _MAX_SAMPLES:
            return np.ones_like(overlaps)
        for j in range(across + 1):
            dx = cells[b, 0] + (cells[c, 0] - cells[b, 0]) * j / across - cells[a, 0]
            dy = cells[b, 1] + (cells[c, 1] - cells[b, 1]) * j / across - cells[a, 1]
            for i in range(along + 1):
                x, y = int(cells[a, 0] + dx * i / along), int(cells[a, 1] + dy * i / along)
                if owners[x, y] >= 0:
                    overlaps[owners[x, y], of_face[face]] = True
                owners[x, y] = of_face[face]
    for x in range(_GRID - 1):
        for y in range(_GRID - 1):
            for one, other in (
                (owners[x, y], owners[x + 1, y + 1]),
                (owners[x + 1, y], owners[x, y + 1]),
            ):
                if one >= 0 and other >= 0:
                    overlaps[one, other] = True
    return overlaps
