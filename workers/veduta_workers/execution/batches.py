"""Running one batch: read each task's inputs, run its stage, store one pack."""

import functools
import logging
import posixpath
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from veduta_schemas.errors import (
    DamagedError,
    InputError,
    LimitError,
    MissingExtraError,
    RefusedError,
    SlicedFileError,
    UnavailableError,
    VedutaError,
)
from veduta_schemas.record import Recipe
from veduta_schemas.work import Batch, Location, Outcome, Task, Verdict
from veduta_workers.io import files
from veduta_workers.stage import Inputs, Stage, find_stage
from veduta_workers.storage import Store, identity, packs
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.compression import zstd

log = logging.getLogger(__name__)
_RECENT_BYTES = 2**27


class BatchRunner:
    """There is one for each worker process."""

    def __init__(self, store: Store, cache: Path) -> None:
        self._store = store
        self._cache = cache
        self._store_id: str | None = None
        self._prepared: set[str] = set()
        self._recent: OrderedDict[Location, bytes] = OrderedDict()
        self._recent_bytes = 0
        self._pack = ""
        self._finished: dict[str, tuple[Verdict, bytes]] = {}
        self._writing = threading.Lock()

    def run(self, batch: Batch, on_task: Callable[[str | None], None]) -> Outcome:
        """Call `on_task` with each task's key as it starts, and with None after the last."""
        try:
            return self._run(batch, on_task)
        except RefusedError as error:
            return Outcome(batch=batch.id, state="refused", message=str(error))
        except DamagedError as error:
            return Outcome(batch=batch.id, state="damaged", message=error.key)
        except (VedutaError, OSError, ImportError) as error:
            return Outcome(batch=batch.id, state="fault", message=str(error))

    def store_finished(self) -> dict[str, Location]:
        """Store what the current batch has finished. Another thread may call this on exit."""
        with self._writing:
            finished, self._finished = dict(self._finished), {}
            return packs.write_pack(self._store, self._pack, finished) if finished else {}

    def _run(self, batch: Batch, on_task: Callable[[str | None], None]) -> Outcome:
        stage, recipe = self._accept(batch)
        if stored := packs.read_index(self._store, batch.pack):
            return Outcome(batch=batch.id, state="stored", results=stored)
        self._prepare(stage, recipe)
        self._pack, self._finished = batch.pack, {}
        wall, cpu = time.monotonic(), time.process_time()
        copies = packs.read_all(self._store, (at for t in batch.tasks for at in t.copies or ()))
        with files.SourceReader(batch.limits) as reader:
            for task in batch.tasks:
                copied = [zstd.decompress(next(copies)) for _ in task.copies or ()]
                on_task(task.key)
                inputs = functools.partial(self._inputs, batch, task, copied, reader)
                verdict, result = self._attempt(stage, recipe, inputs)
                if verdict == "unread" and batch.can_copy:
                    break
                self._finished[task.key] = verdict, result
        on_task(None)
        return Outcome(
            batch=batch.id,
            state="stored",
            wall_s=time.monotonic() - wall,
            cpu_s=time.process_time() - cpu,
            results=self.store_finished(),
        )

    def _accept(self, batch: Batch) -> tuple[Stage[Any], Recipe]:
        if self._store_id != batch.store_id:
            self._store_id = identity.store_id(self._store)
        if self._store_id != batch.store_id:
            raise RefusedError(
                f"its store, {self._store.location}, is not the job's; give both one VEDUTA_STORE"
            )
        stage = find_stage(batch.stage)
        if stage.version != batch.version:
            raise RefusedError(
                f"its {stage.name} is version {stage.version} and the job's is {batch.version}; "
                "install one version of Veduta on both"
            )
        try:
            recipe = stage.recipe_type.model_validate(batch.recipe)
        except ValueError as error:
            raise RefusedError(f"it cannot follow the job's recipe: {error}") from error
        own = recipe.model_dump(mode="json")
        if differing := [k for k in own | batch.recipe if own.get(k) != batch.recipe.get(k)]:
            raise RefusedError(f"its recipe for {stage.name} differs in {', '.join(differing)}")
        return stage, recipe

    def _prepare(self, stage: Stage[Any], recipe: Recipe) -> None:
        """The first process compiles while the others wait, and then they load what it cached."""
        if stage.folder(recipe) in self._prepared:
            return
        self._cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._cache / f"prepare-{stage.name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            with lock:
                pass
        try:
            stage.prepare(recipe)
        except (VedutaError, OSError, ImportError):
            raise
        except Exception as error:
            log.exception("%s could not start", stage.name)
            raise UnavailableError(f"{stage.name} could not start: {error!r}") from error
        finally:
            lock.release()
        self._prepared.add(stage.folder(recipe))

    def _attempt(
        self, stage: Stage[Any], recipe: Recipe, inputs: Callable[[], Inputs]
    ) -> tuple[Verdict, bytes]:
        try:
            return "done", stage.run(recipe, inputs()).encode()
        except Exception as error:
            verdict, reason = _classify_failure(error)
            return verdict, reason.encode("utf-8", "backslashreplace")

    def _inputs(
        self, batch: Batch, task: Task, copied: list[bytes], reader: files.SourceReader
    ) -> Inputs:
        name, data, sides = "", b"", {}
        if file := task.file:
            if batch.can_copy and not copied and not files.looks_unchanged(file):
                raise files.UnreadError("is not on this machine")
            contents = copied or reader.read_with_sides(file)
            names = files.side_names(file)
            salt = files.digest_salt(batch.stage.partition(".")[0], file.path)
            if files.content_digest(salt, names, contents) != file.digest:
                raise files.UnreadError("changed while it was being read; the next run takes it up")
            name, data = posixpath.basename(file.path), contents[0]
            sides = dict(zip(names, contents[1:], strict=True))
        read_all = functools.partial(self._read_needs, task)
        return Inputs(task.key, batch.limits, task.params, name, data, sides, read_all)

    def _read_needs(self, task: Task, keys: Iterable[str]) -> Iterator[Bundle]:
        """Neighbouring tasks need the same results, so the most recent stay in memory."""
        wanted = [task.needs[key] for key in keys]
        known = {at: self._recent[at] for at in wanted if at in self._recent}
        fetched = packs.read_all(self._store, [at for at in wanted if at not in known])
        for location in wanted:
            data = known[location] if location in known else next(fetched)
            self._recent_bytes += 0 if location in self._recent else len(data)
            self._recent[location] = data
            self._recent.move_to_end(location)
            while self._recent_bytes > _RECENT_BYTES:
                self._recent_bytes -= len(self._recent.popitem(last=False)[1])
            yield Bundle.decode(data)


def _classify_failure(error: Exception) -> tuple[Verdict, str]:
    """Return a verdict and a reason, or raise the error again if the input did not cause it."""
    if isinstance(error, files.UnreadError):
        return "unread", str(error)
    if isinstance(error, LimitError | MissingExtraError):
        return "failed_for_now", str(error)
    if isinstance(error, SlicedFileError):
        return "sliced", str(error)
    if isinstance(error, InputError):
        return "failed", str(error)
    if isinstance(error, MemoryError):
        return "failed", "quarantined: it ran out of memory"
    if isinstance(error, VedutaError | ImportError) or getattr(error, "errno", None):
        raise error
    log.error("unexpected error in a task", exc_info=error)
    return "failed_for_now", f"unexpected {type(error).__name__}: {error}"
