"""Recognising a copy that was decimated by edge collapses.

Collapses leave some triangles untouched. Those align the two meshes exactly, however much the rest
has suffered. The copy is accepted if its other vertices look merged rather than moved.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.nearest import Floats
from veduta_workers.geometry.shells import Mask, find_shells
from veduta_workers.meshes.duplicates.alignment import procrustes
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface
from veduta_workers.meshes.duplicates.shape_equality import ROUNDING, ShapeMatch, has_moved_patch

MAX_DEVIATION = 0.1
"""A copy that decimation has damaged by more, as a share of the radius, is only a relative."""

_MAX_HYPOTHESES, _SAMPLE, _REFINED = 240, 48, 6
_MIN_KEPT, _MIN_NEW = 0.12, 0.05
"""The shares of the coarse mesh's vertices that must be the fine one's, and that must be new."""
_MIN_KEPT_SPAN = 0.6
"""The share of the coarse mesh's extents over which the kept ones must be spread."""
_MAX_DISPLACED, _MAX_DISPLACEMENT_OVER_ERROR = 0.3, 3.0
_MAX_LOSS_OVER_ERROR = 5.0
_SAGS = 2.0


def compare_decimated(
    fine: SampledSurface, coarse: SampledSurface, scale: float
) -> ShapeMatch | None:
    """Return the match if `coarse`, multiplied by `scale`, keeps many of `fine`'s vertices."""
    if (transform := _align(fine, coarse, scale)) is None:
        return None
    rotation, shift = transform
    vertices = scale * coarse.vertices @ rotation.T + shift
    kept = fine.vertex_tree.query(vertices)[0] < ROUNDING
    if not _MIN_KEPT <= kept.mean() <= 1 - _MIN_NEW or _span(vertices, kept) < _MIN_KEPT_SPAN:
        return None
    ahead = fine.tree.nearest(scale * coarse.probes @ rotation.T + shift, MAX_DEVIATION).distances
    if ahead[: len(vertices)].max() >= MAX_DEVIATION:
        return None
    back = scale * coarse.tree.nearest((fine.probes - shift) @ rotation / scale, 2).distances
    distances = np.concatenate([ahead, back])
    explained = bool(
        distances.max() < MAX_DEVIATION
        and not _has_displaced_vertices(fine, vertices, coarse.faces, ahead[: len(vertices)])
        and not has_moved_patch(coarse, ahead > ROUNDING + _SAGS * coarse.probe_sags)
        and not _lacks_a_feature(fine, coarse, ahead, back)
    )
    rms, mirrored = float(np.sqrt(np.mean(distances**2))), bool(np.linalg.det(rotation) < 0)
    return ShapeMatch(scale, mirrored, float(distances.max()), rms, explained)


def _align(
    fine: SampledSurface, coarse: SampledSurface, scale: float
) -> tuple[Floats, Floats] | None:
    """Return the orthogonal matrix and shift that most vertices agree with, as RANSAC does."""
    (targets, target_sides), (sources, sides) = fine.ordered_triangles, coarse.ordered_triangles
    gaps, matches = KDTree(target_sides, balanced_tree=False).query(
        scale * sides, 12, distance_upper_bound=ROUNDING
    )
    ones, columns = np.nonzero(np.isfinite(gaps))
    # A triangle with few look-alikes, and a large one, gives the surest hypothesis.
    heights = coarse.areas / (sides[:, 2] + 1e-30)
    order = np.lexsort([-heights[ones], np.isfinite(gaps).sum(axis=1)[ones]])[:_MAX_HYPOTHESES]
    if not len(order):
        return None
    ones, others = ones[order], matches[ones[order], columns[order]]
    vertices = scale * coarse.vertices
    sample = vertices[np.random.default_rng(0).permutation(len(vertices))[:_SAMPLE]]
    found = []
    for hand in (1, -1):
        rotations, shifts = procrustes(scale * sources[ones], targets[others], hand)
        moved = sample @ rotations.mT + shifts[:, None]
        gaps = fine.vertex_tree.query(moved, distance_upper_bound=10 * ROUNDING)[0]
        votes = np.isfinite(gaps).mean(axis=1)
        for best in np.argsort(-votes, kind="stable")[:_REFINED]:
            if votes[best] > _MIN_KEPT / 2:
                count, rotation, shift = _refine(
                    fine, vertices, rotations[best], shifts[best], hand
                )
                found.append((count * (1 if hand > 0 else 0.9), rotation, shift))
    return max(found, key=lambda one: one[0])[1:] if found else None


def _refine(
    fine: SampledSurface, vertices: Floats, rotation: Floats, shift: Floats, hand: int
) -> tuple[int, Floats, Floats]:
    for reach in (10 * ROUNDING, 3 * ROUNDING, ROUNDING):
        moved = vertices @ rotation.T + shift
        gaps, nearest = fine.vertex_tree.query(moved, distance_upper_bound=reach)
        if (inliers := np.isfinite(gaps)).sum() >= 3:
            rotation, shift = procrustes(vertices[inliers], fine.vertices[nearest[inliers]], hand)
    return int(inliers.sum()), rotation, shift


def _span(vertices: Floats, chosen: Mask) -> float:
    """Return the share of the two longer principal extents that the chosen vertices cover."""
    along = vertices @ np.linalg.eigh(np.cov(vertices.T))[1][:, 1:]
    return float((np.ptp(along[chosen], axis=0) / np.ptp(along, axis=0)).min())


def _has_displaced_vertices(
    fine: SampledSurface, vertices: Floats, faces: NDArray[np.int32], errors: Floats
) -> bool:
    """A merged vertex lies between old ones. A displaced one has left the surface beside one.

    Decimators collapse the cheapest edges first, so no error of theirs is far above the usual ones.
    """
    gaps, neighbours = fine.vertex_tree.query(vertices, 2)
    new, (nearest, second) = gaps[:, 0] >= ROUNDING, gaps.T
    displaced = (errors > ROUNDING) & (errors > 0.5 * nearest) & (nearest < 0.3 * second)
    usual = np.quantile(errors[new], 0.9) + ROUNDING
    offsets = (vertices - fine.vertices[neighbours[:, 0]])[faces]
    translated = np.ptp(offsets, axis=1).max(axis=1) < ROUNDING
    return bool(
        displaced.sum() > _MAX_DISPLACED * new.sum()
        or errors[displaced].max(initial=0) > _MAX_DISPLACEMENT_OVER_ERROR * usual
        or errors[faces[translated]].max(initial=0) > max(2 * ROUNDING, usual / 2)
    )


def _lacks_a_feature(
    fine: SampledSurface, coarse: SampledSurface, ahead: Floats, back: Floats
) -> bool:
    """Decimators wear open borders away. A solid keeps its genus and all its features."""
    if any(find_shells(Mesh(one.vertices, one.faces)).open_edges.any() for one in (fine, coarse)):
        return False
    # A hole or a shell changes the Euler characteristic by 2. A pinch by a decimator gives 1.
    change = np.ptp([len(one.vertices) - len(one.faces) / 2 for one in (fine, coarse)])
    return bool(change >= 2 or back.max() > _MAX_LOSS_OVER_ERROR * ahead.max() + ROUNDING)
