"""Registering a rough scan with a model, and the odds that it is a scan of that exact model."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from veduta_workers.geometry.nearest import Floats
from veduta_workers.geometry.viewpoints import uniform_rotations
from veduta_workers.meshes.duplicates.alignment import Similarity, icp
from veduta_workers.meshes.duplicates.sampled_surface import SampledSurface
from veduta_workers.meshes.duplicates.shape_equality import ROUNDING

_ROUNDS = ((200, 48, 6), (24, 192, 12))
"""The rotations, points and iterations of each round of point-to-point ICP."""
_POLISHED = 4
_NEIGHBOURS, _REACH = 6, 0.2
_MAX_COPLANAR_SHARE, _MAX_SCAN_EDGE = 0.2, 0.08
_TOLERANCE, _MIN_COVERAGE = 0.014, 0.6
"""What a scanner rounds off, as a share of the radius; and how much of the model it must see."""


class ScanFit(NamedTuple):
    scale: float
    deviation: float
    log_odds: float


def looks_scanned(surface: SampledSurface) -> bool:
    """CAD programs write large faces, mostly coplanar with a neighbour. Scanners do not."""
    triangles = surface.triangles[surface.area_samples[1]]
    longest = np.linalg.norm(triangles - np.roll(triangles, 1, axis=1), axis=2).max(axis=1)
    return bool(surface.coplanar_share < _MAX_COPLANAR_SHARE or np.median(longest) < _MAX_SCAN_EDGE)


def fit_scan(model: SampledSurface, scan: SampledSurface) -> ScanFit:
    """Register without mirroring. Noise averages out among neighbours; another shape does not."""
    points = scan.area_samples[0]
    neighbours = KDTree(points).query(points, _NEIGHBOURS)[1]

    def fit(start: Similarity) -> ScanFit:
        transform = icp(model, scan, start, model.sample[::2], scan.sample[::2])
        moved = transform.forward(points)
        residuals = model.tree.nearest(moved, _REACH)
        gaps = np.where(residuals.faces[:, None] < 0, _REACH / 3**0.5, moved - residuals.points)
        smooth = gaps[neighbours].mean(axis=1)
        noise = float(np.median(np.linalg.norm(gaps - smooth, axis=1)))
        lengths = np.linalg.norm(smooth, axis=1)
        deviation = float(np.quantile(lengths, 0.98) + np.mean(lengths)) + 1e-9
        tolerance = _TOLERANCE + noise
        seen = (
            scan.tree.nearest(transform.backward(model.area_samples[0]), 2 * tolerance).faces >= 0
        )
        log_odds = 5 * np.log(tolerance / deviation) + 15 * min(seen.mean() - _MIN_COVERAGE, 0)
        if np.median(residuals.distances) < ROUNDING < residuals.distances.max() / 10:
            log_odds = min(log_odds, -2)  # Exact in most places and off in some: a revision.
        return ScanFit(transform.scale, deviation, float(log_odds))

    return max(map(fit, _coarse_alignments(model, scan)), key=lambda found: found.log_odds)


def _coarse_alignments(model: SampledSurface, scan: SampledSurface) -> list[Similarity]:
    """Rigid ICP from many rotations at once. A free scale would shrink the scan to a point."""
    scale = float(np.sqrt(np.trace(model.covariance) / np.trace(scan.covariance)))
    tree = KDTree(model.area_samples[0])
    rotations = uniform_rotations(_ROUNDS[0][0])
    shifts = np.zeros((len(rotations), 1, 3))
    for count, sampled, iterations in _ROUNDS:
        rotations, shifts, points = (
            rotations[:count],
            shifts[:count],
            scale * scan.area_samples[0][:sampled],
        )
        for _ in range(iterations):
            distances, nearest = tree.query(points @ rotations.transpose(0, 2, 1) + shifts)
            rotations, shifts = _kabsch(points, tree.data[nearest])
        order = np.argsort(distances.mean(axis=1))
        rotations, shifts = rotations[order], shifts[order]
    is_repeat = np.triu(np.einsum("aij,bij->ab", rotations, rotations) > 2.97, 1).any(axis=0)
    kept = np.flatnonzero(~is_repeat)[:_POLISHED]
    return [Similarity(rotations[i], scale, shifts[i, 0]) for i in kept]


def _kabsch(points: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return the rotations (n, 3, 3) and shifts (n, 1, 3) that move points onto each of n sets."""
    centre, centres = points.mean(axis=0, keepdims=True), targets.mean(axis=1, keepdims=True)
    left, _, right = np.linalg.svd((targets - centres).transpose(0, 2, 1) @ (points - centre))
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    rotations = left @ right
    return rotations, centres - centre @ rotations.transpose(0, 2, 1)
