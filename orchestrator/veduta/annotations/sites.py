"""What is recorded about a site, so that its id and name can find it again."""

from veduta_schemas.annotations import SiteAnnotation
from veduta_schemas.photos import Site

_MAX_PHOTOS = 50


def site_annotation(site: Site, name: str | None) -> SiteAnnotation:
    """Ids are hashes, so the lowest ones are a random sample of the site's photos."""
    ids = sorted({photo.id for photo in site.photos if not photo.copy_of})
    return SiteAnnotation(name=name, photos=ids[:_MAX_PHOTOS])
