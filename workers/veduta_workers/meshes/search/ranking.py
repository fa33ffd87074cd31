"""One Bayesian ranking: the prior over models, times the likelihood of each of a query's clues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import Method
from veduta_workers.meshes.appearance import scoring
from veduta_workers.meshes.appearance.framing import WHOLE
from veduta_workers.meshes.appearance.scoring import Likeness
from veduta_workers.meshes.appearance.vectors import greatest
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query_features import QueryFeatures
from veduta_workers.meshes.search.viewpoints import upright_viewpoints
from veduta_workers.meshes.silhouette import outline_ranking
from veduta_workers.meshes.silhouette.outline_ranking import Evidence

MAX_OUTLINED = 20_000
"""Among more candidates than this, only those that look most alike have their outlines compared."""
_OUTLINED = 256
_FINALISTS = 16
"""So many models are fitted with care; twice as many where several clues must agree."""
_CHANCE_FIT = 0.025
"""The error at which a fit starts to say that this is the very model."""
_FIT_SHARPNESS = 6
_TRACED_FIT = 0.009
"""The error under which a bare outline was traced from a model, rather than drawn freely."""
_TRACED_APPEARANCE = 0.3
_EXACT_FIT = 0.006
_STRAY_LOG_ODDS, _STRAY_SLOPE = -7.0, 0.1
"""A picture may show something else, so past these odds it counts ever less against a model."""


@dataclass(frozen=True)
class Ranking:
    """The best `k` allowed models, best first."""

    models: NDArray[np.int64]
    scores: NDArray[np.float64]
    cam_from_model: Callable[[], NDArray[np.float32]]
    """Finds their viewpoints, shape (models, 3, 3)."""


def rank(
    index: MeshIndex,
    clues: Sequence[QueryFeatures],
    method: Method,
    allowed: NDArray[np.bool_] | None,
    k: int,
) -> Ranking:
    if method == "silhouette":
        outlines = [clue.outline for clue in clues if clue.outline]
        meshes = [clue.mesh for clue in clues if clue.mesh]
        best, scores, rotations = outline_ranking.rank(index, outlines, meshes, allowed, k)
        return Ranking(best, scores, lambda: rotations)
    candidates = np.arange(len(index)) if allowed is None else np.flatnonzero(allowed)
    witnesses = [_Witness(index, clue, candidates, k) for clue in clues]
    models = np.unique(np.concatenate([witness.shortlist for witness in witnesses]))
    looks = [witness.likeness.log_likelihood(models) for witness in witnesses]
    prior = index.statistics("silhouettes")["log_prior"][models]

    def log_posterior() -> NDArray[np.float64]:
        each = [w.log_posterior(models, look) for w, look in zip(witnesses, looks, strict=True)]
        if len(each) > 1:
            each = [
                np.logaddexp(one, _STRAY_LOG_ODDS + _STRAY_SLOPE * one) if clue.is_picture else one
                for one, clue in zip(each, clues, strict=True)
            ]
        return _normalised(prior + sum(each))

    finalists = models[greatest(log_posterior(), _FINALISTS * min(len(clues), 2))]
    for witness in witnesses:
        if witness.outline:
            witness.outline.insist(finalists)
    final = log_posterior()
    places = greatest(final, k)
    best, scores = models[places], np.exp(final[places])
    return Ranking(best, scores, lambda: witnesses[0].viewpoints(best, scores))


class _Witness:
    """What one clue says of the candidates, by its look and by its outline."""

    def __init__(
        self, index: MeshIndex, clue: QueryFeatures, candidates: NDArray[np.int64], k: int
    ) -> None:
        self._index, self._is_bare, self._shape = index, clue.is_bare, clue.outline
        self.likeness = Likeness(index, clue)
        rough = self.likeness.rough[candidates]
        self.shortlist = candidates[greatest(rough, max(scoring.SHORTLIST, k))]
        self.outline = None
        if clue.outline and clue.outline.confidence >= WHOLE:
            if len(candidates) > MAX_OUTLINED:
                candidates = self.shortlist[:_OUTLINED]
            self.outline = Evidence(index, clue.outline, candidates)
            fitting = candidates[greatest(-self.outline.errors[candidates], 4 * _FINALISTS)]
            self.shortlist = np.concatenate([self.shortlist, fitting])

    def log_posterior(self, models: NDArray[np.int64], look: NDArray[np.float32]) -> NDArray:
        """A poor fit counts for nothing: another object of the same kind fits poorly too."""
        if not self.outline:
            return _normalised(look)
        errors = self.outline.errors[models] + 0.002
        joint = look + np.log1p((_CHANCE_FIT / errors) ** _FIT_SHARPNESS)
        if self._is_bare:
            traced = 1 / (1 + (errors.min() / (_TRACED_FIT + 0.002)) ** 8)
            by_outline = self.outline.log_likelihood(models) + _TRACED_APPEARANCE * look
            joint = traced * by_outline + (1 - traced) * joint
        return _normalised(joint)

    def viewpoints(self, models: NDArray[np.int64], scores: NDArray) -> NDArray[np.float32]:
        """Only what is likely to be the very model may be shown from any side."""
        if not (self.outline and self._shape):
            return self._index.columns.take("standard_view", models)
        rotations = upright_viewpoints(self._index, self._shape, models)
        errors = self.outline.errors[models]
        sure = (errors < _EXACT_FIT) | ((errors < _CHANCE_FIT) & (scores > 0.5))
        if sure.any():
            rotations[sure] = self.outline.viewpoints(models[sure])
        return rotations


def _normalised(log_odds: NDArray[np.floating]) -> NDArray[np.float64]:
    shifted = log_odds.astype(np.float64) - log_odds.max()
    return shifted - np.log(np.exp(shifted).sum())
