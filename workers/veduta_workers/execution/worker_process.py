"""A supervised child process, which is replaced when it dies, hangs or exceeds its memory.

The standard process pools fail every task when one child dies, cannot say which task killed it, and
import the caller's script again. `WorkerProcess` knows the running task, and imports no script.
"""

import contextlib
import os
import queue
import subprocess
import threading
import time
from typing import IO

from veduta_schemas.settings import Settings
from veduta_schemas.work import Batch, Outcome
from veduta_workers.encoders.downloads import seconds_since_download
from veduta_workers.execution.machine import USABLE_SHARE, fills_container, memory_bytes
from veduta_workers.processes import describe_exit, resident_bytes, start_module

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
"""Otherwise glibc unmaps SIFT's pyramid after each photo, which costs a quarter of SIFT's time."""
_BETWEEN_TASKS_S = 3600
_POLL_S = 0.25


class ChildDiedError(Exception):
    """The child ended without an answer. `task` is the key of the task that it was running."""

    def __init__(self, cause: str, task: str | None, timeout_s: float | None = None) -> None:
        super().__init__(cause)
        self.task = task
        self.timeout_s = timeout_s
        """The time limit, if the child was killed for exceeding it."""


class WorkerProcess:
    """One thread at a time may send it work. Any thread may close it."""

    def __init__(self, settings: Settings, threads: int | None = 1) -> None:
        self._settings = settings
        thread_limits = dict.fromkeys(_THREAD_VARIABLES if threads else (), str(threads))
        self._environment = _KEEP_FREED_MEMORY | os.environ | thread_limits
        self._memory_bytes = settings.task_memory_bytes or USABLE_SHARE * memory_bytes()
        self._child: subprocess.Popen[bytes] | None = None
        self._answers: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.closed = self.is_compiling = False
        self._starting = threading.Lock()

    def start(self) -> None:
        """Start the child now, so that the first request does not wait for its imports."""
        self._send()

    def run(self, batch: Batch) -> Outcome:
        try:
            answer = self.ask("batch", batch.model_dump_json(), batch.timeout_s)
        except ChildDiedError as error:
            if error.task is None:
                return Outcome(batch=batch.id, state="fault", message=f"its process {error}")
            cause = f"{error} (VEDUTA_TASK_TIMEOUT_S)" if error.timeout_s else str(error)
            return Outcome(batch=batch.id, state="crashed", message=cause, culprit=error.task)
        finally:
            self.is_compiling = False
        return Outcome.model_validate_json(answer)

    def ask(self, kind: str, body: str, timeout_s: float) -> str:
        """Return the child's answer. `timeout_s` is for a whole query, or each task of a batch."""
        child, task = self._send(f"{kind} {body}"), None
        limit_s = _BETWEEN_TASKS_S if kind == "batch" else timeout_s
        started = time.monotonic()
        while True:
            try:
                word, _, rest = self._answers.get(timeout=_POLL_S).rstrip().partition(" ")
            except queue.Empty:
                is_late = time.monotonic() > started + limit_s
                # Outside a task the child may be downloading a model, or waiting for one that is.
                if is_late and (task or seconds_since_download() > limit_s):
                    _kill(child)
                    raise ChildDiedError(f"took longer than {limit_s:g} s", task, limit_s) from None
                if resident_bytes(child.pid) > self._memory_bytes:
                    _kill(child)
                    limit = f"{self._memory_bytes / 1e9:.1f} GB (VEDUTA_TASK_MEMORY_BYTES)"
                    raise ChildDiedError(f"ran out of memory, at {limit}", task) from None
                if fills_container(child.pid):
                    _kill(child)
                    cause = "ran out of the container's memory; give it more, or fewer --jobs"
                    raise ChildDiedError(cause, task) from None
                continue
            self.is_compiling = word == "compiling"
            if word in ("compiling", "compiled"):
                continue
            if word == "done":
                return rest
            if word == "gone":
                raise ChildDiedError(describe_exit(child.wait()), task)
            task = rest or None
            started, limit_s = time.monotonic(), timeout_s if task else _BETWEEN_TASKS_S

    def close(self) -> None:
        """Let the child store what it has finished, and wait for it to exit."""
        with self._starting:
            self.closed, child = True, self._child
        if child and child.stdin:
            with contextlib.suppress(OSError):
                child.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(timeout=5)
            _kill(child)

    def _send(self, *lines: str) -> subprocess.Popen[bytes]:
        with self._starting:
            if self.closed:
                raise ChildDiedError("was stopped", None)
            if self._child is None or self._child.poll() is not None:
                self._child = self._start()
                lines = (self._settings.model_dump_json(exclude={"broker"}), *lines)
            child = self._child
        # If the child has died, the thread that reads its output reports that.
        with contextlib.suppress(OSError, ValueError):
            if child.stdin:
                child.stdin.writelines(line.encode() + b"\n" for line in lines)
                child.stdin.flush()
        return child

    def _start(self) -> subprocess.Popen[bytes]:
        child = start_module(
            "veduta_workers.execution.child",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
        )
        self._answers = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(child.stdout, self._answers), daemon=True).start()
        return child


def _kill(child: subprocess.Popen[bytes]) -> None:
    child.kill()
    child.wait()


def _relay(lines: IO[bytes], answers: queue.SimpleQueue[str]) -> None:
    with lines:
        for line in lines:
            if line.endswith(b"\n"):
                answers.put(line.decode())
    answers.put("gone")
