"""The outline of the object in a photo or sketch: Canny edges, closed and filled."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.meshes.segmentation import morphology
from veduta_workers.meshes.segmentation.background import Background, border, estimate_background

SIDE = 256
"""The longer side, in pixels, at which outlines are found."""
_MIN_CONTRAST = 5
_MAX_STROKE_WIDTH = 9
"""Marks narrower than this many pixels may be pen strokes."""


@dataclass(frozen=True)
class Outline:
    masks: tuple[NDArray[np.bool_], ...]
    """Mask hypotheses, the likeliest first.

    There are several because a patch of the background's colour may be a hole or paint, and thin
    lines may be a drawing's contour or a wiry object.
    """
    box: tuple[float, float, float, float]
    """The object's left, top, right and bottom, as fractions of the picture's width and height."""
    confidence: float
    """From 0, for a guess in clutter, to 1, for a whole object on a plain background."""
    is_drawing: bool
    """Whether the picture is made of thin lines."""


def find_outline(rgb: NDArray[np.uint8], alpha: NDArray[np.uint8] | None = None) -> Outline:
    """Find the object in a picture (height, width, 3). Raises InputError if there is none."""
    height, width = rgb.shape[:2]
    if min(height, width) < 8:
        raise InputError(f"is too small to show an object: {width} x {height} pixels")
    whole = _segment(rgb, alpha)
    left, top, right, bottom = np.multiply(whole.box, (width, height, width, height))
    side = max(right - left, bottom - top)
    if side > 0.4 * max(height, width) or whole.confidence < 0.5:
        return whole
    # Segment a small object again from a crop, at a resolution that keeps its details.
    margin = 0.15 * side + 8
    x, y = int(max(left - margin, 0)), int(max(top - margin, 0))
    window = np.s_[y : int(bottom + margin), x : int(right + margin)]
    zoom = max(height, width) / (side + 2 * margin) if whole.is_drawing else 1
    try:
        close = _segment(rgb[window], None if alpha is None else alpha[window], zoom)
    except InputError:
        return whole
    return replace(close, box=whole.box)


def _segment(rgb: NDArray[np.uint8], alpha: NDArray[np.uint8] | None, zoom: float = 1) -> Outline:
    rgb = _resized(rgb)
    if alpha is not None and np.median(border(alpha, 1)) < 128:
        source = _resized(alpha)
        background = Background(source, 2.0, textured=False)
    else:
        source, background = rgb, estimate_background(rgb)
    peak = float(cv2.blur(background.contrast, (2, 2)).max())
    if peak < max(_MIN_CONTRAST, 1.5 * background.noise):
        raise InputError("shows no object: nothing stands out from the background")
    if background.textured:
        masks, is_drawing = _segment_on_texture(background), False
    else:
        masks, is_drawing = _segment_on_plain(source, background, peak, zoom)
    strokes = None if is_drawing else _strokes_on_sheet(rgb, max(masks, key=np.count_nonzero))
    if strokes is not None:
        masks, is_drawing = _masks_of_drawing(strokes), True
        background = replace(background, noise=2.0, textured=False)
    return _make_outline(masks, background, is_drawing)


def _resized(image: NDArray[np.uint8]) -> NDArray:
    height, width = image.shape[:2]
    scale = SIDE / max(height, width)
    size = max(round(width * scale), 16), max(round(height * scale), 16)
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
        image = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def _segment_on_plain(
    source: NDArray, background: Background, peak: float, zoom: float
) -> tuple[list[NDArray], bool]:
    """Return mask hypotheses, and whether the picture is a drawing.

    Canny edges bound the object, which leaves out soft shadows. Contrast with the background then
    gives its exact boundary and its holes.
    """
    contrast = background.contrast
    sharp = max(0.3 * peak, 4 * background.noise)
    edges = cv2.Canny(source, 0.4 * sharp, sharp)
    bounded = morphology.dilate(edges, 1) | (contrast > max(0.4 * peak, background.noise))
    region = morphology.fill_holes(morphology.main_components(bounded))
    # Place the boundary of a blurred edge at half its contrast.
    marks = region & (contrast > max(0.05 * peak, background.noise))
    marks &= (contrast >= morphology.local_maximum(contrast) // 2) | morphology.erode(marks, 1)
    whole, bold = morphology.fill_holes(marks | morphology.erode(region, 2)), contrast > 0.4 * peak
    thick = morphology.thick_share(marks, round(_MAX_STROKE_WIDTH * zoom))
    if thick < 0.2 or (thick < 0.4 and 2 * np.count_nonzero(marks) < np.count_nonzero(whole)):
        # The rules of a notebook's page are fainter than the pen, and run off the picture.
        ruled = border(marks, 1).mean() > 0.01 + 4 * border(bold, 1).mean()
        return _masks_of_drawing(morphology.main_components(bold) if ruled else marks), True
    # A fringe that is faint all through is more likely a shadow than a part.
    bold &= marks
    shadowed = np.count_nonzero(bold) > 0.75 * np.count_nonzero(marks)
    return [marks, whole, *[bold] * int(shadowed)], False


def _masks_of_drawing(strokes: NDArray[np.bool_]) -> list[NDArray]:
    """Return three hypotheses: the filled outer contour, the even-odd fill, and the strokes."""
    widest = max(cv2.boundingRect(strokes.view(np.uint8))[2:]) // 24 + 1
    closed = [morphology.close_and_fill(strokes, gap) for gap in (1, widest // 2, widest)]
    whole = next(mask for mask in closed if mask.sum() >= 0.75 * closed[-1].sum())
    # The outline runs along the middle of the strokes, not along their outer side.
    radius = int(morphology.mean_width(strokes) / 2)
    if radius < 2:
        return [whole, morphology.fill_even_odd(strokes), strokes]
    middles = morphology.erode(strokes, radius - 1)
    return [morphology.erode(whole, radius) | middles, morphology.fill_even_odd(middles), strokes]


def _segment_on_texture(background: Background) -> list[NDArray]:
    level, _ = cv2.threshold(background.contrast, 0, 1, cv2.THRESH_OTSU)
    marks = background.contrast > max(0.7 * level, background.noise)
    marks = (
        morphology.main_components(morphology.dilate(morphology.erode(marks, 1), 2), reach=2)
        & marks
    )
    return [morphology.close_and_fill(marks, 2), marks, morphology.fill_holes(marks)]


def _strokes_on_sheet(rgb: NDArray[np.uint8], region: NDArray[np.bool_]) -> NDArray | None:
    """Return the pen strokes if the region is a sheet of paper with a drawing on it."""
    if region.sum() < 0.2 * region.size or not morphology.is_quadrilateral(region):
        return None
    grey, inside = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), morphology.erode(region, 5)
    paper = cv2.morphologyEx(
        grey, cv2.MORPH_CLOSE, np.ones((_MAX_STROKE_WIDTH, _MAX_STROKE_WIDTH), np.uint8)
    )
    ink, tones = cv2.subtract(paper, grey) * inside, paper[inside]
    if not len(tones) or tones.mean() < max(140, grey.mean()) or tones.std() > 30 or ink.max() < 20:
        return None
    strokes = ink > 0.3 * ink.max()
    return morphology.main_components(strokes) if 0.005 < strokes.sum() / len(tones) < 0.2 else None


def _make_outline(masks: list[NDArray], background: Background, is_drawing: bool) -> Outline:
    distinct: list[NDArray[np.bool_]] = []
    for mask in masks:
        area = np.count_nonzero(mask)
        if area >= 24 and all(np.count_nonzero(mask ^ seen) > 0.03 * area for seen in distinct):
            distinct.append(mask)
    if not distinct:
        raise InputError("shows no object: nothing but specks stands out from the background")
    height, width = distinct[0].shape
    x, y, w, h = cv2.boundingRect(distinct[0].view(np.uint8))
    cut_off = border(distinct[0], 1).mean()
    uniformity = 0.4 if background.textured else min(1.0, 1.1 - background.noise / 60)
    return Outline(
        masks=tuple(distinct),
        box=(x / width, y / height, (x + w) / width, (y + h) / height),
        confidence=float(uniformity * max(0.0, 1 - 4 * cut_off)),
        is_drawing=is_drawing,
    )
