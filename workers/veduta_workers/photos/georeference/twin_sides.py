"""Identical sides of a building, which only their geotags can tell apart."""

from collections.abc import Mapping

import numpy as np

from veduta_schemas.mapping import PhotoFacts
from veduta_workers.photos.geodesy import distance_m
from veduta_workers.photos.georeference.frames import upright
from veduta_workers.photos.georeference.geotags import fit_geotags, is_wrong, position_of
from veduta_workers.photos.georeference.vertical import estimate_vertical
from veduta_workers.photos.sfm.reconstruction import Matches, Reconstruction

_MIN_ROTATION_DEG = 45
"""A receiver's error or another map datum shifts a group of tags, but does not rotate it."""
_MAX_SCALE_RATIO = 1.5


def twin_side(model: Reconstruction, facts: Mapping[int, PhotoFacts], matches: Matches) -> set[int]:
    """Return the photos that were folded onto the others, if their geotags show it.

    Their tags are then all far off, yet fit their cameras once the site is rotated. An untagged
    photo goes with the tagged one that it matches best.
    """
    photos = model.photos.tolist()
    tags = [facts[photo].geotag for photo in photos]
    if sum(map(bool, tags)) < 6:
        return set()
    up = estimate_vertical(model, [facts[photo] for photo in photos]).up
    centers = upright(model, up)(model.centers)
    if not (fit := fit_geotags(centers, tags)):
        return set()
    far = [
        tag if tag and is_wrong(fit, distance_m(position_of(fit, at), tag)) else None
        for at, tag in zip(centers, tags, strict=True)
    ]
    other = fit_geotags(centers, far)
    if (
        not other
        or abs((other.turn_deg - fit.turn_deg + 180) % 360 - 180) < _MIN_ROTATION_DEG
        or abs(np.log(other.metres_per_unit / fit.metres_per_unit)) > np.log(_MAX_SCALE_RATIO)
    ):
        return set()
    side = {photo: bool(off) for photo, tag, off in zip(photos, tags, far, strict=True) if tag}
    for a, b in sorted(matches, key=lambda pair: -len(matches[pair])):
        if (a in side) != (b in side):
            side[a] = side[b] = side.get(a, False) or side.get(b, False)
    return {photo for photo, folded in side.items() if folded}
