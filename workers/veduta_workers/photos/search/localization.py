"""Visual localization: retrieve and match the posed photos, then estimate an absolute pose."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import numpy as np

from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoFacts, PhotoRecipe, SolvedCamera
from veduta_schemas.photos import Camera, Located, Site
from veduta_workers.photos import methods
from veduta_workers.photos.features.base import Features
from veduta_workers.photos.features.extraction import global_descriptor_of
from veduta_workers.photos.georeference.geotags import position_of
from veduta_workers.photos.matching.base import Matcher
from veduta_workers.photos.matching.match_graph import Edge, Graph
from veduta_workers.photos.matching.pair_selection import RETRIEVED, extend_match_graph
from veduta_workers.photos.matching.retrieval import RetrievalIndex, tag_coordinates
from veduta_workers.photos.matching.verification import verify_pair
from veduta_workers.photos.sfm.absolute_pose import estimate_absolute_pose
from veduta_workers.photos.sfm.reconstruction import Pose
from veduta_workers.photos.sites.catalogue import SIGNATURES_SEGMENT, Catalogue
from veduta_workers.photos.sites.presentation import full_size_camera, points_of
from veduta_workers.photos.sites.serialization import read_view
from veduta_workers.photos.stages import FEATURES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot


def locate(snapshot: Snapshot, image: bytes, limits: Limits) -> Located:
    """Find the site, pose and cluster of a photo. Raises `InputError` if it cannot be read."""
    FEATURES.require_comparable(snapshot.manifest)
    localizer = snapshot.opened(_Localizer)
    photo = methods.extract(localizer.recipe, image, limits)
    facts = photo.record(PhotoFacts)
    found = None if facts.unusable else localizer.pose_of(photo)
    if not found:
        reason = facts.unusable or "too few of its features match those of any site"
        return Located(snapshot=snapshot.manifest.id, found=False, reason=reason)
    site, pose = found
    solved = SolvedCamera.model_validate({k: np.asarray(v).tolist() for k, v in vars(pose).items()})
    camera = full_size_camera(solved, facts)
    if site.georeference:
        camera = camera.model_copy(update={"position": position_of(site.georeference, pose.center)})
    return _answer(snapshot.manifest.id, site, camera)


def _answer(snapshot_id: str, site: Site, camera: Camera) -> Located:
    points = points_of([camera, *site.photos], site.viewing_distance)
    nearest = site.photos[np.linalg.norm(points[1:] - points[0], axis=1).argmin()].path
    clusters = [
        next(index for index, cluster in enumerate(layer) if nearest in cluster.photos)
        for layer in site.layers
    ]
    return Located(
        snapshot=snapshot_id,
        found=True,
        site=site.id,
        site_name=site.name,
        camera=camera,
        nearest=nearest,
        clusters=clusters,
        cluster=site.layers[-2][clusters[-2]],
    )


class _Localizer:
    """Keeps the retrieval index, and the photos that recent queries needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._catalogue = catalogue = snapshot.opened(Catalogue)
        self.recipe = PhotoRecipe.model_validate(snapshot.manifest.recipe)
        self._index = RetrievalIndex(snapshot.segment(SIGNATURES_SEGMENT)["signatures"])
        self._tags = tag_coordinates(list(catalogue.state.photos.values()))
        self._photo = lru_cache(128)(lambda row: snapshot.result(catalogue.state.keys[row]))
        row_of = {digest: row for row, digest in enumerate(catalogue.state.photos)}
        self._cameras = {
            row_of[digest]: (site.id, camera)
            for site in catalogue.state.sites
            for camera, digest in enumerate(site.cameras)
            if digest in row_of and digest not in catalogue.state.excluded_photos
        }

    def pose_of(self, photo: Bundle) -> tuple[Site, Pose] | None:
        by_site: dict[str, dict[int, int]] = defaultdict(dict)
        matches, view, best = self._matches(photo), read_view(photo), None
        for row in matches:
            site_id, camera = self._cameras[row]
            by_site[site_id][camera] = row
        for site_id, rows in by_site.items():
            views = {camera: read_view(self._photo(row)) for camera, row in rows.items()}
            theirs = {camera: matches[row] for camera, row in rows.items()}
            found = estimate_absolute_pose(self._catalogue.model(site_id), view, views, theirs)
            if found and (best is None or found[0].points > best[1].points):
                best = self._catalogue.site(site_id), found[0]
        return best

    def _matches(self, photo: Bundle) -> dict[int, np.ndarray]:
        """Select and match pairs as ingestion does, with the query as the last photo."""
        if not (posed := list(self._cameras)):
            return {}
        query = len(self._tags[0])
        (similar,) = self._index.top_k(global_descriptor_of(photo)[None], posed, RETRIEVED)
        own_tags = tag_coordinates([photo.record(PhotoFacts)])
        tags = [np.vstack(both) for both in zip(self._tags, own_tags, strict=True)]
        matching = _InProcess(methods.matcher(self.recipe), photo, self._photo)
        extend_match_graph({}, {query: similar}, tags, posed, matching, expansion_rounds=0)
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
