"""Similarity registration of two nearly equal surfaces: initial rotations, then ICP."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from veduta_workers.geometry.nearest import Floats
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface

MAX_DISTANCE = 0.06
"""No nearest point is looked for beyond this share of the radius."""
_SLIGHT_SAG = 5e-4
_DISTINCT_AXES = 1.1
_ANCHOR_CELL = 0.03
_FIRST_ANCHORS, _SECOND_ANCHORS = 256, 6
_SIGNS = np.array([[x, y, z] for x in (1, -1) for y in (1, -1) for z in (1, -1)], np.float64)


@dataclass(frozen=True)
class Similarity:
    """Maps a point p to `scale * rotation @ p + translation`. The rotation may be improper."""

    rotation: Floats
    scale: float
    translation: Floats

    def forward(self, points: Floats) -> Floats:
        return self.scale * points @ self.rotation.T + self.translation

    def backward(self, points: Floats) -> Floats:
        return (points - self.translation) @ self.rotation / self.scale


def initial_rotations(
    fixed: SampledSurface, moved: SampledSurface
) -> Iterator[tuple[Floats, float]]:
    """Yield proper and improper rotations (n, 3, 3) with the scale, the cheapest to try first.

    The identity and the alignments of principal axes come first, then matches of anchor vertices.
    """
    (spreads, axes), (others, other_axes) = (np.linalg.eigh(s.covariance) for s in (fixed, moved))
    scale = float(np.sqrt(spreads.sum() / others.sum()))
    unrotated = np.eye(3) * _SIGNS[[0, 1, 2, 4], None]
    yield np.concatenate([unrotated, (axes * _SIGNS[:, None]) @ other_axes.T]), scale
    if (spreads[1:] < _DISTINCT_AXES * spreads[:-1]).any():
        yield _by_anchors(fixed.vertices, scale * moved.vertices), scale


def _by_anchors(fixed: Floats, moved: Floats) -> Floats:
    """Match two far vertices, for shapes such as gears that have no distinct principal axes."""
    first = fixed[np.linalg.norm(fixed, axis=1).argmax()]
    second = fixed[np.linalg.norm(np.cross(fixed, first), axis=1).argmax()]
    firsts, first_gaps = _at_same_radius(first, moved, _FIRST_ANCHORS)
    seconds, second_gaps = _at_same_radius(second, moved, 8 * _FIRST_ANCHORS)
    gaps = np.abs(firsts @ seconds.T - first @ second) + second_gaps + first_gaps[:, None]
    columns = np.argsort(gaps, axis=1)[:, :_SECOND_ANCHORS]
    rows, places = np.nonzero(np.take_along_axis(gaps, columns, axis=1) < 2 * _ANCHOR_CELL)
    frames = _frames(firsts[rows], seconds[columns[rows, places]])
    frames = np.concatenate([frames, frames * _SIGNS[1, :, None]])
    return _frames(first, second).T @ frames


def _at_same_radius(anchor: Floats, points: Floats, limit: int) -> tuple[Floats, Floats]:
    """Return points at about the anchor's radius, one per grid cell, and their radial errors."""
    gaps = np.abs(np.linalg.norm(points, axis=1) - np.linalg.norm(anchor))
    order = np.argsort(gaps)[: np.count_nonzero(gaps < _ANCHOR_CELL)]
    cells = np.rint(points[order] / _ANCHOR_CELL) @ [1, 2**8, 2**16]
    order = order[np.sort(np.unique(cells, return_index=True)[1])[:limit]]
    return points[order], gaps[order]


def _frames(first: Floats, second: Floats) -> Floats:
    normal = np.cross(first, second)
    rows = np.stack([first, np.cross(normal, first), normal], axis=-2)
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-30)


def procrustes(sources: Floats, targets: Floats, hand: int) -> tuple[Floats, Floats]:
    """Fit (..., n, 3) points by Kabsch's method, with a matrix whose determinant is `hand`."""
    source, target = sources.mean(axis=-2, keepdims=True), targets.mean(axis=-2, keepdims=True)
    left, _, right = np.linalg.svd((targets - target).mT @ (sources - source))
    left[..., 2] *= hand * np.sign(np.linalg.det(left @ right))[..., None]
    rotation = left @ right
    return rotation, (target - source @ rotation.mT)[..., 0, :]


def mean_distances(fixed: SampledSurface, points: Floats, rotations: Floats) -> Floats:
    """Return the mean distance of the points (n, 3) from the surface under each rotation."""
    turned = (points @ rotations.transpose(0, 2, 1)).reshape(-1, 3)
    return fixed.tree.nearest(turned, MAX_DISTANCE).distances.reshape(-1, len(points)).mean(axis=1)


def best_rotations(
    fixed: SampledSurface, points: Floats, rotations: Floats, max_distance: float
) -> Floats:
    """Return the rotations that bring the points close to `fixed` on average, the best first."""
    for count, keep in ((8, 256), (32, 48), (128, 48)):
        gaps = mean_distances(fixed, points[:count], rotations)
        order: NDArray[np.int64] = np.argsort(gaps.round(5), kind="stable")[:keep]
        rotations = rotations[order[gaps[order] < max_distance * (1 + 8 / count)]]
    return rotations


def icp(
    fixed: SampledSurface,
    moved: SampledSurface,
    start: Similarity,
    fixed_probes: NDArray[np.int64],
    moved_probes: NDArray[np.int64],
) -> Similarity:
    """Refine a transform by symmetric point-to-plane ICP on the given probes of both surfaces.

    Planes weigh more than faceted curves, which would shrink the finer mesh onto the coarser. The
    last iterations downweight outliers, so that the unchanged parts of a revision meet exactly.
    """
    transform, fixed_points = start, fixed.probes[fixed_probes]
    own_sags = np.concatenate([moved.probe_sags[moved_probes], fixed.probe_sags[fixed_probes]])
    polishing = False
    for number in range(20):
        ahead = fixed.tree.nearest(
            there := transform.forward(moved.probes[moved_probes]), MAX_DISTANCE
        )
        back = moved.tree.nearest(transform.backward(fixed_points), MAX_DISTANCE)
        points = np.concatenate([there, transform.forward(back.points)])
        gaps = np.concatenate([ahead.points, fixed_points]) - points
        lengths = np.linalg.norm(gaps, axis=1, keepdims=True)
        # Where the distance is near zero its direction is undefined, so use the face's normal.
        planes = [fixed.normals[ahead.faces], moved.normals[back.faces] @ transform.rotation.T]
        normals = np.where(lengths > 1e-4, gaps / (lengths + 1e-30), np.concatenate(planes))
        zooms = (points * normals).sum(axis=1, keepdims=True)
        sags = own_sags + np.concatenate([fixed.sags[ahead.faces], moved.sags[back.faces]])
        weights = (np.concatenate([ahead.faces, back.faces]) >= 0) / (1 + sags / _SLIGHT_SAG)
        if polishing:
            weights /= np.hypot(1, lengths[:, 0] / (3 * np.median(lengths) + 1e-5))
        rows = np.hstack([np.cross(points, normals), zooms, normals]) * weights[:, None]
        wanted = (gaps * normals).sum(axis=1) * weights
        step = np.linalg.solve(rows.T @ rows + 1e-5 * np.eye(7), rows.T @ wanted)
        rotation, zoom = Rotation.from_rotvec(step[:3]).as_matrix(), float(np.exp(step[3]))
        translation = zoom * rotation @ transform.translation + step[4:]
        transform = Similarity(rotation @ transform.rotation, zoom * transform.scale, translation)
        if np.abs(step).max() < max(1e-5, 0.02 * np.median(lengths)) or number == 10:
            if polishing or lengths.max() < 1e-4:
                break
            polishing = True
    return transform
