"""Object proposals: the masks that SAM finds in a photo, the likeliest subject first."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import Box, Point
from veduta_workers.encoders.sam2 import Segmenter
from veduta_workers.meshes.segmentation.morphology import Mask, main_components
from veduta_workers.parallel import map_threads, query_threads

_FRAME_PROMPTS = ((0.03, 0.03, 0.97, 0.97), (0.15, 0.1, 0.85, 0.9))
"""A point often gives a piece of a large object, and a box around the picture gives the whole."""
_POINTS, _CLUTTER_POINTS, _BOX_POINTS, _BATCH = 32, 128, 12, 4
_PROPOSALS, _CLUTTER_PROPOSALS, _PICKED_PROPOSALS = 6, 20, 4
_SUBJECT_SALIENCE = 0.25
"""A picture whose best mask is less salient than this has no one subject, and is searched more."""
_MIN_AREA, _MIN_RELATIVE_SALIENCE, _GOOD_QUALITY = 0.002, 0.15, 0.75
_SAME_MASK, _PART_PENALTY = 0.85, 0.5


@dataclass(frozen=True)
class Proposal:
    mask: Mask
    """Of the picture's size."""
    salience: float
    """From 0 to 1: how sure SAM is of the mask, and how large and central it is."""


def propose(
    rgb: NDArray[np.uint8], box: Box | None = None, tap: Point | None = None
) -> list[Proposal]:
    """Return masks of all objects, or of the one that a box or a tap picks out."""
    masks = _Masks(Segmenter(rgb, query_threads()))
    if tap:
        masks.prompt([tap, box] if box else [tap])
        column, row = masks.pixel(tap)
        weights = masks.logits[:, row, column] > 0
        return masks.best(masks.salience() * weights, _PICKED_PROPOSALS, rgb.shape)
    if box:
        masks.prompt([box])
        masks.cover(box, _BOX_POINTS)
        return masks.best(masks.salience() * masks.suits(box), _PICKED_PROPOSALS, rgb.shape)
    masks.prompt(list(_FRAME_PROMPTS))
    masks.cover((0.12, 0.12, 0.88, 0.88), _POINTS)
    if masks.salience().max() >= _SUBJECT_SALIENCE:
        return masks.best(masks.salience(), _PROPOSALS, rgb.shape)
    masks.cover((0.04, 0.04, 0.96, 0.96), _CLUTTER_POINTS - _POINTS)
    return masks.best(masks.salience(), _CLUTTER_PROPOSALS, rgb.shape)


class _Masks:
    """The masks of all prompts so far, at SAM's resolution."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._logits: list[NDArray[np.float32]] = []
        self._qualities: list[float] = []
        self._covered: Mask | None = None

    @property
    def logits(self) -> NDArray[np.float32]:
        return np.stack(self._logits)

    def pixel(self, point: Point) -> tuple[int, int]:
        side = len(self._logits[0])
        return min(int(point[0] * side), side - 1), min(int(point[1] * side), side - 1)

    def prompt(self, prompts: list[tuple[float, ...]]) -> None:
        """A mask's quality is its predicted IoU times its stability under a changed threshold."""
        for prompt, (raw, ious) in zip(
            prompts, map_threads(self._segmenter.masks, prompts), strict=True
        ):
            logits = np.stack([cv2.GaussianBlur(one, (3, 3), 0.6) for one in raw])
            qualities = ious * (logits > 1).sum(axis=(1, 2)) / ((logits > -1).sum(axis=(1, 2)) + 1)
            self._logits += list(logits)
            self._qualities += qualities.tolist()
            good = logits[qualities > _GOOD_QUALITY] > 0
            if len(prompt) == 2 and len(good):
                smallest = min(good, key=np.count_nonzero)
                self._covered = smallest if self._covered is None else self._covered | smallest

    def cover(self, box: Box, budget: int) -> None:
        """Prompt at evenly spread points, skipping those whose finest mask is known already."""
        spread = (0.5 + np.arange(4 * budget)[:, None] * [0.7548777, 0.5698403]) % 1  # R2 sequence.
        points = iter(map(tuple, box[:2] + spread * np.subtract(box[2:], box[:2])))
        fresh = (
            p for p in points if self._covered is None or not self._covered[self.pixel(p)[::-1]]
        )
        for _ in range(budget // _BATCH):
            self.prompt([point for _, point in zip(range(_BATCH), fresh, strict=False)])

    def salience(self) -> NDArray[np.float64]:
        masks = self.logits > 0
        across = np.exp(-8 * np.linspace(-0.5, 0.5, masks.shape[1], dtype=np.float32) ** 2)
        centrality = masks @ across @ across / across.sum() ** 2
        rim = np.concatenate([masks[:, 1], masks[:, -2], masks[:, :, 1], masks[:, :, -2]], axis=1)
        large = masks.mean(axis=(1, 2)) > _MIN_AREA
        return np.square(self._qualities) * centrality**0.4 * np.exp(-6 * rim.mean(axis=1)) * large

    def suits(self, box: Box) -> NDArray[np.float64]:
        """A mask must lie in the box. It need not fill it, since people draw loose boxes."""
        masks, (left, top), (right, bottom) = (
            self.logits > 0,
            self.pixel(box[:2]),
            self.pixel(box[2:]),
        )
        inside = masks[:, top : bottom + 1, left : right + 1].sum(axis=(1, 2))
        filling = np.sqrt([box_overlap(mask_box(mask), box) for mask in masks])
        return filling * (inside / (masks.sum(axis=(1, 2)) + 1)) ** 4

    def best(self, salience: NDArray, count: int, shape: tuple[int, ...]) -> list[Proposal]:
        """Non-maximum suppression, in which a part of a chosen mask only loses some salience."""
        masks = (self.logits > 0).reshape(len(salience), -1)
        areas, left, chosen = masks.sum(axis=1) + 1e-6, salience.copy(), list[Proposal]()
        while len(chosen) < count and left.max() > _MIN_RELATIVE_SALIENCE * salience.max():
            pick = int(left.argmax())
            whole = cv2.resize(self._logits[pick], (shape[1], shape[0])) > 0
            if whole.any():
                chosen.append(Proposal(main_components(whole), float(left[pick])))
            shared = np.count_nonzero(masks[:, masks[pick]], axis=1)
            penalty = np.where(shared > _SAME_MASK * areas, _PART_PENALTY, 1)
            is_same = shared > _SAME_MASK * (areas + areas[pick] - shared)
            left = np.minimum(left, salience * penalty * ~is_same)
        return chosen


def mask_box(mask: Mask) -> Box:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows, columns = mask.shape
    return x / columns, y / rows, (x + width) / columns, (y + height) / rows


def box_overlap(first: Box, second: Box) -> float:
    """Return the intersection over the union."""
    shared = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0)
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    return float(shared.prod() / (areas - shared.prod() + 1e-12))
