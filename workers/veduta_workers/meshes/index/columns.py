"""The descriptors of all models, as columns that are split over memory-mapped parts."""

import contextlib
import mmap
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays
from veduta_workers.storage.bundle import Bundle


class Columns:
    """Models are numbered in order of digest, whichever parts hold them.

    Snapshots share parts, so a part may hold rows of models that have since been removed.
    During a first run, some parts have no embeddings.
    """

    def __init__(self, parts: Sequence[Bundle], rows: NDArray[np.int64]) -> None:
        self._parts = parts
        self._rows = rows
        self._empty: Arrays = {}
        self._touched: set[int] = set()
        self.rows_read = 0
        """Since the last `release`."""
        sizes = []
        for part in parts:
            sizes.append(len(part["key"]))
            for name in part.arrays.keys() - self._empty.keys():
                self._empty[name] = part[name][:0].copy()
        self._starts = np.cumsum([0, *sizes])

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, name: str) -> bool:
        return name in self._empty

    def take(self, name: str, models: NDArray[np.int64] | slice = slice(None)) -> NDArray[Any]:
        """Copy some models' rows of a column, in the order given. They are 0 if a part lacks it."""
        empty = self._empty[name]
        taken = np.zeros((len(self._rows[models]), *empty.shape[1:]), empty.dtype)
        for chosen, part, rows in self.by_part(models):
            if name in part:
                taken[chosen] = part[name][rows]
        return taken

    def having(self, name: str) -> NDArray[np.int64]:
        """Return the models whose parts hold this column."""
        return np.flatnonzero(self.scan(lambda part: np.full(len(part["key"]), name in part)))

    def by_part(
        self, models: NDArray[np.int64] | slice
    ) -> Iterator[tuple[NDArray[np.int64], Bundle, NDArray[np.int64]]]:
        """Yield the positions of the models that a part holds, the part, and their rows in it."""
        rows = self._rows[models]
        order = np.argsort(rows, kind="stable")
        owners = np.searchsorted(self._starts, rows[order], "right") - 1
        rows, firsts = (
            rows[order] - self._starts[owners],
            np.flatnonzero(np.diff(owners, prepend=-1)),
        )
        self.rows_read += len(rows)
        self._touched.update(numbers := owners[firsts].tolist())
        for number, span in zip(numbers, pairwise([*firsts.tolist(), len(rows)]), strict=True):
            yield order[slice(*span)], self._parts[number], rows[slice(*span)]

    def row(self, name: str, model: int) -> NDArray[Any]:
        return self.take(name, np.array([model]))[0]

    def scan(self, measure: Callable[[Bundle], NDArray[Any]]) -> NDArray[Any]:
        """Apply a row-wise function to every part, and return its values in order of model."""
        self._touched.update(range(len(self._parts)))
        return np.concatenate([measure(part) for part in self._parts])[self._rows]

    def expect_scattered_reads(self) -> None:
        """Stop the system from reading and mapping megabytes around each row that is read."""
        if sys.platform == "linux":
            for held in {array.base for part in self._parts for array in part.arrays.values()}:
                with contextlib.suppress(OSError):  # A kernel may lack huge pages.
                    if isinstance(held, mmap.mmap):
                        held.madvise(mmap.MADV_RANDOM)
                        held.madvise(mmap.MADV_NOHUGEPAGE)

    def release(self) -> None:
        """Drop the pages read so far from this process's resident memory. They stay readable."""
        touched, self._touched, self.rows_read = self._touched, set(), 0
        for number in list(touched):
            held = self._parts[number]["key"].base
            if isinstance(held, mmap.mmap) and sys.platform != "win32":
                held.madvise(mmap.MADV_DONTNEED)
