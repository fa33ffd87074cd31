"""Detection of copies and of watermarks, date stamps and frames (WTFs, Weyand et al. 2015).

Both give matches that a scale and a shift explain. A transform here is
(scale, x shift, y shift) from the first picture's working pixels to the second's.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from veduta_workers.photos.features.base import Features

INLIER_PX = 2.0
_EXACT_PX = 0.8
_WATERMARK_RADIUS_PX = 30
_MIN_WATERMARK_MATCHES = 5
_MIN_SCENE_MATCHES = 10
_RANSAC_SAMPLES = np.random.RandomState(0).random_sample((2, 32))


def fit_scale_shift(
    a: NDArray[np.float32], b: NDArray[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Fit a transform to matched keypoints by RANSAC. Return it and its inliers."""
    i, j = (_RANSAC_SAMPLES * len(a)).astype(int)
    spans = np.linalg.norm(a[i] - a[j], axis=1)
    scales = (np.linalg.norm(b[i] - b[j], axis=1) + 1e-3) / (spans + 1e-3)
    trials = np.vstack([[1, 0, 0], np.column_stack([scales, b[i] - scales[:, None] * a[i]])])
    step = max(len(a) // 200, 1)
    votes = (_residuals(a[::step], b[::step], trials[:, None]) < INLIER_PX).sum(axis=1)
    transform = trials[votes.argmax()]
    inliers = _residuals(a, b, transform) < INLIER_PX
    if inliers.sum() >= 3 and (spread := a[inliers].var(axis=0).sum()) > 1:
        scale = np.sqrt(b[inliers].var(axis=0).sum() / spread)
        transform = np.array([scale, *(b[inliers] - scale * a[inliers]).mean(axis=0)], np.float64)
    return transform, _residuals(a, b, transform) < INLIER_PX


def _residuals(a: NDArray[np.float32], b: NDArray[np.float32], transform: NDArray) -> NDArray:
    scale, x, y = transform[..., 0], transform[..., 1], transform[..., 2]
    return np.sqrt((scale * a[:, 0] + x - b[:, 0]) ** 2 + (scale * a[:, 1] + y - b[:, 1]) ** 2)


def is_copy(a: NDArray[np.float32], b: NDArray[np.float32], transform: NDArray) -> bool:
    gaps = _residuals(a, b, transform) / max(transform[0], 1)
    return bool(np.quantile(gaps, 0.8) < _EXACT_PX and not _many_moved(gaps))


def _many_moved(gaps: NDArray) -> bool:
    """Whether many matches are far from the transform, as behind a dominant watermark."""
    return bool((gaps > 3 * INLIER_PX).sum() > min(0.2 * len(gaps), 20 + 0.03 * len(gaps)))


def watermark_matches(
    first: Features, second: Features, a: NDArray, b: NDArray, transform: NDArray
) -> NDArray[np.bool_]:
    """Return which matches lie on a watermark: they stay in place while the picture changes."""
    marked, stretch = np.zeros(len(a), bool), second.size / first.size
    placements = [(b - stretch * a, np.array([stretch.mean(), 0, 0]))]
    if not np.allclose(stretch, 1) and _is_anchored(transform, first.size, second.size):
        placements.append((b - transform[0] * a - transform[1:], transform))
    for gaps, placement in placements:
        lengths = np.linalg.norm(gaps, axis=1)
        exact = lengths < _EXACT_PX
        # Two zoomed views of one subject line up too, but never as exactly as a watermark.
        if exact.sum() < max(_MIN_WATERMARK_MATCHES, 0.4 * (lengths < 2 * INLIER_PX).sum()):
            continue
        if _many_moved(lengths) or thumbnail_correlation(first, second, placement) < 0.95:
            # Also drop inexact matches on and near the watermark: the background shifts its large
            # features, its letters match each other, and a tiled watermark repeats.
            apart = np.maximum(*(KDTree(xy[exact]).query(xy)[0] for xy in (a, b)))
            marked |= (lengths < 2 * INLIER_PX) | (apart < _WATERMARK_RADIUS_PX / 2)
            marked |= np.maximum(apart, lengths) < _WATERMARK_RADIUS_PX
            marked |= _is_repeated(gaps)
    return marked


def is_shifted_watermark(first: Features, second: Features, a: NDArray, b: NDArray) -> bool:
    """Whether nearly all matches lie on a logo or its tiles, placed anywhere on two pictures."""
    transform, inliers = fit_scale_shift(a, b)
    if inliers.sum() < max(_MIN_WATERMARK_MATCHES, 0.1 * len(a)):
        return False
    gaps = b[~inliers] - transform[0] * a[~inliers]
    others = len(gaps) if len(gaps) > 100 else (~_is_repeated(gaps)).sum()
    required = _MIN_SCENE_MATCHES if others == len(gaps) else 2 * _MIN_SCENE_MATCHES
    return others < required and thumbnail_correlation(first, second, transform) < 0.5


def _is_repeated(gaps: NDArray) -> NDArray[np.bool_]:
    """Return which shifts recur exactly, and stand apart from the smooth spread of a scene's."""
    same, near = (
        KDTree(gaps).query_ball_point(gaps, radius, return_length=True)
        for radius in (INLIER_PX, 5 * INLIER_PX)
    )
    return (same > 2) & (same > 0.7 * near)


def _is_anchored(transform: NDArray, first_size: NDArray, second_size: NDArray) -> bool:
    """Whether the transform fixes a corner, an edge's middle or the centre, as watermarks do."""
    anchors = np.array([[0], [0.5], [1]])
    drift = np.abs(transform[0] * anchors * first_size + transform[1:] - anchors * second_size)
    return bool((drift.min(axis=0) < 0.015 * second_size).all())


def thumbnail_correlation(first: Features, second: Features, transform: NDArray) -> float:
    """Return the normalised cross-correlation of the band-passed thumbnails, once aligned."""
    if transform[0] > 1:
        return thumbnail_correlation(second, first, np.array([1, *-transform[1:]]) / transform[0])
    first_step, second_step = (f.size / f.grey_thumbnail.shape[::-1] for f in (first, second))
    scale = transform[0] * first_step / second_step
    shift = transform[1:] / second_step + (scale - 1) / 2
    warp, shape = np.column_stack([np.diag(scale), shift]), second.grey_thumbnail.shape[::-1]
    smooth = cv2.GaussianBlur(
        first.grey_thumbnail.astype(np.float32), (0, 0), min(0.7 / scale[0], 8)
    )
    warped = cv2.warpAffine(smooth, warp, shape, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(smooth), warp, shape) > 0.999
    # One must lie nearly whole in the other, or two pages with one banner would pass.
    if covered.sum() < max(100, 0.6 * min(covered.size, smooth.size * scale.prod())):
        return 0.0
    other = cv2.GaussianBlur(second.grey_thumbnail.astype(np.float32), (0, 0), 0.7)
    x, y = ((grey - cv2.GaussianBlur(grey, (0, 0), 3))[covered] for grey in (warped, other))
    return float(x @ y / (np.linalg.norm(x) * np.linalg.norm(y) + 1e-6))
