"""Where to start a reconstruction. With unknown focal lengths, the start decides its fate."""

from collections import Counter
from collections.abc import Container, Mapping

import cv2
import numpy as np

from veduta_workers.photos.sfm.reconstruction import Matches, Views

CORE_PHOTOS = 10
_SAMPLED = 80
_ENOUGH_PARALLAX_PX = 16

Merits = Mapping[tuple[int, int], float]


def pair_merits(views: Views, matches: Matches) -> Merits:
    """Rate pairs by how well they fix depth. Those with the most matches often do it worst."""
    merits = {}
    for (a, b), rows in matches.items():
        some = rows[:: len(rows) // _SAMPLED + 1]
        parallax = _parallax_px(views[a].xy[some[:, 0]], views[b].xy[some[:, 1]])
        merits[a, b] = min(len(rows), 400) ** 0.75 * min(parallax, _ENOUGH_PARALLAX_PX)
    return merits


def starting_pairs(merits: Merits, photos: Container[int]) -> list[tuple[int, int]]:
    """Return the pairs among `photos`, the most promising first."""
    pairs = [(a, b) for a, b in merits if a in photos and b in photos]
    links = Counter(photo for pair in pairs for photo in pair)
    worth = {(a, b): merits[a, b] * min(links[a], links[b], 5) for a, b in pairs}
    uses = Counter[int]()
    for a, b in sorted(pairs, key=lambda pair: -worth[pair]):
        # A photo whose focal length is far from the guess spoils every start that it is in.
        worth[a, b] *= 0.8 ** (uses[a] + uses[b])
        uses.update((a, b))
    return sorted(pairs, key=lambda pair: -worth[pair])


def core_around(pair: tuple[int, int], merits: Merits, photos: Container[int]) -> set[int]:
    """Return the few of `photos` that are best tied to `pair` and to each other."""
    core = set(pair)
    while len(core) < CORE_PHOTOS:
        ties: dict[int, float] = {}
        for (a, b), merit in merits.items():
            if (a in core) != (b in core) and (other := b if a in core else a) in photos:
                ties[other] = ties.get(other, 0) + merit
        if not ties:
            break
        core.add(max(ties, key=ties.__getitem__))
    return core


def _parallax_px(a: np.ndarray, b: np.ndarray) -> float:
    """Return how far matches lie from the homography that fits them best."""
    homography, _ = cv2.findHomography(a, b, 0)
    if homography is None:
        return 0.0
    offsets = cv2.perspectiveTransform(a[None], homography)[0] - b
    return float(np.quantile(np.linalg.norm(offsets, axis=1), 0.7))
