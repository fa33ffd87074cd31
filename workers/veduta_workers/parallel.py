"""Lets one query use a second core, for kernels that release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
_HELPER = ThreadPoolExecutor(1, "half")


def in_halves(work: Callable[[slice], T], count: int) -> tuple[T, T]:
    """Apply `work` to each half of `range(count)`, one on the helper thread if it is free."""
    first, second = slice(count // 2), slice(count // 2, count)
    offered = _HELPER.submit(work, second)
    done = work(first)
    return done, work(second) if offered.cancel() else offered.result()


@cache
def cpu_count() -> int:
    """Return the usable processors. Unlike `os.cpu_count`, this heeds affinity and quotas."""
    import joblib  # It takes 0.1 s to import, which most commands need not pay.

    return joblib.cpu_count()
