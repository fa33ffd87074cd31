"""What is recorded about a site, so that its id, name and cover can find it again."""

from typing import Any, Literal

from veduta_schemas.annotations import Annotations, SiteAnnotation
from veduta_schemas.photos import Site

_MAX_PHOTOS = 50


def identifying_photos(site: Site) -> list[str]:
    """Ids are hashes, so the lowest ones are a random sample of the site's photos."""
    return sorted({photo.id for photo in site.photos if not photo.copy_of})[:_MAX_PHOTOS]


def site_edit(
    site: Site, field: Literal["name", "cover"], value: str | None, now: Annotations
) -> dict[str, Any]:
    """Set one field of a site. None also clears it for the sites that were merged into this."""
    sites = dict(now.sites)
    for id in sites.keys() & (site.former_ids if value is None else ()):
        sites[id] = sites[id].model_copy(update={field: None})
    own = sites.get(site.id, SiteAnnotation())
    sites[site.id] = own.model_copy(update={field: value, "photos": identifying_photos(site)})
    return {"sites": sites}
