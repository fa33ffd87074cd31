"""Matches joined into tracks, and the choice of the few tracks that are worth solving with."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from veduta_workers.photos.sfm.reconstruction import Ints, Mask, Matches

FEATURE_SPAN = 1 << 16
"""A feature's node is photo · FEATURE_SPAN + feature."""


@dataclass(frozen=True)
class Links:
    """All the matches of several pairs in one table."""

    pairs: Ints
    """Shape (pairs, 2): photos."""
    pair: Ints
    """Shape (matches,): rows of `pairs`, ascending."""
    features: Ints
    """Shape (matches, 2)."""

    @classmethod
    def of(cls, matches: Matches) -> "Links":
        return cls(
            np.array(list(matches), np.int64).reshape(-1, 2),
            np.repeat(np.arange(len(matches)), [len(rows) for rows in matches.values()]),
            np.concatenate([np.empty((0, 2), np.int64), *matches.values()]),
        )

    def nodes(self) -> Ints:
        """Return shape (matches, 2)."""
        return self.pairs[self.pair] * FEATURE_SPAN + self.features


def components(edges: Ints, count: int) -> Ints:
    """Return the connected component of each of `count` nodes, given edges of shape (n, 2)."""
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def rank_within(groups: Ints, merit: np.ndarray) -> Ints:
    """Return each item's place, from 0, among the items of its group by falling merit."""
    order = np.lexsort((-merit, groups))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def best_tracks(
    photo: Ints, track: Ints, merit: np.ndarray, quota: int, cell: Ints | None = None
) -> Mask:
    """Choose tracks so that each photo has its `quota` best. One row is one observation.

    If each has a `cell` of its photo, the cells take turns.
    """
    worth = (merit + np.random.default_rng(0).random(len(merit)))[track]
    if cell is not None:
        worth /= 1 + rank_within(cell, worth)
    chosen = np.zeros(len(merit), bool)
    chosen[track[rank_within(photo, worth) < quota]] = True
    return chosen


def thin_matches(matches: Matches, quota: int) -> Matches:
    """Keep the long tracks of each photo, and enough of its strongest pairs to hold it in place.

    Poses need a few hundred points a photo, and mapping time grows with every further one.
    """
    links = Links.of(matches)
    nodes, edges = np.unique(links.nodes(), return_inverse=True)
    track, photo = components(edges, len(nodes)), nodes // FEATURE_SPAN
    lengths = np.bincount(track)
    photos = np.bincount(np.unique(track * (photo.max() + 1) + photo) // (photo.max() + 1))
    merit = np.minimum(photos - np.minimum(lengths - photos, photos // 2), 12)
    chosen = best_tracks(photo, track, merit, quota)
    of_match = track[edges[:, 0]]
    sizes = np.bincount(links.pair)
    strong = rank_within(links.pairs.ravel(), sizes.repeat(2)).reshape(-1, 2).min(axis=1) < 4
    leading = rank_within(links.pair, 100 * chosen[of_match] + merit[of_match]) < quota // 2
    chosen[of_match[leading & strong[links.pair]]] = True
    kept = np.split(chosen[of_match], np.cumsum(sizes)[:-1])
    return {pair: rows[keep] for (pair, rows), keep in zip(matches.items(), kept, strict=True)}
