"""One photo against a collection: retrieve pairs of object and model, screen them, verify a few."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import top_k
from veduta_workers.encoders.projection import load_projection
from veduta_workers.encoders.siglip import SIGLIP
from veduta_workers.geometry.surface import unpack_surface
from veduta_workers.meshes.identify import pose_search, verification
from veduta_workers.meshes.identify.crops import Crop
from veduta_workers.meshes.identify.edges import Floats
from veduta_workers.meshes.identify.photos import Photo
from veduta_workers.meshes.identify.rendering import Surface
from veduta_workers.meshes.identify.retrieval import Embedder, embedder_of, retrieve
from veduta_workers.meshes.identify.verification import Cues
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.proposals import Proposal
from veduta_workers.parallel import map_threads
from veduta_workers.rendering.shaded import on_white

_SCREENED, _VERIFIED, _USUAL_OBJECTS = 64, 16, 6
"""So many pairs go into each stage, or more in proportion if the photo has more objects."""
_SCREENING_WEIGHT = 0.8


class Models:
    """The surfaces of a collection's models, each fetched once for a query."""

    def __init__(self, index: MeshIndex) -> None:
        self.index = index
        self.surface = cache(self._surface)

    def _surface(self, model: int) -> Surface:
        triangles = unpack_surface(self.index.result(model).arrays)
        return Surface(*triangles, self.index.columns.row("contour_points", model))


@dataclass(frozen=True, eq=False)
class Match:
    """One model, fitted to one object."""

    model: int
    crop: Crop
    pose: Floats
    cues: Cues

    @property
    def log_odds(self) -> float:
        return verification.log_odds(self.cues)


class Analysis:
    """Keeps what it has measured, so that asking again with other candidates costs little."""

    def __init__(self, models: Models, photo: Photo, proposals: Sequence[Proposal]) -> None:
        self.models, self.photo = models, photo
        crops = map_threads(lambda proposal: Crop(photo, proposal), proposals)
        self.crops = [crop for crop in crops if crop.mask.any()]
        self._embedder = embedder_of(models.index, photo)
        self._features = cache(lambda crop: verification.patch_features(crop.cutout))
        self._screen = cache(lambda crop, model: pose_search.screen(crop, models.surface(model)))
        self.verify = cache(self._verify)

    def matches(self, candidates: NDArray[np.int64]) -> list[Match]:
        """Verify the pairs of an object and one of `candidates` that are likeliest."""
        if not self.crops:
            return []
        effort = max(len(self.crops) / _USUAL_OBJECTS, 1)
        pairs = self.likeliest(candidates, round(effort * _SCREENED))[: round(effort * _VERIFIED)]
        map_threads(self._features, {crop for crop, _ in pairs})
        return map_threads(lambda pair: self.verify(*pair), pairs)

    def match(self, model: int) -> Match:
        """Verify one model on the object that suits it best."""
        return self.verify(*self.likeliest(np.array([model]), 3)[0])

    def likeliest(self, candidates: NDArray[np.int64], count: int) -> list[tuple[Crop, int]]:
        """Return the `count` pairs that retrieval favours, reordered by a quick fit of each."""
        found = map_threads(lambda crop: self.retrieve(crop, candidates), self.crops)
        owners = np.repeat(np.arange(len(found)), [len(models) for models, _ in found])
        models, scores = map(np.concatenate, zip(*found, strict=True))
        best = top_k(scores, count)
        pairs = [(self.crops[owners[i]], int(models[i])) for i in best]
        fits = np.array(map_threads(lambda pair: self._screen(*pair), pairs))
        # A plain object fits every model fairly well, so take half of its usual fit away.
        usual = np.array([np.median(fits[owners[best] == owner]) for owner in owners[best]])
        order = top_k(scores[best] + _SCREENING_WEIGHT * (fits - usual / 2), count)
        return [pairs[i] for i in order]

    def retrieve(
        self, crop: Crop, candidates: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray]:
        return retrieve(self.models.index, self._embedder, crop, candidates)

    def at_pose(self, crop: Crop, model: int, pose: Floats) -> Match:
        surface = self.models.surface(model)
        view = on_white(surface.shaded(pose))
        embedding = self._embedding_cue(crop, model, view)
        cues = verification.measure(crop, self._features(crop), surface, pose, view, embedding)
        return Match(model, crop, pose, cues)

    def _verify(self, crop: Crop, model: int) -> Match:
        return self.at_pose(crop, model, pose_search.find_pose(crop, self.models.surface(model)))

    def _embedding_cue(self, crop: Crop, model: int, view: NDArray[np.uint8]) -> float:
        """The calibration holds for one encoder. Without its stored views, embed the rendering."""
        if self._embedder is self._calibrated and self.models.index.is_embedded(model):
            views = self.models.index.columns.row("view_embeddings", model)
        else:
            views = SIGLIP.embed_views([view]) @ self._calibrated.projection.basis
        return float(self._calibrated.similarity(crop, views))

    @cached_property
    def _calibrated(self) -> Embedder:
        """SigLIP's fitted projections give nearly the same cosines, so any of them will do."""
        recipe = self.models.index.recipe
        if self._embedder and recipe.encoder == SIGLIP.name and recipe.projection:
            return self._embedder
        return Embedder(self.photo, SIGLIP, load_projection(str(SIGLIP.projection)))
