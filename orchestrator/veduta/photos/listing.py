"""The published list of a collection's sites and unplaced photos."""

from collections import Counter, defaultdict
from collections.abc import Container
from itertools import permutations

from veduta.photos.photo_set import PhotoSet
from veduta_schemas.mapping import PhotoState, SolvedCamera
from veduta_schemas.photos import Constraints, Photo, Sites, Unplaced
from veduta_schemas.record import shown
from veduta_workers.photos.matching.match_graph import ScaleShift
from veduta_workers.photos.sites.membership import attach_unposed
from veduta_workers.photos.sites.presentation import full_size_camera, present_site


def list_sites(photos: PhotoSet, state: PhotoState, constraints: Constraints) -> Sites:
    """A copy is posed through its original. Names and tags are joined when the list is read."""
    found = {origin: (site.id, c) for site in state.sites for origin, c in site.cameras.items()}
    site_of = {photos.index[o]: id for o, (id, _) in found.items() if o in photos.index}
    reasons = _Reasons(photos, state)
    nearest = attach_unposed(_matches_of_unposed(photos, site_of), site_of)
    members: dict[str, list[Photo]] = {site.id: [] for site in state.sites}
    unplaced = []
    for index, (item, facts) in enumerate(zip(photos.items, photos.facts, strict=True)):
        original, transform = photos.copies.get(index, (index, None))
        common = {"id": item.id, "credit": facts.credit, "geotag": facts.geotag}
        if photos.excluded & {index, original} or photos.origins[original] not in found:
            if index not in photos.excluded and (posed := nearest.get(original)) is not None:
                common |= {"site": site_of[posed], "nearest": shown(photos.items[posed].paths[0])}
            unplaced += [
                Unplaced.model_validate(common | {"path": shown(path), "reason": reasons.of(index)})
                for path in item.paths
            ]
            continue
        site_id, solved = found[photos.origins[original]]
        camera = full_size_camera(_seen_through(solved, transform) if transform else solved, facts)
        first = photos.items[original].paths[0]
        for path in item.paths:
            own = {"path": shown(path), "copy_of": None if path == first else shown(first)}
            members[site_id].append(Photo(**vars(camera), **common, **own, taken=facts.taken))
    unposed = defaultdict(list)
    for photo in unplaced:
        unposed[photo.site].append(photo.path)
    sites = [
        present_site(
            site,
            sorted(members[site.id], key=lambda p: bool(p.copy_of)),
            constraints,
            unposed[site.id],
        )
        for site in state.sites
    ]
    return Sites(
        sites=sorted(sites, key=lambda site: (-len(site.photos), site.id)),
        unplaced=sorted(unplaced, key=lambda photo: photo.path),
    )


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
        if moved == 1:
            return "it matches only one other view, and a pose needs two to confirm it"
        if moved:
            return f"it matches {moved} other photos, but too few points agree on one pose"
        if self._still[original]:
            return "it matches only copies and photos taken from the same spot, which give no depth"
        return "it matches no other photo"
