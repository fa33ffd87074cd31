"""Local features: SIFT keypoints with RootSIFT descriptors (Arandjelović and Zisserman 2012)."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.photos.features.base import Features

WORKING_PIXELS = 620_000
"""Larger pictures are reduced to this area before detection."""
MAX_FEATURES = 6144
DESCRIPTOR_NORM = 360
"""The length of a descriptor. Its entries stay under 128, so 8-bit products cannot saturate."""

_MIN_PIXELS = 150_000
_THUMBNAIL_SIDE = 96


class RootSift:
    """A `FeatureExtractor`: OpenCV's SIFT, with descriptors stored as 8-bit RootSIFT."""

    max_side = 1600

    def extract(
        self, rgb: NDArray[np.uint8], full_size: tuple[int, int], budget: int = 1
    ) -> Features:
        area = full_size[0] * full_size[1]
        size = np.array(full_size) * math.sqrt(
            np.clip(area, _MIN_PIXELS, budget * WORKING_PIXELS) / area
        )
        grey = _resized(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size)
        sift = cv2.SIFT.create(budget * MAX_FEATURES, 3, 0.02, 10, 1.4, cv2.CV_32F)
        keypoints, histograms = sift.detectAndCompute(grey, None)
        if not keypoints:
            histograms = np.empty((0, 128), np.float32)
        found = np.array([(*p.pt, p.size, p.angle) for p in keypoints]).reshape(-1, 4)
        order = np.argsort(-found[:, 2], kind="stable")
        # OpenCV puts pixel centres at integers, and its doubled image shifts them by a quarter.
        fractions = (found[order, :2] + 0.25) / grey.shape[::-1]
        column, row = (fractions * rgb.shape[1::-1]).astype(int).T
        return Features(
            size=size,
            xy=(fractions * size).astype(np.float32),
            angles=(found[order, 3] * 256 / 360).astype(int).astype(np.uint8),
            descriptors=_root_sift(histograms[order]),
            colours=rgb[row, column],
            grey_thumbnail=_resized(grey, size * _THUMBNAIL_SIDE / size.max()),
        )


def _resized(grey: NDArray, size: NDArray[np.float64]) -> NDArray[np.uint8]:
    width, height = np.maximum(size.round(), 1).astype(int)
    method = cv2.INTER_AREA if width <= grey.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, (width, height), interpolation=method), np.uint8)


def _root_sift(histograms: NDArray) -> NDArray[np.uint8]:
    roots = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    return np.minimum(roots * DESCRIPTOR_NORM + 0.5, 127).astype(np.uint8)
