"""Matches that a scale and a shift explain: those of copies, watermarks, date stamps and frames.

An overlay is (scale, x shift, y shift) from the first picture's working pixels to the second's.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from veduta_workers.photos.features.sift import Features

OVERLAY_PX = 2.0
_STAMP_PX = 0.8
_STAMP_REACH_PX = 30
_MIN_STAMPED = 5
_MIN_OTHERS = 10
_DRAWS = np.random.RandomState(0).random_sample((2, 32))


def fit_overlay(
    a: NDArray[np.float32], b: NDArray[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return the (scale, x shift, y shift) that explains most matches, and which those are."""
    i, j = (_DRAWS * len(a)).astype(int)
    spans = np.linalg.norm(a[i] - a[j], axis=1)
    scales = (np.linalg.norm(b[i] - b[j], axis=1) + 1e-3) / (spans + 1e-3)
    trials = np.vstack([[1, 0, 0], np.column_stack([scales, b[i] - scales[:, None] * a[i]])])
    step = max(len(a) // 200, 1)
    votes = (offsets(a[::step], b[::step], trials[:, None]) < OVERLAY_PX).sum(axis=1)
    overlay = trials[votes.argmax()]
    on = offsets(a, b, overlay) < OVERLAY_PX
    if on.sum() >= 3 and (spread := a[on].var(axis=0).sum()) > 1:
        scale = np.sqrt(b[on].var(axis=0).sum() / spread)
        overlay = np.array([scale, *(b[on] - scale * a[on]).mean(axis=0)], np.float64)
    return overlay, offsets(a, b, overlay) < OVERLAY_PX


def offsets(a: NDArray[np.float32], b: NDArray[np.float32], overlay: NDArray) -> NDArray:
    scale, x, y = overlay[..., 0], overlay[..., 1], overlay[..., 2]
    return np.sqrt((scale * a[:, 0] + x - b[:, 0]) ** 2 + (scale * a[:, 1] + y - b[:, 1]) ** 2)


def is_copy(a: NDArray[np.float32], b: NDArray[np.float32], overlay: NDArray) -> bool:
    gaps = offsets(a, b, overlay) / max(overlay[0], 1)
    return bool(np.quantile(gaps, 0.8) < _STAMP_PX and not _many_moved(gaps))


def _many_moved(gaps: NDArray) -> bool:
    """A bold stamp can outweigh a faint picture, whose own matches then give it away."""
    return bool((gaps > 3 * OVERLAY_PX).sum() > min(0.2 * len(gaps), 20 + 0.03 * len(gaps)))


def stamped_matches(
    first: Features, second: Features, a: NDArray, b: NDArray, overlay: NDArray
) -> NDArray[np.bool_]:
    """Return which matches are a stamp's: they stay in place while the picture changes."""
    stamped, stretch = np.zeros(len(a), bool), second.size / first.size
    placings = [(b - stretch * a, np.array([stretch.mean(), 0, 0]))]
    if not np.allclose(stretch, 1) and _is_anchored(overlay, first.size, second.size):
        placings.append((b - overlay[0] * a - overlay[1:], overlay))
    for gaps, placing in placings:
        lengths = np.linalg.norm(gaps, axis=1)
        exact = lengths < _STAMP_PX
        # Two zoomed views of one subject line up too, but never as exactly as a stamp does.
        if exact.sum() < max(_MIN_STAMPED, 0.4 * (lengths < 2 * OVERLAY_PX).sum()):
            continue
        if _many_moved(lengths) or correlation(first, second, placing) < 0.95:
            # The picture behind a stamp shifts its coarser features, its letters match each
            # other, and a tiled one repeats.
            apart = np.maximum(*(KDTree(xy[exact]).query(xy)[0] for xy in (a, b)))
            stamped |= (lengths < 2 * OVERLAY_PX) | (apart < _STAMP_REACH_PX / 2)
            stamped |= np.maximum(apart, lengths) < _STAMP_REACH_PX
            stamped |= _is_repeated(gaps)
    return stamped


def is_only_shifted(first: Features, second: Features, a: NDArray, b: NDArray) -> bool:
    """Whether nearly all matches are of a logo or its tiles, put anywhere on unlike pictures."""
    overlay, on = fit_overlay(a, b)
    if on.sum() < max(_MIN_STAMPED, 0.1 * len(a)):
        return False
    gaps = b[~on] - overlay[0] * a[~on]
    others = len(gaps) if len(gaps) > 100 else (~_is_repeated(gaps)).sum()
    fewest = _MIN_OTHERS if others == len(gaps) else 2 * _MIN_OTHERS
    return others < fewest and correlation(first, second, overlay) < 0.5


def _is_repeated(gaps: NDArray) -> NDArray[np.bool_]:
    """Return which shifts recur exactly, and stand apart from the smooth spread of a scene's."""
    same, near = (
        KDTree(gaps).query_ball_point(gaps, radius, return_length=True)
        for radius in (OVERLAY_PX, 5 * OVERLAY_PX)
    )
    return (same > 2) & (same > 0.7 * near)


def _is_anchored(overlay: NDArray, first_size: NDArray, second_size: NDArray) -> bool:
    """Whether the overlay keeps a corner, an edge's middle or the centre in place, as stamps do."""
    anchors = np.array([[0], [0.5], [1]])
    drift = np.abs(overlay[0] * anchors * first_size + overlay[1:] - anchors * second_size)
    return bool((drift.min(axis=0) < 0.015 * second_size).all())


def correlation(first: Features, second: Features, overlay: NDArray) -> float:
    """Return how well the pictures' detail agrees where the overlay lays one on the other."""
    if overlay[0] > 1:
        return correlation(second, first, np.array([1, *-overlay[1:]]) / overlay[0])
    first_step, second_step = (f.size / f.glance.shape[::-1] for f in (first, second))
    scale = overlay[0] * first_step / second_step
    shift = overlay[1:] / second_step + (scale - 1) / 2
    warp, shape = np.column_stack([np.diag(scale), shift]), second.glance.shape[::-1]
    smooth = cv2.GaussianBlur(first.glance.astype(np.float32), (0, 0), min(0.7 / scale[0], 8))
    laid = cv2.warpAffine(smooth, warp, shape, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(smooth), warp, shape) > 0.999
    # One must lie nearly whole in the other, or two pages with one banner would pass.
    if covered.sum() < max(100, 0.6 * min(covered.size, smooth.size * scale.prod())):
        return 0.0
    other = cv2.GaussianBlur(second.glance.astype(np.float32), (0, 0), 0.7)
    x, y = ((grey - cv2.GaussianBlur(grey, (0, 0), 3))[covered] for grey in (laid, other))
    return float(x @ y / (np.linalg.norm(x) * np.linalg.norm(y) + 1e-6))
