"""The descriptors of all models, as columns that are split over memory-mapped parts."""

import mmap
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veduta_workers.storage.bundle import Bundle


class Columns:
    """Models are numbered in order of digest, whichever parts hold them.

    Snapshots share parts, so a part may hold rows of models that have since been removed.
    """

    def __init__(self, parts: Sequence[Bundle], rows: NDArray[np.int64]) -> None:
        self._parts = parts
        self._rows = rows
        self._starts = np.cumsum([0, *(len(part["key"]) for part in parts)])

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, name: str) -> bool:
        return bool(self._parts) and name in self._parts[0]

    def take(self, name: str, models: NDArray[np.int64] | slice = slice(None)) -> NDArray[Any]:
        """Copy some models' rows of a column, in the order given."""
        first = self._parts[0][name]
        taken = np.empty((len(self._rows[models]), *first.shape[1:]), first.dtype)
        for chosen, part, rows in self.by_part(models):
            taken[chosen] = part[name][rows]
        return taken

    def by_part(
        self, models: NDArray[np.int64] | slice
    ) -> Iterator[tuple[NDArray[np.bool_], Bundle, NDArray[np.int64]]]:
        """Yield which of the models a part holds, the part, and their rows in it."""
        rows = self._rows[models]
        owners = np.searchsorted(self._starts, rows, "right") - 1
        for owner in np.unique(owners):
            chosen = owners == owner
            yield chosen, self._parts[owner], rows[chosen] - self._starts[owner]

    def row(self, name: str, model: int) -> NDArray[Any]:
        return self.take(name, np.array([model]))[0]

    def scan(self, measure: Callable[[Bundle], NDArray[Any]]) -> NDArray[Any]:
        """Apply a row-wise function to every part, and return its values in order of model."""
        return np.concatenate([measure(part) for part in self._parts])[self._rows]

    def release(self) -> None:
        """Drop the mapped pages from this process's resident memory. They stay readable."""
        for held in {array.base for part in self._parts for array in part.arrays.values()}:
            if isinstance(held, mmap.mmap) and sys.platform != "win32":
                held.madvise(mmap.MADV_DONTNEED)
