"""Scoring models by silhouette: the paper's posterior makes a shortlist, and fitting orders it."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays, look_up, top_k
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette.bayes import MAGNITUDE_STEP
from veduta_workers.meshes.silhouette.cascade import SCREENING, Fits, widened
from veduta_workers.meshes.silhouette.matching import OutlineMatcher, zernike_log_likelihood

PIXEL_ERROR = 0.002
"""The fitting error that pixels alone cause. It is added to errors before they are compared."""
_PAIRS_FITTED = 600
_MODELS_PER_EFFORT, _MAX_EFFORT = 4000, 64
"""More models hold more near misses, so every step keeps the same share of a large collection."""
_ERROR_EXPONENT = 8.0
_ZERNIKE_WEIGHT = 0.1
"""The weight of equations 8 and 9 beside the fitting error."""


class SilhouetteScorer:
    """Scores models against one outline. Only the most probable `candidates` are fitted.

    `candidates` must be in ascending order. An outline that only supports other evidence, rather
    than `decides`, gets the same effort in any collection.
    """

    def __init__(
        self,
        index: MeshIndex,
        outline: Outline,
        candidates: NDArray[np.int64],
        decides: bool = True,
    ) -> None:
        self.shortlist = candidates
        self._matcher = OutlineMatcher(index, outline)
        self._rotations: dict[int, NDArray[np.float32]] = {}
        zernike = self._matcher.zernike_log_likelihood(candidates)
        posterior = zernike + index.log_prior(candidates)[:, None]
        effort = min(max(len(candidates) / _MODELS_PER_EFFORT, 1), _MAX_EFFORT) if decides else 1
        pairs = top_k(posterior.ravel(), round(_PAIRS_FITTED * effort))
        rows, pair_masks = np.divmod(pairs, zernike.shape[1])
        models, pair_models = np.unique(candidates[rows], return_inverse=True)
        fits = self._matcher.fit_pairs(models, pair_models, pair_masks, widened(SCREENING, effort))
        self._worst_error = float(fits.errors[np.isfinite(fits.errors)].max())
        self._errors: dict[int, float] = {}
        self._zernike = zernike.max(axis=1), zernike.min()
        self._keep_better(models, fits)

    def errors(self, models: NDArray[np.int64]) -> NDArray[np.float64]:
        """Models that were not fitted get the worst error of those fitted."""
        fitted, errors = map(np.array, zip(*sorted(self._errors.items()), strict=True))
        return look_up(fitted, errors, models, self._worst_error)

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.floating]:
        """Return a value for each of `models`, up to a constant.

        It is a power law of the error, so an outline that fits no model vetoes none.
        """
        by_fit = -_ERROR_EXPONENT * np.log(self.errors(models) + PIXEL_ERROR)
        best, worst = self._zernike
        return by_fit + _ZERNIKE_WEIGHT * look_up(self.shortlist, best, models, worst)

    def refine(self, models: NDArray[np.int64]) -> None:
        """Fit these models thoroughly, whether or not they passed the screening."""
        self._keep_better(models, self._matcher.fit(models))

    def viewpoints(
        self, models: NDArray[np.int64], scores: NDArray[np.float64] | None = None
    ) -> NDArray[np.float32]:
        """Return the `cam_from_model` at which each model fits the outline best."""
        unknown = np.array([model for model in models.tolist() if model not in self._rotations])
        if len(unknown):
            rotations = self._matcher.fit(unknown, SCREENING).cam_from_model
            self._rotations.update(zip(unknown.tolist(), rotations, strict=True))
        return np.stack([self._rotations[model] for model in models.tolist()])

    def _keep_better(self, models: NDArray[np.int64], fits: Fits) -> None:
        better = fits.errors <= [self._errors.get(m, self._worst_error) for m in models.tolist()]
        self._errors.update(zip(models[better].tolist(), fits.errors[better].tolist(), strict=True))
        rotations = fits.cam_from_model[better]
        self._rotations.update(zip(models[better].tolist(), rotations, strict=True))


class MeshSilhouetteScorer:
    """Scores models against a mesh, by the expected log-likelihood of its characteristic views."""

    def __init__(self, index: MeshIndex, mesh: Arrays, candidates: NDArray[np.int64]) -> None:
        self.shortlist, self._index = candidates, index
        used = mesh["view_represents"] > 0
        shares = mesh["view_represents"][used] / mesh["view_represents"].sum()
        by_view = zernike_log_likelihood(index, mesh["view_magnitudes"][used] * MAGNITUDE_STEP)
        self._log_likelihood = by_view @ shares.astype(np.float32)

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.floating]:
        return self._log_likelihood[models]

    def refine(self, models: NDArray[np.int64]) -> None:
        """Do nothing: no pose is fitted for a mesh."""

    def viewpoints(
        self, models: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        return self._index.columns.take("standard_view", models)
