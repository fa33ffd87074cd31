"""Applying a user's corrections in a reduce stage: first to the match graph, then to the sites.

A correction names a site by its photos, so that it also holds for a site solved from nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from veduta.photos.photo_set import PhotoSet
from veduta_schemas.mapping import SolvedCamera, SolvedSite
from veduta_schemas.photos import Correction
from veduta_workers.photos.georeference.ground_control import (
    ControlPoint,
    GroundControl,
    turn_for_heading,
)
from veduta_workers.photos.matching.cannot_link import cut_edges
from veduta_workers.photos.matching.match_graph import Edge, edge
from veduta_workers.photos.matching.retrieval import RetrievalIndex

_PAIRS_PER_PHOTO = 8
"""How many of a site's photos are matched with one that is attached to it or merged into it."""


class SiteIndex:
    """Which of these sites each photo is posed in."""

    def __init__(self, photos: PhotoSet, sites: Iterable[SolvedSite]) -> None:
        self.site_of: dict[int, str] = {}
        self.cameras: dict[int, SolvedCamera] = {}
        self.members: dict[str, set[int]] = defaultdict(set)
        for site in sites:
            for origin in site.cameras.keys() & photos.index.keys():
                photo = photos.index[origin]
                self.site_of[photo], self.cameras[photo] = site.id, site.cameras[origin]
                self.members[site.id].add(photo)

    def holding(self, photos: Set[int]) -> str | None:
        """Return the id of the site that holds the most of these photos."""
        counts = Counter(self.site_of[p] for p in sorted(photos) if p in self.site_of)
        return counts.most_common(1)[0][0] if counts else None

    def whole(self, photos: Set[int]) -> set[int]:
        """Return that site's photos, or these if they are in no site."""
        site = self.holding(photos)
        return self.members[site] if site else set(photos)


@dataclass
class Regrouping:
    """What corrections change in the plan of the sites round."""

    evicted: set[int] = field(default_factory=set)
    """Photos that must leave the sites they are in."""
    dirty: set[int] = field(default_factory=set)
    together: list[set[int]] = field(default_factory=list)
    """Sets of photos whose sites are to be solved in one task."""


def correct_graph(
    photos: PhotoSet,
    corrections: Sequence[Correction],
    before: Sequence[Correction],
    sites: Sequence[SolvedSite],
) -> Regrouping:
    """Add and drop pairs in `photos.graph`. `before` are the corrections that `sites` followed."""
    index, plan = SiteIndex(photos, sites), Regrouping()
    earlier, current = {one.id for one in before}, {one.id for one in corrections}
    added = [one for one in corrections if one.id not in earlier]
    for own, others in _sides(photos, added, "attach"):
        _match_across(photos, own - index.whole(others), index.whole(others))
        plan.evicted |= (own - index.whole(others)) & index.site_of.keys()
        plan.dirty |= own
    merges = [tuple(map(index.whole, sides)) for sides in _sides(photos, added, "merge")]
    for first, second in merges:
        _match_across(photos, *sorted((first, second), key=len))

    attached = attachments(photos, corrections)
    _keep_to_targets(photos, attached, index, plan)
    splits = [
        (a - attached.keys(), b - attached.keys()) for a, b in _sides(photos, corrections, "split")
    ]
    _keep_apart(photos, splits, index, plan)

    for first, second in merges:
        if any({a, b} & first and {a, b} & second for a, b in photos.graph):
            plan.together.append(first | second)
    undone = [one for one in before if one.id not in current]
    plan.together += [own | others for own, others in _sides(photos, undone, "split")]
    for own, _ in _sides(photos, undone, "attach"):
        plan.evicted |= own & index.site_of.keys()
        plan.dirty |= own
    plan.dirty = photos.active & plan.dirty.union(plan.evicted, *plan.together)
    return plan


def without_photos(
    sites: Sequence[SolvedSite], origins: Set[str]
) -> tuple[list[SolvedSite], set[str]]:
    """Return the sites without these cameras, and the ids of those that lost some."""
    changed = {site.id for site in sites if not origins.isdisjoint(site.cameras)}
    cameras = ({o: c for o, c in site.cameras.items() if o not in origins} for site in sites)
    left = zip(sites, cameras, strict=True)
    return [site.model_copy(update={"cameras": own}) for site, own in left if own], changed


def attachments(photos: PhotoSet, corrections: Sequence[Correction]) -> dict[int, set[int]]:
    """Return the photos of the site that each photo is attached to. The latest correction wins."""
    sides = _sides(photos, corrections, "attach")
    return {photo: others - {photo} for own, others in sides for photo in own if others - {photo}}


def merged_sites(
    photos: PhotoSet, corrections: Sequence[Correction], sites: Sequence[SolvedSite]
) -> dict[str, str]:
    """Return the host of each site that belongs to another but could not be posed with it.

    Attached photos may form such a site. So does the smaller of a merge, until a later split.
    """
    index, into = SiteIndex(photos, sites), {site.id: site.id for site in sites}

    def hosts(sides: Iterable[Set[int]]) -> set[str]:
        return {into[id] for id in map(index.holding, sides) if id}

    def join(ids: Set[str], host: str) -> None:
        into.update({id: host for id in into if into[id] in ids})

    for id, target in _attached_sites(attachments(photos, corrections), index).items():
        join({into[id]}, into[target])
    for place, one in enumerate(corrections):
        if one.kind == "merge":
            ids = hosts(map(photos.originals, (one.photos, one.others)))
            parted = map(hosts, _sides(photos, corrections[place:], "split"))
            if len(ids) == 2 and ids not in parted:
                join(ids, min(ids, key=lambda id: (-len(index.members[id]), id)))
    return {id: host for id, host in into.items() if id != host}


def ground_control(
    photos: PhotoSet, corrections: Sequence[Correction], index: SiteIndex, site: str
) -> tuple[GroundControl, list[str]]:
    """Return a site's pins and distances, and the ids of the corrections that they come from.

    The latest one about the same photos wins. Pins of single photos replace one of the whole site.
    """
    pins: dict[int | None, tuple[Correction, list[SolvedCamera]]] = {}
    distances: dict[frozenset[int], tuple[str, float, float]] = {}
    for one in corrections:
        own = photos.originals(one.photos) if one.kind in ("pin", "distance") else set()
        if index.holding(own) != site:
            continue
        cameras = [index.cameras[photo] for photo in sorted(own & index.members[site])]
        if one.kind == "pin":
            pins[min(own) if len(one.photos) == 1 else None] = one, cameras
        elif len(cameras) == 2 and one.metres:
            units = float(np.linalg.norm(np.subtract(cameras[0].center, cameras[1].center)))
            distances[frozenset(own)] = one.id, one.metres, units
    used = [pin for photo, pin in pins.items() if photo is not None] or list(pins.values())
    turns = [
        turn_for_heading(cameras[0].rotation[2], pin.heading_deg)
        for pin, cameras in used
        if pin.heading_deg is not None
    ]
    metres = sum(metres for _, metres, _ in distances.values())
    units = sum(units for _, _, units in distances.values())
    control = GroundControl(
        points=[
            ControlPoint(np.mean([camera.center for camera in cameras], axis=0), pin.position)
            for pin, cameras in used
            if pin.position
        ],
        metres_per_unit=metres / units if units else None,
        turn_deg=turns[-1] if turns else None,
    )
    return control, [pin.id for pin, _ in used] + [id for id, _, _ in distances.values()]


def regrouped_sites(
    photos: PhotoSet, corrections: Sequence[Correction], site_of: Mapping[int, str]
) -> dict[str, str | None]:
    """Return, by id, the splits, merges and attachments that hold, each with its photos' site."""
    held = {}
    for one in corrections:
        own, others = (
            Counter(site_of[p] for p in sorted(photos.originals(ids)) if p in site_of)
            for ids in (one.photos, one.others)
        )
        site, other = (next((id for id, _ in c.most_common(1)), None) for c in (own, others))
        if one.others and (site == other and site is not None) != (one.kind == "split"):
            held[one.id] = site
    return held


def _sides(
    photos: PhotoSet, corrections: Sequence[Correction], kind: str
) -> list[tuple[set[int], set[int]]]:
    chosen = (one for one in corrections if one.kind == kind)
    return [(photos.originals(one.photos), photos.originals(one.others)) for one in chosen]


def _attached_sites(attached: Mapping[int, Set[int]], index: SiteIndex) -> dict[str, str]:
    """Return the sites whose photos are all attached to one other site, each with that site."""
    found = {}
    for id, members in index.members.items():
        if attached.keys() >= members:
            target, *others = {index.holding(attached[photo]) for photo in members}
            if target and target != id and not others:
                found[id] = target
    return found


def _match_across(photos: PhotoSet, queries: Set[int], among: Set[int]) -> None:
    asked, others = sorted(queries & photos.active), sorted((among - queries) & photos.active)
    if asked and others:
        retrieval = RetrievalIndex(photos.descriptors)
        similar = retrieval.top_k(photos.descriptors[asked], others, _PAIRS_PER_PHOTO)
        photos.match({edge(p, o) for p, found in zip(asked, similar, strict=True) for o in found})


def _keep_to_targets(
    photos: PhotoSet, attached: Mapping[int, Set[int]], index: SiteIndex, plan: Regrouping
) -> None:
    """An attached photo keeps only its matches with its site, so it is posed in no other."""
    targets = {photo: index.whole(others) for photo, others in attached.items()}
    settled, posed = _attached_sites(attached, index), targets.keys() & index.site_of.keys()
    plan.evicted |= {p for p in posed if p not in targets[p] and index.site_of[p] not in settled}

    def leads_away(photo: int, other: int) -> bool:
        """Once it is posed in its site, it may help new photos into that."""
        if photo not in targets or other in targets[photo] or targets.get(other) == targets[photo]:
            return False
        return photo not in targets[photo] or other in index.site_of

    ends = {pair: tuple(map(photos.original, pair)) for pair in photos.graph if targets}
    photos.cut(pair for pair, (a, b) in ends.items() if leads_away(a, b) or leads_away(b, a))


def _keep_apart(
    photos: PhotoSet,
    splits: Sequence[tuple[Set[int], Set[int]]],
    index: SiteIndex,
    plan: Regrouping,
) -> None:
    if not splits:
        return

    def strength(pair: Edge) -> tuple[bool, int]:
        """Pairs within a site come first, so that a photo keeps the side that it has taken."""
        first, second = map(index.site_of.get, pair)
        return first is not None and first == second, photos.graph[pair].matches

    ends = {pair: edge(*map(photos.original, pair)) for pair in photos.graph}
    cut = cut_edges([ends[pair] for pair in sorted(ends, key=strength, reverse=True)], splits)
    photos.cut(pair for pair in ends if ends[pair] in cut)
    for own, others in splits:
        shared = {index.site_of[photo] for photo in others & index.site_of.keys()}
        plan.evicted |= {photo for photo in own - others if index.site_of.get(photo) in shared}
