"""Lets one query use more cores, for kernels that release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")
_MAX_THREADS = 4
"""For one query. The encoders gain little from more."""
_HELPER = ThreadPoolExecutor(1, "half")


def in_halves(work: Callable[[slice], T], count: int) -> tuple[T, T]:
    """Apply `work` to each half of `range(count)`, one on the helper thread if it is free."""
    first, second = slice(count // 2), slice(count // 2, count)
    offered = _HELPER.submit(work, second)
    done = work(first)
    return done, work(second) if offered.cancel() else offered.result()


def map_threads(work: Callable[[A], T], items: Iterable[A]) -> list[T]:
    """Apply `work` to each item, on as many threads as one query may use."""
    with ThreadPoolExecutor(query_threads(), "query") as pool:
        return list(pool.map(work, items))


def query_threads() -> int:
    return min(cpu_count(), _MAX_THREADS)


@cache
def cpu_count() -> int:
    """Return the usable processors. Unlike `os.cpu_count`, this heeds affinity and quotas."""
    import joblib  # It takes 0.1 s to import, which most commands need not pay.

    return joblib.cpu_count()
