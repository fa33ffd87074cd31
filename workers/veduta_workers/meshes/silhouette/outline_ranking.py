"""Ranking by outlines alone: the paper's posterior makes a shortlist, and fitting orders it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.appearance.vectors import greatest
from veduta_workers.meshes.index.columns import Arrays
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette import silhouettes
from veduta_workers.meshes.silhouette.bayes import MAGNITUDE_STEP
from veduta_workers.meshes.silhouette.cascade import SCREEN, Fits
from veduta_workers.meshes.silhouette.silhouettes import Matcher

MESH_COLUMNS = silhouettes.VIEW_COLUMNS
"""What a mesh that is a query must bring."""
_SHORTLIST = 600
_FINALISTS = 24
_PAPER_SHARE = 0.1
"""What equation 9 counts for beside the fit."""


class Evidence:
    """What one outline says of every model. Only the likeliest of the `candidates` are fitted."""

    def __init__(self, index: MeshIndex, outline: Outline, candidates: NDArray[np.int64]) -> None:
        self._matcher = Matcher(index, outline)
        self._rotations: dict[int, NDArray[np.float32]] = {}
        paper = self._matcher.weigh(candidates)
        odds = paper + index.statistics("silhouettes")["log_prior"][candidates, None]
        pairs = greatest(odds.ravel(), max(_SHORTLIST, len(candidates) // 100))
        places, readings = np.divmod(pairs, paper.shape[1])
        models, places = np.unique(candidates[places], return_inverse=True)
        fits = self._matcher.fit_pairs(models, places, readings, SCREEN)
        # A model that was not worth fitting counts as the worst that was.
        self.errors = np.full(len(index), fits.errors[np.isfinite(fits.errors)].max())
        self._paper = np.full(len(index), paper.min())
        self._paper[candidates] = paper.max(axis=1)
        self._keep(models, fits)

    def log_likelihood(
        self, models: NDArray[np.int64] | slice = slice(None)
    ) -> NDArray[np.float32]:
        """Return a value a model, up to a constant."""
        return silhouettes.log_likelihood(self.errors[models]) + _PAPER_SHARE * self._paper[models]

    def insist(self, models: NDArray[np.int64]) -> None:
        """Fit models that other evidence favours."""
        self._keep(models, self._matcher.fit(models))

    def viewpoints(self, models: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the `cam_from_model` under which each model looks most like the outline."""
        unknown = np.array([model for model in models.tolist() if model not in self._rotations])
        if len(unknown):
            rotations = self._matcher.fit(unknown, SCREEN).cam_from_model
            self._rotations.update(zip(unknown.tolist(), rotations, strict=True))
        return np.stack([self._rotations[model] for model in models.tolist()])

    def _keep(self, models: NDArray[np.int64], fits: Fits) -> None:
        better = fits.errors <= self.errors[models]
        self.errors[models[better]] = fits.errors[better]
        rotations = fits.cam_from_model[better]
        self._rotations.update(zip(models[better].tolist(), rotations, strict=True))


def rank(
    index: MeshIndex,
    outlines: Sequence[Outline],
    meshes: Sequence[Arrays],
    allowed: NDArray[np.bool_] | None,
    k: int,
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float32]]:
    """Return the best `k` allowed models, their posteriors, and their `cam_from_model`."""
    candidates = np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)
    pictures = [Evidence(index, outline, candidates) for outline in outlines]
    rest = index.statistics("silhouettes")["log_prior"] + sum(_of_mesh(index, m) for m in meshes)

    def log_odds() -> NDArray:
        return sum((picture.log_likelihood() for picture in pictures), rest)[candidates]

    if len(pictures) + len(meshes) > 1:
        finalists = candidates[greatest(log_odds(), _FINALISTS)]
        for picture in pictures:
            picture.insist(finalists)
    final = log_odds()
    best = greatest(final, k)
    odds, models = np.exp(final - final.max()), candidates[best]
    if pictures:
        return models, odds[best] / odds.sum(), pictures[0].viewpoints(models)
    return models, odds[best] / odds.sum(), index.columns.take("standard_view", models)


def _of_mesh(index: MeshIndex, mesh: Arrays) -> NDArray[np.float32]:
    """A mesh is a picture from a random side, which each characteristic view may be."""
    real = mesh["view_represents"] > 0
    shares = mesh["view_represents"][real] / mesh["view_represents"].sum()
    weighed = silhouettes.weigh(index, mesh["view_magnitudes"][real] * MAGNITUDE_STEP)
    return weighed @ shares.astype(np.float32)
