"""A first, quick score of every model for every object: by embeddings, outline and salience."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.base import Encoder
from veduta_workers.encoders.projection import Projection
from veduta_workers.encoders.registry import encoder_of, projection_of
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.appearance.scoring import AppearanceScorer
from veduta_workers.meshes.identify.crops import Crop
from veduta_workers.meshes.identify.photos import Photo
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette.scoring import SilhouetteScorer

_SHORTLIST = 2048
"""Of a larger collection, only this many models are compared view by view and by outline."""
_UNEMBEDDED_QUANTILE = 0.9
_QUERY_CENTRING = 0.7
_CONTEXT_WEIGHT = 0.45
"""The whole photo's share of an object's embedding. It falls for objects under half its size."""
_OUTLINE_WEIGHT, _SALIENCE_WEIGHT, _OUTLINE_NOISE = 0.07, 0.13, 0.005


class Embedder:
    """Embeds the objects of one photo, and compares them with rendered views."""

    def __init__(self, photo: Photo, encoder: Encoder, projection: Projection) -> None:
        self.encoder, self.projection = encoder, projection
        self._context = self._embed(photo.rgb)
        self.of_object = cache(self._of_object)

    def similarity(self, crop: Crop, views: NDArray[np.floating]) -> NDArray[np.float32]:
        """Compare with projected views (..., views, n): a mean of the best and the best three."""
        centred = l2_normalise(views.astype(np.float32) - self.projection.mean_view)
        query = l2_normalise(self.of_object(crop) - _QUERY_CENTRING * self.projection.mean_view)
        best = np.sort(centred @ query, axis=-1)[..., -3:]
        return (best[..., -1] + best.mean(axis=-1)) / 2

    def _of_object(self, crop: Crop) -> NDArray[np.float32]:
        """Neither picture is masked, since a mask may miss part of the object."""
        share = _CONTEXT_WEIGHT * min(2 * crop.extent, 1)
        return (1 - share) * self._embed(crop.rgb) + share * self._context

    def _embed(self, rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
        square = cv2.resize(rgb, (self.encoder.side,) * 2, interpolation=cv2.INTER_AREA)
        return self.encoder.embed_image(np.asarray(square, np.uint8)) @ self.projection.basis


def embedder_of(index: MeshIndex, photo: Photo) -> Embedder | None:
    """Return the embedder that suits the collection's stored views, if it has any."""
    if index.method == "silhouette":
        return None
    return Embedder(photo, encoder_of(index.recipe), projection_of(index.recipe))


def retrieve(
    index: MeshIndex, embedder: Embedder | None, crop: Crop, candidates: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
    """Return the candidates that were worth scoring for one object, and their scores."""
    models = candidates
    if embedder and len(models) > _SHORTLIST:
        scorer, allowed = AppearanceScorer(index, embedder.of_object(crop), "image"), None
        if len(models) < len(index):
            allowed = np.bincount(models, minlength=len(index)) > 0
        models = np.union1d(scorer.best(_SHORTLIST, allowed), scorer.unembedded(allowed))
    outline = Outline(crop.masks, (0, 0, 1, 1), confidence=1, is_drawing=False)
    errors = SilhouetteScorer(index, outline, models, decides=not embedder).errors(models)
    scores = _SALIENCE_WEIGHT * np.log(crop.salience) - _OUTLINE_WEIGHT * np.log(
        errors + _OUTLINE_NOISE
    )
    if embedder:
        views = index.columns.take("view_embeddings", models)
        similarities, is_embedded = embedder.similarity(crop, views), views[:, 0].any(axis=1)
        if is_embedded.any():  # A model that is not embedded yet is retrieved by its outline.
            usual = np.quantile(similarities[is_embedded], _UNEMBEDDED_QUANTILE)
            scores += np.where(is_embedded, similarities, usual)
    return models, scores
