"""Image retrieval: candidate pairs from global descriptors, geotags and capture times."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from veduta_schemas.mapping import PhotoFacts
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.geodesy import earth_centred

_BLOCK = 512


class RetrievalIndex:
    """Cosine similarity between global descriptors, centred on the collection's mean."""

    def __init__(self, descriptors: NDArray[np.int8]) -> None:
        self._descriptors = descriptors
        # Shrink the mean, or the descriptors of two or three photos would cancel each other out.
        self._mean = descriptors.sum(axis=0, dtype=np.float32) / np.float32(len(descriptors) + 4)

    def similarities(self, queries: NDArray[np.int8]) -> NDArray[np.float32]:
        """Return shape (queries, photos). Only one block at a time is converted to floats."""
        asked = l2_normalise(queries - self._mean)
        blocks = np.array_split(self._descriptors, len(self._descriptors) // _BLOCK + 1)
        return np.hstack([asked @ l2_normalise(block - self._mean).T for block in blocks])

    def top_k(self, queries: NDArray[np.int8], among: Sequence[int], k: int) -> Iterator[list[int]]:
        """Yield, for each query, the `k` most similar of the photos `among`, the best first."""
        photos = np.array(among)
        for block in np.array_split(queries, len(queries) // _BLOCK + 1):
            for row in self.similarities(block)[:, photos]:
                top = np.argpartition(-row, min(k, len(row)) - 1)[:k]
                yield photos[top[np.argsort(-row[top])]].tolist()


def nearest_by_tag(
    coordinates: Floats, queries: Sequence[int], among: Sequence[int], k: int
) -> dict[int, list[int]]:
    """Return the `k` photos nearest to each query that has the tag.

    `coordinates` has shape (photos, dimensions), with NaN for a photo that lacks the tag.
    """
    tagged = ~np.isnan(coordinates[:, 0])
    photos, asked = np.array(among)[tagged[among]], [photo for photo in queries if tagged[photo]]
    if not (asked and len(photos)):
        return {}
    ranks = list(range(1, min(k, len(photos)) + 1))
    rows = KDTree(coordinates[photos]).query(coordinates[asked], ranks)[1]
    return dict(zip(asked, photos[rows].tolist(), strict=True))


def tag_coordinates(facts: Sequence[PhotoFacts]) -> list[Floats]:
    """Return the photos' positions and capture times, as `nearest_by_tag` takes them."""
    positions, times = np.full((len(facts), 3), np.nan), np.full((len(facts), 1), np.nan)
    for row, photo in enumerate(facts):
        if tag := photo.geotag:
            positions[row] = earth_centred(tag)
        if photo.clock_s is not None:
            times[row] = photo.clock_s
    return [positions, times]
