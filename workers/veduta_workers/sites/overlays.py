"""Matches that a scale and a shift explain: those of copies, watermarks, date stamps and frames.

An overlay is (scale, x shift, y shift) from the first picture's working pixels to the second's.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.sites.features import Features

OVERLAY_PX = 2.0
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
    return bool(np.quantile(offsets(a, b, overlay), 0.8) < 0.8 * max(overlay[0], 1))


def is_anchored(overlay: NDArray, first_size: NDArray, second_size: NDArray) -> bool:
    """Whether the overlay keeps a corner, an edge's middle or the centre in place, as stamps do."""
    anchors = np.array([[0], [0.5], [1]])
    drift = np.abs(overlay[0] * anchors * first_size + overlay[1:] - anchors * second_size)
    if np.allclose(first_size, second_size):
        return bool(drift.max() < 2 * OVERLAY_PX)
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
