"""Morphology of boolean images, shape (height, width)."""

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def dilate(mask: NDArray, radius: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _disc(radius)) > 0


def erode(mask: Mask, radius: int) -> Mask:
    return cv2.erode(mask.view(np.uint8), _disc(radius)) > 0


def local_maximum(image: NDArray[np.uint8]) -> NDArray:
    """Return the greatest value among each pixel and its neighbours."""
    return cv2.dilate(image, np.ones((3, 3), np.uint8))


def fill_holes(mask: Mask) -> Mask:
    """Return the mask with everything that it encloses."""
    padded = _padded(mask, 1).view(np.uint8)
    cv2.floodFill(padded, None, (0, 0), (2,))
    return padded[1:-1, 1:-1] != 2


def close_and_fill(mask: Mask, radius: int) -> Mask:
    """Return the mask with what it encloses once gaps of twice the radius are bridged."""
    margin = radius + 1
    whole = erode(fill_holes(dilate(_padded(mask, margin), radius)), radius)
    return whole[margin:-margin, margin:-margin] | mask


def fill_even_odd(lines: Mask) -> Mask:
    """Fill closed lines by the even-odd rule: a loop inside a loop is a hole."""
    contours, tree = cv2.findContours(lines.view(np.uint8), cv2.RETR_TREE, cv2.CHAIN_APPROX_SIMPLE)
    # Each loop has two contours, its outer and its inner side; parents come before children.
    depths: list[int] = []
    for parent in tree[0, :, 3] if contours else ():
        depths.append(0 if parent < 0 else depths[parent] + 1)
    out = np.zeros(lines.shape, np.uint8)
    cv2.fillPoly(out, [c for c, d in zip(contours, depths, strict=True) if d % 4 in (0, 3)], (1,))
    return (out > 0) | lines


def main_components(mask: Mask, reach: int = 6) -> Mask:
    """Keep the largest connected component, and those at least 0.3 of its area.

    Marks within `reach` pixels count as connected. This drops captions, specks and watermarks.
    """
    near = cv2.dilate(mask.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
    contours, _ = cv2.findContours(near, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if len(contours) < 2:
        return mask
    areas = [cv2.contourArea(contour) for contour in contours]
    kept = [c for c, area in zip(contours, areas, strict=True) if area >= 0.3 * max(areas)]
    return mask & (cv2.fillPoly(np.zeros_like(near), kept, (1,)) > 0)


def thick_share(mask: Mask, width: int) -> float:
    """Return the share of the mask that survives an opening of about `width` pixels."""
    square = np.ones((width - 2, width - 2), np.uint8)
    thick = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, square)
    return float(np.count_nonzero(thick) / (np.count_nonzero(mask) + 1e-9))


def mean_width(lines: Mask) -> float:
    """Return twice the area over the perimeter."""
    contours, _ = cv2.findContours(lines.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return 2 * np.count_nonzero(lines) / (sum(cv2.arcLength(c, closed=True) for c in contours) + 1)


def is_quadrilateral(mask: Mask) -> bool:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boundary = max(contours, key=cv2.contourArea)
    return (
        len(cv2.approxPolyDP(boundary, 0.015 * cv2.arcLength(boundary, closed=True), closed=True))
        == 4
    )


def _disc(radius: int) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _padded(mask: Mask, margin: int) -> Mask:
    padded = np.zeros(np.add(mask.shape, 2 * margin), np.bool_)
    padded[margin:-margin, margin:-margin] = mask
    return padded
