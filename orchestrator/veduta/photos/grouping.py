"""The sites round: which photos and sites to solve together, and whether from the start."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from veduta_schemas.mapping import SiteTask, SolvedSite
from veduta_workers.photos.matching.match_graph import Edge, component_labels
from veduta_workers.photos.sfm.reconstruction import MIN_PHOTOS

_GROWTH = 0.15
"""A site is solved again once photos added and removed pass this share of it, or two."""
_BRIDGE = 30
"""The fewest matches by which new photos draw a second site into their group."""


@dataclass(frozen=True)
class Situation:
    """Photos are indices into `origins`."""

    origins: Sequence[str]
    keys: Sequence[str]
    active: Set[int]
    """Those that may be mapped: usable, not excluded and not copies."""
    matches: Mapping[Edge, int]
    """Verified pairs of active photos."""
    pair_keys: Mapping[Edge, str]
    sites: Sequence[SolvedSite]
    new: Set[int]
    """Photos that are new, or are to be treated so."""
    invalidated: Set[str]
    """Ids of sites that must be solved again, and of which nothing but the frame may be kept."""
    rebuild: bool
    together: Sequence[Set[int]] = ()
    """Sets of photos whose sites must be solved in one task."""


def plan_sites(now: Situation) -> tuple[list[SiteTask], list[SolvedSite]]:
    """Return the tasks, the largest first, and the sites that stay as they are.

    Work follows the change: a site that no new photo matches is not touched, and an unplaced
    photo is tried again only together with a new photo or a site that is solved again.
    """
    place = {origin: photo for photo, origin in enumerate(now.origins) if photo in now.active}
    members = [[place[origin] for origin in site.cameras if origin in place] for site in now.sites]
    site_of = {photo: index for index, photos in enumerate(members) for photo in photos}
    count = len(now.origins)
    batch = component_labels((e for e in now.matches if site_of.keys().isdisjoint(e)), count)
    unregistered = sorted(now.active - site_of.keys())
    dirty = {batch[photo] for photo in unregistered if photo in now.new or now.rebuild}
    dirty |= {
        batch[p] for e in now.matches if not now.new.isdisjoint(e) for p in e if p not in site_of
    }
    # Nodes are the batches of unplaced photos, then the sites.
    node = batch[:]
    for photo, index in site_of.items():
        node[photo] = count + index
    forced = [(node[min(own)], node[photo]) for own in now.together for photo in own]
    group = component_labels([*_joins(now, node, dirty), *forced], count + len(now.sites))
    photos, sites = defaultdict(list), defaultdict(list)
    for photo in sorted(now.active):
        photos[group[node[photo]]].append(photo)
    due = {group[label] for label in dirty} | {group[label] for label, _ in forced}
    for index, site in enumerate(now.sites):
        sites[group[count + index]].append(site)
        changed = len(members[index]) < len(site.cameras) or site.id in now.invalidated
        if changed or now.rebuild:
            due.add(group[count + index])
    edges = defaultdict(list)
    for a, b in now.matches:
        if group[node[a]] == group[node[b]]:
            edges[group[node[a]]].append((a, b))
    large_enough = (label for label in sorted(due) if len(photos[label]) >= MIN_PHOTOS)
    tasks = [_task(now, photos[g], sorted(edges[g]), sites[g]) for g in large_enough]
    untouched = [site for label, found in sites.items() if label not in due for site in found]
    return sorted(tasks, key=lambda task: -len(task.photos)), untouched


def _joins(now: Situation, node: list[int], dirty: set[int]) -> list[Edge]:
    """Join each batch to the site that it matches best, and to others if new photos bridge them."""
    count, strongest = len(now.origins), defaultdict[Edge, int](int)
    for (a, b), matches in now.matches.items():
        if node[a] != node[b]:
            low, high = sorted((node[a], node[b]))
            strongest[low, high] = max(strongest[low, high], matches)
    joins, joined = [], set()
    for (low, high), matches in sorted(strongest.items(), key=lambda item: (-item[1], item[0])):
        bridges = matches >= _BRIDGE and (now.rebuild or low in dirty)
        if bridges or (low < count and low not in joined):
            joins.append((low, high))
            joined.add(low)
    return joins


def _task(
    now: Situation, photos: list[int], edges: list[Edge], sites: list[SolvedSite]
) -> SiteTask:
    sites = sorted(sites, key=lambda site: (-len(site.cameras), site.id))
    placed = {origin for site in sites for origin in site.cameras}
    gone = sorted(placed - {now.origins[photo] for photo in photos})
    unregistered = {photo for photo in photos if now.origins[photo] not in placed}
    trusted = all(site.id not in now.invalidated for site in sites)
    from_scratch = now.rebuild or not trusted or len(sites) != 1
    if not from_scratch:
        changes = sites[0].changes + len(unregistered & now.new) + len(gone)
        from_scratch = changes > max(
            _GROWTH * sites[0].solved_with, min(sites[0].solved_with // 4, 2)
        )
    if not from_scratch:
        edges = [pair for pair in edges if not unregistered.isdisjoint(pair)]
        photos = sorted({photo for pair in edges for photo in pair})
    local = {photo: place for place, photo in enumerate(photos)}
    return SiteTask(
        photos={now.origins[photo]: now.keys[photo] for photo in photos},
        pairs=[(local[a], local[b], now.pair_keys[a, b]) for a, b in edges],
        earlier=sites,
        gone=gone,
        from_scratch=from_scratch,
        may_keep=trusted,
    )
