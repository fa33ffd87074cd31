"""Running the command and a cluster for a benchmark, and measuring them."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

from deploy import cluster
from deploy.servers import BUCKET
from veduta import Veduta

_SMALL_PARENT = (
    "import os, subprocess, sys; status = subprocess.call(sys.argv[1:]); import resource; "
    "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3]); sys.exit(status)"
)
"""A child's peak memory starts from its parent's, so a small process stands between."""


@dataclass(frozen=True)
class Timed:
    wall_s: float
    cpu_s: float
    """With the processes that it started."""
    peak_bytes: int
    """Of its largest process."""
    output: str


def timed(
    *arguments: object,
    allowed: tuple[int, ...] = (0,),
    python: str = sys.executable,
    **variables: object,
) -> Timed:
    """Run Python with these arguments and environment variables."""
    command = [sys.executable, "-S", "-c", _SMALL_PARENT, python, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    started = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    wall_s = time.perf_counter() - started
    if done.returncode not in allowed:
        raise RuntimeError(f"{arguments} exited with {done.returncode}: {done.stderr}")
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    user_s, system_s, peak_kb = map(float, usage.split())
    return Timed(wall_s, user_s + system_s, int(peak_kb) * 1024, output)


@contextlib.contextmanager
def servers(work: Path) -> Iterator[Path]:
    """Start an empty Valkey and SeaweedFS, point the environment at them, and yield a folder."""
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        folder = Path(scratch).resolve()
        with cluster.servers(folder) as environment, patch.dict(os.environ, environment):
            # A new SeaweedFS holds back large writes for its first 15 s.
            Veduta(f"s3://{BUCKET}/warm-up").run_store.put("data", os.urandom(2**25))
            yield folder


@contextlib.contextmanager
def workers(folder: Path, count: int, queue: str = "bulk") -> Iterator[list[psutil.Process]]:
    Veduta().init()
    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(cluster.worker({}, folder / "workers.log", "-j", "1", "-Q", queue))
            for _ in range(count)
        ]
        while sum(queue in worker.queues for worker in Veduta().status().workers) < count:
            time.sleep(0.1)
        yield [psutil.Process(process.pid) for process in started]
