"""A folder's features and verified matches, cached so that mapping can be measured alone."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.pose_scores import Pose
from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoFacts, PhotoRecipe
from veduta_workers.io.suffixes import IMAGE_SUFFIXES
from veduta_workers.photos import methods
from veduta_workers.photos.features.base import Features
from veduta_workers.photos.features.extraction import global_descriptor_of
from veduta_workers.photos.matching.doppelgangers import prune_doppelganger_pairs
from veduta_workers.photos.matching.match_graph import Edge, Graph, find_copies, restrict
from veduta_workers.photos.matching.pair_selection import RETRIEVED, extend_match_graph
from veduta_workers.photos.matching.retrieval import RetrievalIndex, tag_coordinates
from veduta_workers.photos.matching.verification import VerifiedPair, verify_pair
from veduta_workers.photos.sfm.mapping import reconstruct
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.serialization import read_view
from veduta_workers.storage.bundle import Bundle

_RECIPE = PhotoRecipe()


@dataclass
class Matched:
    """Photos are numbered in the order of their names."""

    names: list[str]
    photos: list[Bundle]
    pairs: dict[Edge, VerifiedPair] = field(default_factory=dict)

    def score(self, candidates: Mapping[int, list[int]]) -> Iterator[tuple[int, int, int]]:
        score = methods.matcher(_RECIPE).preemptive_score
        for a, others in candidates.items():
            yield from ((a, b, score(self._features(a), self._features(b))) for b in others)

    def match(self, pairs: set[Edge]) -> Graph:
        for a, b in pairs:
            both = self._features(a), self._features(b)
            self.pairs[a, b] = verify_pair(*both, methods.matcher(_RECIPE).match(*both))
        return {pair: self.pairs[pair].summary() for pair in pairs}

    def reconstruct(self) -> list[Reconstruction]:
        everyone = range(len(self.names))
        graph = restrict({e: pair.summary() for e, pair in self.pairs.items()}, everyone)
        active = set(everyone) - find_copies(graph, dict.fromkeys(everyone, ())).keys()
        counts = {e: summary.matches for e, summary in restrict(graph, active).items()}
        kept = prune_doppelganger_pairs(counts, len(everyone))
        views = {photo: read_view(self.photos[photo]) for photo in sorted(active)}
        stationary = {e for e in kept if not self.pairs[e].has_baseline}
        return reconstruct(views, {e: self.pairs[e].matches for e in kept}, stationary)

    def poses(self, model: Reconstruction) -> dict[str, Pose]:
        cameras = zip(model.photos, model.rotations, model.centers, strict=True)
        return {self.names[photo]: (rotation, center) for photo, rotation, center in cameras}

    def _features(self, photo: int) -> Features:
        return Features.from_arrays(self.photos[photo].arrays)


def matched(folder: Path, cache: Path) -> Matched:
    """Extract and match the photos in `folder`, unless `cache` holds the result."""
    if cache.exists():
        return pickle.loads(cache.read_bytes())
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    photos = [methods.extract(_RECIPE, path.read_bytes(), Limits()) for path in files]
    found, facts = (
        Matched([path.name for path in files], photos),
        [p.record(PhotoFacts) for p in photos],
    )
    usable = [photo for photo, known in enumerate(facts) if not known.unusable]
    descriptors = np.array([global_descriptor_of(photo) for photo in photos])
    similar = RetrievalIndex(descriptors).top_k(descriptors[usable], usable, RETRIEVED)
    retrieved = dict(zip(usable, similar, strict=True))
    extend_match_graph({}, retrieved, tag_coordinates(facts), usable, found)
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_bytes(pickle.dumps(found))
    return found
