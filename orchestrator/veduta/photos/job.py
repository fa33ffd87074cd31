"""The photo job: features, then pairs, then sites, each only for what has changed."""

from collections.abc import Sequence

from pydantic import ValidationError

from veduta.photos.continuity import SiteHistory
from veduta.photos.corrections import correct_graph, merged_sites, without_photos
from veduta.photos.embedding import EmbeddingRound
from veduta.photos.grouping import Situation, plan_sites
from veduta.photos.listing import list_sites, with_fragments
from veduta.photos.photo_set import PhotoSet
from veduta.photos.raw_pairs import pair_raw_files
from veduta.photos.site_rounds import solve_site_tasks
from veduta.photos.videos import VideoRounds
from veduta.pipeline.job import Item, Job, Reduced, Remembered
from veduta.pipeline.run import Run
from veduta_schemas.errors import UsageError
from veduta_schemas.mapping import (
    PhotoOptions,
    PhotoRecipe,
    PhotoState,
    PhotoSummary,
    SiteTask,
    SolvedSite,
    SolvedSites,
)
from veduta_schemas.photos import Constraints
from veduta_schemas.record import FORMAT, first_fault
from veduta_workers.encoders.registry import find_encoder
from veduta_workers.io.suffixes import (
    IMAGE_SUFFIXES,
    RAW_SUFFIXES,
    SIDECAR_SUFFIXES,
    UNREAD_IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
)
from veduta_workers.photos.features.extraction import pixel_fingerprint
from veduta_workers.photos.matching.doppelgangers import prune_doppelganger_pairs
from veduta_workers.photos.matching.match_graph import graph_arrays
from veduta_workers.photos.search.table import EMBEDDINGS_SEGMENT, TABLE_SEGMENT, pack_table
from veduta_workers.photos.sfm.reconstruction import MIN_PHOTOS
from veduta_workers.photos.sites.catalogue import (
    GLOBAL_DESCRIPTORS_SEGMENT,
    SITES_SEGMENT,
    STATE_SEGMENT,
)
from veduta_workers.photos.stages import EMBED, FEATURES, SITES, STAGES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot


class PhotoJob(Job):
    kind = "photos"
    stages = STAGES
    suffixes = IMAGE_SUFFIXES | RAW_SUFFIXES | VIDEO_SUFFIXES
    sidecar_suffixes = SIDECAR_SUFFIXES
    container_suffixes = VIDEO_SUFFIXES
    unread_suffixes = UNREAD_IMAGE_SUFFIXES
    phase = "Reading photos"
    applies = frozenset({"excluded_photos", "excluded_pairs", "corrections"})
    indexes_results = True
    recognises_edits = True

    def __init__(
        self,
        constraints: Constraints | None = None,
        rebuild: bool = False,
        embed: bool | None = None,
        encoder: str | None = None,
        embeds_by_default: bool | None = None,
    ) -> None:
        """The constraints that are set replace those remembered. With none set, all are reset."""
        self._embeds_by_default = embeds_by_default
        self._embedding: dict[str, object] = {}
        if encoder is not None:
            self._embedding = {"embed": True, "encoder": find_encoder(encoder).name}
        if embed is not None:
            self._embedding["embed"] = embed
        self._constraints = constraints
        self._rebuild = rebuild

    def settings(self, previous: Remembered | None) -> tuple[PhotoRecipe, PhotoOptions]:
        recipe, options = previous or ({}, {})
        constraints = PhotoOptions.model_validate(options).constraints
        if self._constraints is not None:
            given = self._constraints.model_dump(exclude_unset=True)
            try:
                merged = constraints.model_dump() | given if given else {}
                constraints = Constraints.model_validate(merged)
            except ValidationError as error:
                raise UsageError(
                    f"{first_fault(error)}, with the constraints that the collection remembers; "
                    "pass --auto-layers to forget those"
                ) from None
        chosen = {**options, **self._embedding, "constraints": constraints}
        if chosen.get("embed") is None:
            chosen["embed"] = self._embeds_by_default
        return PhotoRecipe.model_validate(recipe), PhotoOptions.model_validate(chosen)

    def file_recipe(self, recipe: PhotoRecipe) -> PhotoRecipe:
        """Leave the matcher out, so that a new one extracts no features again."""
        return PhotoRecipe(features=recipe.features, retrieval=recipe.retrieval)

    def fingerprint(self, result: Bundle) -> str:
        return pixel_fingerprint(result)

    def usual_cpu_s(self, recipe: PhotoRecipe) -> float:
        from veduta_workers.calibration import general_slowness

        return 0.08 * general_slowness()

    def reduce_cpu_s(self, options: PhotoOptions) -> float:
        from veduta_workers.calibration import encoder_slowness, general_slowness

        embedding_s = 0.07 * encoder_slowness(can_saturate=True) if options.embed else 0
        return 0.14 * general_slowness() + embedding_s

    @property
    def forces_reduce(self) -> bool:
        return self._rebuild

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        old = _state_of(previous)
        outdated = self._outdated_stages(previous, run.recipe)
        rebuild, reuse = self._rebuild or bool(outdated), outdated <= {SITES.name}
        folder = FEATURES.folder(self.file_recipe(run.recipe))
        raw_files = pair_raw_files(run, items, old.raw_files)
        videos = VideoRounds(run, self.file_recipe(run.recipe), old, reuse)
        items = videos.expand(items)
        rematch = self._rebuild or not reuse
        photos = PhotoSet(run, items, raw_files, folder, previous, old, reuse, rematch)
        history = SiteHistory([old, _state_of(run.resumed)], photos.stand_in)
        mapping = _SitesRound(run, photos, old)
        solved = mapping.solve(history, rebuild, outdated=bool(outdated))
        sites, retired = history.name(solved, run.annotations.sites)
        ids = {
            p: id for s in (*sites, *retired) for p in s.cameras if (id := history.photo_ids.get(p))
        }
        ids |= {item.origin: item.id for item in photos.items}
        corrections = run.annotations.corrections
        merged = with_fragments(photos, sites, merged_sites(photos, corrections, sites))
        state = PhotoState(
            format=FORMAT,
            photos=dict(zip(photos.origins, photos.facts, strict=True)),
            ids={origin: id for origin, id in sorted(ids.items()) if not origin.startswith(id)},
            keys=photos.keys,
            videos=videos.videos,
            keyframes=videos.keyframes,
            clip_times=videos.clip_times,
            raw_files=raw_files,
            sites=[site for site in sites if site.id not in merged],
            merged=[site for site in sites if site.id in merged],
            retired=retired,
            invalidated=sorted(mapping.invalidated & {site.id for site in sites}),
            excluded_photos=sorted(photos.origins[photo] for photo in photos.excluded),
            excluded_pairs=photos.names(photos.excluded_pairs),
            corrections=old.corrections if mapping.pending else corrections,
            pending=sorted(mapping.pending),
            unmatched=sorted(photos.origins[photo] for photo in photos.rounds.failed),
        )
        embedding = EmbeddingRound(run, photos.items)
        run.progress("Building hierarchies")
        listed, applied = list_sites(photos, state, run.options.constraints, corrections, merged)
        state = state.model_copy(update={"applied": applied})
        # The state holds the sites' ids and frames, and a snapshot is used whole or not at all.
        bundles = {
            STATE_SEGMENT: Bundle.of(state, **graph_arrays(photos.tried)),
            GLOBAL_DESCRIPTORS_SEGMENT: Bundle.of(signatures=photos.descriptors),
            SITES_SEGMENT: Bundle.of(listed),
        }
        table = bundles[TABLE_SEGMENT] = pack_table(listed, state, run.sources)
        if embeddings := embedding.segment([id.tobytes().hex() for id in table["ids"]], previous):
            bundles[EMBEDDINGS_SEGMENT] = embeddings
        warnings = videos.failures + mapping.warnings + embedding.warnings
        if state.unmatched:
            warnings.append(
                f"matching failed for some pairs of {len(state.unmatched)} photos; "
                "the next run, or else `veduta retry`, tries them again"
            )
        return Reduced(
            segments=run.write_segments(bundles, previous, mirrored=True),
            summary=PhotoSummary(
                sites=len(listed.sites),
                placed=sum(len(site.photos) for site in listed.sites),
                unplaced=len(listed.unplaced),
            ),
            warnings=warnings,
            settled=not (mapping.pending or videos.failures or embedding.warnings),
            incomplete=bool(mapping.pending or videos.failures),
            successors=photos.successors,
            file_results=videos.clips,
        )

    def _outdated_stages(self, previous: Snapshot | None, recipe: PhotoRecipe) -> set[str]:
        if previous is None:
            return set()
        manifest = previous.manifest
        same = PhotoRecipe.model_validate(manifest.recipe) == recipe
        return {
            s.name
            for s in self.stages
            if s is not EMBED
            if not same or manifest.versions.get(s.name, s.version) != s.version
        }


class _SitesRound:
    """Plans and runs the site tasks, and keeps the earlier sites of those that fail."""

    def __init__(self, run: Run, photos: PhotoSet, old: PhotoState) -> None:
        self._run, self._photos, self._old = run, photos, old
        self.warnings: list[str] = []
        self.pending: list[str] = []
        self.invalidated: set[str] = set()
        """Sites that stay published although they had to be solved from scratch."""

    def solve(self, history: SiteHistory, rebuild: bool, outdated: bool) -> list[SolvedSite]:
        run, photos, old = self._run, self._photos, self._old
        changed_pairs = set(photos.names(photos.excluded_pairs)) ^ set(old.excluded_pairs)
        present = (pair for pair in changed_pairs if photos.index.keys() >= set(pair))
        pair_changed = {photos.original(photos.index[photo]) for pair in present for photo in pair}
        returning = self._indices({*old.pending, *old.excluded_photos}) - photos.excluded
        dirty = {photos.original(photo) for photo in returning} | pair_changed | photos.new
        earlier, invalidated, stand_ins = history.carry_over({photos.origins[p] for p in dirty})
        invalidated |= self._invalidated(pair_changed, outdated)
        plan = correct_graph(photos, run.annotations.corrections, old.corrections, earlier)
        earlier, reduced = without_photos(earlier, {photos.origins[p] for p in plan.evicted})
        invalidated |= reduced
        # Asking for every pair keeps it in the snapshot, and recomputes those that are damaged.
        pair_keys = photos.rounds.match_keys(sorted(photos.tried))
        matches = {
            pair: summary.matches
            for pair, summary in photos.graph.items()
            if photos.active >= set(pair) and pair in pair_keys
        }
        situation = Situation(
            origins=photos.origins,
            keys=photos.keys,
            active=photos.active,
            matches=prune_doppelganger_pairs(matches, len(photos.origins)),
            pair_keys=pair_keys,
            sites=earlier,
            new=dirty | plan.dirty | self._indices(stand_ins),
            invalidated=invalidated,
            rebuild=rebuild,
            together=plan.together,
        )
        tasks, sites = plan_sites(situation)
        results = solve_site_tasks(run, tasks, situation)
        failures = run.failures(results)
        for task, key in zip(tasks, results, strict=True):
            if key in failures:
                sites += self._after_failure(task, failures[key], invalidated)
            else:
                solved = run.read(key).record(SolvedSites).sites
                self.warnings += [_mended_frame(site) for site in solved if site.tilt_mended_deg]
                sites += solved
        run.keep(site.key for site in sites)
        return sites

    def _indices(self, origins: set[str]) -> set[int]:
        return {self._photos.index[origin] for origin in origins & self._photos.index.keys()}

    def _invalidated(self, pair_changed: set[int], outdated: bool) -> set[str]:
        """Name the sites whose points are lost or outdated, or depend on a changed exclusion."""
        run, photos, sites = self._run, self._photos, self._old.sites
        lost = run.known.missing(SITES.folder(run.recipe), [s.key for s in sites], run.verify)
        excluded = (p for p in range(len(photos.origins)) if photos.original(p) in photos.excluded)
        suspect = {photos.origins[photo] for photo in (*excluded, *photos.excluded, *pair_changed)}
        return set(self._old.invalidated) | {
            site.id
            for site in sites
            if outdated or site.key in lost or not suspect.isdisjoint(site.cameras)
        }

    def _after_failure(
        self, task: SiteTask, reason: str, invalidated: set[str]
    ) -> list[SolvedSite]:
        """Keep the earlier sites published, and mark the group's photos for another try."""
        self.pending += task.photos
        ids, active = {site.id for site in task.earlier}, self._photos.active
        kept = [
            site
            for site in self._old.sites
            if site.id in ids and len(self._indices(set(site.cameras)) & active) >= MIN_PHOTOS
        ]
        self.invalidated |= ids & invalidated
        stays = f"; site {', '.join(site.id for site in kept)} stays as it was" if kept else ""
        self.warnings.append(f"mapping {len(task.photos)} photos failed: {reason}{stays}")
        return kept


def _mended_frame(site: SolvedSite) -> str:
    return (
        f"site {site.id} was tilted by {site.tilt_mended_deg:.0f}°, so it now has a new, upright "
        "frame; export it again if you use its coordinates"
    )


def _state_of(snapshot: Snapshot | None) -> PhotoState:
    """Merged sites are solved and updated like any other, so that a merge can be undone."""
    state = snapshot.segment(STATE_SEGMENT).record(PhotoState) if snapshot else PhotoState()
    return state.model_copy(update={"sites": state.sites + state.merged, "merged": []})
