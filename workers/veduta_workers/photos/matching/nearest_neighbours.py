"""Nearest-neighbour matching of RootSIFT descriptors, with preemptive matching (Wu 2013)."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.photos.features.base import Features
from veduta_workers.photos.features.sift import DESCRIPTOR_NORM
from veduta_workers.photos.matching.verification import matched_keypoints
from veduta_workers.photos.matching.watermarks import fit_scale_shift, watermark_matches

_RATIO = 0.82
_BACK_RATIO = 0.95
_TOP_SCALE_FEATURES = 900
_ANGLE_TOLERANCE = 20
"""How far a match's rotation may be from its pair's roll, in 256ths of a circle."""
_MIN_ROLL_VOTES = 10
"""With fewer, the roll is unreliable, and it is likelier that both photos are upright."""


class NearestNeighbourMatcher:
    """A `Matcher`: mutual nearest neighbours that pass Lowe's ratio test."""

    def preemptive_score(self, first: Features, second: Features) -> int:
        """This costs a tenth as much as matching and verifying the pair."""
        return len(_preemptive_matches(first, second)[1])

    def match(self, first: Features, second: Features) -> NDArray[np.int32]:
        roll, votes = _preemptive_matches(first, second)
        return _match_mutually(first, second, roll if len(votes) >= _MIN_ROLL_VOTES else 0)


def _preemptive_matches(first: Features, second: Features) -> tuple[int, NDArray]:
    """Return the pair's roll, and the top-scale matches that share it, without a watermark's."""
    matches = match_top_scale(first, second)
    roll, agree = dominant_rotation(first, second, matches)
    if agree.sum() >= _MIN_ROLL_VOTES and min(roll, 256 - roll) < 4:
        a, b = matched_keypoints(first, second, matches[agree])
        marked = watermark_matches(first, second, a, b, fit_scale_shift(a, b)[0])
        if marked.any():
            matches = np.delete(matches, np.flatnonzero(agree)[marked], axis=0)
            roll, agree = dominant_rotation(first, second, matches)
    return roll, matches[agree]


def match_top_scale(first: Features, second: Features) -> NDArray[np.intp]:
    """Return (matches, 2) among the features of the largest scales, whatever their orientations."""
    a, b = first.descriptors[:_TOP_SCALE_FEATURES], second.descriptors[:_TOP_SCALE_FEATURES]
    if min(len(a), len(b)) < 2:
        return np.empty((0, 2), np.intp)
    nearest, ratio = _nearest(a, b)
    rows = np.flatnonzero(ratio < _RATIO)
    rows = rows[np.unique(nearest[rows], return_index=True)[1]]
    return np.column_stack([rows, nearest[rows]])


def dominant_rotation(
    first: Features, second: Features, matches: NDArray
) -> tuple[int, NDArray[np.bool_]]:
    """Return the commonest rotation between matched keypoints, and which matches share it."""
    rotations = second.angles[matches[:, 1]] - first.angles[matches[:, 0]]
    around = np.tile(np.bincount(rotations, minlength=256), 3)[256 - 15 : 512 + 15]
    roll = int(np.convolve(around, 16 - np.abs(np.arange(-15, 16)), "valid").argmax())
    return roll, rotations - np.uint8(roll) + np.uint8(10) <= 20


def _match_mutually(first: Features, second: Features, roll: int) -> NDArray[np.int32]:
    """Return (matches, 2) mutual nearest neighbours that pass Lowe's ratio test, the best first.

    Only features whose orientations differ by about `roll` are compared, which saves most of the
    work and removes second neighbours that could not be right.
    """
    rotated = first.angles + np.uint8(roll)
    nearest, ratio = _nearest_by_orientation(
        first.descriptors, rotated, second.descriptors, second.angles
    )
    rows = np.flatnonzero(ratio < _RATIO)
    found = nearest[rows]
    back, back_ratio = _nearest_by_orientation(
        second.descriptors[found], second.angles[found], first.descriptors, rotated
    )
    mutual = (back == rows) & (back_ratio < _BACK_RATIO)
    rows = rows[mutual][np.argsort(np.maximum(ratio[rows], back_ratio)[mutual], kind="stable")]
    return np.column_stack([rows, nearest[rows]]).astype(np.int32)


def _nearest_by_orientation(
    queries: NDArray[np.uint8],
    query_angles: NDArray[np.uint8],
    targets: NDArray[np.uint8],
    target_angles: NDArray[np.uint8],
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Like `_nearest`, among the targets of about each query's orientation."""
    nearest, ratio = np.zeros(len(queries), np.intp), np.ones(len(queries))
    # Sectors are centred on the axes, where the features of buildings crowd.
    sectors = (query_angles + np.uint8(8)) // 16
    for sector in np.unique(sectors):
        rows = np.flatnonzero(sectors == sector)
        gaps = (target_angles - 16 * sector).view(np.int8)
        columns = np.flatnonzero((gaps >= -_ANGLE_TOLERANCE - 4) & (gaps < _ANGLE_TOLERANCE + 4))
        if len(columns) >= 8:
            found, ratio[rows] = _nearest(queries.take(rows, 0), targets.take(columns, 0))
            nearest[rows] = columns[found]
    return nearest, ratio


def _nearest(
    queries: NDArray[np.uint8], targets: NDArray[np.uint8]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Return each query's nearest target, and its distance over that of the second nearest."""
    # Numba is slow to import, and the orchestrator, which lists the matchers, runs none.
    from veduta_workers.photos.matching.two_nearest import two_nearest

    found = two_nearest(queries, targets)
    # Half the squared distances. The floor covers what rounding does to a descriptor's length.
    best, second = np.maximum(DESCRIPTOR_NORM**2 - found[1:], 300)
    return found[0], np.sqrt(best / second)
