"""Where a new photo was taken."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoFacts, SolvedCamera
from veduta_schemas.photos import Camera, Located, Site
from veduta_workers.photos.features.description import describe_photo
from veduta_workers.photos.features.sift import Features
from veduta_workers.photos.features.vlad import SignatureIndex
from veduta_workers.photos.georeference.geotags import position_of
from veduta_workers.photos.matching.verification import screen_pair, verify_pair
from veduta_workers.photos.sfm.absolute_pose import resect_from
from veduta_workers.photos.sfm.reconstruction import Pose, View
from veduta_workers.photos.sites.catalogue import SIGNATURES_SEGMENT, Catalogue
from veduta_workers.photos.sites.presentation import full_size_camera, points_of
from veduta_workers.photos.sites.stored import view_of
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

_SCREENED = 32
_MATCHED = 5
_MIN_VOTES = 7


def locate(snapshot: Snapshot, image: bytes, limits: Limits) -> Located:
    """Find the site, pose and cluster of a photo. Raises `InputError` if it cannot be read."""
    photo = describe_photo(image, limits)
    facts = photo.record(PhotoFacts)
    found = None if facts.unusable else snapshot.opened(_Locator).pose_of(photo)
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


class _Locator:
    """Keeps the signatures, and the photos and models that recent queries needed."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._catalogue = catalogue = snapshot.opened(Catalogue)
        self._index = SignatureIndex(snapshot.segment(SIGNATURES_SEGMENT)["signatures"])
        self._photo = lru_cache(128)(snapshot.result)
        row_of = {digest: row for row, digest in enumerate(catalogue.state.photos)}
        self._places = {
            row_of[digest]: (site.id, camera)
            for site in catalogue.state.sites
            for camera, digest in enumerate(site.cameras)
            if digest in row_of and digest not in catalogue.state.excluded_photos
        }

    def pose_of(self, photo: Bundle) -> tuple[Site, Pose] | None:
        view, best = view_of(photo), None
        for site_id, (views, matches) in self._neighbours(photo).items():
            found = resect_from(self._catalogue.model(site_id), view, views, matches)
            if found and (best is None or found[0].points > best[1].points):
                best = self._catalogue.site(site_id), found[0]
        return best

    def _neighbours(
        self, photo: Bundle
    ) -> dict[str, tuple[dict[int, View], dict[int, np.ndarray]]]:
        """Return, by site and camera row, the photos that match this one and their matches."""
        features, rows = Features.among(photo.arrays), np.array(list(self._places), int)
        similar = self._index.similarities(photo["signature"][None])[0, rows]
        keys = self._catalogue.state.keys
        near = {row: self._photo(keys[row]) for row in rows[np.argsort(-similar)[:_SCREENED]]}
        votes = {row: screen_pair(features, Features.among(near[row].arrays)) for row in near}
        found: dict[str, tuple[dict[int, View], dict[int, np.ndarray]]] = defaultdict(
            lambda: ({}, {})
        )
        for row in sorted(votes, key=lambda row: -votes[row])[:_MATCHED]:
            if votes[row] >= _MIN_VOTES:
                site_id, camera = self._places[row]
                views, matches = found[site_id]
                views[camera] = view_of(near[row])
                matches[camera] = verify_pair(features, Features.among(near[row].arrays)).matches
        return found
