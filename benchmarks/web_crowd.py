"""Stores with thousands of photos. Poses, dates and places are made up; the layers are real."""

import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from veduta import Veduta
from veduta.demo.scene import render_scene
from veduta.photos import PhotoCollection
from veduta.photos.job import PhotoJob
from veduta.pipeline.job import Item, Reduced
from veduta.pipeline.run import Run
from veduta.sources.request import Request
from veduta_schemas.photos import Constraints, Photo, Position, Site, Sites, Unplaced
from veduta_schemas.record import ID_LENGTH
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.photos.search.table import TABLE_SEGMENT, pack_table
from veduta_workers.photos.sites.catalogue import (
    GLOBAL_DESCRIPTORS_SEGMENT,
    SITES_SEGMENT,
    STATE_SEGMENT,
    Catalogue,
)
from veduta_workers.photos.sites.presentation import present_site
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

CAMERAS = 5000
_DAYS = 15 * 365
_REASON = "too few of its features match those of any other photo"


def crowded_site(folder: Path) -> Site:
    """Ingest the demo's square into `folder/store`, and fill it with visitors."""
    render_scene(folder / "photos", 36)
    photos = Veduta(folder / "store", "").photos()
    photos.ingest(folder / "photos")
    fill(photos, [CAMERAS])
    return photos.site()


def fill(photos: PhotoCollection, sizes: Sequence[int], unplaced: int = 0) -> None:
    """Replace a collection's one site by sites of these sizes, all over the world and the years."""
    photos.update(_Crowding(sizes, unplaced), Request(scan=False))


class _Crowding(PhotoJob):
    """Each visitor has an id of their own, and so a picture that no other has cached."""

    def __init__(self, sizes: Sequence[int], unplaced: int) -> None:
        super().__init__(rebuild=True)
        self._sizes, self._unplaced = sizes, unplaced

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        assert previous
        catalogue, rng = previous.opened(Catalogue), np.random.default_rng(0)
        site, state = catalogue.site(None), catalogue.state
        middle = np.mean([photo.center for photo in site.photos], axis=0)
        rows = {photo.id: catalogue.lookup.find(photo.id) for photo in site.photos}
        real_facts, facts, keys = list(state.photos.values()), {}, list[str]()

        def visitor(folder: str, day: float) -> Photo:
            number = len(keys)
            real, digest = site.photos[number % len(site.photos)], _digest(f"{number}")
            facts[digest] = real_facts[rows[real.id]]
            keys.append(state.keys[rows[real.id]])
            away = (real.center - middle) * rng.uniform(0.45, 1.15)
            away += rng.normal(0, 0.08 * site.viewing_distance, 3) * [1, 1, 0]
            own = {
                "id": digest[:ID_LENGTH],
                "path": f"{folder}/{number:05}.jpg",
                "geotag": None,
                "wrong_geotag": False,
                "taken": datetime(2010, 1, 1) + timedelta(days=day + rng.random()),
                "center": (middle + away).tolist(),
                "rotation": look_from(away, [0, 0, 1]).tolist(),
            }
            return Photo(**dict(real) | own)

        solved, sites = [], []
        for number, size in enumerate(self._sizes):
            own_id, day = _digest(f"site {number}")[: len(site.id)], rng.uniform(0, _DAYS)
            solved.append(catalogue.solved[site.id].model_copy(update={"id": own_id}))
            visitors = [visitor(f"square {number}", day) for _ in range(size)]
            place = Position(latitude=rng.uniform(-50, 65), longitude=rng.uniform(-170, 170))
            made = present_site(solved[-1], visitors, Constraints())
            sites.append(made.model_copy(update={"position": place}))
        strays = (visitor("strays", rng.uniform(0, _DAYS)) for _ in range(self._unplaced))
        unplaced = [Unplaced(id=p.id, path=p.path, taken=p.taken, reason=_REASON) for p in strays]
        run.keep([*state.keys, catalogue.solved[site.id].key])
        listed = Sites(sites=sites, unplaced=unplaced)
        state = state.model_copy(update={"photos": facts, "keys": keys, "sites": solved})
        bundles = {
            SITES_SEGMENT: Bundle.of(listed),
            STATE_SEGMENT: Bundle.of(state),
            TABLE_SEGMENT: pack_table(listed, state, run.sources),
        }
        signatures = previous.manifest.segments[GLOBAL_DESCRIPTORS_SEGMENT]
        written = run.write_segments(bundles, None) | {GLOBAL_DESCRIPTORS_SEGMENT: signatures}
        return Reduced(written, Constraints())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
