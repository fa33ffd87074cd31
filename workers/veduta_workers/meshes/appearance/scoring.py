"""Scoring models by appearance: diffused similarity for the category, views for the instance."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays, distinct, log_softmax, top_k
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.appearance.diffusion import diffuse
from veduta_workers.meshes.appearance.embedding_index import EmbeddingIndex
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.silhouette.zernike_summary import (
    SUMMARY_WEIGHT,
    summary_features,
    zernike_summary,
)

MAX_DIFFUSED = 8192
"""Diffusion is truncated to this many of the best models."""
MAX_RERANKED = 256
"""This many of the best models are re-ranked view by view."""
_QUERY_CENTRING = 0.4
"""Photos and words are distributed unlike grey views, so they lose only this share of the mean."""
_MARGIN_RANK = 5
_MARGIN_WEIGHT = 12.0
_MESH_MATCH_WEIGHT = 0.1
_LOGIT_SCALE = 50.0
"""Turns a cosine into a log-likelihood."""

Modality = Literal["image", "text", "mesh"]


class AppearanceScorer:
    """Compares one embedding with the collection. A mesh query also gives its columns."""

    def __init__(
        self,
        index: MeshIndex,
        embedding: NDArray[np.floating],
        modality: Modality,
        mesh: Arrays | None = None,
    ) -> None:
        self._index, self._modality, self._mesh = index, modality, mesh
        self._embeddings = EmbeddingIndex.of(index)
        self._statistics = self._embeddings.base
        centring = 1.0 if modality == "mesh" else _QUERY_CENTRING
        self._query = l2_normalise(embedding - centring * self._statistics["centre"])
        self._unfiltered: NDArray[np.int64] | None = None

    def best(self, k: int, allowed: NDArray[np.bool_] | None) -> NDArray[np.int64]:
        """Return the `k` allowed models with the nearest augmented embeddings, best first."""
        best = self._embeddings.nearest(self._query, k, allowed)
        if allowed is None and k >= MAX_DIFFUSED:
            self._unfiltered = best[:MAX_DIFFUSED]
        return best

    def unembedded(self, allowed: NDArray[np.bool_] | None) -> NDArray[np.int64]:
        """Return the allowed models whose embeddings a run has still to compute."""
        models = self._embeddings.unembedded
        return models if allowed is None else models[allowed[models]]

    def log_likelihood(self, models: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return a value for each of `models`, up to a constant.

        A model that has no embedding yet gets the others' mean likelihood.
        """
        is_known = self._embeddings.node_of[models] >= 0
        values = np.zeros(len(models), np.float32)
        if is_known.any():
            values[is_known] = known = self._of_embedded(models[is_known])
            values[~is_known] = known[0] - log_softmax(known)[0] - np.log(len(known))
        return values

    def _of_embedded(self, models: NDArray[np.int64]) -> NDArray[np.float32]:
        cosines, scores = self._cosines_and_diffused(models)
        if self._modality == "text":
            # Diffusion alone would merge a small named category into a large one beside it.
            return _LOGIT_SCALE * (scores + cosines)
        best = top_k(cosines, MAX_RERANKED)
        views = self._centred(self._index.columns.take("view_embeddings", models[best]))
        if self._mesh:
            scores[best] += self._mesh_match_bonus(self._mesh, models[best], views)
        else:
            scores[best] += self._instance_bonus(views)
        return _LOGIT_SCALE * scores

    def colour_query(self) -> NDArray[np.float32] | None:
        """Return the centred embedding with the query's colours, or None for a grey mesh."""
        if not self._mesh:
            return self._query
        offset = self._mesh.get("colour_offset", np.zeros(1))
        return self._centred(self._mesh["pooled_embedding"] + offset) if offset.any() else None

    def _centred(self, embeddings: NDArray[np.floating]) -> NDArray[np.float32]:
        return l2_normalise(embeddings - self._statistics["centre"])

    def _cosines_and_diffused(
        self, models: NDArray[np.int64]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Diffuse over these models and the best of all, whether or not a filter allows them.

        Their neighbours take part too, since a good model may lie among poor ones.
        """
        best = self.best(MAX_DIFFUSED, None) if self._unfiltered is None else self._unfiltered
        own = self._embeddings.node_of[models]
        nodes = distinct(own, self._embeddings.node_of[best])
        if len(nodes) < len(self._embeddings):
            nodes = distinct(self._embeddings.edges(nodes)[1])
        indptr, ends, weights = self._embeddings.edges(nodes)
        reached = distinct(ends)  # It includes the nodes, since each has a self-loop.
        place = np.empty(len(self._embeddings), np.int32)
        place[reached] = np.arange(len(reached))
        cosines = self._embeddings.cosines(self._query, reached)
        diffused = diffuse(cosines, place[nodes], indptr, place[ends], weights)
        return cosines[place[own]], diffused[np.searchsorted(nodes, own)]

    def _instance_bonus(self, views: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return a bonus for models whose best view clearly beats the fifth-best model's.

        Diffusion evens out scores within a category, and without this can demote the exact match.
        """
        best = (views @ self._query).max(axis=1)
        return _MARGIN_WEIGHT * np.maximum(best - best[top_k(best, _MARGIN_RANK)[-1]], 0) ** 2

    def _mesh_match_bonus(
        self, mesh: Arrays, models: NDArray[np.int64], views: NDArray[np.float32]
    ) -> NDArray[np.float32]:
        """Compare two meshes by the Chamfer similarity of their views and their Zernike summaries.

        The bonus is logarithmic in their distance, so a copy beats all others of its category.
        """
        cosines = views @ self._centred(mesh["view_embeddings"]).T
        by_views = (cosines.max(axis=1) + cosines.max(axis=2)).mean(axis=1) / 2
        theirs, own = self._index.columns.take("zernike_summary", models), zernike_summary(mesh)
        by_summary = summary_features(theirs, self._statistics) @ summary_features(
            own, self._statistics
        )
        distances = np.maximum(1 - (1 - SUMMARY_WEIGHT) * by_views - SUMMARY_WEIGHT * by_summary, 0)
        bonus = -_MESH_MATCH_WEIGHT * np.log(distances + 0.002)
        return bonus - bonus.min()
