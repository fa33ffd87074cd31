"""A store with one site of thousands of cameras. The poses are made up; the layers are real."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from veduta import Veduta
from veduta.demo.scene import render_scene
from veduta.photos.job import PhotoJob
from veduta.pipeline.job import Item, Reduced
from veduta.pipeline.run import Run
from veduta.sources.request import Request
from veduta_schemas.photos import Constraints, Photo, Site
from veduta_schemas.record import ID_LENGTH
from veduta_workers.geometry.viewpoints import look_from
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


def crowded_site(folder: Path) -> Site:
    """Ingest the demo's square into `folder/store`, and fill it with visitors."""
    render_scene(folder / "photos", 36)
    photos = Veduta(folder / "store", "").photos()
    photos.ingest(folder / "photos")
    photos.update(_Crowding(rebuild=True), Request(scan=False))
    return photos.site()


class _Crowding(PhotoJob):
    """Each visitor has an id of their own, and so a picture that no other has cached."""

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        assert previous
        catalogue, rng = previous.opened(Catalogue), np.random.default_rng(0)
        site, state = catalogue.site(None), catalogue.state
        middle = np.mean([photo.center for photo in site.photos], axis=0)
        facts, keys, visitors = {}, [], []
        for number in range(CAMERAS):
            real = site.photos[number % len(site.photos)]
            digest = hashlib.sha256(b"%d" % number).hexdigest()[:32]
            facts[digest] = list(state.photos.values())[catalogue.lookup.find(real.id)]
            keys.append(state.keys[catalogue.lookup.find(real.id)])
            away = (real.center - middle) * rng.uniform(0.45, 1.15)
            away += rng.normal(0, 0.08 * site.viewing_distance, 3) * [1, 1, 0]
            own = {"id": digest[:ID_LENGTH], "path": f"square/{number:04}.jpg", "geotag": None}
            pose = {
                "center": (middle + away).tolist(),
                "rotation": look_from(away, [0, 0, 1]).tolist(),
            }
            visitors.append(Photo(**dict(real) | own | pose))
        crowded = present_site(catalogue.solved[site.id], visitors, Constraints())
        run.keep([*state.keys, catalogue.solved[site.id].key])
        changed = {
            SITES_SEGMENT: catalogue.sites.model_copy(update={"sites": [crowded]}),
            STATE_SEGMENT: state.model_copy(update={"photos": facts, "keys": keys}),
        }
        written = {name: run.write_segment(Bundle.of(record)) for name, record in changed.items()}
        signatures = previous.manifest.segments[GLOBAL_DESCRIPTORS_SEGMENT]
        return Reduced(written | {GLOBAL_DESCRIPTORS_SEGMENT: signatures}, Constraints())
