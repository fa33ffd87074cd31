"""Showing a query to the encoder as views are shown: the object filling a square."""

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.files import SIDE
from veduta_workers.meshes.segmentation.background import border
from veduta_workers.meshes.segmentation.outline import Outline

_FILL = 0.8
WHOLE = 0.35
"""The confidence from which an outline's box holds the whole object."""
_PAPER = np.ones((15, 15), np.uint8)
"""Wider than a stroke."""


def frame(rgb: NDArray[np.uint8], outline: Outline | None) -> NDArray[np.uint8]:
    """Return a picture (224, 224, 3). One in which no object stands out is stretched whole."""
    if outline is None or outline.confidence < WHOLE:
        return _resized(rgb)
    height, width = rgb.shape[:2]
    left, top, right, bottom = np.multiply(outline.box, (width, height, width, height))
    side = max(round(max(right - left, bottom - top) / _FILL), 8)
    x, y = round((left + right - side) / 2), round((top + bottom - side) / 2)
    window = rgb[max(y, 0) : y + side, max(x, 0) : x + side]
    if outline.drawn or outline.confidence > 0.5:  # Only a plain ground can be continued.
        up, down, back, on = (max(gap, 0) for gap in (-y, y + side - height, -x, x + side - width))
        ground = np.median(border(window, 2), axis=0).tolist()
        padded = cv2.copyMakeBorder(window, up, down, back, on, cv2.BORDER_CONSTANT, value=ground)
        window = np.asarray(padded, np.uint8)
    return _inked(_resized(window)) if outline.drawn else _resized(window)


def _resized(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    method = cv2.INTER_AREA if max(rgb.shape[:2]) > SIDE else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (SIDE, SIDE), interpolation=method), np.uint8)


def _inked(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Redraw strokes in black on white, whatever the pen, the paper and the light."""
    grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
    dark, light = (
        cv2.morphologyEx(grey, kind, _PAPER) for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)
    )
    # Between close dark strokes the paper is a light stroke too, but it has the ground's tone.
    away = cv2.absdiff(grey, np.full_like(grey, np.median(grey))).astype(np.float32)
    ink = np.asarray(max(dark, light, key=lambda strokes: (strokes * away).sum()), np.float32)
    full = max(float(np.percentile(ink, 99.8)), 1)
    tone = 255 * (1 - np.clip((ink / full - 0.08) / 0.92, 0, 1))
    return np.repeat(tone.astype(np.uint8)[..., None], 3, axis=2)


def is_bare(framed: NDArray[np.uint8]) -> bool:
    """Tell whether a picture is in two flat tones, as a silhouette or a line drawing is."""
    grey = cv2.cvtColor(framed, cv2.COLOR_RGB2GRAY)
    calm = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 32
    tones = np.sort(np.bincount(grey[calm] // 8, minlength=32))
    return bool(tones[:-2].sum() < 0.005 * grey.size)
