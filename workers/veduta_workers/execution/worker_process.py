"""A slot: one child process, replaced when it dies, hangs or outgrows its memory.

The standard pools fail every task when one child dies, cannot say which task killed it, and
import the caller's script again. A slot knows the task that was running, and imports nothing.
"""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import IO

import psutil

from veduta_schemas.settings import Settings
from veduta_schemas.work import Batch, Outcome
from veduta_workers.execution.machine import memory_bytes

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""glibc would return SIFT's pyramid to the kernel after each photo: a quarter of SIFT's time."""
_BETWEEN_TASKS_S = 3600
"""Before its first task a child may be downloading the encoder."""
_LOOK_S = 0.25


class ChildDiedError(Exception):
    def __init__(self, cause: str, task: str | None) -> None:
        super().__init__(cause)
        self.task = task


class WorkerProcess:
    """One thread at a time may use a slot; any thread may close it."""

    def __init__(self, settings: Settings, threads: int | None = 1) -> None:
        self._settings = settings
        few_threads = dict.fromkeys(_THREAD_VARIABLES if threads else (), str(threads))
        self._environment = _KEEP_FREED_MEMORY | os.environ | few_threads
        self._memory_bytes = settings.task_memory_bytes or 0.9 * memory_bytes()
        self._child: subprocess.Popen[bytes] | None = None
        self._answers: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.closed = False
        self._starting = threading.Lock()

    def run(self, batch: Batch) -> Outcome:
        try:
            answer = self.ask("batch", batch.model_dump_json(), batch.timeout_s)
        except ChildDiedError as death:
            if death.task is None:
                return Outcome(batch=batch.id, state="fault", message=f"its process {death}")
            cause = str(death) + " (VEDUTA_TASK_TIMEOUT_S)" * str(death).startswith("took")
            return Outcome(batch=batch.id, state="crashed", message=cause, culprit=death.task)
        return Outcome.model_validate_json(answer)

    def ask(self, kind: str, body: str, timeout_s: float) -> str:
        """Return the child's answer. A batch has `timeout_s` for each task, a query for all."""
        child = self._send(f"{kind} {body}")
        task, deadline = (
            None,
            time.monotonic() + (_BETWEEN_TASKS_S if kind == "batch" else timeout_s),
        )
        while True:
            try:
                word, _, rest = self._answers.get(timeout=_LOOK_S).partition(" ")
            except queue.Empty:
                if cause := self._excess(child, deadline, timeout_s):
                    child.kill()
                    child.wait()
                    raise ChildDiedError(cause, task) from None
                continue
            if word == "done":
                return rest
            if word == "gone":
                raise ChildDiedError(_cause_of_death(child.wait()), task)
            task = rest.strip() or None
            deadline = time.monotonic() + (timeout_s if task else _BETWEEN_TASKS_S)

    def close(self) -> None:
        """Let the child store what it has finished, and see it gone."""
        with self._starting:
            self.closed, child = True, self._child
        if child and child.stdin:
            with contextlib.suppress(OSError):
                child.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=5)
            child.kill()
            child.wait()

    def _send(self, line: str) -> subprocess.Popen[bytes]:
        with self._starting:
            if self.closed:
                raise ChildDiedError("was stopped", None)
            if self._child is None or self._child.poll() is not None:
                self._child = self._start()
                line = f"{self._settings.model_dump_json(exclude={'broker'})}\n{line}"
            child = self._child
        # If the child is dead, its reader says so.
        with contextlib.suppress(OSError, ValueError):
            if child.stdin:
                child.stdin.write(line.encode() + b"\n")
                child.stdin.flush()
        return child

    def _start(self) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "veduta_workers.execution.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,  # Ctrl-C is for the parent, which then closes the slot.
        )
        self._answers = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(child.stdout, self._answers), daemon=True).start()
        return child

    def _excess(self, child: subprocess.Popen[bytes], deadline: float, timeout_s: float) -> str:
        if time.monotonic() > deadline:
            return f"took longer than {timeout_s:g} s"
        with contextlib.suppress(psutil.Error):
            if psutil.Process(child.pid).memory_info().rss > self._memory_bytes:
                gigabytes = self._memory_bytes / 1e9
                return f"ran out of memory, at {gigabytes:.1f} GB (VEDUTA_TASK_MEMORY_BYTES)"
        return ""


def _relay(lines: IO[bytes], answers: queue.SimpleQueue[str]) -> None:
    with lines:
        for line in lines:
            if line.endswith(b"\n"):
                answers.put(line.decode())
    answers.put("gone")


def _cause_of_death(status: int) -> str:
    if status == -9:
        return "was killed, perhaps for running out of memory"
    if status < 0:
        return f"crashed with {signal.Signals(-status).name}"
    return f"crashed with exit status {status}"
