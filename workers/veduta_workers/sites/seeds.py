"""Where to start a reconstruction. With unknown focal lengths, the start decides its fate."""

from collections import Counter

import cv2
import numpy as np

from veduta_workers.sites.model import Matches, Views

CORE_PHOTOS = 10
_PAIRS_CONSIDERED = 60


def starting_pairs(views: Views, matches: Matches) -> list[tuple[int, int]]:
    """Return pairs with many matches and plain parallax, the most promising first."""
    strong = sorted(matches, key=lambda pair: -len(matches[pair]))[:_PAIRS_CONSIDERED]
    links = Counter(photo for pair in matches for photo in pair)
    merit = {}
    for a, b in strong:
        rows = matches[a, b]
        parallax = _parallax_px(views[a].xy[rows[:, 0]], views[b].xy[rows[:, 1]])
        if parallax > 1:
            merit[a, b] = len(rows) ** 0.5 * min(parallax, 16) * min(links[a], links[b], 5)
    ranked, uses = {}, Counter[int]()
    for a, b in sorted(merit, key=lambda pair: -merit[pair]):
        # A photo whose focal length is far from the guess spoils every start that it is in.
        ranked[a, b] = merit[a, b] * 0.8 ** (uses[a] + uses[b])
        uses.update((a, b))
    return sorted(ranked, key=lambda pair: -ranked[pair])


def core_around(pair: tuple[int, int], matches: Matches) -> set[int]:
    """Return the few photos that are most strongly tied to `pair` and to each other."""
    core = set(pair)
    while len(core) < CORE_PHOTOS:
        ties: Counter[int] = Counter()
        for (a, b), rows in matches.items():
            if (a in core) != (b in core):
                ties[b if a in core else a] += len(rows)
        if not ties:
            break
        core.add(ties.most_common(1)[0][0])
    return core


def _parallax_px(a: np.ndarray, b: np.ndarray) -> float:
    """Return how far matches lie from the homography that fits them best."""
    homography, _ = cv2.findHomography(a, b, 0)
    if homography is None:
        return 0.0
    offsets = cv2.perspectiveTransform(a[None], homography)[0] - b
    return float(np.quantile(np.linalg.norm(offsets, axis=1), 0.7))
