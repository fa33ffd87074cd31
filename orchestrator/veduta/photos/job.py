"""The photo job: features, then pairs, then sites, each only for what has changed."""

from collections.abc import Callable, Sequence

import numpy as np

from veduta.photos.grouping import Situation, plan_sites
from veduta.photos.listing import list_sites
from veduta.photos.pairing import match_new_photos, pair_work
from veduta.pipeline.job import Item, Job, Reduced
from veduta.pipeline.run import Run, Work
from veduta_schemas.mapping import (
    PhotoFacts,
    PhotoOptions,
    PhotoRecipe,
    PhotoState,
    PhotoSummary,
    SiteTask,
    SolvedSite,
    SolvedSites,
)
from veduta_schemas.snapshots import Manifest
from veduta_workers.io.suffixes import IMAGE_SUFFIXES, UNREAD_IMAGE_SUFFIXES
from veduta_workers.photos import methods
from veduta_workers.photos.features.extraction import global_descriptor_of
from veduta_workers.photos.matching.doppelgangers import prune_doppelganger_pairs
from veduta_workers.photos.matching.match_graph import (
    Graph,
    find_copies,
    graph_arrays,
    read_graph,
    restrict,
)
from veduta_workers.photos.sfm.reconstruction import MIN_PHOTOS
from veduta_workers.photos.sites.catalogue import SIGNATURES_SEGMENT, SITES_SEGMENT, STATE_SEGMENT
from veduta_workers.photos.stages import FEATURES, PAIRS, SITES
from veduta_workers.stage import digest_of
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

Edit = Callable[[PhotoOptions], PhotoOptions]
_VERSIONS = [FEATURES.version, PAIRS.version, SITES.version]


class PhotoJob(Job):
    """`edit` changes the remembered options; `rebuild` solves every site again."""

    kind = "photos"
    suffixes = IMAGE_SUFFIXES
    unread_suffixes = UNREAD_IMAGE_SUFFIXES
    phase = "Reading photos"
    stage = FEATURES

    def __init__(self, edit: Edit = lambda options: options, rebuild: bool = False) -> None:
        self._edit = edit
        self._rebuild = rebuild

    def settings(self, previous: Manifest | None) -> tuple[PhotoRecipe, PhotoOptions]:
        remembered = PhotoOptions.model_validate(previous.options if previous else {})
        return PhotoRecipe(), self._edit(remembered)

    def usual_cpu_s(self, recipe: PhotoRecipe) -> float:
        return 0.35

    @property
    def forces_reduce(self) -> bool:
        return self._rebuild

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        return _Reduction(run, items, previous, self._rebuild).reduce()


class _Reduction:
    """Photos are numbered by their place in `items`."""

    def __init__(
        self, run: Run, items: Sequence[Item], previous: Snapshot | None, rebuild: bool
    ) -> None:
        self._run, self._items, self._previous = run, items, previous
        self._options: PhotoOptions = run.options
        self._digests, self._keys = [item.digest for item in items], [item.key for item in items]
        self._place = {digest: place for place, digest in enumerate(self._digests)}
        self._old = previous.segment(STATE_SEGMENT).record(PhotoState) if previous else PhotoState()
        self._current = self._old.versions == _VERSIONS
        self._rebuild = rebuild or not self._current
        self._warnings: list[str] = []
        self._pending: list[str] = []

    def reduce(self) -> Reduced:
        run, options = self._run, self._options
        facts, descriptors = self._read_photos()
        excluded = set(options.excluded_photos)
        usable = [
            photo
            for photo, digest in enumerate(self._digests)
            if not facts[photo].unusable and digest not in excluded
        ]
        known = set(self._old.photos) - set(self._old.excluded_photos)
        new = [photo for photo in usable if self._rebuild or self._digests[photo] not in known]
        tried = self._read_graph()
        match_new_photos(run, self._keys, facts, descriptors, tried, new, usable)
        graph = self._allowed(tried, usable)
        placed = {digest for site in self._old.sites for digest in site.cameras}
        preference = {
            p: (self._digests[p] in placed, facts[p].focal_px is not None, np.prod(facts[p].size))
            for p in usable
        }
        copies = find_copies(graph, preference)
        sites = self._solve(tried, graph, set(usable) - copies.keys(), set(new))
        state = PhotoState(
            versions=_VERSIONS,
            photos=dict(zip(self._digests, facts, strict=True)),
            keys=self._keys,
            sites=sorted(sites, key=lambda site: site.id),
            excluded_photos=options.excluded_photos,
            excluded_pairs=options.excluded_pairs,
            pending=sorted(self._pending),
        )
        run.progress("Building hierarchies")
        listed = list_sites(self._items, state, graph, copies, options)
        bundles = {
            STATE_SEGMENT: Bundle.of(state, **graph_arrays(tried)),
            SIGNATURES_SEGMENT: Bundle.of(signatures=descriptors),
            SITES_SEGMENT: Bundle.of(listed),
        }
        summary = PhotoSummary(
            sites=len(sites),
            placed=sum(len(site.photos) for site in listed.sites),
            unplaced=len(listed.unplaced),
        )
        segments = {name: run.write_segment(bundle) for name, bundle in bundles.items()}
        return Reduced(segments, summary, self._warnings, settled=not self._pending)

    def _read_photos(self) -> tuple[list[PhotoFacts], np.ndarray]:
        """Fetch only the new photos' results: the last snapshot has the rest."""
        length = methods.global_descriptor(self._run.recipe).length
        descriptors, facts = np.empty((len(self._items), length), np.int8), {}
        if self._previous and self._current:
            old = self._previous.segment(SIGNATURES_SEGMENT)["signatures"]
            for row, (digest, known) in enumerate(self._old.photos.items()):
                if (photo := self._place.get(digest)) is not None:
                    descriptors[photo], facts[photo] = old[row], known
        missing = [photo for photo in range(len(self._items)) if photo not in facts]
        results = self._run.read_all(self._keys[photo] for photo in missing)
        for photo, result in zip(missing, results, strict=True):
            descriptors[photo], facts[photo] = (
                global_descriptor_of(result),
                result.record(PhotoFacts),
            )
        return [facts[photo] for photo in range(len(self._items))], descriptors

    def _read_graph(self) -> Graph:
        if not (self._previous and self._current):
            return {}
        places = [self._place.get(digest) for digest in self._old.photos]
        return read_graph(self._previous.segment(STATE_SEGMENT), places)

    def _allowed(self, tried: Graph, usable: Sequence[int]) -> Graph:
        banned = {(self._place.get(a), self._place.get(b)) for a, b in self._options.excluded_pairs}
        return restrict(tried, usable, banned)

    def _solve(
        self, tried: Graph, graph: Graph, active: set[int], new: set[int]
    ) -> list[SolvedSite]:
        run, edges = self._run, sorted(tried)
        # Asking for every pair keeps it in the snapshot, and mends those that are damaged.
        keys = run.compute(PAIRS, run.recipe, pair_work(self._keys, edges), "Matching pairs")
        pair_keys = {e: key for e, key in zip(edges, keys, strict=True) if run.is_done(key)}
        again = {*self._old.pending, *(d for pair in self._changed_pairs() for d in pair)}
        matches = {e: t.matches for e, t in graph.items() if active >= set(e) and e in pair_keys}
        now = Situation(
            digests=self._digests,
            keys=self._keys,
            active=active,
            matches=prune_doppelganger_pairs(matches, len(self._digests)),
            pair_keys=pair_keys,
            sites=self._old.sites,
            new=new | {self._place[digest] for digest in again if digest in self._place},
            invalidated=self._invalidated(),
            rebuild=self._rebuild,
        )
        tasks, sites = plan_sites(now)
        results = run.compute(SITES, run.recipe, [_site_work(t) for t in tasks], "Solving sites")
        failures = run.failures(results)
        for task, key in zip(tasks, results, strict=True):
            if key in failures:
                sites += self._after_failure(task, failures[key])
            else:
                sites += run.read(key).record(SolvedSites).sites
        run.keep(site.key for site in sites)
        return sites

    def _changed_pairs(self) -> set[tuple[str, str]]:
        return set(self._options.excluded_pairs) ^ set(self._old.excluded_pairs)

    def _invalidated(self) -> set[str]:
        """Name the sites whose points are lost or outdated, or rest on what is now excluded."""
        run, sites = self._run, self._old.sites
        lost = run.known.missing(SITES.folder(run.recipe), [s.key for s in sites], run.verify)
        excluded = set(self._options.excluded_photos)
        suspect = excluded.union(*self._changed_pairs())
        return {
            site.id
            for site in sites
            if not self._current or site.key in lost or not suspect.isdisjoint(site.cameras)
        }

    def _after_failure(self, task: SiteTask, reason: str) -> list[SolvedSite]:
        """Keep the earlier sites published, and the group's photos due."""
        self._pending += task.photos
        kept = [s for s in task.earlier if len(s.cameras.keys() - set(task.gone)) >= MIN_PHOTOS]
        stays = f"; site {', '.join(site.id for site in kept)} stays as it was" if kept else ""
        self._warnings.append(f"mapping {len(task.photos)} photos failed: {reason}{stays}")
        return kept


def _site_work(task: SiteTask) -> Work:
    params = task.model_dump(mode="json")
    earlier = [site.key for site in task.earlier if task.may_keep]
    needs = [*task.photos.values(), *(key for _, _, key in task.pairs), *earlier]
    return Work(digest_of(params), params, needs)
