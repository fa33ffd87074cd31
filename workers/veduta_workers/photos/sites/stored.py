"""Photos, pairs and models as the bundles that the stages store."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from veduta_schemas.mapping import PhotoFacts, SolvedCamera
from veduta_workers.photos.sfm.reconstruction import Reconstruction, View
from veduta_workers.storage.bundle import Bundle

_NARROW = {"seen": np.int32, "xy": np.float32}


def view_of(photo: Bundle) -> View:
    """Copy what mapping needs, so that the descriptors can be freed."""
    facts = photo.record(PhotoFacts)
    xy, colours = photo["xy"].copy(), photo["colours"].copy()
    return View(photo["size"].copy(), xy, colours, facts.focal_px, facts.camera)


def arrays_of(models: Sequence[Reconstruction]) -> dict[str, np.ndarray]:
    """A stored model's photos are the `cameras` of its record, in order."""
    return {
        f"{part}.{name}": array.astype(_NARROW.get(name, array.dtype))
        for part, model in enumerate(models)
        for name, array in vars(model).items()
        if name != "photos"
    }


def model_of(sites: Bundle, part: int) -> Reconstruction:
    """Return one of a result's models, whose photos are numbered from 0."""
    arrays = {
        f.name: sites[f"{part}.{f.name}"] for f in fields(Reconstruction) if f.name != "photos"
    }
    arrays |= {"seen": arrays["seen"].astype(np.int64), "xy": arrays["xy"].astype(np.float64)}
    return Reconstruction(photos=np.arange(len(arrays["lenses"])), **arrays)


def cameras_in(model: Reconstruction) -> list[SolvedCamera]:
    columns = (model.rotations, model.centers, model.intrinsics, model.support())
    return [
        SolvedCamera(rotation=rotation, center=center, intrinsics=intrinsics, points=points)
        for rotation, center, intrinsics, points in zip(*(c.tolist() for c in columns), strict=True)
    ]
