"""Coarse-to-fine pose fitting: each round keeps fewer poses and fits them with more points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.silhouette.pose_fitting import POSE_SIZE, Target, refine
from veduta_workers.parallel import in_halves


class Round(NamedTuple):
    poses: int | None
    """How many go into the round, over all models."""
    poses_per_model: int
    model_points: int
    mask_points: int
    steps: int


SCREENING = (
    Round(360, 12, 256, 32, 2),
    Round(90, 6, 256, 32, 4),
    Round(32, 3, 512, 64, 4),
    Round(12, 2, 1024, 128, 4),
)
"""Narrows hundreds of models down to the best few."""
THOROUGH = (Round(None, 12, 256, 32, 10), Round(None, 3, 512, 64, 8), Round(None, 1, 1024, 128, 6))
"""Takes every model through all rounds."""


def widened(rounds: Sequence[Round], factor: float) -> list[Round]:
    """Let `factor` times as many poses into each round."""
    return [one._replace(poses=one.poses and round(one.poses * factor)) for one in rounds]


@dataclass(frozen=True)
class Fits:
    """One entry a model."""

    errors: NDArray[np.float32]
    """The mean distance between the outlines, relative to their size; infinite if not fitted."""
    cam_from_model: NDArray[np.float32]
    """Shape (models, 3, 3)."""


@dataclass(frozen=True)
class InitialPoses:
    """Pose hypotheses, one a row, in any order."""

    models: NDArray[np.int64]
    """Numbered from 0, each at least once."""
    targets: NDArray[np.int64]
    costs: NDArray[np.float32]
    """The poses with the lowest costs enter the first round."""
    cam_from_model: NDArray[np.float32]


def fit_poses(
    targets: Sequence[Target],
    initial: InitialPoses,
    load_points: Callable[[NDArray[np.int64]], NDArray[np.int8]],
    rounds: Sequence[Round],
) -> Fits:
    """Return each model's best fit to any of the targets."""
    costs, alive = initial.costs, np.arange(len(initial.costs))
    history: list[tuple[NDArray, ...]] = []
    for number, plan in enumerate(rounds):
        kept = _survivors(costs, initial.models[alive], plan)
        alive = alive[kept]
        if not number:
            loaded, point_rows = np.unique(initial.models[alive], return_inverse=True)
            points, poses = load_points(loaded), np.zeros((len(alive), POSE_SIZE), np.float32)
            poses[:, :9] = initial.cam_from_model[alive].reshape(-1, 9)
        else:
            point_rows, poses = point_rows[kept], poses[kept]
        costs = _refine(
            targets, initial.targets[alive], points[point_rows, :, : plan.model_points], poses, plan
        )
        history.append((alive, kept, costs, poses))
    return _best_of_each(initial, history)


def _survivors(costs: NDArray[np.float32], models: NDArray[np.int64], plan: Round) -> NDArray:
    limit = len(costs) if plan.poses is None else min(3 * plan.poses, len(costs))
    order = np.argpartition(costs, limit - 1)[:limit]
    order = order[np.argsort(costs[order], kind="stable")]
    grouped = np.argsort(models[order], kind="stable")
    owners = models[order][grouped]
    surplus = grouped[plan.poses_per_model :][
        owners[plan.poses_per_model :] == owners[: -plan.poses_per_model]
    ]
    return np.delete(order, surplus)[: plan.poses]


def _refine(
    targets: Sequence[Target],
    target_of_pose: NDArray[np.int64],
    points: NDArray[np.int8],
    poses: NDArray[np.float32],
    plan: Round,
) -> NDArray[np.float32]:
    errors = np.empty(len(poses), np.float32)

    def refine_slice(rows: slice) -> None:
        for number, (outside, contour, size, _) in enumerate(targets):
            chosen = np.arange(len(poses))[rows][target_of_pose[rows] == number]
            if len(chosen):
                moved, contour = poses[chosen], contour[: plan.mask_points]
                errors[chosen] = refine(outside, contour, size, points[chosen], moved, plan.steps)
                poses[chosen] = moved

    in_halves(refine_slice, len(poses))
    return errors


def _best_of_each(initial: InitialPoses, history: list[tuple[NDArray, ...]]) -> Fits:
    """Return each model's best fit from the last round that it reached.

    Errors of different rounds are not comparable, so each round's are rescaled by the ratio that
    its survivors' errors changed by.
    """
    count = int(initial.models.max()) + 1
    errors, rotations = np.full(count, np.inf, np.float32), np.empty((count, 3, 3), np.float32)
    rotations[initial.models[::-1]] = initial.cam_from_model[::-1]
    later: tuple[NDArray, NDArray] | None = None
    for alive, kept, costs, poses in reversed(history):
        if later:
            survivors, final = later
            costs = costs * ((final.sum() + 1e-9) / (costs[survivors].sum() + 1e-9))
            costs = np.maximum(costs, 1.05 * final.min())
            costs[survivors] = final
        later = kept, costs
        worst_first = np.argsort(-costs, kind="stable")
        worst_first = worst_first[np.isinf(errors[initial.models[alive[worst_first]]])]
        models = initial.models[alive[worst_first]]
        errors[models] = costs[worst_first]
        rotations[models] = poses[worst_first, :9].reshape(-1, 3, 3)
    return Fits(errors, rotations)
