"""Geometry that is in a file but is not its subject: a ground plane, and far specks of a scan.

Either would set the scale of every view, and leave the subject a few pixels wide.
"""

import numpy as np

from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.shells import Y_UP, Z_UP, Floats, Mask, Shells

_MIN_FLOOR_AREA_SHARE = 0.25
_MAX_FLOOR_THICKNESS = 0.02
"""As a share of the floor's width."""
_MIN_SHEET_OVER_SUBJECT, _MIN_SLAB_OVER_SUBJECT = 1.5, 2.5
"""How much wider than the subject a floor is, in each direction."""
_MIN_SUBJECT_HEIGHT = 0.1
"""As a share of the subject's width. Anything flatter is a relief, such as lettering on a sign."""
_MAX_OFF_CENTRE = 0.25
"""As a share of the floor's width. Anything further out is a fitting, such as a door's handle."""
_MAX_SPECK_AREA_SHARE, _MAX_SPECKS_AREA_SHARE = 0.005, 0.05
_MAX_SPECK_SIZE, _NEAR, _FAR = 0.15, 0.05, 0.3
"""As shares of the subject's diagonal."""


def ground_plane(mesh: Mesh, shells: Shells) -> Mask | None:
    """Return the faces of a floor: a sheet or thin slab, far wider than what is centred on it.

    A floor that is joined to its subject counts only in an open surface, such as a scan. In a
    solid it is the part's own base plate. A slab must lie below its subject along Y or Z, and a
    sheet at least not above it, or it could be the top of a table.
    """
    largest = shells.areas.argmax()
    own = shells.of_face == largest
    if shells.areas[largest] < _MIN_FLOOR_AREA_SHARE * shells.areas.sum():
        return None
    if len(shells) == 1 and not shells.open_edges.any():
        return None
    if (plane := _dominant_plane(mesh, shells.face_areas * own)) is None:
        return None
    axes, origin, roughness = plane
    points = (mesh.vertices - origin) @ axes.T
    heights = points[:, 0][mesh.faces]
    floor, is_slab = own, not shells.open_edges[own].any()
    if np.ptp(heights[own]) > _MAX_FLOOR_THICKNESS * np.ptp(points[:, 1]):
        if is_slab:
            return None
        floor = own & (np.abs(heights) <= roughness).all(axis=1)
    if floor.all() or not floor.any():
        return None
    ground, subject = points[mesh.faces[floor].ravel()], points[mesh.faces[~floor].ravel()]
    side = 1 if subject[:, 0].max() > -subject[:, 0].min() else -1
    upward = side * axes[0, [Y_UP, Z_UP]]
    if upward.min() < -0.9 or (is_slab and upward.max() < 0.99):
        return None
    thickness = np.ptp(ground[:, 0])
    if is_slab and (side * subject[:, 0]).min() < (side * ground[:, 0]).min() + thickness / 4:
        return None  # Both lie on a print bed, as a part in the hole of a frame does.
    margin = _MIN_SLAB_OVER_SUBJECT if is_slab else _MIN_SHEET_OVER_SUBJECT
    return floor if _stands_on(side * subject, side * ground, margin) else None


def far_specks(mesh: Mesh, shells: Shells) -> Mask | None:
    """Return the faces of tiny shells that float outside the subject, if any lies far from it."""
    tiny = shells.areas < _MAX_SPECK_AREA_SHARE * shells.areas.sum()
    if not tiny.any() or shells.areas[tiny].sum() > shells.areas[~tiny].sum():
        return None
    low, high = shells.box(~tiny)
    size = float(np.linalg.norm(high - low))
    gaps = np.linalg.norm(np.maximum(low - shells.high, shells.low - high).clip(0), axis=1)
    if gaps.max() < _FAR * size:
        return None
    # A small solid on the same plane as the rest is a part on a print plate.
    on_bed = (np.abs(shells.low[:, Z_UP] - low[Z_UP]) < 1e-4 * size) & (shells.open_share == 0)
    anchors = (gaps < _NEAR * size) | on_bed | (shells.diagonals > _MAX_SPECK_SIZE * size)
    specks = ~_linked_to(anchors, shells, _NEAR * size)
    few = shells.areas[specks].sum() < _MAX_SPECKS_AREA_SHARE * shells.areas.sum()
    return specks[shells.of_face] if few and (gaps[specks] > _FAR * size).any() else None


def _linked_to(anchors: Mask, shells: Shells, reach: float) -> Mask:
    """Return the shells that short steps lead to, as along a chain, by single linkage."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    centres, radii = (shells.low + shells.high) / 2, shells.diagonals / 2
    distances, others = KDTree(centres).query(centres, min(8, len(shells)))
    ones, columns = np.nonzero(distances < reach + 2 * np.minimum(radii[:, None], radii[others]))
    links = coo_array((np.ones(len(ones)), (ones, others[ones, columns])), (len(shells),) * 2)
    groups = connected_components(links, directed=False)[1]
    return np.isin(groups, groups[anchors])


def _dominant_plane(mesh: Mesh, areas: Floats) -> tuple[Floats, Floats, float] | None:
    """Fit the plane that holds over half of the area, by least trimmed squares on samples.

    Return its axes as rows with the normal first, a point on it, and how far its faces stray.
    """
    steps = (np.arange(256) + 0.5) / 256 * areas.sum()
    triangles = mesh.vertices[mesh.faces[np.searchsorted(areas.cumsum(), steps)]]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    shares, directions = np.linalg.eigh(normals.T @ normals / len(normals))
    if not shares[2] > 0.6:
        return None
    corners = triangles.reshape(-1, 3)
    axes, origin = directions.T[::-1], np.median(corners, axis=0)
    for _ in range(3):
        heights = (corners - origin) @ axes[0]
        offsets = np.abs(heights - np.median(heights))
        inliers = corners[offsets <= 4 * np.median(offsets)]
        origin = inliers.mean(axis=0)
        axes = np.linalg.eigh((inliers - origin).T @ (inliers - origin))[1].T
    spread = np.median(np.abs((corners - origin) @ axes[0]))
    return axes, origin, float(6 * spread + 1e-5 * np.ptp(corners @ axes[2]))


def _stands_on(subject: Floats, ground: Floats, margin: float) -> bool:
    """Points are (n, 3), with the height above the ground's plane first."""
    height, thickness = subject[:, 0].max() - ground[:, 0].max(), np.ptp(ground[:, 0])
    angles = np.linspace(0, np.pi, 8, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)])
    spans = [one[:, 1:] @ directions for one in (subject, ground)]
    widths, ground_widths = (np.ptp(span, axis=0) for span in spans)
    centre, ground_centre = ((span.min(axis=0) + span.max(axis=0)) / 2 for span in spans)
    return bool(
        (np.abs(centre - ground_centre) < _MAX_OFF_CENTRE * ground_widths).all()
        and (ground_widths > margin * widths).all()
        and height > max(_MIN_SUBJECT_HEIGHT * widths.max(), 3 * thickness)
        and ground[:, 0].min() - subject[:, 0].min() < 0.1 * height
    )
