"""Initial pair selection. With unknown focal lengths, a poor initial pair rarely recovers."""

from collections import Counter
from collections.abc import Container, Mapping

import cv2
import numpy as np

from veduta_workers.photos.sfm.reconstruction import Matches, Views

INITIAL_SUBSET_PHOTOS = 10
_MAX_SAMPLES = 80
_ENOUGH_PARALLAX_PX = 16

PairScores = Mapping[tuple[int, int], float]


def pair_scores(views: Views, matches: Matches) -> PairScores:
    """Score pairs by matches and parallax. Those with the most matches often lack parallax."""
    scores = {}
    for (a, b), rows in matches.items():
        some = rows[:: len(rows) // _MAX_SAMPLES + 1]
        parallax = _parallax_px(views[a].xy[some[:, 0]], views[b].xy[some[:, 1]])
        scores[a, b] = min(len(rows), 400) ** 0.75 * min(parallax, _ENOUGH_PARALLAX_PX)
    return scores


def rank_initial_pairs(scores: PairScores, photos: Container[int]) -> list[tuple[int, int]]:
    """Return the pairs among `photos`, the most promising first."""
    pairs = [(a, b) for a, b in scores if a in photos and b in photos]
    links = Counter(photo for pair in pairs for photo in pair)
    priority = {(a, b): scores[a, b] * min(links[a], links[b], 5) for a, b in pairs}
    uses = Counter[int]()
    for a, b in sorted(pairs, key=lambda pair: -priority[pair]):
        # Vary the photos: one whose focal length is far from the guess spoils all its pairs.
        priority[a, b] *= 0.8 ** (uses[a] + uses[b])
        uses.update((a, b))
    return sorted(pairs, key=lambda pair: -priority[pair])


def initial_subset(pair: tuple[int, int], scores: PairScores, photos: Container[int]) -> set[int]:
    """Return the few of `photos` that match `pair` and each other best."""
    subset = set(pair)
    while len(subset) < INITIAL_SUBSET_PHOTOS:
        strength: dict[int, float] = {}
        for (a, b), score in scores.items():
            if (a in subset) != (b in subset) and (other := b if a in subset else a) in photos:
                strength[other] = strength.get(other, 0) + score
        if not strength:
            break
        subset.add(max(strength, key=strength.__getitem__))
    return subset


def _parallax_px(a: np.ndarray, b: np.ndarray) -> float:
    """Return how far matches lie from the homography that fits them best."""
    homography, _ = cv2.findHomography(a, b, 0)
    if homography is None:
        return 0.0
    offsets = cv2.perspectiveTransform(a[None], homography)[0] - b
    return float(np.quantile(np.linalg.norm(offsets, axis=1), 0.7))
