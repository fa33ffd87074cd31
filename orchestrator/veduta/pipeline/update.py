"""One run on one collection, from scan to publish."""

import contextlib
import math
import time
from collections.abc import Mapping

from veduta.pipeline.contents import Contents, gather
from veduta.pipeline.job import Job
from veduta.pipeline.known import KnownResults
from veduta.pipeline.leases import Lease
from veduta.pipeline.publishing import draft_manifest, is_news
from veduta.pipeline.request import Request
from veduta.pipeline.run import Run, Work
from veduta.pipeline.state import State, read_state
from veduta.sources.listing import list_source
from veduta.sources.scan import Scan, Scanner
from veduta.sources.selection import choose_sources, enclosing
from veduta_schemas.errors import DamagedError, InputError, UnavailableError, UsageError
from veduta_schemas.record import Record, shown
from veduta_schemas.runs import Progress, RunReport
from veduta_schemas.settings import Settings
from veduta_schemas.sources import FailedFile, SourceFile
from veduta_workers.io import files
from veduta_workers.storage import Store, manifests
from veduta_workers.storage.retries import without_retries
from veduta_workers.storage.segments import Segments
from veduta_workers.storage.snapshots import require_kind

_REPAIRS = 3


class _StartOverError(Exception):
    """Another run published first, or this one's lease lapsed."""


class Update:
    """Every step can be repeated, so damage, a lost race and a lapsed lease all start it over."""

    def __init__(
        self, settings: Settings, store: Store, collection: str, job: Job, request: Request
    ) -> None:
        self._settings = settings
        self._store = store
        self._collection = collection
        self._job = job
        self._request = request
        self._lease: Lease | None = None
        self._verify = request.verify
        self._before: Mapping[str, SourceFile] | None = None
        self._runs: list[Run] = []
        self._published = False
        self._timed_files, self._timed_cpu_s = 0, 0.0

    def dry_run(self) -> RunReport:
        """Scan and plan, and write nothing."""
        state, scan, run = self._scan()
        _, missing = run.plan(self._job.stage, run.recipe, _per_file_work(scan))
        rate = state.manifest.cpu_s_per_file if state.manifest else None
        if not rate or self._changes_recipe(state, run.recipe):
            rate = self._job.usual_cpu_s(run.recipe)
        return self._report(scan, scan.files).model_copy(
            update={
                "dry_run": True,
                "snapshot": state.manifest.number if state.manifest else None,
                "items": len(scan.files),
                "computed": len(missing),
                "cpu_s": len(missing) * rate,
                "failed": [FailedFile(path=shown(p), reason=r) for p, r in scan.unreadable.items()],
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
                if (repairs := repairs + 1) > _REPAIRS:
                    raise
                self._verify = True
            else:
                lease.report = report.model_copy(update={"wall_s": time.monotonic() - started})
                return lease.report

    def _scan(self) -> tuple[State, Scan, Run]:
        request, job = self._request, self._job
        state = self._read_state()
        self._before = state.files if self._before is None else self._before
        if state.manifest:
            require_kind(state.manifest, job.kind)
        recipe, options = job.settings(state.manifest)
        if (changes := self._changes_recipe(state, recipe)) and not request.reindex:
            raise UsageError(
                f"the collection {self._collection} was made with {changes}; pass --reindex to "
                "compute it again, or name another collection with -c"
            )
        choice = choose_sources(request, state, visit_all=bool(changes))
        scanner = Scanner(
            job, recipe, self._settings.limits, request.allow_removals, self._progress
        )
        scan = scanner.scan(choice.files, choice.sources, choice.visited, look_again=bool(changes))
        self._require_files(state, scan)
        run = Run(
            self._lease.id if self._lease else "",
            self._settings,
            self._store,
            Segments(self._store, self._collection, self._settings.cache),
            KnownResults(self._store, state.ledger, request.retry_failed),
            request.jobs,
            lambda path: files.is_s3(path) or any(s.shared for s in enclosing(path, scan.sources)),
            self._progress,
        )
        run.recipe, run.options, run.verify = recipe, options, self._verify
        self._runs.append(run)
        return state, scan, run

    def _attempt(self, lease: Lease) -> RunReport:
        state, scan, run = self._scan()
        work = _per_file_work(scan)
        # While a collection is computed afresh, its old snapshot answers.
        afresh = state.manifest and (
            self._changes_recipe(state, run.recipe)
            or state.manifest.stage_version != self._job.stage.version
        )
        early = self._job.publishes_early and not afresh
        period_s = self._settings.publish_every_s if early else math.inf
        try:
            if not self._settings.broker and run.plan(self._job.stage, run.recipe, work)[1]:
                self._job.before_work(run.recipe)
            while True:
                contents = self._describe(run, state, scan, work, time.monotonic() + period_s)
                started = time.monotonic()
                number = self._publish(lease, run, state, scan, contents)
                if not contents.pending:
                    break
                state = self._read_state()
                period_s = max(period_s, 20 * (time.monotonic() - started))
        finally:
            run.release_workers()
            with contextlib.suppress(UnavailableError), without_retries():
                run.clear_copies()
        report = self._report(scan, {file.path: file for file in contents.files})
        new = {shown(file.path) for file in contents.files if file.path not in (self._before or ())}
        added = report.added - sum(failure.path in new for failure in contents.failed)
        return report.model_copy(
            update={
                "snapshot": number,
                "items": contents.indexed,
                "added": added,
                "failed": contents.failed,
            }
        )

    def _describe(
        self, run: Run, state: State, scan: Scan, work: list[Work], deadline: float
    ) -> Contents:
        stage, computed, cpu_s = self._job.stage, run.computed, run.cpu_s
        run.compute(stage, run.recipe, work, self._job.phase, deadline)
        self._timed_files += run.computed - computed
        self._timed_cpu_s += run.cpu_s - cpu_s
        contents = gather(run, stage.folder(run.recipe), scan, state)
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
        draft = draft_manifest(self._job, run, self._collection, state, scan, contents, redo)
        if not is_news(draft, state):
            return state.number
        rate = state.manifest.cpu_s_per_file if state.manifest else None
        if self._timed_files:
            rate = self._timed_cpu_s / self._timed_files
        manifest = draft.model_copy(update={"note": f"run {lease.id}", "cpu_s_per_file": rate})
        if lease.lapsed or not manifests.publish(self._store, manifest):
            raise _StartOverError
        self._published = True
        return manifest.number

    def _read_state(self) -> State:
        return read_state(self._store, self._collection, self._settings.cache, self._verify)

    def _changes_recipe(self, state: State, recipe: Record) -> str:
        """Describe how the collection's recipe differs from this one; empty if it does not."""
        old = state.manifest.recipe if state.manifest else {}
        new = recipe.model_dump(mode="json")
        return ", ".join(f"{k} {v}, not {new[k]}" for k, v in old.items() if new.get(k, v) != v)

    def _require_files(self, state: State, scan: Scan) -> None:
        inbox = any(source.keep_missing for source in scan.sources.values())
        if state.manifest or scan.files or scan.unreadable or inbox:
            return
        unread = [f"{len(paths)} {suffix}" for suffix, paths in scan.unread.items()]
        raise InputError(
            f"no {self._job.kind} in {', '.join(map(shown, scan.sources))}"
            + (
                f"; these files are of formats that are not read: {', '.join(unread)}"
                * bool(unread)
            )
        )

    def _report(self, scan: Scan, after: Mapping[str, SourceFile]) -> RunReport:
        before = self._before or {}
        return RunReport(
            collection=self._collection,
            published=self._published,
            added=len(after.keys() - before.keys()),
            changed=sum(before[p].digest != after[p].digest for p in after.keys() & before.keys()),
            removed=len(before.keys() - after.keys()),
            kept_missing=scan.kept_missing,
            computed=sum(run.computed for run in self._runs),
            cpu_s=sum(run.cpu_s for run in self._runs),
            unread=scan.unread,
            warnings=scan.warnings,
        )

    def _progress(self, phase: str, done: int, total: int | None) -> None:
        progress = Progress(phase=phase, done=done, total=total)
        if self._lease:
            self._lease.progress = progress
        if self._request.progress:
            self._request.progress(progress)


def _per_file_work(scan: Scan) -> list[Work]:
    """One task for each distinct content, read from a copy that the scan has just seen."""
    unseen_first = sorted(scan.files.values(), key=lambda file: file.path in scan.seen)
    distinct = {file.digest: file for file in unseen_first}
    return [Work(digest, file=distinct[digest]) for digest in sorted(distinct)]
