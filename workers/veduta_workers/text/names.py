"""The index of a collection's paths, and what a query finds in it.

A document is a path's position in `Paths`, so each copy of a model is matched by its own name.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays
from veduta_workers.storage.paths import Paths
from veduta_workers.text.inverted_index import Field, pack_postings
from veduta_workers.text.words import SourceRoots, path_words


def pack_names(
    paths: Paths, roots: SourceRoots, further: Iterable[tuple[int, Field, list[str]]] = ()
) -> Arrays:
    """Index every path and any `further` texts, and count the distinct words of each name."""

    def texts() -> Iterator[tuple[int, Field, list[str]]]:
        for document, path in enumerate(paths):
            folders, name = path_words(roots.relative(path))
            yield document, Field.FOLDER, folders
            yield document, Field.NAME, name
        yield from further

    packed = pack_postings(texts())
    in_names = packed["documents"][packed["fields"] == Field.NAME]
    lengths = np.bincount(in_names, minlength=len(paths)).clip(1, 255)
    return packed | {"name_lengths": lengths.astype(np.uint8)}


@dataclass(frozen=True)
class Matches:
    """The documents that hold any word of a query. The other arrays have a value for each."""

    documents: NDArray[np.int64]
    coverage: NDArray[np.float32]
    """How much of the query it holds, from 0 to 1. Rare words and exact spellings count most."""
    closeness: NDArray[np.float32]
    """How nearly its name is the query and nothing more, from 0 to 1."""

    def relevance(self, closeness_weight: float = 0.55) -> NDArray[np.float32]:
        return self.coverage + np.float32(closeness_weight) * self.closeness

    def relevance_of(self, documents: NDArray[np.int64]) -> NDArray[np.floating]:
        """Return 0 for a document that does not match."""
        if not len(self.documents):
            return np.zeros(len(documents))
        rows = self.documents.searchsorted(documents).clip(max=len(self.documents) - 1)
        found = Matches(self.documents[rows], self.coverage[rows], self.closeness[rows])
        return np.where(found.documents == documents, found.relevance(), 0)
