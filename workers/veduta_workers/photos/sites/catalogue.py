"""A photo collection's snapshot, joined with the user's annotations."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import TypeVar

from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.mapping import Keyframe, PhotoState, SolvedSite
from veduta_schemas.photos import (
    Correction,
    Exclusion,
    ListedCorrection,
    Photo,
    Site,
    Sites,
    Unplaced,
)
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sites.serialization import read_reconstruction
from veduta_workers.photos.sites.titles import site_titles, sites_called
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.lookup import ItemLookup, pack_ids
from veduta_workers.storage.paths import Paths, pack_paths
from veduta_workers.storage.snapshots import Snapshot

P = TypeVar("P", Photo, Unplaced)
SITES_SEGMENT = "sites"
STATE_SEGMENT = "state"
GLOBAL_DESCRIPTORS_SEGMENT = "signatures"


class Catalogue:
    """Open it with `snapshot.opened(Catalogue)`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._stored = snapshot.segment(SITES_SEGMENT).record(Sites)
        self._joined: tuple[Annotations, Sites] | None = None
        self.state = snapshot.segment(STATE_SEGMENT).record(PhotoState)
        self.solved: dict[str, SolvedSite] = {site.id: site for site in self.state.sites}
        self.model = lru_cache(8)(self._model)
        self._clip = lru_cache(1)(snapshot.result)

    @property
    def sites(self) -> Sites:
        """The sites, with names, tags and exclusions as they are now."""
        annotations, joined = self._snapshot.annotations, self._joined
        if joined is None or (joined[0] is not annotations and joined[0] != annotations):
            self._joined = joined = annotations, self._join(annotations)
        return joined[1]

    @cached_property
    def lookup(self) -> ItemLookup:
        """Its items are the rows of `state.photos`."""
        paths: dict[str, list[str]] = {self.state.id_of(photo): [] for photo in self.state.photos}
        frames = defaultdict(list)
        for origin, frame in self.state.keyframes.items():
            frames[frame.video].append((self.state.id_of(origin), frame))
        for file in self._snapshot.files():
            paths.get(self.state.raw_files.get(file.id, file.id), []).append(file.path)
            for id, frame in frames.get(file.id, ()):
                paths[id].append(frame.path_in(file.path))
        packed = Bundle(pack_paths(list(paths.values())))
        return ItemLookup(self._snapshot, pack_ids(paths), Paths(packed))

    def site(self, wanted: str | None) -> Site:
        """Find a site by its id or name, present or former, or by part of its title.

        None means the only site.
        """
        sites = self.sites.sites
        if wanted is None and len(sites) == 1:
            return sites[0]
        if wanted is None and sites:
            raise UsageError(
                f"there are {len(sites)} sites, so name one; `veduta sites` lists them"
            )
        ids = self._snapshot.annotations.lineage(wanted or "")
        found = [site for id in ids for site in sites if id in (site.id, *site.former_ids)]
        found += [site for site in sites if site.name == wanted]
        found += [site for site in sites if wanted in site.former_names]
        if not found and len(found := sites_called(wanted or "", sites)) > 1:
            some = "; ".join(site.title for site in found[:5])
            raise UsageError(f"{wanted} fits {len(found)} sites, so give more of one name: {some}")
        if not found:
            which = wanted or ("with an empty name" if sites else "yet")
            raise NotFoundError(f"there is no site {which}; see `veduta sites`")
        return found[0]

    def keyframe_jpeg(self, photo_id: str) -> bytes | None:
        """Return a frame of a video at its full size, or None for any other photo."""
        frame = self._keyframes.get(photo_id)
        return self._clip(frame.clip)[frame.time].tobytes() if frame else None

    @cached_property
    def _keyframes(self) -> dict[str, Keyframe]:
        return {self.state.id_of(origin): frame for origin, frame in self.state.keyframes.items()}

    def _model(self, site_id: str) -> Reconstruction:
        """Rows follow the solved site's `cameras`."""
        site = self.solved[site_id]
        return read_reconstruction(self._snapshot.result(site.key), site.part)

    def _join(self, annotations: Annotations) -> Sites:
        def tagged(photos: list[P]) -> list[P]:
            return [
                photo.model_copy(update={"tags": tags})
                if (tags := annotations.tags_of(photo.id))
                else photo
                for photo in photos
            ]

        sites = []
        for site in self._stored.sites:
            names = names_of([site.id, *site.former_ids], annotations)
            joined: dict[str, object] = {"name": next(iter(names), None), "former_names": names[1:]}
            sites.append(site.model_copy(update=joined | {"photos": tagged(site.photos)}))
        sites = [
            site.model_copy(update=_cover_fields(site, annotations) | {"title": title})
            for site, title in zip(sites, site_titles(sites), strict=True)
        ]
        return Sites(
            snapshot=self._snapshot.manifest.id,
            sites=sites,
            unplaced=tagged(self._stored.unplaced),
            exclusions=self._exclusions(annotations),
            corrections=[self._listed(one, annotations) for one in annotations.corrections],
        )

    def _listed(self, correction: Correction, annotations: Annotations) -> ListedCorrection:
        lineages = map(annotations.lineage, correction.photos)
        return ListedCorrection(
            **dict(correction),
            paths=[next(filter(None, map(self._paths.get, ids)), None) for ids in lineages],
            site=self.state.applied.get(correction.id),
            applied=correction.id in self.state.applied,
        )

    @cached_property
    def _paths(self) -> dict[str, str]:
        photos: list[Photo | Unplaced] = [p for site in self._stored.sites for p in site.photos]
        return {photo.id: photo.path for photo in reversed(photos + self._stored.unplaced)}

    def _exclusions(self, annotations: Annotations) -> list[Exclusion]:
        state, paths = self.state, self._paths
        solved_without = {
            frozenset(map(state.id_of, origins))
            for origins in (*zip(state.excluded_photos), *state.excluded_pairs)
        }
        invalidated = (s for s in (*state.sites, *state.merged) if s.id in state.invalidated)
        stale = {state.id_of(origin) for site in invalidated for origin in site.cameras}

        def present(id: str) -> str:
            return next(filter(paths.__contains__, annotations.lineage(id, copies_only=True)), id)

        return [
            Exclusion(
                ids=list(given),
                paths=list(map(paths.get, ids)),
                applied=stale.isdisjoint(ids)
                and (frozenset(ids) in solved_without or not paths.keys() >= set(ids)),
            )
            for given in (*zip(annotations.excluded_photos), *annotations.excluded_pairs)
            for ids in [[*map(present, given)]]
        ]


def names_of(site_ids: Iterable[str], annotations: Annotations) -> list[str]:
    """Return the distinct names that users have given to these sites, in order."""
    given = map(annotations.sites.get, site_ids)
    return [*dict.fromkeys(one.name for one in given if one and one.name)]


def _cover_fields(site: Site, annotations: Annotations) -> dict[str, object]:
    """While a chosen cover is in the site, it represents its cluster in every layer."""
    paths = {photo.id: photo.path for photo in reversed(site.photos)}
    given = map(annotations.sites.get, (site.id, *site.former_ids))
    chosen = (id for one in given if one and one.cover for id in annotations.lineage(one.cover))
    if (cover := next(filter(paths.__contains__, chosen), None)) is None:
        first = site.layers[0][0].representative
        return {"cover": next(photo.id for photo in site.photos if photo.path == first)}
    path = paths[cover]
    layers = [
        [c.model_copy(update={"representative": path}) if path in c.photos else c for c in layer]
        for layer in site.layers
    ]
    return {"cover": cover, "cover_chosen": True, "layers": layers}
