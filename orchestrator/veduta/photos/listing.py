"""The published list of a collection's sites and unplaced photos."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import permutations
from typing import Any

from veduta.photos.corrections import SiteIndex, attachments, ground_control, regrouped_sites
from veduta.photos.photo_set import PhotoSet
from veduta_schemas.mapping import PhotoState, SolvedCamera, SolvedSite
from veduta_schemas.photos import Constraints, Correction, Description, Photo, Sites, Unplaced
from veduta_schemas.record import shown
from veduta_workers.photos.matching.match_graph import ScaleShift
from veduta_workers.photos.matching.retrieval import RetrievalIndex
from veduta_workers.photos.sites.membership import attach_unposed, find_fragments
from veduta_workers.photos.sites.presentation import full_size_camera, present_site


def list_sites(
    photos: PhotoSet,
    state: PhotoState,
    constraints: Constraints,
    corrections: Sequence[Correction],
    merged: Mapping[str, str],
) -> tuple[Sites, dict[str, str | None]]:
    """Return the list, and `PhotoState.applied`. Names and tags are joined when the list is read.

    `merged` maps each site of `state.merged` to the one that it is part of.
    """
    posed, reasons = SiteIndex(photos, state.sites), _Reasons(photos, state)
    nearest = _neighbours_of_unposed(photos, state, posed, corrections, merged)
    site_of = posed.site_of | {photo: posed.site_of[other] for photo, other in nearest.items()}
    members: dict[str, list[Photo]] = {site.id: [] for site in state.sites}
    unplaced = []
    for index, (item, facts) in enumerate(zip(photos.items, photos.facts, strict=True)):
        original, transform = photos.copies.get(index, (index, None))
        common = _common_fields(photos, state, index)
        if photos.excluded & {index, original} or original not in posed.cameras:
            if index not in photos.excluded and (other := nearest.get(original)) is not None:
                common |= {"site": site_of[other], "nearest": shown(photos.items[other].paths[0])}
            unplaced += [
                Unplaced.model_validate(common | {"path": shown(path), "reason": reasons.of(index)})
                for path in item.paths
            ]
            continue
        solved = posed.cameras[original]
        camera = full_size_camera(_seen_through(solved, transform) if transform else solved, facts)
        first = photos.items[original].paths[0]
        for path in item.paths:
            own = {"path": shown(path), "copy_of": None if path == first else shown(first)}
            photo = Photo(**vars(camera), **common, **own, quality=facts.quality)
            members[site_of[original]].append(photo)
    unposed = defaultdict(list)
    for one in unplaced:
        unposed[one.site].append(one.path)
    sites, applied = [], regrouped_sites(photos, corrections, site_of)
    for site in state.sites:
        parts = (part for part in state.merged if merged[part.id] == site.id)
        former = [*site.former_ids, *(id for part in parts for id in (part.id, *part.former_ids))]
        control, used = ground_control(photos, corrections, posed, site.id)
        applied |= dict.fromkeys(used, site.id)
        originals_first = sorted(members[site.id], key=lambda p: bool(p.copy_of))
        shown_site = present_site(site, originals_first, constraints, unposed[site.id], control)
        sites.append(shown_site.model_copy(update={"former_ids": former}))
    listed = Sites(
        sites=sorted(sites, key=lambda site: (-len(site.photos), site.id)),
        unplaced=sorted(unplaced, key=lambda photo: photo.path),
    )
    return listed, applied


def with_fragments(
    photos: PhotoSet, sites: Sequence[SolvedSite], merged: Mapping[str, str]
) -> dict[str, str]:
    """Add to a user's `merged` sites those that are only doubtful fragments of larger ones."""
    doubtful = {site.id for site in sites if site.doubtful} - {*merged, *merged.values()}
    site_of = SiteIndex(photos, sites).site_of
    sure = {photo for photo, id in site_of.items() if id not in doubtful}
    fragments = find_fragments(_matches_of_unposed(photos, sure), site_of, doubtful)
    return {**merged, **{id: merged.get(host, host) for id, host in fragments.items()}}


def _neighbours_of_unposed(
    photos: PhotoSet,
    state: PhotoState,
    posed: SiteIndex,
    corrections: Sequence[Correction],
    merged: Mapping[str, str],
) -> dict[int, int]:
    """Return a posed neighbour for each photo that belongs to a site without a pose."""
    solved = SiteIndex(photos, state.sites + state.merged)
    matches = _matches_of_unposed(photos, posed.site_of)
    nearest = attach_unposed(
        {p: matches[p] for p in matches.keys() - solved.site_of.keys()}, solved.site_of
    )
    homes = {photo: solved.site_of[other] for photo, other in nearest.items()}
    homes = {p: merged[id] for p, id in (homes | solved.site_of).items() if id in merged}
    for photo, others in attachments(photos, corrections).items():
        if photo not in posed.site_of and (id := solved.holding(others)):
            homes[photo] = merged.get(id, id)
    retrieval = RetrievalIndex(photos.descriptors)
    for id in set(homes.values()):
        own, among = [photo for photo in homes if homes[photo] == id], posed.members[id]
        similar = retrieval.top_k(photos.descriptors[own], sorted(among), 1)
        for photo, (fallback,) in zip(own, similar, strict=True):
            matched = sorted(matches[photo].keys() & among)
            nearest[photo] = max(matched, key=matches[photo].__getitem__, default=fallback)
    return nearest


def _common_fields(photos: PhotoSet, state: PhotoState, index: int) -> dict[str, Any]:
    """Return what a photo's record says whether or not it has a pose."""
    item, facts = photos.items[index], photos.facts[index]
    raw, frame = photos.raw_paths.get(item.id), state.keyframes.get(item.origin)
    return {name: getattr(facts, name) for name in Description.model_fields} | {
        "id": item.id,
        "raw_path": raw and shown(raw),
        "time_s": frame and float(frame.time),
    }


def _matches_of_unposed(photos: PhotoSet, posed: Container[int]) -> dict[int, dict[int, int]]:
    matches: dict[int, dict[int, int]] = defaultdict(dict)
    for pair, summary in photos.graph.items():
        for photo, other in permutations(map(photos.original, pair)):
            if photo != other and photo not in posed and photo in photos.active:
                matches[photo][other] = max(summary.matches, matches[photo].get(other, 0))
    return matches


def _seen_through(original: SolvedCamera, transform: ScaleShift) -> SolvedCamera:
    """Cropping and resizing change a camera's intrinsics and nothing else."""
    (scale, right, down), (focal, x, y, distortion) = transform, original.intrinsics
    intrinsics = (scale * focal, scale * x + right, scale * y + down, distortion)
    return original.model_copy(update={"intrinsics": intrinsics})


class _Reasons:
    """Says why a photo has no pose."""

    def __init__(self, photos: PhotoSet, state: PhotoState) -> None:
        self._photos, self._pending = photos, set(state.pending)
        self._merged = {origin for site in state.merged for origin in site.cameras}
        self._still, self._moved = Counter[int](), Counter[int]()
        self._still.update(original for original, _ in photos.copies.values())
        for pair, summary in photos.graph.items():
            if photos.copies.keys().isdisjoint(pair):
                (self._moved if summary.has_baseline else self._still).update(pair)

    def of(self, photo: int) -> str:
        photos, original = self._photos, self._photos.original(photo)
        moved = self._moved[original]
        if photo in photos.excluded:
            return "it was excluded"
        if original in photos.excluded:
            return f"it is a copy of {shown(photos.items[original].paths[0])}, which was excluded"
        if unusable := photos.facts[original].unusable:
            return unusable
        if photos.origins[original] in self._pending:
            return "mapping failed for its group of photos; `--retry-failed` tries again"
        if original in photos.rounds.failed:
            return "matching it with other photos failed; `--retry-failed` tries again"
        if photos.origins[original] in self._merged:
            return "it was merged in from a site that cannot be posed together with this one"
        if original in photos.separated and moved < 2:
            return "a correction keeps it apart from the photos that it matches"
        if moved == 1:
            return "it matches only one other view, and a pose needs two to confirm it"
        if moved:
            return f"it matches {moved} other photos, but too few points agree on one pose"
        if self._still[original]:
            return "it matches only copies and photos taken from the same spot, which give no depth"
        return "it matches no other photo"
