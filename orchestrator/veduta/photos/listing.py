"""The published list of a collection's sites and unplaced photos."""

from collections import Counter
from collections.abc import Mapping, Sequence

from veduta.pipeline.job import Item
from veduta_schemas.mapping import PhotoOptions, PhotoState, SolvedCamera
from veduta_schemas.photos import Photo, Sites, Unplaced
from veduta_schemas.record import shown
from veduta_workers.photos.matching.match_graph import Graph, ScaleShift
from veduta_workers.photos.sites.catalogue import ID_LENGTH
from veduta_workers.photos.sites.presentation import full_size_camera, present_site


def list_sites(
    items: Sequence[Item],
    state: PhotoState,
    graph: Graph,
    copies: Mapping[int, tuple[int, ScaleShift]],
    options: PhotoOptions,
) -> Sites:
    """`graph` holds the pairs that are not excluded; a copy is posed through its original."""
    found = {digest: (site.id, c) for site in state.sites for digest, c in site.cameras.items()}
    reasons, excluded = _Reasons(items, state, graph, copies), set(options.excluded_photos)
    photos: dict[str, list[Photo]] = {site.id: [] for site in state.sites}
    unplaced = []
    for place, item in enumerate(items):
        facts, (original, transform) = state.photos[item.digest], copies.get(place, (place, None))
        tags = {"id": item.digest[:ID_LENGTH], "credit": facts.credit, "geotag": facts.geotag}
        if item.digest in excluded or items[original].digest not in found:
            reason = "it was excluded" if item.digest in excluded else reasons.of(original)
            unplaced += [
                Unplaced.model_validate(tags | {"path": shown(path), "reason": reason})
                for path in item.paths
            ]
            continue
        site_id, solved = found[items[original].digest]
        camera = full_size_camera(_seen_through(solved, transform) if transform else solved, facts)
        first = items[original].paths[0]
        for path in item.paths:
            own = {"path": shown(path), "copy_of": None if path == first else shown(first)}
            photos[site_id].append(Photo(**vars(camera), **tags, **own, taken=facts.taken))
    sites = [
        present_site(
            site,
            sorted(photos[site.id], key=lambda photo: photo.copy_of is not None),
            next(filter(None, map(options.names.get, [site.id, *site.former_ids])), None),
            options.constraints,
        )
        for site in state.sites
    ]
    return Sites(
        sites=sorted(sites, key=lambda site: (-len(site.photos), site.id)),
        unplaced=sorted(unplaced, key=lambda photo: photo.path),
    )


def _seen_through(original: SolvedCamera, transform: ScaleShift) -> SolvedCamera:
    """Cropping and resizing change a camera's intrinsics and nothing else."""
    (scale, right, down), (focal, x, y, distortion) = transform, original.intrinsics
    intrinsics = (scale * focal, scale * x + right, scale * y + down, distortion)
    return original.model_copy(update={"intrinsics": intrinsics})


class _Reasons:
    def __init__(
        self, items: Sequence[Item], state: PhotoState, graph: Graph, copies: Mapping[int, object]
    ) -> None:
        self._items, self._state = items, state
        self._still, self._moved = Counter[int](), Counter[int]()
        for pair, summary in graph.items():
            if summary.matches and copies.keys().isdisjoint(pair):
                (self._moved if summary.has_baseline else self._still).update(pair)

    def of(self, place: int) -> str:
        digest, moved = self._items[place].digest, self._moved[place]
        if unusable := self._state.photos[digest].unusable:
            return unusable
        if digest in self._state.pending:
            return "mapping failed for its group of photos; `--retry-failed` tries again"
        if moved == 1:
            return "it matches only one other view, and a pose needs two to confirm it"
        if moved:
            return f"it matches {moved} other photos, but too few points agree on one pose"
        if self._still[place]:
            return "it matches only photos taken from the same spot, which give no depth"
        return "it matches no other photo"
