"""Division of a large match graph into overlapping parts, by normalised cuts (Shi and Malik)."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh

from veduta_workers.photos.arrays import Ints, rank_within
from veduta_workers.photos.matching.match_graph import Edge

_OVERLAP = 0.2
"""A part also takes this many of its neighbours' photos for each of its own."""
_MIN_OVERLAP = 8
_MIN_SHARE = 0.35
"""A cut leaves at least this share of the photos on each side."""


def partition(matches: Mapping[Edge, int], count: int, max_photos: int) -> list[list[int]]:
    """Return parts that cover the photos, each of up to `max_photos` before its overlap."""
    ends = np.array(list(matches), np.int32).reshape(-1, 2).T
    half = sparse.csr_array((np.array(list(matches.values()), float), tuple(ends)), (count, count))
    graph = half + half.T
    cores = list(_bisect(graph, np.arange(count), max_photos))
    labels = np.empty(count, np.int64)
    for label, core in enumerate(cores):
        labels[core] = label
    return [_with_overlap(graph, core, labels).tolist() for core in cores]


def _bisect(graph: sparse.csr_array, photos: Ints, max_photos: int) -> Iterator[Ints]:
    """Cut at the weakest place along the spectral order."""
    if len(photos) <= max_photos:
        yield photos
        return
    photos = photos[_spectral_order(graph[photos][:, photos])]
    edges, count = sparse.triu(graph[photos][:, photos]).tocoo(), len(photos)
    opening, closing = (np.bincount(end, edges.data, count) for end in (edges.row, edges.col))
    sizes = np.arange(int(_MIN_SHARE * count) + 1, int((1 - _MIN_SHARE) * count) + 1)
    crossing = (opening - closing).cumsum()[sizes - 1]
    size = sizes[np.argmin((crossing + 1) / (sizes * (count - sizes)))]
    for side in np.split(photos, [size]):
        yield from _bisect(graph, np.sort(side), max_photos)


def _spectral_order(graph: sparse.csr_array) -> Ints:
    """Order the largest component by its Fiedler vector, and keep each other one together."""
    component = connected_components(graph, directed=False)[1]
    largest = np.flatnonzero(component == np.bincount(component).argmax())
    values = np.zeros(len(component))
    if len(largest) > 3:
        own = graph[largest][:, largest]
        degrees = sparse.diags_array(own.sum(axis=1)).tocsc()
        start = np.random.default_rng(0).random(len(largest))
        found, vectors = eigsh(degrees - own, 2, degrees, sigma=-1e-6, v0=start, tol=1e-6)
        fiedler = vectors[:, found.argmax()]
        values[largest] = fiedler * np.sign(fiedler[np.abs(fiedler).argmax()])
    return np.lexsort((values, component))


def _with_overlap(graph: sparse.csr_array, core: Ints, labels: Ints) -> Ints:
    """Add the outside photos that match the part best, from each neighbouring part in turn.

    The second round reaches past the first, since a walk has few photos that match across a cut.
    """
    part, quota = core, max(round(_OVERLAP * len(core)), _MIN_OVERLAP)
    for share in (0.75, 1):
        strengths = graph[part].sum(axis=0)
        strengths[part] = 0
        outside = np.flatnonzero(strengths)
        turns = rank_within(labels[outside], strengths[outside])
        order = np.lexsort((-strengths[outside], turns))
        part = np.union1d(part, outside[order[: len(core) + int(share * quota) - len(part)]])
    return part
