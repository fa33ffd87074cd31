"""Judge a reconstruction, and each of its cameras, by its own photos."""

from collections import Counter
from dataclasses import replace

import numpy as np

from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    MIN_POINTS,
    Floats,
    Mask,
    Matches,
    Reconstruction,
    Views,
)
from veduta_workers.photos.sfm.triangulation import agreeing, links_within

_AGREEMENT_PX = 3.0
_MIN_CONFIRMED = 12
_MANY_POINTS = 150
_ENOUGH_POINTS = 70
_WIDEST_USUAL = 1.9
_MAX_DOUBT_DEG = 1.5
_FOCALS_IN_LONG_SIDES = (0.25, 15.0)


def explained(model: Reconstruction) -> float:
    """Return the observations that fit, less those that the points' own freedom would absorb."""
    return float(np.maximum(1 - (model.errors() / 2) ** 2, 0).sum() - 1.5 * len(model.points))


def agreement(model: Reconstruction, views: Views, matches: Matches) -> Floats:
    """Return, for each camera, the share of its verified matches that the poses explain."""
    links = links_within(model, matches)
    ends = links.pairs[links.pair].ravel()
    agreed = agreeing(model, views, links, _AGREEMENT_PX).repeat(2)
    total = np.bincount(ends, minlength=len(model))
    return np.bincount(ends, agreed, len(model)) / np.maximum(total, 1)


def is_warped(model: Reconstruction, views: Views, matches: Matches) -> bool:
    """Whether the poses leave many matches unexplained, or well-matched photos without a place."""
    row, ties = model.rows(), Counter[int]()
    for (a, b), rows in matches.items():
        if (a in row) != (b in row):
            ties[b if a in row else a] += len(rows)
    stranded = sum(count > 10 * MIN_POINTS for count in ties.values())
    return stranded > 0.15 * len(model) or agreement(model, views, matches).mean() < 0.7


def is_slight(model: Reconstruction) -> bool:
    """Whether a handful of photos has too few points or too little baseline to fix its depth."""
    if len(model) > MIN_PHOTOS + 1:
        return False
    reach = np.linalg.norm(model.centers - model.centers.mean(axis=0), axis=1).max()
    return bool(np.median(model.support()) < _ENOUGH_POINTS or reach < 0.05 * model.depth())


def is_real_lens(intrinsics: Floats, size: Floats) -> bool:
    """Whether an ordinary lens could have such intrinsics; a panorama's fit is not one."""
    focal, _, _, distortion = intrinsics
    shortest, longest = _FOCALS_IN_LONG_SIDES
    if not shortest < focal / size.max() < longest:
        return False
    return bool(abs(distortion) * (np.hypot(*size) / 2 / focal) ** 2 < 0.25)


def is_determined(local: Floats, focal_px: float, free_lens: bool) -> bool:
    """Whether points (n, 3) in a camera's frame fix its direction, despite a pixel of noise.

    Points in one patch or on one plane fit many poses, the more so with an unknown lens.
    """
    x, y, inverse = (np.column_stack([local[:, :2], np.ones(len(local))]) / local[:, 2:]).T
    zero = np.zeros(len(x))
    # How a pixel moves with three angles, three steps and the focal length.
    across = [-x * y, 1 + x * x, -y, inverse, zero, -x * inverse, x]
    down = [-1 - y * y, x * y, x, zero, inverse, -y * inverse, y]
    jacobian = focal_px * np.hstack([across, down])[: 6 + free_lens]
    covariance = np.linalg.pinv(jacobian @ jacobian.T + 1e-6 * np.eye(len(jacobian)), 0)
    return bool(np.trace(covariance[:3, :3]) < np.radians(_MAX_DOUBT_DEG) ** 2)


def least_share(points: int, size: Floats, usual: float) -> float:
    """Return the share of its matches that a pose must explain.

    A row of like windows gives a few dozen points to a wrong pose, but leaves other matches over.
    So does a short panorama, whose middle passes for an ordinary photo.
    """
    wide = size.max() > _WIDEST_USUAL * size.min()
    return usual + max(0.3 * (1 - points / _MANY_POINTS), 0.35 * wide)


def well_founded(
    model: Reconstruction, views: Views, matches: Matches, doubted: Mask | None = None
) -> Mask:
    """Return which cameras rest on enough points, some of them confirmed by two other photos.

    If `doubted` marks some cameras, the others pass unseen.
    """
    doubted = np.ones(len(model), bool) if doubted is None else doubted
    theirs = doubted[model.seen[:, 0]]
    close = replace(model, seen=model.seen[theirs], xy=model.xy[theirs]).errors() < 2
    cameras, _, points = model.seen[theirs][close].T
    support = np.bincount(cameras, minlength=len(model))
    confirmed = np.bincount(cameras, model.track_lengths()[points] > 2, len(model))
    # Where photos share a thousand points, one that shares fifty may show the far side's twin.
    fewest = np.clip(np.median(model.support()) / 10, MIN_POINTS, _ENOUGH_POINTS)
    sound = (support >= fewest) & (confirmed >= _MIN_CONFIRMED)
    shares = agreement(model, views, matches)
    order, alone = np.argsort(cameras), np.bincount(model.lenses)[model.lenses] == 1
    local = np.split(model.in_camera(cameras, model.points[points])[order], support.cumsum())
    for row in np.flatnonzero(sound):
        lens, size = model.intrinsics[row], views[model.photos[row]].size
        sound[row] = (
            shares[row] > least_share(support[row], size, 0.5)
            and is_real_lens(lens, size)
            and is_determined(local[row], lens[0], alone[row])
        )
    return sound | ~doubted
