"""Preparing a query image for the encoder: cropped square around the object, as views are."""

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.meshes.segmentation import morphology
from veduta_workers.meshes.segmentation.background import border
from veduta_workers.meshes.segmentation.outline import Outline

_FILL = 0.8
MIN_OUTLINE_CONFIDENCE = 0.35
"""Below this, an outline's box may miss part of the object."""
_STROKE_KERNEL = np.ones((15, 15), np.uint8)
"""For the top-hat transforms; it is wider than a pen stroke."""


def frame(rgb: NDArray[np.uint8], outline: Outline | None, side: int) -> NDArray[np.uint8]:
    """Return a picture (side, side, 3). Without a reliable outline, the whole image is resized."""
    if outline is None or outline.confidence < MIN_OUTLINE_CONFIDENCE:
        return _resized(rgb, side)
    height, width = rgb.shape[:2]
    left, top, right, bottom = np.multiply(outline.box, (width, height, width, height))
    crop = max(round(max(right - left, bottom - top) / _FILL), 8)
    x, y = round((left + right - crop) / 2), round((top + bottom - crop) / 2)
    window = rgb[max(y, 0) : y + crop, max(x, 0) : x + crop]
    if outline.is_drawing or outline.confidence > 0.5:  # Pad only a plain background.
        up, down, before, after = (
            max(gap, 0) for gap in (-y, y + crop - height, -x, x + crop - width)
        )
        background = np.median(border(window, 2), axis=0).tolist()
        padded = cv2.copyMakeBorder(
            window, up, down, before, after, cv2.BORDER_CONSTANT, value=background
        )
        window = np.asarray(padded, np.uint8)
    resized = _resized(window, side)
    return _normalise_strokes(resized) if outline.is_drawing else resized


def _resized(rgb: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    method = cv2.INTER_AREA if max(rgb.shape[:2]) > side else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (side, side), interpolation=method), np.uint8)


def _normalise_strokes(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Redraw strokes in black on white, whatever the pen, the paper and the light."""
    grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
    dark, light = (
        cv2.morphologyEx(grey, kind, _STROKE_KERNEL)
        for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)
    )
    # Paper between two dark strokes looks like a light stroke, so weigh each pixel by its
    # distance from the background's tone before choosing the polarity.
    away = cv2.absdiff(grey, np.full_like(grey, np.median(grey))).astype(np.float32)
    ink = np.asarray(max(dark, light, key=lambda strokes: (strokes * away).sum()), np.float32)
    darkest = max(float(np.percentile(ink, 99.8)), 1)
    tone = 255 * (1 - np.clip((ink / darkest - 0.08) / 0.92, 0, 1))
    return np.repeat(tone.astype(np.uint8)[..., None], 3, axis=2)


def is_binary(framed: NDArray[np.uint8]) -> bool:
    """Tell whether a picture has only two flat tones, as a silhouette or a line drawing has."""
    grey = cv2.cvtColor(framed, cv2.COLOR_RGB2GRAY)
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 32
    tones = np.sort(np.bincount(grey[flat] // 8, minlength=32))
    return bool(tones[:-2].sum() < 0.005 * grey.size)


def is_closed_contour(framed: NDArray[np.uint8]) -> bool:
    """Tell whether nearly all the ink of a drawing on white has an inside and an outside."""
    ink = framed[..., 0] < 192
    filled = morphology.fill_holes(ink)
    between = morphology.dilate(filled & ~ink, 4) & morphology.dilate(~filled, 4)
    return bool(np.count_nonzero(ink & between) > 0.9 * np.count_nonzero(ink))
