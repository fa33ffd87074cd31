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
    """Return each site's name, or else the shortest of its default titles that no other has."""
    choices = [[site.name] * 4 if site.name else _default_titles(site) for site in sites]
    titles = [own[0] for own in choices]
    for longer in list(zip(*choices, strict=True))[1:]:
        uses = Counter(map(_folded, titles))
        titles = [
            new if uses[_folded(old)] > 1 else old for old, new in zip(titles, longer, strict=True)
        ]
    return titles


def main_folder(site: Site) -> str:
    """Name the folder that holds most of a site's photos, skipping generic names like `images`."""
    folders = Counter(posixpath.dirname(photo.path) for photo in site.photos)
    names = folders.most_common(1)[0][0].split("/")[::-1]
    return next((name.rstrip("!") for name in names if not _GENERIC_FOLDER.fullmatch(name)), "")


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


def _default_titles(site: Site) -> list[str]:
    """Only the first is the bare folder, so a folder that sites share finds none of them alone."""
    folder = main_folder(site) or "Site"
    days = [photo.taken.date() for photo in site.photos if photo.taken]
    dated = f"{folder}, {min(days)}" if days else folder
    with_id = f"{dated} ({site.id[:_MIN_ID_PREFIX]})"
    return [folder, dated if days else with_id, with_id, f"{dated} ({site.id})"]


def _folded(text: str) -> str:
    return " ".join(anyascii(text).casefold().split())
