"""Decide what two photos have in common: a scene, the whole picture, a stamp or nothing."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.photos.features.sift import Features
from veduta_workers.photos.matching.nearest_neighbours import (
    common_roll,
    match_coarsely,
    match_features,
)
from veduta_workers.photos.matching.watermarks import (
    correlation,
    fit_overlay,
    is_copy,
    is_only_shifted,
    stamped_matches,
)

MIN_MATCHES = 15

_EPIPOLAR_PX = 1.5
_SURE_VOTES = 10
"""With fewer, the roll is a guess, and it is likelier that both photos are upright."""


@dataclass(frozen=True)
class Pair:
    """The verified matches of two photos. There are none if the photos are unrelated."""

    matches: NDArray[np.int32] = field(default_factory=lambda: np.empty((0, 2), np.int32))
    """Shape (matches, 2): a feature of the first photo and one of the second."""
    moved: bool = False
    """False for a burst: photos from one spot, which give no depth."""
    second_from_first: NDArray[np.float64] | None = None
    """For copies, crops and resized copies: (scale, x shift, y shift) in working pixels."""


def screen_pair(first: Features, second: Features) -> int:
    """Return a count of coarse matches, at a tenth of the cost of `verify_pair`."""
    return len(_coarse(first, second)[1])


def verify_pair(first: Features, second: Features) -> Pair:
    """Match two photos and keep the matches that one rigid scene explains.

    A watermark, date stamp or frame satisfies epipolar geometry too. It is known by its matches:
    a scale and a shift explain them, yet do not bring the rest of the pictures into line.
    """
    roll, votes = _coarse(first, second)
    matches = match_features(first, second, roll if len(votes) >= _SURE_VOTES else 0)
    if len(matches) < MIN_MATCHES:
        return Pair()
    matches = _one_for_each_spot(first, second, matches)
    a, b = _ends(first, second, matches)
    overlay, on = fit_overlay(a, b)
    exact = on.sum() >= MIN_MATCHES and is_copy(a, b, overlay)
    if exact and correlation(first, second, overlay) > 0.85:
        return Pair(matches[on], second_from_first=overlay)
    stamped = stamped_matches(first, second, a, b, overlay)
    matches = matches[~stamped][_epipolar_inliers(a[~stamped], b[~stamped])]
    # What is left of a stamp agrees with some epipolar geometry too.
    if len(matches) < MIN_MATCHES + min(stamped.sum() / 3, MIN_MATCHES / 2):
        return Pair()
    a, b = _ends(first, second, matches)
    if is_only_shifted(first, second, a, b):
        return Pair()
    still = _only_turned(a - first.size / 2, b - second.size / 2, first.size.max())
    return Pair(matches, moved=not still)


def _coarse(first: Features, second: Features) -> tuple[int, NDArray]:
    matches = match_coarsely(first, second)
    roll, agree = common_roll(first, second, matches)
    if agree.sum() >= _SURE_VOTES and min(roll, 256 - roll) < 4:
        a, b = _ends(first, second, matches[agree])
        stamped = stamped_matches(first, second, a, b, fit_overlay(a, b)[0])
        if stamped.any():
            matches = np.delete(matches, np.flatnonzero(agree)[stamped], axis=0)
            roll, agree = common_roll(first, second, matches)
    return roll, matches[agree]


def _ends(first: Features, second: Features, matches: NDArray) -> tuple[NDArray, NDArray]:
    return first.xy[matches[:, 0]], second.xy[matches[:, 1]]


def _one_for_each_spot(first: Features, second: Features, matches: NDArray) -> NDArray[np.int32]:
    """SIFT repeats a keypoint for each strong orientation; name the first, and match it once."""
    for column, xy in enumerate((first.xy, second.xy)):
        new = np.concatenate([[True], (xy[1:, 0] != xy[:-1, 0]) | (xy[1:, 1] != xy[:-1, 1])])
        matches[:, column] = np.maximum.accumulate(new * np.arange(len(xy)))[matches[:, column]]
        matches = matches[np.sort(np.unique(matches[:, column], return_index=True)[1])]
    return matches


def _epipolar_inliers(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The matches come best first, so PROSAC needs few samples."""
    if len(a) < MIN_MATCHES:
        return np.zeros(len(a), bool)
    usac = cv2.UsacParams()
    usac.sampler, usac.score = cv2.SAMPLING_PROSAC, cv2.SCORE_METHOD_MSAC
    usac.loMethod, usac.loIterations, usac.loSampleSize = cv2.LOCAL_OPTIM_INNER_LO, 10, 28
    usac.threshold, usac.confidence, usac.maxIterations = _EPIPOLAR_PX, 0.9999, 500
    _, mask = cv2.findFundamentalMat(a, b, usac)
    inliers = np.zeros(len(a), bool) if mask is None else mask.ravel() > 0
    # Any seven matches fit, and the more there are, the more lie near their line by chance.
    return inliers & (inliers.sum() >= MIN_MATCHES + 0.05 * len(a))


def _only_turned(a: NDArray, b: NDArray, side_px: float) -> bool:
    """Whether turning a camera of some ordinary focal length explains the centred matches."""
    step = max(len(a) // 100, 1)
    homography, mask = cv2.findHomography(a[::step], b[::step], cv2.USAC_FAST, 1.5, maxIters=20)
    if mask is None or mask.mean() < 0.9:
        return False
    lenses = np.ones((24, 3))
    lenses[:, :2] = side_px * np.geomspace(0.4, 3, 24)[:, None]
    stretches = np.linalg.svd(homography * lenses[:, None] / lenses[..., None], compute_uv=False)
    return bool((stretches[:, 0] < 1.015 * stretches[:, 2]).any())
