"""Warnings about a correction that contradicts other evidence, or that cost photos their poses.

The user's word holds in any case, but a slip of the keyboard should not pass in silence.
"""

from collections.abc import Iterator

from veduta_schemas.photos import ListedCorrection, Site, Sites
from veduta_workers.photos.geodesy import distance_m

_GPS_ERROR_M = 15.0
"""How far a pin or a phone's geotag may lie from the truth without being a mistake."""
_MAX_SCALE_RATIO = 1.5


def conflicts(before: Sites, after: Sites, new: ListedCorrection) -> list[str]:
    """Compare the sites before and after the run that followed a new correction."""
    if not new.applied:
        return list(_overruled(after, new))
    found = list(_lost_poses(before, after, new))
    for site in after.sites:
        if site.id == new.site and new.kind in ("pin", "distance"):
            earlier = next((one for one in before.sites if one.id == site.id), site)
            found += [*_moved(earlier, site), *_missed_pins(site, after)]
    return [f"{text}; `veduta corrections --undo {new.id}` takes this back" for text in found]


def _overruled(sites: Sites, new: ListedCorrection) -> Iterator[str]:
    homes = {site.id for site in sites.sites if {p.id for p in site.photos} & set(new.photos)}
    if new.kind == "pin" and (
        ids := [c.id for c in sites.corrections if c.kind == "pin" and c.site in homes]
    ):
        yield f"this pin has no effect until the site's pins {', '.join(ids)} are undone"
    else:
        yield "this correction is recorded, but has no effect on the sites as they are"


def _lost_poses(before: Sites, after: Sites, new: ListedCorrection) -> Iterator[str]:
    had, have = ({p.id for site in s.sites for p in site.photos} for s in (before, after))
    if lost := had - have:
        named = {*new.photos, *new.others}
        splits = (c for c in before.corrections if c.kind == "split" and new.kind == "merge")
        split = next((c for c in splits if named & {*c.photos} and named & {*c.others}), None)
        cause = f", because the split {split.id} still holds" if split else ""
        yield f"{len(lost):,} of the photos lost their poses{cause}"


def _moved(before: Site, after: Site) -> Iterator[str]:
    if before.metres_per_unit and after.metres_per_unit:
        ratio = after.metres_per_unit / before.metres_per_unit
        if max(ratio, 1 / ratio) > _MAX_SCALE_RATIO:
            yield f"the site is now {ratio:.2g} times the size that it had"
    if before.position and after.position and not before.pinned:
        metres = distance_m(before.position, after.position)
        if metres > 3 * _GPS_ERROR_M:
            yield f"the site is now {metres:,.0f} m from where its geotags put it"


def _missed_pins(site: Site, sites: Sites) -> Iterator[str]:
    positions = {photo.id: photo.position for photo in site.photos}
    misses = [
        distance_m(pin.position, fitted)
        for pin in sites.corrections
        if pin.site == site.id and pin.position and len(pin.photos) == 1
        if (fitted := positions.get(pin.photos[0]))
    ]
    if max(misses, default=0) > _GPS_ERROR_M:
        yield f"the pins and distances disagree, and a photo lies {max(misses):,.0f} m from its pin"
