"""How much memory this process may use, and how many jobs fit."""

import contextlib
import re
from pathlib import Path

import psutil

from veduta_workers.parallel import cpu_count
from veduta_workers.processes import resident_bytes

USABLE_SHARE = 0.9
"""Of the memory. The rest is the margin in which a growing process is noticed and stopped."""
_BYTES_PER_JOB = 1.5e9
_CGROUP = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)
"""For cgroups 2 and 1: the limit, the statistics, and their line for what is not file cache."""


def memory_bytes() -> int:
    """Return the machine's memory, or the container's limit if that is less."""
    total = psutil.virtual_memory().total
    return min(total, container[0]) if (container := _container_memory()) else total


def default_jobs() -> int:
    """Return one job per usable processor, or fewer if memory is short."""
    return max(1, min(cpu_count(), int(memory_bytes() / _BYTES_PER_JOB)))


def fills_container(pid: int) -> bool:
    """Say whether the container is nearly full, and this is the largest process in it.

    Several jobs can fill a container although each is within its own limit. Kubernetes then kills
    the whole pod, and no input is named.
    """
    container = _container_memory()
    if container is None or container[1] < USABLE_SHARE * container[0]:
        return False
    return max(psutil.pids(), key=resident_bytes) == pid


def _container_memory() -> tuple[int, int] | None:
    """Return the limit and the bytes in use, or None if there is no limit."""
    for limit, statistics, line in _CGROUP_FILES:
        with contextlib.suppress(OSError, ValueError):  # The file says "max" when unlimited.
            limit_bytes = int((_CGROUP / limit).read_bytes())
            used = re.search(rf"(?m)^{line} (\d+)", (_CGROUP / statistics).read_text("ascii"))
            return limit_bytes, int(used[1]) if used else 0
    return None
