"""Bundle adjustment by Levenberg-Marquardt, with a Cauchy loss."""

import numpy as np

from veduta_workers.photos.arrays import Floats, Mask, dot, rank_within
from veduta_workers.photos.camera_models import project
from veduta_workers.photos.sfm.normal_equations import NormalEquations, number_unknowns
from veduta_workers.photos.sfm.reconstruction import MIN_POINTS, Reconstruction
from veduta_workers.photos.sfm.tracks import select_tracks

_CELL_PX = 80
_MAX_TRACK_LENGTH = 12
_MAX_ERROR_PX = 100.0
"""A larger error costs no more, so that one point that slips behind a camera vetoes no step."""
_TOLERANCE = 2e-4


def subsample_tracks(model: Reconstruction, quota: int) -> Reconstruction:
    """Keep `quota` tracks for each camera that has as many: long ones, spread over its picture."""
    cameras, _, points = model.observations.T
    column, row = (model.xy / _CELL_PX).astype(np.int64).T
    cells = (cameras * 1024 + column) * 1024 + row
    chosen = select_tracks(cameras, points, np.minimum(model.track_lengths(), 8), quota, cells)
    # A track's cost grows with the square of its length, and a dozen views constrain it well.
    keep = chosen[points]
    kept = np.flatnonzero(keep)
    luck = np.random.default_rng(0).random(len(kept))
    keep[kept] = rank_within(points[kept], luck) < _MAX_TRACK_LENGTH
    # Where tracks are hundreds of views long, that alone would leave cameras with few points.
    if (np.bincount(cameras[keep], minlength=len(model)) < quota // 2).any():
        keep[kept] |= rank_within(cameras[kept], luck + keep[kept]) < quota // 2
    return model.with_observations(keep)


class Residuals:
    """A model's reprojection errors under a Cauchy loss."""

    def __init__(self, model: Reconstruction) -> None:
        self.model, (cameras, _, points) = model, model.observations.T
        self.local = model.in_camera(cameras, model.points.take(points, axis=0))
        lenses = model.intrinsics.take(cameras, axis=0), model.camera_models[cameras]
        self.offsets = project(self.local, *lenses) - model.xy
        self.squares = np.minimum(dot(self.offsets, self.offsets), _MAX_ERROR_PX**2)

    def cost(self, loss_px: float) -> float:
        return float(loss_px**2 * np.log1p(self.squares / loss_px**2).sum() / 2)

    def weights(self, loss_px: float) -> Floats:
        """Return those of iteratively reweighted least squares."""
        return (self.squares < _MAX_ERROR_PX**2) / np.sqrt(1 + self.squares / loss_px**2)


def adjust(
    model: Reconstruction,
    iterations: int = 10,
    loss_px: float = 0.5,
    *,
    distortion: bool = True,
    principal_points: Mask | None = None,
    fixed: Mask | None = None,
) -> Reconstruction:
    """Refine poses, intrinsics and points. The damping alone fixes the gauge.

    The `fixed` cameras and their intrinsics stay as they are. If `principal_points` marks cameras,
    theirs are refined too, and the other intrinsics stay as they are.
    """
    free = np.ones((len(model), 10), bool)
    free[:, 7:9], free[:, 9] = principal_points is not None, distortion
    if fixed is not None:
        free[fixed, : 10 if principal_points is None else 6] = False
    if principal_points is not None:
        free[~principal_points, 6:] = False
    if len(model.points) < MIN_POINTS or not free.any():
        return model
    columns, best, damping = number_unknowns(model, free), Residuals(model), 1e-6
    for _ in range(iterations):
        errors = best.local, best.offsets, best.weights(loss_px)
        equations = NormalEquations(best.model, columns, *errors, damping)
        trial, cost = Residuals(equations.moved(equations.solve())), best.cost(loss_px)
        gain = cost - trial.cost(loss_px)
        best, damping = (trial, max(damping / 3, 1e-9)) if gain > 0 else (best, damping * 10)
        if abs(gain) < _TOLERANCE * cost:
            break
    return best.model
