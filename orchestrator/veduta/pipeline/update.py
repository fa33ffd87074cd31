"""One run on one collection, from scan to publish."""

import contextlib
import math
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from veduta.annotations import file_metadata
from veduta.pipeline.file_round import Contents, FileRound
from veduta.pipeline.job import Job, Remembered
from veduta.pipeline.known import KnownResults
from veduta.pipeline.leases import Lease
from veduta.pipeline.publishing import draft_manifest, is_change, stage_versions
from veduta.pipeline.run import Run
from veduta.pipeline.state import State, read_state, repair_mirrors
from veduta.sources.digests import FileTypes
from veduta.sources.listing import list_source, normal_location, suffix_of
from veduta.sources.request import Request
from veduta.sources.scan import Scan, Scanner
from veduta.sources.selection import enclosing, files_within, select_sources
from veduta.workspace import Workspace
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import DamagedError, InputError, UnavailableError, UsageError
from veduta_schemas.record import Recipe, shown
from veduta_schemas.runs import Progress, RunReport
from veduta_schemas.sources import FailedFile, SourceFile
from veduta_workers.io.folders import is_s3
from veduta_workers.storage import manifests
from veduta_workers.storage.annotations import AnnotationStore
from veduta_workers.storage.retries import without_retries
from veduta_workers.storage.segments import Segments
from veduta_workers.storage.snapshots import require_kind

_MAX_REPAIRS = 3
_SHARE_FOR_PUBLISHING = 0.05
_MIN_LONG_RUN_FILES, _FIRST_PUBLISH_S = 100, 20
"""A long run publishes this soon, between its two stages, and then at doubling intervals."""


class _StartOverError(Exception):
    """Another run published first, or this one's lease lapsed."""


class Update:
    """Every step can be repeated, so damage, a lost race and a lapsed lease all start it over."""

    def __init__(self, workspace: Workspace, collection: str, job: Job, request: Request) -> None:
        self._workspace = workspace
        self._settings = workspace.settings
        self._store = workspace.run_store
        self._collection = collection
        self._job = job
        self._request = request
        self._annotations = AnnotationStore(self._store, collection)
        self._lease: Lease | None = None
        self._verify = request.verify
        self._before: Mapping[str, SourceFile] | None = None
        self._failed_before: set[FailedFile] = set()
        self._runs: list[Run] = []
        self._repaired: list[str] = []
        self._published = self._incomplete = False
        self._timed_files, self._timed_cpu_s = 0, 0.0

    def dry_run(self) -> RunReport:
        """Scan and plan, and write nothing."""
        state, scan, run = self._scan()
        tasks = FileRound(self._job, run, scan, state)
        rate = state.manifest.cpu_s_per_file if state.manifest else None
        if not rate or _recipe_changes(state, run.recipe):
            rate = self._job.usual_cpu_s(run.recipe)
        rate += self._job.reduce_cpu_s(run.options)
        failed = [FailedFile(path=shown(p), reason=r) for p, r in sorted(scan.unreadable.items())]
        return self._report(scan, scan.files, failed).model_copy(
            update={
                "dry_run": True,
                "snapshot": state.manifest.number if state.manifest else None,
                "items": len(scan.files),
                "computed": len(tasks.work) + len(tasks.second_work),
                "cpu_s": tasks.files_due * rate,
                "repaired": [],
            }
        )

    def run(self, lease: Lease) -> RunReport:
        self._lease, started, repairs = lease, time.monotonic(), 0
        while True:
            try:
                report = self._attempt(lease)
            except _StartOverError:
                lease.take(wait=True)
            except DamagedError:
                if (repairs := repairs + 1) > _MAX_REPAIRS:
                    raise
                self._verify = True
            else:
                lease.report = report.model_copy(update={"wall_s": time.monotonic() - started})
                return lease.report

    def _scan(self) -> tuple[State, Scan, Run]:
        request, job = self._request, self._job
        state = self._read_state()
        if self._before is None:
            self._before = state.published
            self._failed_before = set(state.manifest.failed if state.manifest else ())
        if state.manifest:
            require_kind(state.manifest, job.kind)
        recipe, options = job.settings(_remembered(state))
        if (changes := _recipe_changes(state, recipe)) and not request.reindex:
            raise UsageError(
                f"the collection {self._collection} was made with {changes}; pass --reindex to "
                "compute it again, or name another collection with -c"
            )
        selection = select_sources(request, state.sources, state.files, visit_all=bool(changes))
        side_files = partial(job.side_file_names, recipe)
        types = FileTypes(
            job.kind, job.suffixes, job.unread_suffixes, side_files, job.sidecar_suffixes
        )
        may_remove = request.allow_removals or request.after_deletion
        scanner = Scanner(types, self._settings.limits, may_remove, self._progress)
        scan = scanner.scan(
            selection, state.archives, request.reindex or request.verify, request.retry_failed
        )
        self._require_files(state, scan)
        run = Run(
            self._lease.id if self._lease else "",
            self._settings,
            self._store,
            Segments(self._store, self._collection, self._settings.cache),
            KnownResults(self._store, state.ledger, state.replicas, request.retry_failed),
            request.jobs,
            lambda path: is_s3(path) or any(s.shared for s in enclosing(path, scan.sources)),
            self._progress,
        )
        run.recipe, run.options, run.verify = recipe, options, self._verify
        run.annotations, run.resumed = state.annotations, state.resumed
        run.sources = list(scan.sources)
        self._runs.append(run)
        return state, scan, run

    def _attempt(self, lease: Lease) -> RunReport:
        state, scan, run = self._scan()
        self._repaired += state.damage
        self._repaired += repair_mirrors(self._workspace, self._collection, state, self._verify)
        self._annotations.edit(partial(self._settings_edit, state, scan, run))
        tasks = FileRound(self._job, run, scan, state)
        # While a collection is computed from scratch, its old snapshot goes on answering.
        from_scratch = state.manifest and (
            _recipe_changes(state, run.recipe)
            or state.manifest.versions != stage_versions(self._job)
        )
        early = self._job.publishes_early and not from_scratch
        is_long = early and tasks.files_due >= _MIN_LONG_RUN_FILES
        longest_s = self._settings.publish_every_s if early else math.inf
        period_s = min(_FIRST_PUBLISH_S, longest_s) if is_long else longest_s
        try:
            while True:
                deadline = time.monotonic() + period_s
                contents = self._describe(run, state, scan, tasks, deadline, is_long)
                self._require_containers(state, contents)
                started, run.is_early = time.monotonic(), contents.pending
                number = self._publish(lease, run, state, scan, contents)
                if self._job.reads_metadata:
                    self._take_metadata(scan, contents)
                if not contents.pending:
                    break
                state, run.is_early = self._read_state(), False
                shortest_s = (time.monotonic() - started) / _SHARE_FOR_PUBLISHING
                period_s = max(min(2 * period_s, longest_s), shortest_s)
        finally:
            run.release_workers()
            with contextlib.suppress(UnavailableError), without_retries():
                run.clear_copies()
        if removed := set(map(normal_location, self._request.forget)):
            self._annotations.edit(
                lambda now: {"sources": [s for s in now.sources if s.location not in removed]}
            )
        if contents.sliced:
            scan.unread[".gcode.3mf"] = contents.sliced
        report = self._report(scan, {file.path: file for file in contents.files}, contents.failed)
        return report.model_copy(update={"snapshot": number, "items": contents.indexed})

    def _take_metadata(self, scan: Scan, contents: Contents) -> None:
        """Read it at every publish, since an inbox file that is published may be taken away."""
        held, limits = self._annotations.read(), self._settings.limits
        if changes := file_metadata.read_changes(scan, contents.files, held, limits):
            self._annotations.edit(partial(file_metadata.applying_edit, changes))

    def _settings_edit(
        self, state: State, scan: Scan, run: Run, now: Annotations
    ) -> dict[str, Any]:
        """Record sources and options before the work, so that an interrupted run keeps them.

        A source that is being removed stays until the snapshot without its files is published.
        """
        removing = set(map(normal_location, self._request.forget))
        seen_before = {source.location for source in state.annotations.sources} - removing
        sources = {s.location: s for s in now.sources if s.location not in seen_before}
        sources |= scan.sources
        return {
            "kind": self._job.kind,
            "sources": [source for _, source in sorted(sources.items())],
            "moves": [(old, new) for old, new in now.moves if old not in scan.sources],
            "options": run.options.model_dump(mode="json"),
            "removed": False,
        }

    def _describe(
        self, run: Run, state: State, scan: Scan, tasks: FileRound, deadline: float, is_long: bool
    ) -> Contents:
        cpu_s = run.cpu_s
        self._timed_files += tasks.compute(state, deadline, pause_between=is_long)
        self._timed_cpu_s += run.cpu_s - cpu_s
        contents = tasks.gather(state)
        troubled = (enclosing(path, scan.sources) for path in contents.unread if path in scan.seen)
        for source in {source for sources in troubled for source in sources}:
            if (
                not source.keep_missing
                and not list_source(source, self._job.suffixes, frozenset()).found
            ):
                raise UnavailableError(
                    f"the source {shown(source.location)} went away during the run"
                )
        if contents.lost and not self._request.allow_removals:
            raise UnavailableError(
                f"{len(contents.lost)} indexed files, such as {shown(contents.lost[0])}, have to "
                "be computed again and cannot be read; bring them back, or pass --allow-removals"
            )
        return contents

    def _publish(self, lease: Lease, run: Run, state: State, scan: Scan, contents: Contents) -> int:
        redo = self._verify or self._request.retry_failed or self._job.forces_reduce
        draft, reduced = draft_manifest(
            self._job, run, self._collection, state, scan, contents, redo
        )
        if reduced:
            scan.warnings += reduced.warnings
            contents.id_changes.copies |= reduced.successors
            self._incomplete = reduced.incomplete
        if not is_change(draft, state):
            return state.number
        rate = state.manifest.cpu_s_per_file if state.manifest else None
        if self._timed_files:
            rate = self._timed_cpu_s / self._timed_files
        manifest = draft.model_copy(update={"note": f"run {lease.id}", "cpu_s_per_file": rate})
        self._annotations.edit(contents.id_changes.edit)
        if lease.lapsed or not manifests.publish(self._store, manifest):
            raise _StartOverError
        self._published = True
        return manifest.number

    def _read_state(self) -> State:
        cache, resume = self._settings.cache, self._request.scan
        state = read_state(self._store, self._collection, cache, self._verify, resume)
        if state.resumed:  # A source may have been removed since the restore.
            state.files = files_within(state.files, state.sources)
        return state

    def _require_files(self, state: State, scan: Scan) -> None:
        inbox = any(source.keep_missing for source in scan.sources.values())
        if state.manifest or scan.files or scan.unreadable or inbox:
            return
        message = f"no {self._job.kind} in {', '.join(map(shown, scan.sources))}"
        if unread := [f"{len(paths)} {suffix}" for suffix, paths in scan.unread.items()]:
            message += f"; these files are of formats that are not read: {', '.join(unread)}"
        raise InputError(message)

    def _require_containers(self, state: State, contents: Contents) -> None:
        """Treat an unreadable container like an empty folder: it does not become a source."""
        named = set(map(normal_location, self._request.sources))
        reasons = {failure.path: failure.reason for failure in contents.failed}
        containers = (at for at in named if suffix_of(at) in self._job.container_suffixes)
        failed = {at for at in containers if shown(at) in reasons and at not in state.files}
        if named and failed == named:
            new = failed - state.sources.keys()
            self._annotations.edit(
                lambda now: {"sources": [s for s in now.sources if s.location not in new]}
            )
            raise InputError("; ".join(f"{at}: {reasons[at]}" for at in map(shown, sorted(named))))

    def _report(
        self, scan: Scan, after: Mapping[str, SourceFile], failed: list[FailedFile]
    ) -> RunReport:
        before, kept = self._before or {}, scan.kept_missing()
        guard_warnings = [
            f"{count} files of {shown(location)} are gone, and were kept; "
            "pass --allow-removals to remove them"
            for location, count in kept.items()
        ]
        packs = sorted({pack for run in self._runs for pack in run.known.broken_packs})
        replaced = [
            f"{pack} was damaged or missing, and its results were replaced" for pack in packs
        ]
        left_out = {failure.path for failure in failed}.union(*scan.unread.values())
        added = [p for p in _shown(after.keys() - before.keys()) if p not in left_out]
        changed = _shown(
            p for p in after.keys() & before.keys() if before[p].digest != after[p].digest
        )
        removed, ids = _shown(before.keys() - after.keys()), {file.id for file in after.values()}
        return RunReport(
            collection=self._collection,
            published=self._published,
            added=len(added),
            changed=len(changed),
            removed=len(removed),
            added_files=added,
            changed_files=changed,
            removed_files=removed,
            moved=sum(before[path].id in ids for path in before.keys() - after.keys()),
            failed=failed,
            new_failures=[failure.path for failure in failed if failure not in self._failed_before],
            kept_missing=sum(kept.values()),
            computed=sum(run.computed for run in self._runs),
            cpu_s=sum(run.cpu_s for run in self._runs),
            unread=scan.unread,
            warnings=list(dict.fromkeys(guard_warnings + scan.warnings)),
            repaired=list(dict.fromkeys(self._repaired + replaced)),
            incomplete=self._incomplete,
        )

    def _progress(self, phase: str, done: int, total: int | None) -> None:
        progress = Progress(phase=phase, done=done, total=total)
        if self._lease:
            self._lease.progress = progress
        if self._request.progress:
            self._request.progress(progress)


def _shown(paths: Iterable[str]) -> list[str]:
    return sorted(map(shown, paths))


def _remembered(state: State) -> Remembered | None:
    annotations = state.annotations
    if state.manifest:
        return Remembered(state.manifest.recipe, annotations.options)
    if annotations.recipe is not None and not annotations.removed:
        return Remembered(annotations.recipe, annotations.options)
    return None


def _recipe_changes(state: State, recipe: Recipe) -> str:
    """Describe how the collection's recipe differs from this one, or return an empty string."""
    if state.manifest is None:
        return ""
    old = type(recipe).model_validate(state.manifest.recipe).model_dump(mode="json")
    new = recipe.model_dump(mode="json")
    return ", ".join(
        f"{name} {old[name]}, not {new[name]}" for name in new if old[name] != new[name]
    )
