"""Conversion of photos and reconstructions to and from the bundles that the stages store."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from veduta_schemas.mapping import PhotoFacts, SolvedCamera
from veduta_workers.photos.sfm.reconstruction import Reconstruction, View
from veduta_workers.storage.bundle import Bundle

_STORED_NAMES = {"observations": "seen", "intrinsics_ids": "lenses"}
"""The arrays that format 1 stores under another name."""
_STORED_TYPES = {"observations": np.int32, "xy": np.float32}


def read_view(photo: Bundle) -> View:
    """Copy what mapping needs, so that the descriptors can be freed."""
    facts = photo.record(PhotoFacts)
    xy, colours = photo["xy"].copy(), photo["colours"].copy()
    return View(photo["size"].copy(), xy, colours, facts.focal_px, facts.camera)


def reconstruction_arrays(models: Sequence[Reconstruction]) -> dict[str, np.ndarray]:
    """A stored model's photos are the `cameras` of its record, in order."""
    return {
        _key(part, name): array.astype(_STORED_TYPES.get(name, array.dtype))
        for part, model in enumerate(models)
        for name, array in vars(model).items()
        if name != "photos"
    }


def read_reconstruction(sites: Bundle, part: int) -> Reconstruction:
    """Return one of a result's models, whose photos are numbered from 0."""
    arrays = {
        f.name: sites[_key(part, f.name)] for f in fields(Reconstruction) if f.name != "photos"
    }
    arrays |= {
        "observations": arrays["observations"].astype(np.int64),
        "xy": arrays["xy"].astype(np.float64),
    }
    return Reconstruction(photos=np.arange(len(arrays["centers"])), **arrays)


def solved_cameras(model: Reconstruction) -> list[SolvedCamera]:
    columns = (model.rotations, model.centers, model.intrinsics, model.observation_counts())
    return [
        SolvedCamera(rotation=rotation, center=center, intrinsics=intrinsics, points=points)
        for rotation, center, intrinsics, points in zip(*(c.tolist() for c in columns), strict=True)
    ]


def _key(part: int, field: str) -> str:
    return f"{part}.{_STORED_NAMES.get(field, field)}"
