"""Comparing a query with the indexed silhouettes: by Zernike magnitudes, and by fitting poses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette import bayes
from veduta_workers.meshes.silhouette.cascade import THOROUGH, Fits, InitialPoses, Round, fit_poses
from veduta_workers.meshes.silhouette.initial_poses import (
    POSES_PER_PAIR,
    find_initial_poses,
    query_moments,
)
from veduta_workers.meshes.silhouette.pose_fitting import Target, make_target
from veduta_workers.meshes.silhouette.zernike import both_moments
from veduta_workers.parallel import in_halves

VIEW_COLUMNS = ("view_magnitudes", "view_represents")


def zernike_log_likelihood(
    index: MeshIndex, magnitudes: NDArray[np.floating], models: NDArray[np.int64] | None = None
) -> NDArray[np.float32]:
    """Return equations 8 and 9, shape (models, masks), for magnitudes (masks, 49).

    `models` defaults to the whole collection.
    """
    statistics, query = index.statistics("silhouettes"), magnitudes.astype(np.float32)
    numerators, temperature = statistics["view_numerators"], statistics["temperature"].item()

    chosen = np.arange(len(index)) if models is None else models
    found = np.empty((len(chosen), len(query)), np.float32)

    def compare(half: slice) -> None:
        for places, part, rows in index.columns.by_part(chosen[half]):
            views, represents = (part[name] for name in VIEW_COLUMNS)
            found[half][places] = bayes.best_views(
                query, views, represents, rows, numerators, temperature
            )

    in_halves(compare, len(chosen))
    return found - statistics["view_denominators"][chosen, None]


class OutlineMatcher:
    """Compares the mask hypotheses of one outline with models of the index."""

    def __init__(self, index: MeshIndex, outline: Outline) -> None:
        self._index = index
        self._masks = outline.masks
        self._moments, half_whitened = both_moments(np.stack(outline.masks))
        self._low_orders = query_moments(half_whitened)

    def zernike_log_likelihood(
        self, models: NDArray[np.int64] | None = None
    ) -> NDArray[np.float32]:
        """Return equations 8 and 9, shape (models, masks)."""
        return zernike_log_likelihood(self._index, np.abs(self._moments), models)

    def fit(self, models: NDArray[np.int64], rounds: Sequence[Round] = THOROUGH) -> Fits:
        """Fit each model to every mask, and return each model's best fit."""
        pair_models, pair_masks = np.indices((len(models), len(self._masks))).reshape(2, -1)
        return self.fit_pairs(models, pair_models, pair_masks, rounds)

    def fit_pairs(
        self,
        models: NDArray[np.int64],
        pair_models: NDArray[np.int64],
        pair_masks: NDArray[np.int64],
        rounds: Sequence[Round],
    ) -> Fits:
        """Fit `models[pair_models[i]]` to mask `pair_masks[i]`; return each model's best fit."""
        columns = self._index.columns
        costs = np.empty((len(pair_models), POSES_PER_PAIR), np.float32)
        rotations = np.empty((len(pair_models), POSES_PER_PAIR, 3, 3), np.float32)

        def initialise(pairs: slice) -> None:
            for chosen, part, rows in columns.by_part(models[pair_models[pairs]]):
                costs[pairs][chosen], rotations[pairs][chosen] = find_initial_poses(
                    self._low_orders,
                    part["moments"],
                    part["moment_step"],
                    rows,
                    pair_masks[pairs][chosen],
                )

        in_halves(initialise, len(pair_models))
        # Penalise a pair's later poses, or one symmetric model could fill the whole first round.
        costs += (costs - costs[:, :1]) / 2
        initial = InitialPoses(
            pair_models.repeat(POSES_PER_PAIR),
            pair_masks.repeat(POSES_PER_PAIR),
            costs.ravel(),
            rotations.reshape(-1, 3, 3),
        )
        return fit_poses(
            self._targets, initial, lambda at: columns.take("contour_points", models[at]), rounds
        )

    @cached_property
    def _targets(self) -> list[Target]:
        return list(map(make_target, self._masks))
