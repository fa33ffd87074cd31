"""Fit many models to an outline in rounds, each with fewer poses and more care."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.silhouette.pose_fitting import POSE, Target, refine
from veduta_workers.parallel import in_halves


class Round(NamedTuple):
    poses: int | None
    """How many go into the round, over all models."""
    poses_each: int
    rim_points: int
    contour_points: int
    steps: int


SCREEN = (
    Round(360, 12, 256, 32, 2),
    Round(90, 6, 256, 32, 4),
    Round(32, 3, 512, 64, 4),
    Round(12, 2, 1024, 128, 4),
)
"""Finds the best few of hundreds of models."""
EACH = (Round(None, 12, 256, 32, 10), Round(None, 3, 512, 64, 8), Round(None, 1, 1024, 128, 6))
"""Gives every model the same care."""


@dataclass(frozen=True)
class Fits:
    """One entry a model."""

    errors: NDArray[np.float32]
    """The mean gap between the outlines, as a share of their size; infinite if not tried."""
    cam_from_model: NDArray[np.float32]
    """Shape (models, 3, 3)."""


@dataclass(frozen=True)
class Starts:
    """Poses to begin from, in any order."""

    models: NDArray[np.int64]
    """Numbered from 0, each at least once."""
    targets: NDArray[np.int64]
    costs: NDArray[np.float32]
    """The cheapest go into the first round."""
    cam_from_model: NDArray[np.float32]


def fit_starts(
    targets: Sequence[Target],
    starts: Starts,
    rims_of: Callable[[NDArray[np.int64]], NDArray[np.int8]],
    rounds: Sequence[Round],
) -> Fits:
    """Return each model's best fit to any of the targets."""
    costs, alive = starts.costs, np.arange(len(starts.costs))
    history: list[tuple[NDArray, ...]] = []
    for number, plan in enumerate(rounds):
        kept = _cheapest(costs, starts.models[alive], plan)
        alive = alive[kept]
        if not number:
            loaded, places = np.unique(starts.models[alive], return_inverse=True)
            rims, poses = rims_of(loaded), np.zeros((len(alive), POSE), np.float32)
            poses[:, :9] = starts.cam_from_model[alive].reshape(-1, 9)
        else:
            places, poses = places[kept], poses[kept]
        costs = _refine(
            targets, starts.targets[alive], rims[places, :, : plan.rim_points], poses, plan
        )
        history.append((alive, kept, costs, poses))
    return _best_of_each(starts, history)


def _cheapest(costs: NDArray[np.float32], models: NDArray[np.int64], plan: Round) -> NDArray:
    most = len(costs) if plan.poses is None else min(3 * plan.poses, len(costs))
    order = np.argpartition(costs, most - 1)[:most]
    order = order[np.argsort(costs[order], kind="stable")]
    grouped = np.argsort(models[order], kind="stable")
    owners = models[order][grouped]
    surplus = grouped[plan.poses_each :][owners[plan.poses_each :] == owners[: -plan.poses_each]]
    return np.delete(order, surplus)[: plan.poses]


def _refine(
    targets: Sequence[Target],
    aims: NDArray[np.int64],
    rims: NDArray[np.int8],
    poses: NDArray[np.float32],
    plan: Round,
) -> NDArray[np.float32]:
    errors = np.empty(len(poses), np.float32)

    def refine_some(some: slice) -> None:
        for number, (outside, contour, size) in enumerate(targets):
            chosen = np.arange(len(poses))[some][aims[some] == number]
            if len(chosen):
                moved, contour = poses[chosen], contour[: plan.contour_points]
                errors[chosen] = refine(outside, contour, size, rims[chosen], moved, plan.steps)
                poses[chosen] = moved

    in_halves(refine_some, len(poses))
    return errors


def _best_of_each(starts: Starts, history: list[tuple[NDArray, ...]]) -> Fits:
    """A rough round's errors are scaled to those that its survivors ended with."""
    count = int(starts.models.max()) + 1
    errors, rotations = np.full(count, np.inf, np.float32), np.empty((count, 3, 3), np.float32)
    rotations[starts.models[::-1]] = starts.cam_from_model[::-1]
    later: tuple[NDArray, NDArray] | None = None
    for alive, kept, costs, poses in reversed(history):
        if later:
            survivors, final = later
            costs = costs * ((final.sum() + 1e-9) / (costs[survivors].sum() + 1e-9))
            costs = np.maximum(costs, 1.05 * final.min())
            costs[survivors] = final
        later = kept, costs
        worst_first = np.argsort(-costs, kind="stable")
        worst_first = worst_first[np.isinf(errors[starts.models[alive[worst_first]]])]
        models = starts.models[alive[worst_first]]
        errors[models] = costs[worst_first]
        rotations[models] = poses[worst_first, :9].reshape(-1, 3, 3)
    return Fits(errors, rotations)
