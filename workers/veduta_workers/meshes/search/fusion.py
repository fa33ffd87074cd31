"""The default method's likelihood: late fusion of appearance and silhouette scores."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import log_softmax, look_up, top_k
from veduta_workers.meshes.appearance import scoring
from veduta_workers.meshes.appearance.colour import with_colour
from veduta_workers.meshes.appearance.framing import MIN_OUTLINE_CONFIDENCE
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query_features import QueryFeatures
from veduta_workers.meshes.search.viewpoints import upright_viewpoints
from veduta_workers.meshes.silhouette.scoring import (
    PIXEL_ERROR,
    MeshSilhouetteScorer,
    SilhouetteScorer,
)

MAX_SILHOUETTE_CANDIDATES = 20_000
"""With more candidates than this, silhouettes are compared only for the best by appearance."""
_COMPARED_WITH_PICTURES, _COMPARED_WITH_OUTLINES = 256, 250_000
"""Appearance says little about a bare outline, so far more of its candidates are compared."""
_BEST_BY_SILHOUETTE = 64
_CHANCE_ERROR = 0.025
"""Unrelated models often fit this well, so only a smaller error suggests the exact model."""
_FIT_EXPONENT = 6
_TRACED_ERROR = 0.009
"""A binary image that some model fits better than this was traced from it, not drawn freehand."""
_TRACED_APPEARANCE_WEIGHT = 0.3
_EXACT_ERROR = 0.006
_OUTLIER_LOG_ODDS, _OUTLIER_SLOPE = -7.0, 0.1
"""One picture of several may show another object, so its log-likelihood has a soft floor."""


class FusedScorer:
    """Scores one part of a query by appearance and, if it has a reliable outline, by silhouette."""

    def __init__(
        self,
        index: MeshIndex,
        part: QueryFeatures,
        allowed: NDArray[np.bool_] | None,
        k: int,
        *,
        may_be_outlier: bool,
    ) -> None:
        assert part.embedding is not None
        self._index, self._part = index, part
        self._may_be_outlier = may_be_outlier and part.modality == "image"
        self._appearance = scoring.AppearanceScorer(index, part.embedding, part.modality, part.mesh)
        self._by_appearance: NDArray[np.float32] | None = None
        compared = 0
        if part.outline and part.outline.confidence >= MIN_OUTLINE_CONFIDENCE:
            count = len(index) if allowed is None else int(np.count_nonzero(allowed))
            limit = _COMPARED_WITH_OUTLINES if part.is_bare_outline else _COMPARED_WITH_PICTURES
            compared = count if count <= MAX_SILHOUETTE_CANDIDATES else limit
        depth = max(scoring.MAX_DIFFUSED, k)
        best = self._appearance.best(max(depth, compared), allowed)
        unembedded = self._appearance.unembedded(allowed)
        self._by_outlines: tuple[NDArray[np.int64], NDArray[np.floating]] | None = None
        leading = unembedded[:k]
        if part.mesh and len(unembedded):
            everything = np.arange(len(index))
            by_views = MeshSilhouetteScorer(index, part.mesh, everything).log_likelihood(everything)
            # These are odds against the mean model, whose likelihood an unembedded one starts with.
            odds = log_softmax(by_views)[unembedded] + np.log(len(index))
            self._by_outlines, leading = (unembedded, odds), unembedded[top_k(odds, k)]
        self.shortlist = np.concatenate([best[:depth], leading])
        self._silhouette = None
        if part.outline and compared:
            candidates = np.sort(np.concatenate([best[:compared], unembedded]))
            self._silhouette = SilhouetteScorer(
                index, part.outline, candidates, part.is_bare_outline
            )
            best_fits = top_k(-self._silhouette.errors(candidates), _BEST_BY_SILHOUETTE)
            self.shortlist = np.concatenate([self.shortlist, candidates[best_fits]])

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.float64]:
        if self._by_appearance is None:  # `refine` changes only the silhouette scores.
            self._by_appearance = self._appearance.log_likelihood(models)
            if self._by_outlines:
                self._by_appearance += look_up(*self._by_outlines, models, 0)
        fused = log_softmax(self._fuse(models, self._by_appearance))
        if not self._part.is_binary and (query := self._appearance.colour_query()) is not None:
            fused = with_colour(self._index, query, models, fused)
        if self._may_be_outlier:
            return np.logaddexp(fused, _OUTLIER_LOG_ODDS + _OUTLIER_SLOPE * fused)
        return fused

    def _fuse(self, models: NDArray[np.int64], by_appearance: NDArray[np.float32]) -> NDArray:
        """Reward a good fit. A poor one costs nothing: most of the right category fits poorly."""
        if not self._silhouette:
            return by_appearance
        errors = self._silhouette.errors(models) + PIXEL_ERROR
        fused = by_appearance + np.log1p((_CHANCE_ERROR / errors) ** _FIT_EXPONENT)
        if not self._part.is_binary:
            return fused
        traced = 1 / (1 + (errors.min() / (_TRACED_ERROR + PIXEL_ERROR)) ** 8)
        by_silhouette = self._silhouette.log_likelihood(models)
        if_traced = by_silhouette + _TRACED_APPEARANCE_WEIGHT * by_appearance
        return traced * if_traced + (1 - traced) * fused

    def refine(self, models: NDArray[np.int64]) -> None:
        if self._silhouette:
            self._silhouette.refine(models)

    def viewpoints(
        self, models: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        """Show a likely exact match in its fitted pose, and every other hit upright."""
        if not (self._silhouette and self._part.outline):
            return self._index.columns.take("standard_view", models)
        rotations = upright_viewpoints(self._index, self._part.outline, models)
        errors = self._silhouette.errors(models)
        exact = (errors < _EXACT_ERROR) | ((errors < _CHANCE_ERROR) & (scores > 0.5))
        if exact.any():
            rotations[exact] = self._silhouette.viewpoints(models[exact])
        return rotations
