"""Where batches run: the interface, and the local pool."""

import queue
import threading
from typing import Protocol

from veduta_schemas.settings import Settings
from veduta_schemas.work import Batch, Outcome, Queue
from veduta_workers.execution.machine import default_jobs
from veduta_workers.execution.worker_process import WorkerProcess


class Executor(Protocol):
    """Reports at least one outcome for each batch. Retrying is left to the planner."""

    def workers(self, queue: Queue) -> set[str]:
        """Name the workers that serve a queue just now."""

    def submit(self, batch: Batch, queue: Queue) -> None: ...

    def next_outcome(self, timeout_s: float) -> Outcome | None:
        """Wait about that long for an outcome. One may come twice, or after it was `lost`."""

    def is_compiling(self) -> bool:
        """Tell whether a worker is known to be compiling kernels just now."""

    def close(self) -> None: ...


def open_executor(settings: Settings, run: str, jobs: int | None) -> Executor:
    if settings.broker:
        from veduta.pipeline.celery_executor import CeleryExecutor

        return CeleryExecutor(settings, run)
    return LocalPool(settings, jobs or default_jobs())


class LocalPool:
    """A thread for each worker process. A process starts with its first batch."""

    def __init__(self, settings: Settings, jobs: int) -> None:
        self._batches: queue.SimpleQueue[Batch | None] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self._processes = {f"local-{i + 1}": WorkerProcess(settings) for i in range(jobs)}
        for name in self._processes:
            threading.Thread(target=self._serve, args=(name,), daemon=True).start()

    def workers(self, queue: Queue) -> set[str]:
        return set(self._processes)

    def submit(self, batch: Batch, queue: Queue) -> None:
        self._batches.put(batch)

    def next_outcome(self, timeout_s: float) -> Outcome | None:
        try:
            return self._outcomes.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def is_compiling(self) -> bool:
        return any(process.is_compiling for process in self._processes.values())

    def close(self) -> None:
        for process in self._processes.values():
            self._batches.put(None)
            process.close()

    def _serve(self, name: str) -> None:
        while batch := self._batches.get():
            try:
                outcome = self._processes[name].run(batch)
            except Exception as error:  # Such as no more processes: the planner must hear of it.
                outcome = Outcome(batch=batch.id, state="fault", message=str(error))
            self._outcomes.put(outcome.model_copy(update={"worker": name}))
