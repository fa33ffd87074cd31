"""No-reference picture quality: sharpness, exposure and resolution as one number."""

import cv2
import numpy as np
from numpy.typing import NDArray

_SIDE = 480
_AMPLE_PIXELS = 1e6
_FLOOR = 0.02


def picture_quality(grey: NDArray[np.uint8], full_size: tuple[int, int]) -> float:
    """Score a thumbnail (height, width) from 0 to 1. A single bad factor makes the score low."""
    scale = _SIDE / max(grey.shape)
    size = [max(round(side * scale), 2) for side in grey.shape[::-1]]
    pixels = cv2.resize(grey, size).astype(np.float32)
    sharpness = np.interp(_sharpness(pixels), [0.35, 0.68, 0.8], [_FLOOR, 0.85, 1])
    resolution = min(full_size[0] * full_size[1] / _AMPLE_PIXELS, 1) ** 0.2
    return round(float(sharpness * _exposure(grey) * resolution), 3)


def _sharpness(pixels: NDArray[np.float32]) -> float:
    """Return the share of the gradients that a further blur removes (Crété-Roffet et al. 2007).

    A sharp photo loses 0.7 to 0.8, and a blurred one less. The worse axis counts, for camera shake.
    """
    shares = []
    for rows in (pixels, np.ascontiguousarray(pixels.T)):
        before, after = (np.abs(np.diff(one)) for one in (rows, cv2.blur(rows, (9, 1))))
        shares.append(np.maximum(before - after, 0).sum() / max(before.sum(), 1))
    return float(min(shares))


def _exposure(grey: NDArray[np.uint8]) -> float:
    """Mark down clipped pixels, a dark or washed-out median, and a narrow range of tones.

    Tones are weighted by the detail around them, so that a plain backdrop or sky hardly counts.
    """
    detail = cv2.blur(np.abs(cv2.Laplacian(grey, cv2.CV_32F)), (9, 9)) + 1e-3
    below = np.cumsum(np.bincount(grey.ravel(), detail.ravel(), 256)) / detail.sum()
    darkest, median, brightest = np.searchsorted(below, [0.02, 0.5, 0.98])
    clipped = np.mean((grey <= 8) | (grey > 250))
    factors = (
        np.interp(clipped, [0.1, 0.8], [1, 0.6]),
        np.interp(median, [0, 80, 190, 255], [0.2, 1, 1, 0.3]),
        np.interp(brightest - darkest, [0, 130], [_FLOOR, 1]),
    )
    return float(np.prod(factors))
