"""The outline of the object in a photo or sketch: Canny edges, closed and filled."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.meshes.segmentation import morphology
from veduta_workers.meshes.segmentation.background import Ground, border, find_ground

SIDE = 256
"""The longer side, in pixels, at which outlines are found."""
_FAINTEST = 5
_STROKE = 9
"""Marks narrower than this many pixels may be pen strokes."""


@dataclass(frozen=True)
class Outline:
    readings: tuple[NDArray[np.bool_], ...]
    """Masks of one shape that the picture may mean, the likeliest first.

    A patch of the ground's colour may be a hole or paint, and thin lines a drawing or a bicycle.
    """
    box: tuple[float, float, float, float]
    """The object's left, top, right and bottom, as fractions of the picture's width and height."""
    confidence: float
    """From 0, for a guess in clutter, to 1, for a whole object on a plain ground."""
    drawn: bool
    """Whether the picture is made of thin lines."""


def find_outline(rgb: NDArray[np.uint8], alpha: NDArray[np.uint8] | None = None) -> Outline:
    """Find the object in a picture (height, width, 3). Raises InputError if there is none."""
    height, width = rgb.shape[:2]
    if min(height, width) < 8:
        raise InputError(f"is too small to show an object: {width} x {height} pixels")
    whole = _outline(rgb, alpha)
    left, top, right, bottom = np.multiply(whole.box, (width, height, width, height))
    side = max(right - left, bottom - top)
    if side > 0.4 * max(height, width) or whole.confidence < 0.5:
        return whole
    # A small object is looked at again, so that its details are not lost to the ground around it.
    margin = 0.15 * side + 8
    x, y = int(max(left - margin, 0)), int(max(top - margin, 0))
    window = np.s_[y : int(bottom + margin), x : int(right + margin)]
    zoom = max(height, width) / (side + 2 * margin) if whole.drawn else 1
    try:
        close = _outline(rgb[window], None if alpha is None else alpha[window], zoom)
    except InputError:
        return whole
    return replace(close, box=whole.box)


def _outline(rgb: NDArray[np.uint8], alpha: NDArray[np.uint8] | None, zoom: float = 1) -> Outline:
    rgb = _resized(rgb)
    if alpha is not None and np.median(border(alpha, 1)) < 128:
        source = _resized(alpha)
        ground = Ground(source, 2.0, textured=False)
    else:
        source, ground = rgb, find_ground(rgb)
    peak = float(cv2.blur(ground.contrast, (2, 2)).max())
    if peak < max(_FAINTEST, 1.5 * ground.noise):
        raise InputError("shows no object: nothing stands out from the ground")
    if ground.textured:
        readings, drawn = _on_texture(ground), False
    else:
        readings, drawn = _on_plain(source, ground, peak, zoom)
    strokes = None if drawn else _strokes_on_sheet(rgb, max(readings, key=np.count_nonzero))
    if strokes is not None:
        readings, drawn = _of_drawing(strokes), True
        ground = replace(ground, noise=2.0, textured=False)
    return _described(readings, ground, drawn)


def _resized(image: NDArray[np.uint8]) -> NDArray:
    height, width = image.shape[:2]
    scale = SIDE / max(height, width)
    size = max(round(width * scale), 16), max(round(height * scale), 16)
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
        image = np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def _on_plain(
    source: NDArray, ground: Ground, peak: float, zoom: float
) -> tuple[list[NDArray], bool]:
    """Edges bound the object, so that soft shadows stay out; contrast places its rim and holes."""
    contrast = ground.contrast
    sharp = max(0.3 * peak, 4 * ground.noise)
    edges = cv2.Canny(source, 0.4 * sharp, sharp)
    bounded = morphology.grown(edges, 1) | (contrast > max(0.4 * peak, ground.noise))
    region = morphology.filled(morphology.main_parts(bounded))
    # The rim of a blurred step is where half its height is reached.
    marks = region & (contrast > max(0.05 * peak, ground.noise))
    marks &= (contrast >= morphology.peaks(contrast) // 2) | morphology.shrunk(marks, 1)
    whole, bold = morphology.filled(marks | morphology.shrunk(region, 2)), contrast > 0.4 * peak
    thick = morphology.thick_share(marks, round(_STROKE * zoom))
    if thick < 0.2 or (thick < 0.4 and 2 * np.count_nonzero(marks) < np.count_nonzero(whole)):
        # The rules of a notebook's page are fainter than the pen, and run off the picture.
        ruled = border(marks, 1).mean() > 0.01 + 4 * border(bold, 1).mean()
        return _of_drawing(morphology.main_parts(bold) if ruled else marks), True
    # A fringe that is faint all through is more likely a shadow than a part.
    bold &= marks
    shadowed = np.count_nonzero(bold) > 0.75 * np.count_nonzero(marks)
    return [marks, whole, *[bold] * int(shadowed)], False


def _of_drawing(strokes: NDArray[np.bool_]) -> list[NDArray]:
    """Return what lines enclose once gaps are closed, what they bound exactly, and themselves."""
    widest = max(cv2.boundingRect(strokes.view(np.uint8))[2:]) // 24 + 1
    closed = [morphology.closed_and_filled(strokes, gap) for gap in (1, widest // 2, widest)]
    whole = next(mask for mask in closed if mask.sum() >= 0.75 * closed[-1].sum())
    # The outline runs along the middle of the strokes, not along their outer side.
    radius = int(morphology.mean_width(strokes) / 2)
    if radius < 2:
        return [whole, morphology.nested(strokes), strokes]
    middles = morphology.shrunk(strokes, radius - 1)
    return [morphology.shrunk(whole, radius) | middles, morphology.nested(middles), strokes]


def _on_texture(ground: Ground) -> list[NDArray]:
    level, _ = cv2.threshold(ground.contrast, 0, 1, cv2.THRESH_OTSU)
    marks = ground.contrast > max(0.7 * level, ground.noise)
    marks = morphology.main_parts(morphology.grown(morphology.shrunk(marks, 1), 2), reach=2) & marks
    return [morphology.closed_and_filled(marks, 2), marks, morphology.filled(marks)]


def _strokes_on_sheet(rgb: NDArray[np.uint8], region: NDArray[np.bool_]) -> NDArray | None:
    """Return the pen strokes if the region is a sheet of paper with a drawing on it."""
    if region.sum() < 0.2 * region.size or not morphology.is_quadrilateral(region):
        return None
    grey, inside = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), morphology.shrunk(region, 5)
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((_STROKE, _STROKE), np.uint8))
    ink, tones = cv2.subtract(paper, grey) * inside, paper[inside]
    if not len(tones) or tones.mean() < max(140, grey.mean()) or tones.std() > 30 or ink.max() < 20:
        return None
    strokes = ink > 0.3 * ink.max()
    return morphology.main_parts(strokes) if 0.005 < strokes.sum() / len(tones) < 0.2 else None


def _described(readings: list[NDArray], ground: Ground, drawn: bool) -> Outline:
    distinct: list[NDArray[np.bool_]] = []
    for mask in readings:
        area = np.count_nonzero(mask)
        if area >= 24 and all(np.count_nonzero(mask ^ seen) > 0.03 * area for seen in distinct):
            distinct.append(mask)
    if not distinct:
        raise InputError("shows no object: nothing but specks stands out from the ground")
    height, width = distinct[0].shape
    x, y, w, h = cv2.boundingRect(distinct[0].view(np.uint8))
    cut_off = border(distinct[0], 1).mean()
    plainness = 0.4 if ground.textured else min(1.0, 1.1 - ground.noise / 60)
    return Outline(
        readings=tuple(distinct),
        box=(x / width, y / height, (x + w) / width, (y + h) / height),
        confidence=float(plainness * max(0.0, 1 - 4 * cut_off)),
        drawn=drawn,
    )
