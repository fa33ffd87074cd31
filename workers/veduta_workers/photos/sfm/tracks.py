"""Feature tracks, and the selection of a subset that constrains the poses as well as all do."""

from dataclasses import dataclass

import numpy as np

from veduta_workers.photos.arrays import Ints, Mask, components, rank_within
from veduta_workers.photos.sfm.reconstruction import Matches

FEATURE_SPAN = 1 << 16
"""A feature's node is photo · FEATURE_SPAN + feature."""


@dataclass(frozen=True)
class MatchTable:
    """All the matches of several pairs in one table."""

    pairs: Ints
    """Shape (pairs, 2): photos."""
    pair: Ints
    """Shape (matches,): rows of `pairs`, ascending."""
    features: Ints
    """Shape (matches, 2)."""

    @classmethod
    def of(cls, matches: Matches) -> "MatchTable":
        return cls(
            np.array(list(matches), np.int64).reshape(-1, 2),
            np.repeat(np.arange(len(matches)), [len(rows) for rows in matches.values()]),
            np.concatenate([np.empty((0, 2), np.int64), *matches.values()]),
        )

    def nodes(self) -> Ints:
        """Return shape (matches, 2)."""
        return self.pairs[self.pair] * FEATURE_SPAN + self.features


def select_tracks(
    photo: Ints, track: Ints, score: np.ndarray, quota: int, cell: Ints | None = None
) -> Mask:
    """Choose tracks so that each photo has its `quota` best. One row is one observation.

    With `cell`, each observation's grid cell, the choice is spread evenly over each picture.
    """
    priority = (score + np.random.default_rng(0).random(len(score)))[track]
    if cell is not None:
        priority /= 1 + rank_within(cell, priority)
    chosen = np.zeros(len(score), bool)
    chosen[track[rank_within(photo, priority) < quota]] = True
    return chosen


def subsample_matches(matches: Matches, quota: int) -> Matches:
    """Keep the long tracks of each photo, and enough of its strongest pairs to constrain it.

    Poses need a few hundred points a photo, and mapping time grows with every further one.
    """
    table = MatchTable.of(matches)
    nodes, edges = np.unique(table.nodes(), return_inverse=True)
    track, photo = components(edges, len(nodes)), nodes // FEATURE_SPAN
    lengths = np.bincount(track)
    photos = np.bincount(np.unique(track * (photo.max() + 1) + photo) // (photo.max() + 1))
    score = np.minimum(photos - np.minimum(lengths - photos, photos // 2), 12)
    chosen = select_tracks(photo, track, score, quota)
    of_match = track[edges[:, 0]]
    sizes = np.bincount(table.pair)
    strong = rank_within(table.pairs.ravel(), sizes.repeat(2)).reshape(-1, 2).min(axis=1) < 4
    leading = rank_within(table.pair, 100 * chosen[of_match] + score[of_match]) < quota // 2
    chosen[of_match[leading & strong[table.pair]]] = True
    kept = np.split(chosen[of_match], np.cumsum(sizes)[:-1])
    return {pair: rows[keep] for (pair, rows), keep in zip(matches.items(), kept, strict=True)}
