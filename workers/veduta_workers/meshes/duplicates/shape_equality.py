"""Decide whether two surfaces are one shape, up to similarity, mirroring and tessellation.

A copy matches within rounding. A remeshed copy may be off by what its facets explain, so a plane
must stay in its place and a hole must keep its width. Every vertex and face of each is measured.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.nearest import Floats
from veduta_workers.meshes.duplicates.alignment import (
    MAX_DISTANCE,
    Similarity,
    best_rotations,
    icp,
    initial_rotations,
    mean_distances,
    procrustes,
)
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface

ROUNDING = 2e-4
"""Surfaces this close, as a share of the radius, differ only in how their numbers were written."""
MAX_DEVIATION = 0.02
_MAX_USUAL_DEVIATION = 0.005
_MAX_EXPLAINED = 0.01
"""Facets coarser than this could hide a revision."""
_SAGS = 1.5
"""How many times its facets' sag a point may be off before it is an outlier."""
_MAX_OUTLIER_SHARE = 0.2
_OUTLIER_SAGS, _OUTLIER_MEAN_SAGS, _OUTLIER_MEDIAN_SAGS = 4.0, 3.0, 12.0
"""Decimation leaves outliers, bounded by these multiples of the local, mean and median sag."""
_MAX_OVER_COMMON = 30.0
"""Remeshing moves many faces. A gap this many times the common one is a feature of its own."""
_MIN_PATCH, _PATCH_SHARE = 16, 0.8
_SIMILAR_COUNT_RATIO = 1.25
_ATTEMPTS = 4
_WORST_PROBES = 32


@dataclass(frozen=True)
class ShapeMatch:
    """Lengths are shares of the fixed surface's radius."""

    scale: float
    """What the moved surface, in its own unit ball, is multiplied by."""
    mirrored: bool
    deviation: float
    """The Hausdorff distance between the two."""
    rms_deviation: float
    """The root mean square of the distances."""
    explained: bool
    """Whether rounding and facets account for the distances. If not, the shape may be revised."""


class _Distances(NamedTuple):
    """From each of one surface's probes to the other surface."""

    distances: Floats
    sags: Floats
    """The greater of the two surfaces' at each probe."""


def compare(
    fixed: SampledSurface, moved: SampledSurface, simplification_error: float = 0
) -> ShapeMatch | None:
    """Return the closest match, or None if the shapes differ.

    `simplification_error` bounds how far the two stored surfaces lie from their originals.
    """
    if match := _rigid_copy(fixed, moved):
        return match
    found = []
    for rotations, scale in initial_rotations(fixed, moved):
        for mirrored in (False, True):
            handed = rotations[(np.linalg.det(rotations) < 0) == mirrored]
            for match in _attempts(fixed, moved, handed, scale, simplification_error):
                if match.deviation <= ROUNDING and not mirrored:
                    return match
                found.append(match)
    # A nearly symmetric shape matches both ways, and is a mirror image if that is clearly closer.
    return min(found, key=_match_order, default=None)


def _rigid_copy(fixed: SampledSurface, moved: SampledSurface) -> ShapeMatch | None:
    """A copy with the same faces in the same order needs no search for correspondences."""
    if not np.array_equal(fixed.faces, moved.faces):
        return None
    rotation, shift = procrustes(moved.vertices, fixed.vertices, 1)
    gaps = np.linalg.norm(moved.vertices @ rotation.T + shift - fixed.vertices, axis=1)
    if gaps.max() > ROUNDING / 2:
        return None
    return ShapeMatch(1.0, False, float(gaps.max()), float(np.sqrt(np.mean(gaps**2))) / 2, True)


def similar_face_counts(faces: int, other_faces: int) -> bool:
    """Tell whether two meshes have about as many faces, as a revision has and a remesh has not."""
    return max(faces, other_faces) < _SIMILAR_COUNT_RATIO * min(faces, other_faces)


def _match_order(match: ShapeMatch) -> tuple[bool, bool, float]:
    gap = match.rms_deviation * (1.25 if match.mirrored else 1)
    return match.deviation > ROUNDING, not match.explained, gap


def _attempts(
    fixed: SampledSurface,
    moved: SampledSurface,
    rotations: Floats,
    scale: float,
    simplification_error: float,
) -> Iterator[ShapeMatch]:
    """Yield matches from several rotations. A failed attempt's worst probes select the next."""
    rotations = best_rotations(
        fixed, scale * moved.probes[moved.sample], rotations, MAX_DEVIATION / 2
    )
    fixed_probes, moved_probes = fixed.sample, moved.sample
    for _ in range(_ATTEMPTS):
        if not len(rotations):
            return
        start = Similarity(rotations[0], scale, np.zeros(3))
        transform = icp(fixed, moved, start, fixed_probes, moved_probes)
        ahead = _measure(moved, transform.forward(moved.probes), fixed)
        back = _measure(fixed, transform.backward(fixed.probes), moved)
        distances = np.concatenate([ahead.distances, back.distances])
        largest, rms = float(distances.max()), float(np.sqrt(np.mean(distances**2)))
        if largest < MAX_DEVIATION and rms < _MAX_USUAL_DEVIATION:
            explained = largest <= ROUNDING or _is_remeshed(
                fixed, back, moved, ahead, simplification_error
            )
            mirrored = bool(np.linalg.det(rotations[0]) < 0)
            yield ShapeMatch(transform.scale, mirrored, largest, rms, explained)
            if explained:
                return
        moved_probes = np.concatenate([moved_probes, _worst(ahead)])
        fixed_probes = np.concatenate([fixed_probes, _worst(back)])
        rotations = rotations[1:]
        gaps = mean_distances(
            fixed, scale * moved.probes[moved_probes[len(moved.sample) :]], rotations
        )
        worst_points = fixed.probes[fixed_probes[len(fixed.sample) :]] / scale
        gaps += mean_distances(moved, worst_points, rotations.transpose(0, 2, 1))
        rotations = rotations[np.argsort(gaps)[: np.count_nonzero(gaps < MAX_DEVIATION)]]


def _worst(gaps: _Distances) -> NDArray[np.int64]:
    return np.argpartition(-gaps.distances, _WORST_PROBES)[:_WORST_PROBES]


def _measure(own: SampledSurface, probes: Floats, other: SampledSurface) -> _Distances:
    distances, points, faces = other.tree.nearest(probes, MAX_DISTANCE)
    if not ROUNDING < distances.max() < MAX_DEVIATION:
        return _Distances(distances, np.zeros_like(distances))
    # Past a face's edge, such as the rim of a cylinder's cap, the curve beside it sets the sag.
    along_normal = np.abs(np.einsum("ij,ij->i", probes - points, other.normals[faces]))
    beside = other.vertex_sags[other.faces[faces]].max(axis=1)
    there = np.where(along_normal < 0.99 * distances, beside, other.sags[faces])
    return _Distances(distances, np.maximum(own.probe_sags, there))


def _is_remeshed(
    fixed: SampledSurface,
    back: _Distances,
    moved: SampledSurface,
    ahead: _Distances,
    simplification_error: float,
) -> bool:
    sides = sorted([(fixed, back), (moved, ahead)], key=lambda side: len(side[0].faces))
    (coarse, coarse_gaps), (fine, _) = sides
    common = np.quantile(coarse.of_faces(coarse_gaps.distances), 0.8)
    largest = min(_MAX_OVER_COMMON * common, _MAX_EXPLAINED)
    if not simplification_error and similar_face_counts(len(coarse.faces), len(fine.faces)):
        # It is a revision, unless no vertex has moved and only polygons were cut another way.
        if any(gaps.distances[: len(surface.vertices)].max() > ROUNDING for surface, gaps in sides):
            return False
        largest = MAX_DEVIATION
    anywhere = _OUTLIER_MEAN_SAGS * coarse.sags.mean() + _OUTLIER_MEDIAN_SAGS * coarse.median_sag
    for surface, (distances, sags) in sides:
        beyond = distances - ROUNDING - simplification_error
        outliers = beyond > _SAGS * sags
        if (
            (beyond > _OUTLIER_SAGS * sags + anywhere).any()
            or beyond.max() > largest
            or outliers.mean() > _MAX_OUTLIER_SHARE
            or has_moved_patch(surface, outliers)
        ):
            return False
    return True


def has_moved_patch(surface: SampledSurface, outliers: NDArray[np.bool_]) -> bool:
    """Tell whether the outliers make up one feature, such as the wall of a widened hole."""
    sizes = np.bincount(surface.patches)
    off = np.bincount(surface.patches, surface.of_faces(outliers))
    return bool(((sizes >= _MIN_PATCH) & (off > _PATCH_SHARE * sizes)).any())
