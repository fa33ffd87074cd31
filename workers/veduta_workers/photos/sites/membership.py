"""Which site a photo shows, when it has matches but no pose. Ingestion and `locate` both ask."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Set

_DECISIVE_MATCHES = 50
"""Different buildings in one style share up to about 40 verified matches."""
_REPEATED_MATCHES = 32
_REPEATS = 4
_FRAGMENT_SHARE = 0.1
_MAX_STEPS = 2
"""A chain of unposed photos can lead away from the site, so it is followed only this far."""


def best_member(matches: Mapping[int, int], site_of: Mapping[int, str]) -> int | None:
    """Return the photo that one matches best, in the site that it plainly shows, if there is one.

    `matches` counts its verified matches with each other photo.
    """
    by_site = defaultdict(list)
    for other in sorted(matches.keys() & site_of.keys(), key=lambda p: (-matches[p], p)):
        by_site[site_of[other]].append(other)
    for photos in by_site.values():
        repeats = sum(matches[photo] >= _REPEATED_MATCHES for photo in photos)
        if matches[photos[0]] >= _DECISIVE_MATCHES or repeats >= _REPEATS:
            return photos[0]
    return None


def attach_unposed(
    matches: Mapping[int, Mapping[int, int]], site_of: Mapping[int, str]
) -> dict[int, int]:
    """Return a posed neighbour for each unposed photo that shows a site.

    `matches` holds each unposed photo's counts, and `site_of` the posed photos' sites.
    """
    nearest = {photo: photo for photo in site_of}
    for _ in range(_MAX_STEPS):
        members = {photo: site_of[posed] for photo, posed in nearest.items()}
        for photo in matches.keys() - members.keys():
            if (other := best_member(matches[photo], members)) is not None:
                nearest[photo] = nearest[other]
    return {photo: posed for photo, posed in nearest.items() if photo not in site_of}


def find_fragments(
    matches: Mapping[int, Mapping[int, int]], site_of: Mapping[int, str], doubtful: Set[str]
) -> dict[str, str]:
    """Return, for each small doubtful site that shows a far larger one, that larger site.

    Night shots, for one, match each other far better than they match the photos taken by day.
    """
    sizes, hosts = Counter(site_of.values()), {}
    for photo in sorted(matches.keys() & site_of.keys()):
        if (own := site_of[photo]) in doubtful:
            larger = {
                other: site_of[other]
                for other in matches[photo].keys() & site_of.keys()
                if sizes[own] <= _FRAGMENT_SHARE * sizes[site_of[other]]
            }
            if (other := best_member(matches[photo], larger)) is not None:
                hosts[own] = larger[other]
    return {site: host for site, host in hosts.items() if host not in hosts}
