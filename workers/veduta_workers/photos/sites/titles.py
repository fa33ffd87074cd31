"""Default titles for sites, and finding a site by part of one."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from anyascii import anyascii

from veduta_schemas.photos import Site

_GENERIC_FOLDER = re.compile(r"images?|img|jpe?g|dcim|camera|\d{3}[a-z_]\w{4}", re.I)
"""The last form is that of a camera's own folders, such as 100CANON."""
_MIN_ID_PREFIX = 4


def site_titles(sites: Sequence[Site]) -> list[str]:
    """Return each site's name, or else its folder, with its first day and its id if need be."""
    titles = [site.name or main_folder(site) or "Site" for site in sites]
    for suffix in (_first_day, _short_id, lambda site: f" {site.id}"):
        uses = Counter(map(_folded, titles))
        titles = [
            title + suffix(site) if uses[_folded(title)] > 1 and not site.name else title
            for title, site in zip(titles, sites, strict=True)
        ]
    return titles


def main_folder(site: Site) -> str:
    """Name the folder that holds most of a site's photos, skipping generic names like `images`."""
    folders = Counter(posixpath.dirname(photo.path) for photo in site.photos)
    names = folders.most_common(1)[0][0].split("/")[::-1]
    return next((name for name in names if not _GENERIC_FOLDER.fullmatch(name)), "")


def sites_called(part: str, sites: Sequence[Site]) -> list[Site]:
    """Return the sites with this title, or else those whose title holds it or id begins with it.

    Letter case and accents do not count.
    """
    if not (wanted := _folded(part)):
        return []
    return [site for site in sites if _folded(site.title) == wanted] or sites_holding(part, sites)


def sites_holding(part: str, sites: Sequence[Site]) -> list[Site]:
    wanted = _folded(part)
    return [
        site
        for site in sites
        if wanted in _folded(site.title)
        or (len(wanted) >= _MIN_ID_PREFIX and site.id.startswith(wanted))
    ]


def _first_day(site: Site) -> str:
    days = [photo.taken.date() for photo in site.photos if photo.taken]
    return f", {min(days)}" if days else ""


def _short_id(site: Site) -> str:
    return f" ({site.id[:_MIN_ID_PREFIX]})"


def _folded(text: str) -> str:
    return " ".join(anyascii(text).casefold().split())
