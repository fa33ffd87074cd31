"""Image retrieval: candidate pairs from global descriptors, geotags and capture times."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from veduta_schemas.mapping import PhotoFacts
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.photos.arrays import Floats, Ints
from veduta_workers.photos.geodesy import earth_centred

_BLOCK = 512
_CELLS = 4
"""An inverted file of n photos has about this many times √n cells."""
_PROBES = 32
_EXACT_UP_TO = 32
"""For up to this many times √n queries, comparing with all n costs less than building the file."""


class RetrievalIndex:
    """Cosine similarity between global descriptors, centred on the collection's mean."""

    def __init__(self, descriptors: NDArray[np.int8]) -> None:
        self._descriptors = descriptors
        # Shrink the mean, or the descriptors of two or three photos would cancel each other out.
        self._mean = descriptors.sum(axis=0, dtype=np.float32) / np.float32(len(descriptors) + 4)

    def similarities(self, queries: NDArray[np.int8]) -> NDArray[np.float32]:
        """Return shape (queries, photos). Only one block at a time is converted to floats."""
        asked = self._unit(queries)
        blocks = np.array_split(self._descriptors, len(self._descriptors) // _BLOCK + 1)
        return np.hstack([asked @ self._unit(block).T for block in blocks])

    def top_k(self, queries: NDArray[np.int8], among: Sequence[int], k: int) -> Iterator[list[int]]:
        """Yield, for each query, the `k` most similar of the photos `among`, the best first.

        With many queries the search is approximate, and takes time in proportion to n^1.5.
        """
        photos = np.array(among)
        if min(len(queries), len(photos)) > _EXACT_UP_TO * np.sqrt(len(photos)):
            yield from self._top_k_by_cells(queries, photos, k)
            return
        for block in np.array_split(queries, len(queries) // _BLOCK + 1):
            for row in self.similarities(block)[:, photos]:
                top = np.argpartition(-row, min(k, len(row)) - 1)[:k]
                yield photos[top[np.argsort(-row[top])]].tolist()

    def _top_k_by_cells(self, queries: NDArray[np.int8], photos: Ints, k: int) -> list[list[int]]:
        """Search an inverted file: only the cells whose mean is most like the query."""
        cells = self._cells(photos)
        means = l2_normalise(
            np.array([self._unit(self._descriptors[c]).sum(axis=0) for c in cells])
        )
        probes = min(_PROBES, len(cells) - 1)
        probed = np.vstack(
            [np.argpartition(-s, probes)[:, :probes] for s in self._scores(queries, means)]
        )
        order = np.argsort(probed.ravel(), kind="stable") // probes
        askers = np.split(order, np.bincount(probed.ravel(), minlength=len(cells)).cumsum()[:-1])
        best, found = np.full((len(queries), k), -np.inf), np.full((len(queries), k), -1)
        for cell, rows in zip(cells, askers, strict=True):
            fresh = np.vstack([*self._scores(queries[rows], self._unit(self._descriptors[cell]))])
            scores = np.hstack([best[rows], fresh])
            ids = np.hstack([found[rows], np.broadcast_to(cell, fresh.shape)])
            top = np.argsort(-scores, kind="stable")[:, :k]
            best[rows], found[rows] = (np.take_along_axis(x, top, 1) for x in (scores, ids))
        return [row[row >= 0].tolist() for row in found]

    def _cells(self, photos: Ints) -> list[Ints]:
        """Group the photos around randomly chosen ones.

        A photo must stand out in its cell's mean, or a site of three would not be found. So large
        cells are split, and k-means, which would merge unrelated photos, is not run.
        """
        count = round(_CELLS * np.sqrt(len(photos)))
        seeds = self._unit(self._descriptors[np.random.default_rng(0).choice(photos, count, False)])
        nearest = np.concatenate([s.argmax(axis=1) for s in self._scores(self._descriptors, seeds)])
        groups = (photos[nearest[photos] == seed] for seed in np.unique(nearest[photos]))
        limit = 2 * len(photos) // count
        return [cell for own in groups for cell in np.array_split(own, len(own) // limit + 1)]

    def _unit(self, descriptors: NDArray[np.int8]) -> NDArray[np.float32]:
        return l2_normalise(descriptors - self._mean)

    def _scores(self, queries: NDArray[np.int8], targets: NDArray) -> Iterator[NDArray]:
        """Yield blocks of rows that rank the unit `targets` as cosine similarity does."""
        offsets = targets @ self._mean
        for block in np.array_split(queries, len(queries) // _BLOCK + 1):
            yield block.astype(np.float32) @ targets.T - offsets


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
