"""Background estimation, with the picture's border as a sample of the background."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

_GRID = 32
_BAND = 4
_MIN_TEXTURE_SPREAD = 9.0
"""The spread of the border, in grey levels, from which a background counts as textured."""


@dataclass(frozen=True)
class Background:
    contrast: NDArray[np.uint8]
    """Shape (height, width): how far each pixel's colour is from the background's."""
    noise: float
    """The contrast that the background itself reaches."""
    textured: bool


def estimate_background(rgb: NDArray[np.uint8]) -> Background:
    """Model the background of a picture (height, width, 3) as smooth shading or a few colours."""
    contrast = _channel_maximum(cv2.absdiff(rgb, _fit_polynomial(rgb)))
    # The upper quartile, not the maximum, because the object may touch the border.
    spread = _quantile(border(contrast), 0.75)
    if spread < _MIN_TEXTURE_SPREAD:
        return Background(contrast, 3 * spread + 2, textured=False)
    contrast = _distance_from_border_colours(np.asarray(cv2.medianBlur(rgb, 3), np.uint8))
    return Background(contrast, 2 * _quantile(border(contrast), 0.75) + 2, textured=True)


def border(image: NDArray, width: int = _BAND) -> NDArray:
    """Return the pixels along an image's four sides, shape (pixels, ...)."""
    sides = image[:width], image[-width:], image[:, :width], image[:, -width:]
    return np.concatenate([side.reshape(-1, *image.shape[2:]) for side in sides])


def _quantile(values: NDArray[np.uint8], share: float) -> float:
    return float(np.searchsorted(np.bincount(values).cumsum(), share * len(values)))


def _channel_maximum(channels: NDArray) -> NDArray[np.uint8]:
    red, green, blue = cv2.split(channels)
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)


def _fit_polynomial(rgb: NDArray[np.uint8]) -> NDArray:
    """Fit a polynomial in x and y robustly: first to the border, then to all inlier pixels."""
    colours = cv2.resize(rgb, (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    colours = colours.reshape(-1, 3).astype(np.float64)
    y, x = np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j].reshape(2, -1)
    xx, yy = x * x, y * y
    terms = np.stack([x * 0 + 1, x, y, xx, x * y, yy, xx * x, xx * y, x * yy, yy * y, xx * yy], 1)
    on_border = np.maximum(xx, yy) > 0.85
    fitted = np.median(colours[on_border], axis=0) + 0 * colours
    for count, trusted in ((3, on_border), (6, on_border), (6, on_border), (11, True), (11, True)):
        errors = np.abs(colours - fitted) @ np.ones(3)
        typical = np.partition(errors[on_border], on_border.sum() * 2 // 3)[
            on_border.sum() * 2 // 3
        ]
        if typical < 0.5:
            break
        inliers = trusted & (errors <= 2 * typical + 3)
        known = terms[inliers, :count]
        weights = np.linalg.solve(
            known.T @ known + 1e-3 * np.eye(count), known.T @ colours[inliers]
        )
        fitted = terms[:, :count] @ weights
    small = np.rint(fitted).clip(0, 255).astype(np.uint8).reshape(_GRID, _GRID, 3)
    return cv2.resize(small, rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR)


def _distance_from_border_colours(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return each pixel's distance from the colours that are common along the border.

    Brightness counts for less than hue, since grain and shadows change little else.
    """
    red, green, blue = (channel.astype(np.uint16) for channel in cv2.split(rgb >> 4))
    bins = red << 8 | green << 4 | blue
    samples = border(bins, 2 * _BAND)
    counts = np.bincount(samples, minlength=4096)
    common = np.argsort(-counts, kind="stable")[:96]
    common = common[counts[common].cumsum() - counts[common] < 0.9 * len(samples)]
    opponent = np.array([[3, 3, 3], [14, -14, 0], [8, 8, -16]], np.float32)
    colours = np.indices((16, 16, 16), np.float32).reshape(3, -1).T @ opponent.T
    lengths = (colours**2).sum(axis=1)
    squares = (lengths[common, None] - 2 * colours[common] @ colours.T).min(axis=0) + lengths
    table = np.sqrt(squares.clip(0, 255**2)).astype(np.uint8)
    return np.asarray(cv2.blur(table.take(bins), (3, 3)), np.uint8)
