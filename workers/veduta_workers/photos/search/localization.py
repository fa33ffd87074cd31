"""Visual localization: retrieve and match the posed photos, then register the query."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import numpy as np

from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoFacts, PhotoRecipe
from veduta_schemas.photos import Located, Site
from veduta_workers.photos import methods
from veduta_workers.photos.features.base import Features
from veduta_workers.photos.features.extraction import global_descriptor_of
from veduta_workers.photos.georeference.geotags import position_of
from veduta_workers.photos.matching.base import Matcher
from veduta_workers.photos.matching.match_graph import Edge, Graph, read_graph, restrict
from veduta_workers.photos.matching.pair_selection import RETRIEVED, extend_match_graph
from veduta_workers.photos.matching.retrieval import RetrievalIndex, tag_coordinates
from veduta_workers.photos.matching.verification import verify_pair
from veduta_workers.photos.sfm.image_registration import register_images
from veduta_workers.photos.sfm.reconstruction import Pose, Reconstruction
from veduta_workers.photos.sites.catalogue import (
    GLOBAL_DESCRIPTORS_SEGMENT,
    STATE_SEGMENT,
    Catalogue,
)
from veduta_workers.photos.sites.membership import best_member
from veduta_workers.photos.sites.presentation import full_size_camera, points_of
from veduta_workers.photos.sites.serialization import read_view, solved_camera
from veduta_workers.photos.stages import FEATURES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

_NO_SITE = "too few of its features match those of any site"
_NO_POSE = "it shows this site, but too few points agree on one pose"


def locate(snapshot: Snapshot, image: bytes, limits: Limits) -> Located:
    """Find the site, pose and cluster of a photo. Raises `InputError` if it cannot be read."""
    return register(snapshot, image, limits)[0]


def register(
    snapshot: Snapshot, image: bytes, limits: Limits
) -> tuple[Located, Reconstruction | None]:
    """Locate a photo, and also return its site's model with the photo as the last camera."""
    FEATURES.require_comparable(snapshot.manifest)
    localizer = snapshot.opened(_Localizer)
    photo = methods.extract(localizer.recipe, image, limits)
    facts = photo.record(PhotoFacts)
    nowhere = Located(snapshot=snapshot.manifest.id, found=False, reason=facts.unusable or _NO_SITE)
    if facts.unusable:
        return nowhere, None
    matches = localizer.matches(photo)
    if found := localizer.pose_of(photo, matches):
        site, pose, grown = found
        camera = full_size_camera(solved_camera(pose), facts)
        if fit := site.georeference:
            camera = camera.model_copy(update={"position": position_of(fit, pose.center)})
        points = points_of([camera, *site.photos], site.viewing_distance)
        nearest = site.photos[np.linalg.norm(points[1:] - points[0], axis=1).argmin()].path
        answer = {"found": True, "reason": None, "camera": camera}
        return nowhere.model_copy(update=_place(site, nearest) | answer), grown
    if shown := localizer.site_shown(matches):
        return nowhere.model_copy(update=_place(*shown) | {"reason": _NO_POSE}), None
    return nowhere, None


def _place(site: Site, nearest: str) -> dict[str, object]:
    """Return the fields of `Located` that follow from the nearest posed photo."""
    clusters = [
        next(index for index, cluster in enumerate(layer) if nearest in cluster.photos)
        for layer in site.layers
    ]
    return {
        "site": site.id,
        "site_name": site.name,
        "nearest": nearest,
        "clusters": clusters,
        "cluster": site.layers[-2][clusters[-2]],
    }


class _Localizer:
    """Keeps the retrieval index, and the photos that recent queries needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._catalogue = catalogue = snapshot.opened(Catalogue)
        self.recipe = PhotoRecipe.model_validate(snapshot.manifest.recipe)
        self._index = RetrievalIndex(snapshot.segment(GLOBAL_DESCRIPTORS_SEGMENT)["signatures"])
        self._tags = tag_coordinates(list(catalogue.state.photos.values()))
        self._photo = lru_cache(128)(lambda row: snapshot.result(catalogue.state.keys[row]))
        row_of = {digest: row for row, digest in enumerate(catalogue.state.photos)}
        self._cameras = {
            row_of[digest]: (site.id, camera)
            for site in catalogue.state.sites
            for camera, digest in enumerate(site.cameras)
            if digest in row_of and digest not in catalogue.state.excluded_photos
        }
        by_id = {catalogue.state.id_of(origin): row for origin, row in row_of.items()}
        sites = catalogue.sites
        self._members = {
            by_id[photo.id]: (site.id, photo.path)
            for site in sites.sites
            for photo in site.photos
            if by_id[photo.id] in self._cameras
        }
        """By row: a photo's site, and the path of the posed photo that stands for it."""
        for photo in sites.unplaced:
            if photo.site and photo.nearest:
                self._members[by_id[photo.id]] = photo.site, photo.nearest
        self._pairs: dict[int, Graph] = defaultdict(dict)
        graph = read_graph(snapshot.segment(STATE_SEGMENT), range(len(row_of)))
        for pair, summary in restrict(graph, self._members).items():
            self._pairs[pair[0]][pair] = self._pairs[pair[1]][pair] = summary

    def pose_of(
        self, photo: Bundle, matches: Mapping[int, np.ndarray]
    ) -> tuple[Site, Pose, Reconstruction] | None:
        by_site: dict[str, dict[int, int]] = defaultdict(dict)
        view, best = read_view(photo), None
        for row in matches:
            if row in self._cameras and len(matches[row]):
                site_id, camera = self._cameras[row]
                by_site[site_id][camera] = row
        for site_id, rows in by_site.items():
            views = {camera: read_view(self._photo(row)) for camera, row in rows.items()}
            model = self._catalogue.model(site_id)
            query = len(model)
            pairs = {(camera, query): matches[row][:, ::-1] for camera, row in rows.items()}
            grown = register_images(model, views | {query: view}, pairs)
            if len(grown) > query:
                pose = grown.pose(query, int(grown.observation_counts()[query]))
                if best is None or pose.points > best[1].points:
                    best = self._catalogue.site(site_id), pose, grown
        return best

    def site_shown(self, matches: Mapping[int, np.ndarray]) -> tuple[Site, str] | None:
        """Return the site that the photo shows, and the path of its nearest posed photo."""
        counts = {row: len(rows) for row, rows in matches.items()}
        row = best_member(counts, {row: site for row, (site, _) in self._members.items()})
        if row is None:
            return None
        site_id, nearest = self._members[row]
        return self._catalogue.site(site_id), nearest

    def matches(self, photo: Bundle) -> dict[int, np.ndarray]:
        """Select and match pairs as ingestion does, with the query as the last photo."""
        if not (members := list(self._members)):
            return {}
        query = len(self._tags[0])
        (similar,) = self._index.top_k(global_descriptor_of(photo)[None], members, RETRIEVED)
        own_tags = tag_coordinates([photo.record(PhotoFacts)])
        tags = [np.vstack(both) for both in zip(self._tags, own_tags, strict=True)]
        matching = _InProcess(methods.matcher(self.recipe), photo, self._photo)
        nearby = {pair: summary for row in similar for pair, summary in self._pairs[row].items()}
        extend_match_graph(nearby, {query: similar}, tags, members, matching)
        return matching.matches


class _InProcess:
    """A `PairMatching` for one query photo, which keeps the matches that it finds."""

    def __init__(self, matcher: Matcher, query: Bundle, photo: Callable[[int], Bundle]) -> None:
        self._matcher, self._photo = matcher, photo
        self._query = Features.from_arrays(query.arrays)
        self.matches: dict[int, np.ndarray] = {}
        """By photo: rows of a feature of the query and one of the photo."""

    def score(self, candidates: Mapping[int, list[int]]) -> Iterator[tuple[int, int, int]]:
        for query, rows in candidates.items():
            for row in rows:
                yield query, row, self._matcher.preemptive_score(self._query, self._features(row))

    def match(self, pairs: set[Edge]) -> Graph:
        graph = {}
        for row, query in sorted(pairs):
            other = self._features(row)
            pair = verify_pair(self._query, other, self._matcher.match(self._query, other))
            graph[row, query], self.matches[row] = pair.summary(), pair.matches
        return graph

    def _features(self, row: int) -> Features:
        return Features.from_arrays(self._photo(row).arrays)
