"""Lay one surface on another that has nearly its shape, however it is turned or scaled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from veduta_workers.geometry.nearest import Floats
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface

REACH = 0.06
"""No nearest point is looked for beyond this share of the radius."""
_SLIGHT_SAG = 5e-4
_DISTINCT_AXES = 1.1
_ANCHOR_CELL = 0.03
_FIRST_ANCHORS, _SECOND_ANCHORS = 256, 6
_SIGNS = np.array([[x, y, z] for x in (1, -1) for y in (1, -1) for z in (1, -1)], np.float64)


@dataclass(frozen=True)
class Placement:
    """Takes a point p of the moved surface to `scale * turn @ p + shift`; `turn` may mirror."""

    turn: Floats
    scale: float
    shift: Floats

    def forward(self, points: Floats) -> Floats:
        return self.scale * points @ self.turn.T + self.shift

    def backward(self, points: Floats) -> Floats:
        return (points - self.shift) @ self.turn / self.scale


def guesses(fixed: SampledSurface, moved: SampledSurface) -> Iterator[tuple[Floats, float]]:
    """Yield turns (n, 3, 3) of both hands, with the scale; those that are cheap to try first."""
    (spreads, axes), (others, other_axes) = (np.linalg.eigh(s.covariance) for s in (fixed, moved))
    scale = float(np.sqrt(spreads.sum() / others.sum()))
    as_they_lie = np.eye(3) * _SIGNS[[0, 1, 2, 4], None]
    yield np.concatenate([as_they_lie, (axes * _SIGNS[:, None]) @ other_axes.T]), scale
    if (spreads[1:] < _DISTINCT_AXES * spreads[:-1]).any():
        yield _by_anchors(fixed.vertices, scale * moved.vertices), scale


def _by_anchors(fixed: Floats, moved: Floats) -> Floats:
    """A gear or a cube has no principal axes, so two far vertices are matched instead."""
    first = fixed[np.linalg.norm(fixed, axis=1).argmax()]
    second = fixed[np.linalg.norm(np.cross(fixed, first), axis=1).argmax()]
    firsts, first_gaps = _as_far_as(first, moved, _FIRST_ANCHORS)
    seconds, second_gaps = _as_far_as(second, moved, 8 * _FIRST_ANCHORS)
    gaps = np.abs(firsts @ seconds.T - first @ second) + second_gaps + first_gaps[:, None]
    columns = np.argsort(gaps, axis=1)[:, :_SECOND_ANCHORS]
    rows, places = np.nonzero(np.take_along_axis(gaps, columns, axis=1) < 2 * _ANCHOR_CELL)
    frames = _frames(firsts[rows], seconds[columns[rows, places]])
    frames = np.concatenate([frames, frames * _SIGNS[1, :, None]])
    return _frames(first, second).T @ frames


def _as_far_as(anchor: Floats, points: Floats, most: int) -> tuple[Floats, Floats]:
    """Return points about as far out as the anchor, one to a cell, and by how much they differ."""
    gaps = np.abs(np.linalg.norm(points, axis=1) - np.linalg.norm(anchor))
    order = np.argsort(gaps)[: np.count_nonzero(gaps < _ANCHOR_CELL)]
    cells = np.rint(points[order] / _ANCHOR_CELL) @ [1, 2**8, 2**16]
    order = order[np.sort(np.unique(cells, return_index=True)[1])[:most]]
    return points[order], gaps[order]


def _frames(first: Floats, second: Floats) -> Floats:
    normal = np.cross(first, second)
    rows = np.stack([first, np.cross(normal, first), normal], axis=-2)
    return rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-30)


def mean_gaps(fixed: SampledSurface, points: Floats, turns: Floats) -> Floats:
    """Return how far the points (n, 3) lie from the surface under each of the turns."""
    turned = (points @ turns.transpose(0, 2, 1)).reshape(-1, 3)
    return fixed.tree.nearest(turned, REACH).distances.reshape(-1, len(points)).mean(axis=1)


def likeliest(fixed: SampledSurface, points: Floats, turns: Floats, most_gap: float) -> Floats:
    """Return the turns that lay the points within a mean gap of the surface, the closest first."""
    for count, keep in ((8, 256), (32, 48), (128, 48)):
        gaps = mean_gaps(fixed, points[:count], turns)
        order: NDArray[np.int64] = np.argsort(gaps.round(5), kind="stable")[:keep]
        turns = turns[order[gaps[order] < most_gap * (1 + 8 / count)]]
    return turns


def settle(
    fixed: SampledSurface,
    moved: SampledSurface,
    start: Placement,
    of_fixed: NDArray[np.int64],
    of_moved: NDArray[np.int64],
) -> Placement:
    """Improve a placement by iterating closest points, from some probes of each to the other.

    Planes weigh more than faceted curves, which would shrink the finer mesh onto the coarser. The
    last steps play down outliers, so that what a revision left alone meets exactly.
    """
    placement, still = start, fixed.probes[of_fixed]
    own_sags = np.concatenate([moved.probe_sags[of_moved], fixed.probe_sags[of_fixed]])
    polishing = False
    for number in range(20):
        ahead = fixed.tree.nearest(there := placement.forward(moved.probes[of_moved]), REACH)
        back = moved.tree.nearest(placement.backward(still), REACH)
        points = np.concatenate([there, placement.forward(back.points)])
        gaps = np.concatenate([ahead.points, still]) - points
        lengths = np.linalg.norm(gaps, axis=1, keepdims=True)
        # A point that touches already has no direction of its own, and must stay in its plane.
        planes = [fixed.normals[ahead.faces], moved.normals[back.faces] @ placement.turn.T]
        normals = np.where(lengths > 1e-4, gaps / (lengths + 1e-30), np.concatenate(planes))
        zooms = (points * normals).sum(axis=1, keepdims=True)
        sags = own_sags + np.concatenate([fixed.sags[ahead.faces], moved.sags[back.faces]])
        weights = (np.concatenate([ahead.faces, back.faces]) >= 0) / (1 + sags / _SLIGHT_SAG)
        if polishing:
            weights /= np.hypot(1, lengths[:, 0] / (3 * np.median(lengths) + 1e-5))
        rows = np.hstack([np.cross(points, normals), zooms, normals]) * weights[:, None]
        wanted = (gaps * normals).sum(axis=1) * weights
        step = np.linalg.solve(rows.T @ rows + 1e-5 * np.eye(7), rows.T @ wanted)
        turn, zoom = Rotation.from_rotvec(step[:3]).as_matrix(), float(np.exp(step[3]))
        shift = zoom * turn @ placement.shift + step[4:]
        placement = Placement(turn @ placement.turn, zoom * placement.scale, shift)
        if np.abs(step).max() < max(1e-5, 0.02 * np.median(lengths)) or number == 10:
            if polishing or lengths.max() < 1e-4:
                break
            polishing = True
    return placement
