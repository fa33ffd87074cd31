"""What a job can ask of the run that it is part of."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from veduta.pipeline.executors import Executor, open_executor
from veduta.pipeline.known import KnownResults
from veduta.pipeline.planner import Planner
from veduta.pipeline.staging import Staging
from veduta_schemas.annotations import Annotations
from veduta_schemas.archive_paths import archives_of
from veduta_schemas.errors import DamagedError
from veduta_schemas.record import Recipe
from veduta_schemas.settings import Settings
from veduta_schemas.snapshots import Segment
from veduta_schemas.sources import SourceFile
from veduta_schemas.work import Batch, Location, Task
from veduta_workers.compiling import COMPILING
from veduta_workers.stage import Stage
from veduta_workers.storage import Store, identity, packs
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.keys import result_key
from veduta_workers.storage.segments import Segments
from veduta_workers.storage.snapshots import Snapshot


@dataclass(frozen=True, slots=True)
class Work:
    """One task that a job wants done."""

    identity: str
    """Names all that the result depends on, the stage and its recipe aside."""
    params: JsonValue = None
    needs: Sequence[str] = ()
    """Keys of results, of this run or of the previous snapshot, that the stage may read."""
    file: SourceFile | None = None


class Run:
    """The snapshot keeps every result that was asked for through `compute` or `keep`."""

    recipe: Any
    options: Any
    annotations: Annotations
    sources: Sequence[str]
    """The locations of the collection's sources."""
    resumed: Snapshot | None = None
    """After a restore, the snapshot that it replaced."""
    verify = False
    """Whether to check each known result's bytes before relying on it."""
    is_early = False
    """Whether it is publishing while files still wait. The waiting phase stays on display."""

    def __init__(
        self,
        run_id: str,
        settings: Settings,
        store: Store,
        segments: Segments,
        known: KnownResults,
        jobs: int | None,
        is_shared: Callable[[str], bool],
        progress: Callable[[str, int, int | None], None],
    ) -> None:
        self.id = run_id
        self.settings = settings
        self.known = known
        self.used: set[str] = set()
        self.computed = 0
        self.cpu_s = 0.0
        self._store = store
        self._segments = segments
        self._jobs = jobs
        self._progress = progress
        self._done: Counter[str] = Counter()
        """For each phase that a deadline cut short, its count, which goes on when it resumes."""
        self._executor: Executor | None = None
        self._staging = Staging(
            store, run_id, lambda path: not settings.broker or is_shared(path), settings.limits
        )

    def compute(
        self,
        stage: Stage[Any],
        recipe: Recipe,
        work: Sequence[Work],
        phase: str,
        deadline: float = math.inf,
    ) -> list[str]:
        """Have each task done or failed, unless it already is; return the keys, in order.

        Tasks are sent in the order given: group those that share inputs, and put long ones first.
        The members of one archive are sent together.
        """
        keys, missing = self.plan(stage, recipe, work)
        self.used.update(keys)
        if not missing:
            return keys
        missing.sort(key=lambda task: archives_of(task[1].file.path) if task[1].file else [])
        planner = self._planner(stage, recipe)
        total = self._done[phase] + len(missing)
        for fresh in planner.run(len(missing), lambda i: self._task(*missing[i]), deadline):
            self.known.add(fresh)
            self._done[phase] += len(fresh)
            self.computed += len(fresh)
            if self._executor and self._executor.is_compiling():
                self.progress(COMPILING)
            else:
                self.progress(phase, self._done[phase], total)
        if self._done[phase] == total:
            del self._done[phase]
        self.cpu_s += planner.cpu_s
        return keys

    def plan(
        self, stage: Stage[Any], recipe: Recipe, work: Sequence[Work]
    ) -> tuple[list[str], list[tuple[str, Work]]]:
        """Return every task's key, and the distinct tasks that are still to be done."""
        folder = stage.folder(recipe)
        keys = [result_key(folder, one.identity) for one in work]
        missing = self.known.missing(folder, keys, self.verify)
        return keys, list({k: w for k, w in zip(keys, work, strict=True) if k in missing}.items())

    def keep(self, keys: Iterable[str]) -> None:
        """Carry results of the previous snapshot into the next without asking for them again."""
        self.used.update(keys)

    def is_done(self, key: str) -> bool:
        location = self.known.get(key)
        return location is not None and location.verdict == "done"

    def failures(self, keys: Iterable[str]) -> dict[str, str]:
        """Return the reason for each of these tasks that failed."""
        failed = {k: at for k in keys if (at := self.known.get(k)) and at.verdict != "done"}
        reasons = packs.read_all(self._store, failed.values())
        return {key: reason.decode() for key, reason in zip(failed, reasons, strict=True)}

    def read_all(self, keys: Iterable[str]) -> Iterator[Bundle]:
        """Yield the results of tasks that are done, in order, in bounded memory.

        Do not catch `DamagedError`. The pipeline recomputes what is damaged, and reduces again.
        """
        return map(Bundle.decode, packs.read_all(self._store, map(self._locate, keys)))

    def read(self, key: str) -> Bundle:
        return next(self.read_all([key]))

    def replicate(self, keys: Set[str]) -> dict[str, Location]:
        """Make sure that each of these results has a second copy, and return where those lie."""
        replicas = self.known.replicas(keys, self.verify)
        originals = {key: self.known[key] for key in sorted(keys - replicas.keys())}
        return replicas | packs.copy_results(self._store, originals)

    def write_segment(
        self, bundle: Bundle, mirrored: bool = False, earlier: Segment | None = None
    ) -> Segment:
        """Store a segment. Mirror one that holds anything that could not be computed again."""
        return self._segments.write(bundle, mirrored, earlier)

    def write_segments(
        self, bundles: Mapping[str, Bundle], previous: Snapshot | None, mirrored: bool = False
    ) -> dict[str, Segment]:
        """Store each segment as a delta against the previous snapshot's of the same name."""
        earlier = previous.manifest.segments if previous else {}
        return {n: self.write_segment(b, mirrored, earlier.get(n)) for n, b in bundles.items()}

    def read_segment(self, segment: Segment) -> Bundle:
        return self._segments.read(segment)

    def progress(self, phase: str, done: int = 0, total: int | None = None) -> None:
        if not self.is_early:
            self._progress(phase, done, total)

    def release_workers(self) -> None:
        """End the local pool's processes; a later round starts new ones."""
        if self._executor:
            self._executor.close()
            self._executor = None

    def clear_copies(self) -> None:
        self._staging.clear_all()

    def _locate(self, key: str) -> Location:
        if (location := self.known.get(key)) is None:
            raise DamagedError(f"result {key}")
        return location

    def _task(self, key: str, work: Work) -> Task:
        needs = {need: self._locate(need) for need in work.needs}
        return Task(key=key, file=work.file, params=work.params, needs=needs)

    def _planner(self, stage: Stage[Any], recipe: Recipe) -> Planner:
        self._executor = self._executor or open_executor(self.settings, self.id, self._jobs)
        template = Batch(
            id="",
            run=self.id,
            store_id=identity.ensure_store_id(self._store),
            stage=stage.name,
            version=stage.version,
            recipe=recipe.model_dump(mode="json"),
            limits=self.settings.limits,
            timeout_s=self.settings.task_timeout_s or stage.timeout_s,
            pack=stage.folder(recipe),
            tasks=[],
        )
        patience_s = self.settings.patience_s
        return Planner(
            self._store, self._executor, self._staging, template, stage.queue, patience_s
        )
