"""How much memory this process may use, and how many jobs fit."""

import contextlib
from pathlib import Path

import psutil

from veduta_workers.parallel import cpu_count

_BYTES_PER_JOB = 1.5e9
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_bytes() -> int:
    """Return the machine's memory, or the container's limit if that is less."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # The file says "max" when unlimited.
            limits.append(int(Path(path).read_text()))
    return min(limits)


def default_jobs() -> int:
    """Return one job per usable processor, or fewer if memory is short."""
    return max(1, min(cpu_count(), int(memory_bytes() / _BYTES_PER_JOB)))
