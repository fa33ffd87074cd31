"""One Bayesian ranking for both methods: the model prior times each query part's likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import Method
from veduta_workers.arrays import distinct, log_softmax, top_k
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.copies import copies_of
from veduta_workers.meshes.search.fusion import FusedScorer
from veduta_workers.meshes.search.query_features import QueryFeatures
from veduta_workers.meshes.search.text_scoring import TextScorer
from veduta_workers.meshes.silhouette.scoring import MeshSilhouetteScorer, SilhouetteScorer
from veduta_workers.text.names import Matches

_REFINED = {"appearance": (16, 32), "silhouette": (0, 24)}
"""How many leading models are fitted thoroughly, for a query of one part and of several."""


class QueryScorer(Protocol):
    """Scores models against one part of a query: a picture, words or a mesh."""

    shortlist: NDArray[np.int64]
    """The models that this part puts forward. The union of all parts' shortlists is ranked."""

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.floating]:
        """Return a value for each of `models`, up to a constant.

        Every call has the same models, in ascending order.
        """

    def refine(self, models: NDArray[np.int64]) -> None:
        """Spend more time on these models, so that their likelihoods become more exact."""

    def viewpoints(
        self, models: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        """Return the `cam_from_model` (models, 3, 3) from which to show these hits."""


@dataclass(frozen=True)
class Ranking:
    """The best `k` allowed models, best first."""

    models: NDArray[np.int64]
    scores: NDArray[np.float64]
    """Posterior probabilities over the allowed models."""
    cam_from_model: Callable[[], NDArray[np.float32]]
    """Computes their viewpoints, shape (models, 3, 3)."""
    matches: Matches | None = None
    """The paths that the query's words match."""


def rank(
    index: MeshIndex,
    parts: Sequence[QueryFeatures],
    method: Method,
    allowed: NDArray[np.bool_] | None,
    k: int,
    choose: Callable[[NDArray[np.int64], Matches | None], list[int]] | None = None,
) -> Ranking:
    """Shortlist the allowed models, refine the leaders, and return the best `k`.

    `choose` is given those `k` in order and the matches of the words. It returns the
    positions of the ones to keep.
    """
    several = len(parts) > 1

    def scorer_of(part: QueryFeatures) -> QueryScorer:
        fused = None
        if method == "appearance" and part.embedding is not None:
            fused = FusedScorer(index, part, allowed, k, may_be_outlier=several)
        if part.text:
            return TextScorer(index, part.text, fused, allowed, k, is_alone=not several)
        return fused or _silhouette_scorer(index, part, index.allowed_models(allowed))

    scorers = list(map(scorer_of, parts))
    copies = np.empty(0, np.int64)
    if not several and (mesh := parts[0].mesh) and "shape_invariants" in mesh:
        copies = copies_of(index, mesh, allowed)
    models = distinct(copies, *(scorer.shortlist for scorer in scorers))
    if not len(models):
        return Ranking(models, np.empty(0), lambda: np.empty((0, 3, 3), np.float32))
    log_prior = index.log_prior(models)
    is_copy = np.isin(models, copies)

    def log_posterior() -> NDArray[np.float64]:
        joint = log_prior + sum(scorer.log_likelihood(models) for scorer in scorers)
        # A query mesh's copies come first, and keep their order, which colours may decide.
        lift = joint[~is_copy].max(initial=-np.inf) - joint[is_copy].min(initial=np.inf)
        return log_softmax(joint + is_copy * max(lift + 1e-3, 0))

    if count := _REFINED[method][several]:
        leaders = models[top_k(log_posterior(), count)]
        for scorer in scorers:
            scorer.refine(leaders)
    final = log_posterior()
    order = top_k(final, k)
    matches = next((s.matches for s in scorers if isinstance(s, TextScorer)), None)
    if choose:
        order = order[choose(models[order], matches)]
    best, scores = models[order], np.exp(final[order])
    return Ranking(best, scores, lambda: scorers[0].viewpoints(best, scores), matches)


def _silhouette_scorer(
    index: MeshIndex, part: QueryFeatures, candidates: NDArray[np.int64]
) -> QueryScorer:
    if part.outline:
        return SilhouetteScorer(index, part.outline, candidates)
    assert part.mesh, "the silhouette method compares only pictures and meshes"
    return MeshSilhouetteScorer(index, part.mesh, candidates)
