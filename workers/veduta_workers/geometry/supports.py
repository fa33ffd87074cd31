"""The raft and pillars of a presupported resin print, where they are shells of their own."""

import numpy as np

from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.shells import Y_UP, Z_UP, Floats, Mask, Shells, find_shells

_ON_BED, _MIN_LIFT, _MAX_RAFT_HEIGHT = 0.01, 0.02, 0.15
"""As shares of the whole height."""
_MAX_ROD_DIAMETER = 0.04
"""As a share of the whole diagonal."""
_MIN_RODS_ALIKE = 6
_MIN_PILLARS, _MIN_TIP_HEIGHTS = 10, 5
_MIN_LEVEL_PILLARS = 30
"""So many are needed if their tips are all at one height, under a flat base."""


def supports(mesh: Mesh, shells: Shells) -> Mask | None:
    """Return the faces of the thin solids that hold all the rest clear of the bed."""
    for up in (Z_UP, Y_UP) if len(shells) > 1 else ():
        bed, top = shells.low[:, up].min(), shells.high[:, up].max()
        if top == bed:
            continue
        bottoms, tops = ((ends[:, up] - bed) / (top - bed) for ends in (shells.low, shells.high))
        model = _lifted_shells(mesh, shells, bottoms, tops)
        if model is not None:
            faces, heights = ~model[shells.of_face], (mesh.vertices[:, up] - bed) / (top - bed)
            if _are_pillars(mesh, faces, up, heights, bottoms[model].min()):
                return faces
    return None


def _lifted_shells(mesh: Mesh, shells: Shells, bottoms: Floats, tops: Floats) -> Mask | None:
    """Return the shells that are neither raft nor rod, if they all clear the raft."""
    on_bed = bottoms < _ON_BED
    if on_bed.all() or shells.open_edges[on_bed[shells.of_face]].any():
        return None
    thin, rods = _thin_solids_and_rods(mesh, shells)
    low = (tops < _MAX_RAFT_HEIGHT) & ~rods
    raft = low & (bottoms <= tops[low & on_bed].max(initial=0))
    model = ~(on_bed | rods | raft)
    if not (model.any() and (thin | raft)[on_bed].all()):
        return None
    return model if bottoms[model].min() > tops[raft].max(initial=0) + _MIN_LIFT else None


def _are_pillars(mesh: Mesh, chosen: Mask, up: int, heights: Floats, lift: float) -> bool:
    """Return whether the faces are many thin columns where they pass just under the model.

    Supports end wherever they meet the model, so their tips are at many heights or they are very
    many. That tells them from the legs of furniture.
    """
    faces, level = mesh.faces[chosen], lift - _MIN_LIFT / 2
    sides = heights[faces] > level
    crossing = faces[sides.any(axis=1) & ~sides.all(axis=1)]
    if not len(crossing):
        return False
    columns = find_shells(Mesh(mesh.vertices, crossing))
    widths = np.sort(columns.high - columns.low, axis=1)[:, 1]
    slender = widths < 1.5 * _MAX_ROD_DIAMETER * np.linalg.norm(np.ptp(mesh.vertices, axis=0))
    upright = slender & ((columns.high - columns.low).argmax(axis=1) == up)
    tips = _local_maxima(heights, faces)
    levels = np.unique(np.rint(tips[tips > level] / _MIN_LIFT))
    needed = _MIN_PILLARS if len(levels) >= _MIN_TIP_HEIGHTS else _MIN_LEVEL_PILLARS
    return bool(upright.sum() >= needed and slender.mean() > 0.8)


def _thin_solids_and_rods(mesh: Mesh, shells: Shells) -> tuple[Mask, Mask]:
    """A rod is a slender, repeated primitive, such as a support's pillar, brace or tip."""
    triangles = mesh.vertices[mesh.faces] - shells.low[shells.of_face, None]
    cones = np.einsum("ij,ij->i", triangles[:, 0], np.cross(triangles[:, 1], triangles[:, 2])) / 6
    diameters = 4 * np.abs(np.bincount(shells.of_face, cones)) / (shells.areas + 1e-300)
    diagonal = np.linalg.norm(shells.high.max(axis=0) - shells.low.min(axis=0))
    thin = (shells.open_share == 0) & (diameters < _MAX_ROD_DIAMETER * diagonal)
    slender = thin & (shells.areas < 1.5 * np.pi * diameters * shells.diagonals)
    face_counts = np.bincount(shells.of_face)
    alike = np.bincount(face_counts, slender)[face_counts]
    return thin, slender & (alike >= _MIN_RODS_ALIKE)


def _local_maxima(heights: Floats, faces: np.ndarray) -> Floats:
    """Return the heights of the vertices of these faces that have no higher neighbour."""
    highest = np.full(len(heights), -np.inf)
    np.maximum.at(highest, faces.ravel(), heights[faces].max(axis=1).repeat(3))
    return heights[highest == heights]
