"""The likelihood of words, as a mixture of a text match and a match by appearance."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import log_softmax, top_k
from veduta_workers.encoders.registry import encoder_of
from veduta_workers.meshes.appearance.scoring import MAX_DIFFUSED
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.fusion import FusedScorer

_FULL_MATCH_LOG_ODDS = 3.0
"""For a model whose text holds every word, relative to the best match by appearance."""
_LOGIT_SCALE = 16.0
_CLOSENESS_WEIGHT_BESIDE_PICTURES = 0.1
"""With a picture, the words give the category and the picture ranks the models within it."""
_APPEARANCE_TIEBREAK = 0.03
_UNMATCHED_LOG_ODDS = -8.0
"""Replaces the score by appearance where there is none."""


class TextScorer:
    """Without `appearance`, words alone find only the models whose names or annotations match."""

    def __init__(
        self,
        index: MeshIndex,
        text: str,
        appearance: FusedScorer | None,
        allowed: NDArray[np.bool_] | None,
        k: int,
        *,
        is_alone: bool,
    ) -> None:
        self._index, self._appearance = index, appearance
        owners = index.paths.owners
        self.matches = matches = index.text_matcher().match(
            text,
            None if allowed is None else allowed[owners],
            is_word=encoder_of(index.recipe).is_word if appearance else None,
        )
        relevance = (
            matches.relevance()
            if is_alone
            else matches.relevance(_CLOSENESS_WEIGHT_BESIDE_PICTURES)
        )
        self._named = owners[matches.documents]
        self._log_odds = _FULL_MATCH_LOG_ODDS + _LOGIT_SCALE * (relevance - 1)
        self.shortlist = self._named[top_k(relevance, max(k, MAX_DIFFUSED // 4))]
        if appearance:
            self.shortlist = np.concatenate([self.shortlist, appearance.shortlist])

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.floating]:
        by_name = np.full(len(models), -np.inf, np.float32)
        listed = np.isin(self._named, models, kind="table")
        np.maximum.at(by_name, np.searchsorted(models, self._named[listed]), self._log_odds[listed])
        if not self._appearance:
            return np.logaddexp(by_name, _UNMATCHED_LOG_ODDS)
        appearance = self._appearance.log_likelihood(models)
        return log_softmax(np.logaddexp(appearance, by_name + _APPEARANCE_TIEBREAK * appearance))

    def refine(self, models: NDArray[np.int64]) -> None:
        """Do nothing: no pose is fitted for words."""

    def viewpoints(
        self, models: NDArray[np.int64], scores: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        return self._index.columns.take("standard_view", models)
