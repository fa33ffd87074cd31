"""The searches that use a site's geometry: photos that show a spot, and a site's best photos."""

from collections.abc import Container
from functools import lru_cache

import numpy as np

from veduta_schemas.meshes import Box
from veduta_schemas.photos import Camera, Photo
from veduta_workers.photos.search.coverage import cover_site
from veduta_workers.photos.search.covisibility import Sighting, SiteVisibility
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.photos.sites.presentation import merit_of
from veduta_workers.storage.snapshots import Snapshot


class SiteViews:
    """Open it with `snapshot.opened(SiteViews)`. Sites and photos are named by id."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._catalogue = catalogue = snapshot.opened(Catalogue)
        self._visibility = lru_cache(8)(lambda site: SiteVisibility(catalogue.model(site)))
        self._posed = lru_cache(8)(self._read_posed)
        self._rated = lru_cache(8)(self._read_rated)

    def showing(self, site: str, photo: str, box: Box) -> dict[str, Sighting] | None:
        """Return the photos that see what is in this box, or None if no points lie there."""
        return self._sightings(site, self._visibility(site), *self._posed(site)[photo], box)

    def showing_new(
        self, site: str, grown: Reconstruction, camera: Camera, box: Box
    ) -> dict[str, Sighting] | None:
        """The same for a new photo, which is the last camera of the site's `grown` model."""
        return self._sightings(site, SiteVisibility(grown), camera, len(grown) - 1, box)

    def best(self, site: str, allowed: Container[str], count: int) -> list[str]:
        """Choose among the `allowed` originals. The first photos chosen are the best fewer."""
        photos = [(photo, row) for photo, row in self._rated(site) if photo.id in allowed]
        rows = np.array([row for _, row in photos], np.int64)
        merits = np.array([merit_of(photo) for photo, _ in photos])
        return [
            photos[at][0].id for at in cover_site(self._catalogue.model(site), rows, merits, count)
        ]

    def _sightings(
        self, site: str, visibility: SiteVisibility, camera: Camera, row: int, box: Box
    ) -> dict[str, Sighting] | None:
        if (spot := visibility.lift(camera, row, box)) is None:
            return None
        return {
            id: Sighting(seen.box, seen.clarity * merit_of(photo))
            for id, (photo, own_row) in self._posed(site).items()
            if (seen := visibility.sighting(spot, photo, own_row))
        }

    def _read_rated(self, site: str) -> list[tuple[Photo, int]]:
        """Return the originals, each with its quality, which format 1 did not store."""
        photos = [(photo, row) for photo, row in self._posed(site).values() if not photo.copy_of]
        if all(photo.quality is not None for photo, _ in photos):
            return photos
        from veduta_workers.photos.features.extraction import facts_of  # OpenCV is slow to load.

        state = self._catalogue.state
        keys = dict(zip(map(state.id_of, state.photos), state.keys, strict=True))
        return [
            (photo.model_copy(update={"quality": facts.quality}), row)
            for photo, row in photos
            for facts in [facts_of(self._snapshot.result(keys[photo.id]))]
        ]

    def _read_posed(self, site: str) -> dict[str, tuple[Photo, int]]:
        """Return each photo with the row of its camera in the model, which a copy shares."""
        catalogue, photos = self._catalogue, self._catalogue.site(site).photos
        rows = {
            catalogue.state.id_of(o): row for row, o in enumerate(catalogue.solved[site].cameras)
        }
        id_at = {photo.path: photo.id for photo in photos}
        posed: dict[str, tuple[Photo, int]] = {}
        for photo in sorted(photos, key=lambda photo: bool(photo.copy_of)):
            posed.setdefault(photo.id, (photo, rows[id_at[photo.copy_of or photo.path]]))
        return posed
