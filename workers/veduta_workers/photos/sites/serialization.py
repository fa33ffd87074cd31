"""Conversion of photos and reconstructions to and from the bundles that the stages store."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from veduta_schemas.mapping import PhotoFacts, SolvedCamera, SolvedSites
from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.features.base import Features
from veduta_workers.photos.geodesy import earth_centred
from veduta_workers.photos.sfm.reconstruction import Pose, Reconstruction, View
from veduta_workers.storage.bundle import Bundle

_STORED_NAMES = {"observations": "seen", "intrinsics_ids": "lenses"}
"""The arrays that format 1 stores under another name."""
_STORED_TYPES = {"observations": np.int32, "xy": np.float32}


def read_view(photo: Bundle) -> View:
    """Copy what mapping needs, so that the descriptors can be freed."""
    facts = photo.record(PhotoFacts)
    xy, colours = photo["xy"].copy(), photo["colours"].copy()
    spherical = Features.from_arrays(photo.arrays).spherical
    return View(
        photo["size"].copy(),
        xy,
        colours,
        # Cameras differ on whether the tagged focal length includes a digital zoom.
        focal_px=None if facts.digital_zoom else facts.focal_px,
        camera=f"{facts.camera} at {facts.digital_zoom}x" if facts.digital_zoom else facts.camera,
        camera_model=CameraModel.EQUIRECTANGULAR if spherical else CameraModel.SIMPLE_RADIAL,
        geotag_m=earth_centred(facts.geotag) if facts.geotag else None,
        taken_s=facts.clock_s,
    )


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
    count, names = len(sites[_key(part, "centers")]), [f.name for f in fields(Reconstruction)]
    # Format 1 has no uncertainties, and all its cameras are SIMPLE_RADIAL.
    arrays: dict[str, Any] = {
        "photos": np.arange(count),
        "camera_models": np.zeros(count, np.int64),
        "uncertainties_deg": np.full(count, np.nan),
    }
    arrays |= {name: sites[_key(part, name)] for name in names if _key(part, name) in sites.arrays}
    arrays["observations"] = arrays["observations"].astype(np.int64)
    arrays["xy"] = arrays["xy"].astype(np.float64)
    return Reconstruction(**arrays)


def read_parts(sites: Bundle, number: Mapping[str, int]) -> Iterator[Reconstruction]:
    """Yield all of a result's models, with their photos numbered by origin."""
    for site in sites.record(SolvedSites).sites:
        photos = np.array([number[origin] for origin in site.cameras])
        yield replace(read_reconstruction(sites, site.part), photos=photos)


def solved_cameras(model: Reconstruction) -> list[SolvedCamera]:
    counts = model.observation_counts().tolist()
    return [solved_camera(model.pose(row, count)) for row, count in enumerate(counts)]


def solved_camera(pose: Pose) -> SolvedCamera:
    return SolvedCamera.model_validate(
        {
            "rotation": pose.rotation.tolist(),
            "center": pose.center.tolist(),
            "intrinsics": pose.intrinsics.tolist(),
            "camera_model": pose.camera_model.name,
            "uncertainty_deg": None if np.isnan(pose.uncertainty_deg) else pose.uncertainty_deg,
            "points": pose.points,
        }
    )


def _key(part: int, field: str) -> str:
    return f"{part}.{_STORED_NAMES.get(field, field)}"
