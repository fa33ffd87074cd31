"""Turning what a user asks for into a `Correction`, or refusing it with the reason."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from veduta.sources.listing import as_indexed
from veduta.sources.request import PathLike
from veduta_schemas.errors import UsageError
from veduta_schemas.photos import Correction, Photo, Position, Site, Sites
from veduta_schemas.record import checked
from veduta_workers.photos.sites.catalogue import Catalogue
from veduta_workers.storage.keys import digest_of

_ID_LENGTH = 8
_MIN_DISTANCE = 0.02
"""In viewing distances. Nearer cameras would give a scale that is mostly noise."""
_MAX_HEADING_SINE = math.sin(math.radians(80))


def split(catalogue: Catalogue, names: Sequence[PathLike]) -> Correction:
    ids = _photo_ids(catalogue, names)
    for one in catalogue.sites.corrections:
        if one.kind == "attach" and ids.intersection(one.photos):
            raise UsageError(
                "one of these photos is attached to its site; "
                f"undo that first, with `veduta corrections --undo {one.id}`"
            )
    sites = [site for site in catalogue.sites.sites if ids & _members(site)]
    if len(sites) != 1:
        raise UsageError(
            f"these photos are posed in {len(sites)} sites; name photos of one. "
            "A merged site is split by undoing the merge, which `veduta corrections` lists"
        )
    (site,) = sites
    named = {photo.copy_of or photo.path for photo in site.photos if photo.id in ids}
    others = {photo.id for photo in site.photos if photo.path not in named} & _originals(site)
    if not others - ids:
        raise UsageError("those are all of the site's photos; name only the ones to split off")
    return _correction("split", ids, others - ids)


def merge(first: Site, second: Site) -> Correction:
    if first.id == second.id:
        raise UsageError(f"both names are of site {first.name or first.id}")
    return _correction("merge", _originals(first), _originals(second))


def attach(catalogue: Catalogue, names: Sequence[PathLike], site: Site) -> Correction:
    ids = _photo_ids(catalogue, names)
    for one in catalogue.sites.exclusions:
        if len(one.ids) == 1 and one.ids[0] in ids:
            raise UsageError(f"{one.paths[0]} is excluded; `veduta exclude --undo` lets it in")
    if not _originals(site) - ids:
        raise UsageError("those are all of the site's photos already")
    return _correction("attach", ids, _originals(site) - ids)


def pin(
    catalogue: Catalogue,
    site: str | None,
    position: Position,
    photo: PathLike | None,
    heading_deg: float | None,
) -> Correction:
    if photo is None:
        if heading_deg is not None:
            raise UsageError("a heading is that of one photo, so name the photo too")
        return _correction("pin", _originals(catalogue.site(site)), position=position)
    home, posed = _posed(catalogue, photo)
    if site is not None and catalogue.site(site).id != home.id:
        raise UsageError(f"{posed.path} is in site {home.name or home.id}, not {site}")
    if heading_deg is not None and abs(posed.rotation[2][2]) > _MAX_HEADING_SINE:
        raise UsageError(f"{posed.path} looks too steeply up or down to have a heading")
    return _correction("pin", [posed.id], position=position, heading_deg=heading_deg)


def distance(catalogue: Catalogue, photo: PathLike, other: PathLike, metres: float) -> Correction:
    (site, first), (other_site, second) = _posed(catalogue, photo), _posed(catalogue, other)
    if site.id != other_site.id:
        raise UsageError("the two photos are in different sites")
    if math.dist(first.center, second.center) < _MIN_DISTANCE * site.viewing_distance:
        raise UsageError("the two photos were taken from about one spot; choose two further apart")
    return _correction("distance", [first.id, second.id], metres=metres)


def share_a_site(sites: Sites, one: Correction) -> bool:
    held = map(_members, sites.sites)
    return any(ids.intersection(one.photos) and ids.intersection(one.others) for ids in held)


def _correction(
    kind: str, photos: Iterable[str], others: Iterable[str] = (), **values: Any
) -> Correction:
    """The id follows from the content, so that saying the same thing twice records it once."""
    fields = {"kind": kind, "photos": sorted(photos), "others": sorted(others), **values}
    correction = checked(Correction, fields | {"id": ""})
    id = digest_of(correction.model_dump(mode="json"))[:_ID_LENGTH]
    return correction.model_copy(update={"id": id})


def _photo_ids(catalogue: Catalogue, names: Sequence[PathLike]) -> set[str]:
    if not names:
        raise UsageError("name at least one photo")
    lookup = catalogue.lookup
    return {lookup.id_of(item) for name in names for item in lookup.find_all(as_indexed(name))}


def _posed(catalogue: Catalogue, name: PathLike) -> tuple[Site, Photo]:
    id = catalogue.lookup.id_of(catalogue.lookup.find(as_indexed(name)))
    for site in catalogue.sites.sites:
        for photo in site.photos:
            if photo.id == id:
                return site, photo
    raise UsageError(f"{name} has no pose; choose a photo that `veduta sites` shows in a site")


def _members(site: Site) -> set[str]:
    return {photo.id for photo in site.photos}


def _originals(site: Site) -> set[str]:
    return {photo.id for photo in site.photos if not photo.copy_of}
