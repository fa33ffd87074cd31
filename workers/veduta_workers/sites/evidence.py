"""Judge a reconstruction, and each of its cameras, by its own photos."""

from collections import Counter
from dataclasses import replace

import numpy as np

from veduta_workers.sites.model import MIN_POINTS, Floats, Mask, Matches, Model, Views
from veduta_workers.sites.triangulation import agreeing, links_within

_AGREEMENT_PX = 3.0
_FEWEST_CONFIRMED = 12
_FOCALS_IN_LONG_SIDES = (0.25, 15.0)


def explained(model: Model) -> float:
    """Return the observations that fit, less those that the points' own freedom would absorb."""
    return float(np.maximum(1 - (model.errors() / 2) ** 2, 0).sum() - 1.5 * len(model.points))


def agreement(model: Model, views: Views, matches: Matches) -> Floats:
    """Return, for each camera, the share of its verified matches that the poses explain."""
    links = links_within(model, matches)
    ends = links.pairs[links.pair].ravel()
    agreed = agreeing(model, views, links, _AGREEMENT_PX).repeat(2)
    total = np.bincount(ends, minlength=len(model))
    return np.bincount(ends, agreed, len(model)) / np.maximum(total, 1)


def is_warped(model: Model, views: Views, matches: Matches) -> bool:
    """Whether the poses leave many matches unexplained, or well-matched photos without a place."""
    row, ties = model.rows(), Counter[int]()
    for (a, b), rows in matches.items():
        if (a in row) != (b in row):
            ties[b if a in row else a] += len(rows)
    stranded = sum(count > 10 * MIN_POINTS for count in ties.values())
    return stranded > 0.15 * len(model) or agreement(model, views, matches).mean() < 0.7


def is_real_lens(intrinsics: Floats, size: Floats) -> Mask:
    """Whether an ordinary lens could have such intrinsics; a panorama's fit is not one."""
    focal, distortion = intrinsics[..., 0], intrinsics[..., 3]
    bend = distortion * (np.linalg.norm(size, axis=-1) / 2 / focal) ** 2
    relative = focal / size.max(axis=-1)
    shortest, longest = _FOCALS_IN_LONG_SIDES
    return (relative > shortest) & (relative < longest) & (np.abs(bend) < 0.25)


def well_founded(model: Model, views: Views, matches: Matches, doubted: Mask | None = None) -> Mask:
    """Return which cameras rest on enough points, some of them confirmed by two other photos.

    If `doubted` marks some cameras, the others pass unseen.
    """
    doubted = np.ones(len(model), bool) if doubted is None else doubted
    theirs = doubted[model.seen[:, 0]]
    cameras, _, points = model.seen[theirs].T
    close = replace(model, seen=model.seen[theirs], xy=model.xy[theirs]).errors() < 2
    confirmed = np.bincount(cameras, close & (model.track_lengths()[points] > 2), len(model))
    sound = np.bincount(cameras, close, len(model)) >= MIN_POINTS
    sound &= (confirmed >= _FEWEST_CONFIRMED) & (agreement(model, views, matches) > 0.5)
    sizes = np.array([views[photo].size for photo in model.photos[doubted]]).reshape(-1, 2)
    sound[doubted] &= is_real_lens(model.intrinsics[doubted], sizes)
    return sound | ~doubted
