"""Decide whether two surfaces are one shape, up to a turn, a mirror, a scale and their facets.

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
    REACH,
    Placement,
    guesses,
    likeliest,
    mean_gaps,
    settle,
)
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface

ROUNDING = 2e-4
"""Surfaces this close, as a share of the radius, differ only in how their numbers were written."""
MAX_DEVIATION = 0.02
_MAX_USUAL_DEVIATION = 0.005
_MAX_EXPLAINED = 0.01
"""Facets coarser than this could hide too much to vouch for."""
_SAGS = 1.5
"""How many times its facets' sag a point may be off before it is a stray."""
_STRAY_SHARE = 0.2
_STRAY_SAGS, _STRAY_MEAN_SAGS, _STRAY_USUAL_SAGS = 4.0, 3.0, 12.0
"""Decimation leaves strays, which may be off by the sag there and by the whole surface's."""
_MAX_OVER_COMMON = 30.0
"""Remeshing moves many faces. A gap this many times the common one is a feature of its own."""
_MIN_PATCH, _PATCH_SHARE = 16, 0.8
_ALIKE_COUNTS = 1.25
_ATTEMPTS = 4
_WITNESSES = 32


@dataclass(frozen=True)
class Congruence:
    """Lengths are shares of the fixed surface's radius."""

    scale: float
    """What the moved surface, in its own unit ball, is multiplied by."""
    mirrored: bool
    deviation: float
    """The greatest distance between the two."""
    usual_deviation: float
    """The root mean square of the distances."""
    explained: bool
    """Whether rounding and facets account for the distances. If not, the shape may be revised."""


class _Gaps(NamedTuple):
    """From each of one skin's probes to the other skin."""

    distances: Floats
    sags: Floats
    """The greater of the two skins' at each probe."""


def compare(fixed: SampledSurface, moved: SampledSurface, blur: float = 0) -> Congruence | None:
    """Return the closest match, if any is close. `blur` is the error of simplified copies."""
    found = []
    for turns, scale in guesses(fixed, moved):
        for mirrored in (False, True):
            handed = turns[(np.linalg.det(turns) < 0) == mirrored]
            for match in _attempts(fixed, moved, handed, scale, blur):
                if match.deviation <= ROUNDING and not mirrored:
                    return match
                found.append(match)
    # A nearly symmetric shape matches both ways, and is a mirror image if that is clearly closer.
    return min(found, key=_badness, default=None)


def alike_in_count(faces: int, other_faces: int) -> bool:
    """Tell whether two meshes have about as many faces, as a revision has and a remesh has not."""
    return max(faces, other_faces) < _ALIKE_COUNTS * min(faces, other_faces)


def _badness(match: Congruence) -> tuple[bool, bool, float]:
    gap = match.usual_deviation * (1.25 if match.mirrored else 1)
    return match.deviation > ROUNDING, not match.explained, gap


def _attempts(
    fixed: SampledSurface, moved: SampledSurface, turns: Floats, scale: float, blur: float
) -> Iterator[Congruence]:
    """Where an attempt fails, its worst points join the sample, and choose the next turn."""
    turns = likeliest(fixed, scale * moved.probes[moved.sample], turns, MAX_DEVIATION / 2)
    of_fixed, of_moved = fixed.sample, moved.sample
    for _ in range(_ATTEMPTS):
        if not len(turns):
            return
        start = Placement(turns[0], scale, np.zeros(3))
        placement = settle(fixed, moved, start, of_fixed, of_moved)
        ahead = _measure(moved, placement.forward(moved.probes), fixed)
        back = _measure(fixed, placement.backward(fixed.probes), moved)
        distances = np.concatenate([ahead.distances, back.distances])
        most, usual = float(distances.max()), float(np.sqrt(np.mean(distances**2)))
        if most < MAX_DEVIATION and usual < _MAX_USUAL_DEVIATION:
            explained = most <= ROUNDING or _is_remeshed(fixed, back, moved, ahead, blur)
            mirrored = bool(np.linalg.det(turns[0]) < 0)
            yield Congruence(placement.scale, mirrored, most, usual, explained)
            if explained:
                return
        of_moved = np.concatenate([of_moved, _worst(ahead)])
        of_fixed = np.concatenate([of_fixed, _worst(back)])
        turns = turns[1:]
        gaps = mean_gaps(fixed, scale * moved.probes[of_moved[len(moved.sample) :]], turns)
        witnesses = fixed.probes[of_fixed[len(fixed.sample) :]] / scale
        gaps += mean_gaps(moved, witnesses, turns.transpose(0, 2, 1))
        turns = turns[np.argsort(gaps)[: np.count_nonzero(gaps < MAX_DEVIATION)]]


def _worst(gaps: _Gaps) -> NDArray[np.int64]:
    return np.argpartition(-gaps.distances, _WITNESSES)[:_WITNESSES]


def _measure(own: SampledSurface, probes: Floats, other: SampledSurface) -> _Gaps:
    distances, points, faces = other.tree.nearest(probes, REACH)
    if not ROUNDING < distances.max() < MAX_DEVIATION:
        return _Gaps(distances, np.zeros_like(distances))
    # Past a face's edge, such as the rim of a cylinder's cap, the curve beside it sets the sag.
    square_on = np.abs(np.einsum("ij,ij->i", probes - points, other.normals[faces]))
    beside = other.vertex_sags[other.faces[faces]].max(axis=1)
    there = np.where(square_on < 0.99 * distances, beside, other.sags[faces])
    return _Gaps(distances, np.maximum(own.probe_sags, there))


def _is_remeshed(
    fixed: SampledSurface, back: _Gaps, moved: SampledSurface, ahead: _Gaps, blur: float
) -> bool:
    sides = sorted([(fixed, back), (moved, ahead)], key=lambda side: len(side[0].faces))
    (coarse, coarse_gaps), (fine, _) = sides
    common = np.quantile(coarse.of_faces(coarse_gaps.distances), 0.8)
    most = min(_MAX_OVER_COMMON * common, _MAX_EXPLAINED)
    if not blur and alike_in_count(len(coarse.faces), len(fine.faces)):
        # It is a revision, unless no vertex has moved and only polygons were cut another way.
        if any(gaps.distances[: len(skin.vertices)].max() > ROUNDING for skin, gaps in sides):
            return False
        most = MAX_DEVIATION
    anywhere = _STRAY_MEAN_SAGS * coarse.sags.mean() + _STRAY_USUAL_SAGS * coarse.usual_sag
    for skin, (distances, sags) in sides:
        beyond = distances - ROUNDING - blur
        strays = beyond > _SAGS * sags
        if (
            (beyond > _STRAY_SAGS * sags + anywhere).any()
            or beyond.max() > most
            or strays.mean() > _STRAY_SHARE
            or _has_moved_patch(skin, strays)
        ):
            return False
    return True


def _has_moved_patch(skin: SampledSurface, strays: NDArray[np.bool_]) -> bool:
    """Tell whether the strays make up one feature, such as the wall of a widened hole."""
    sizes = np.bincount(skin.patches)
    off = np.bincount(skin.patches, skin.of_faces(strays))
    return bool(((sizes >= _MIN_PATCH) & (off > _PATCH_SHARE * sizes)).any())
