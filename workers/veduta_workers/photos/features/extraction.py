"""Feature extraction: from a photo's bytes to everything that is stored about it."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoFacts
from veduta_schemas.photos import Position
from veduta_workers.io.images import Tags, encode_jpeg, flatten, read_picture
from veduta_workers.io.images.sidecars import Sidecars, with_sidecars
from veduta_workers.photos.features.base import FeatureExtractor, Features, GlobalDescriptor
from veduta_workers.photos.features.quality import picture_quality
from veduta_workers.storage.bundle import Bundle

_THUMBNAIL_SIDE = 480
_MIN_SIDE = 160
_MAX_ASPECT = 2.5
_MIN_FEATURES = 50
_SPHERE_BUDGET = 4
"""A 360° photo shows as much as several ordinary ones, so it gets more pixels and keypoints."""


def describe_photo(
    data: bytes,
    limits: Limits,
    extractor: FeatureExtractor,
    descriptor: GlobalDescriptor,
    earlier: Bundle | None = None,
    sidecars: Sidecars | None = None,
) -> Bundle:
    """Return the features, global descriptor, thumbnail and `PhotoFacts` of an image file.

    If `earlier` is a result for the same pixels, only the tags are read anew.
    """
    picture = read_picture(data, limits, max_side=extractor.max_side)
    rgb, tags = flatten(picture), with_sidecars(picture.tags, sidecars or {})
    thumbnail, (width, height) = _thumbnail(rgb), picture.full_size
    spherical = tags.equirectangular or (abs(width - 2 * height) <= 2 and _wraps_around(rgb))
    if (
        earlier
        and pixel_fingerprint(earlier) == _fingerprint(picture.full_size, thumbnail)
        and (features := Features.from_arrays(earlier.arrays)).spherical == spherical
    ):
        global_descriptor = global_descriptor_of(earlier)
    else:
        if spherical:
            rgb = flatten(read_picture(data, limits, max_side=2 * extractor.max_side))
        features = extractor.extract(rgb, picture.full_size, _SPHERE_BUDGET if spherical else 1)
        features = replace(features, spherical=spherical)
        global_descriptor = descriptor.describe(rgb, features)
    scale = features.size[0] / picture.full_size[0]
    facts = PhotoFacts(
        size=picture.full_size,
        scale=scale,
        focal_px=tags.focal_px and tags.focal_px * scale,
        camera=tags.camera,
        **descriptive_facts(tags),
        digital_zoom=tags.digital_zoom,
        pitch_deg=tags.pitch_deg,
        unusable=_why_unusable(picture.full_size, rgb, features),
        quality=_quality(thumbnail, picture.full_size),
    )
    return Bundle.of(
        facts,
        signature=global_descriptor,
        thumbnail=thumbnail,
        **features.to_arrays(),
    )


def descriptive_facts(tags: Tags) -> dict[str, Any]:
    """Return the fields of a `Description`."""
    geotag = Position(**vars(tags.gps)) if tags.gps else None
    copied = ("taken", "credit", "caption", "keywords")
    return {"geotag": geotag} | {name: getattr(tags, name) for name in copied}


def facts_of(photo: Bundle) -> PhotoFacts:
    """Return the facts in a result of `describe_photo`, adding the quality that format 1 lacks."""
    facts = photo.record(PhotoFacts)
    if facts.quality is not None:
        return facts
    return facts.model_copy(update={"quality": _quality(photo["thumbnail"].tobytes(), facts.size)})


def with_facts(photo: Bundle, changes: Mapping[str, Any]) -> Bundle:
    facts = PhotoFacts.model_validate({**dict(photo.record(PhotoFacts)), **changes})
    return Bundle.of(facts, **photo.arrays)


def global_descriptor_of(photo: Bundle) -> np.ndarray:
    """Return the global descriptor in a result of `describe_photo`."""
    return photo["signature"]


def pixel_fingerprint(photo: Bundle) -> str:
    """Return a hash that an edit of the photo's tags leaves unchanged."""
    facts = photo.record(PhotoFacts)
    stream = facts.video.stream_digest if facts.video else ""
    return _fingerprint(facts.size, photo["thumbnail"].tobytes()) + stream


def _fingerprint(size: tuple[int, int], thumbnail: bytes) -> str:
    """An edit that changes no byte of the thumbnail is too slight to matter to the features."""
    return hashlib.sha256(b"%d %d " % size + thumbnail).hexdigest()


def _quality(thumbnail: bytes, size: tuple[int, int]) -> float:
    grey = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE)
    return picture_quality(np.asarray(grey, np.uint8), size)


def _why_unusable(size: tuple[int, int], rgb: np.ndarray, features: Features) -> str | None:
    if max(size) < _MIN_SIDE:
        return f"it is too small to place: {size[0]} by {size[1]} pixels"
    is_ring = size[0] > 1.95 * size[1] and not features.spherical and _wraps_around(rgb)
    if is_ring or max(size) > _MAX_ASPECT * min(size):
        return "it is a partial panorama or a strip, which no camera model describes"
    if len(features.xy) < _MIN_FEATURES:
        return "it is blank, or has too little detail to match"
    return None


def _wraps_around(rgb: np.ndarray) -> bool:
    """Whether the right edge continues into the left, as in an equirectangular panorama."""
    columns = rgb[:, :: rgb.shape[1] // 16].astype(float)
    seam = np.abs(rgb[:, 0].astype(float) - rgb[:, -1]).mean()
    has_detail = np.abs(np.diff(columns[:, 0], axis=0)).mean() > 0.2
    return bool(has_detail and seam < 0.35 * np.abs(np.diff(columns, axis=1)).mean())


def _thumbnail(rgb: np.ndarray) -> bytes:
    scale = min(_THUMBNAIL_SIDE / max(rgb.shape), 1)
    size = [max(round(side * scale), 1) for side in rgb.shape[1::-1]]
    return encode_jpeg(
        np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8), 80
    )
