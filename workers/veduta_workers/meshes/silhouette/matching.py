"""Comparing a query with the indexed silhouettes: by Zernike magnitudes, and by fitting poses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette import bayes
from veduta_workers.meshes.silhouette.cascade import THOROUGH, Fits, InitialPoses, Round, fit_poses
from veduta_workers.meshes.silhouette.initial_poses import POSES_PER_PAIR, find_initial_poses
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

    def best(views: NDArray[np.uint16], represents: NDArray[np.uint16]) -> NDArray[np.float32]:
        def of_rows(rows: slice) -> NDArray[np.float32]:
            return bayes.best_views(query, views[rows], represents[rows], numerators, temperature)

        return np.concatenate(in_halves(of_rows, len(views)))

    chosen = slice(None) if models is None else models
    if models is not None and len(models) < len(index) / 4:
        found = best(*(index.columns.take(name, models) for name in VIEW_COLUMNS))
    else:
        found = index.columns.scan(lambda part: best(*(part[n] for n in VIEW_COLUMNS)))[chosen]
    return found - statistics["view_denominators"][chosen, None]


class OutlineMatcher:
    """Compares the mask hypotheses of one outline with models of the index."""

    def __init__(self, index: MeshIndex, outline: Outline) -> None:
        self._index = index
        self._masks = outline.masks
        self._moments, self._half_whitened = both_moments(np.stack(outline.masks))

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
                    self._half_whitened,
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
