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

_ORIENTATIONS = 1.1
"""An extremum has over this many orientations on average, each of which is a keypoint."""
_MAX_BIN = 0.2
"""Bins are clipped to this share of the descriptor's length, against changes in lighting."""
_MIN_PIXELS = 150_000
_THUMBNAIL_SIDE = 96


class RootSift:
    """A `FeatureExtractor`: SIFT, with descriptors stored as 8-bit RootSIFT."""

    max_side = 1600

    def extract(
        self, rgb: NDArray[np.uint8], full_size: tuple[int, int], budget: int = 1
    ) -> Features:
        area = full_size[0] * full_size[1]
        size = np.array(full_size) * math.sqrt(
            np.clip(area, _MIN_PIXELS, budget * WORKING_PIXELS) / area
        )
        grey = _resized(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size)
        xy, angles, histograms = _sift(grey, budget * MAX_FEATURES)
        fractions = xy / grey.shape[::-1]
        column, row = (fractions * rgb.shape[1::-1]).astype(int).T
        return Features(
            size=size,
            xy=(fractions * size).astype(np.float32),
            angles=np.floor(angles * 128 / np.pi).astype(int).astype(np.uint8),
            descriptors=_root_sift(histograms),
            colours=rgb[row, column],
            grey_thumbnail=_resized(grey, size * _THUMBNAIL_SIDE / size.max()),
        )


def compile_kernels() -> None:
    _sift(np.zeros((16, 16), np.uint8), 1)


def _sift(grey: NDArray[np.uint8], limit: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the pixels, angles and histograms of the strongest keypoints, the largest first."""
    # Numba is slow to import, and the orchestrator needs only this module's constants.
    from veduta_workers.photos.features.gradient_histograms import describe
    from veduta_workers.photos.features.scale_space import LAYERS, find_extrema, gaussian_pyramid

    octaves = gaussian_pyramid(grey)
    extrema = [find_extrema(octave) for octave in octaves]
    contrasts = np.sort(np.concatenate([[0], *(found[:, 3] for found in extrema)]))
    floor = contrasts[-min(round(limit / _ORIENTATIONS), len(contrasts))]
    keypoints, histograms = [np.empty((0, 5))], [np.empty((0, 128), np.float32)]
    for level, (octave, found) in enumerate(zip(octaves, extrema, strict=True)):
        found = found[found[:, 3] >= floor]
        found = found[np.lexsort((found[:, 1], found[:, 2].round()))]  # For the processor's cache.
        rows, angles, own = describe(octave, found)
        x, y, layer, contrast = found[rows].T
        # The first octave is doubled, so its first pixel's centre is a quarter from the corner.
        xy = np.column_stack([x, y]) * 2.0 ** (level - 1) + 0.25
        keypoints.append(np.column_stack([xy, angles, level + layer / LAYERS, contrast]))
        histograms.append(own)
    table = np.vstack(keypoints)
    strongest = np.argsort(-table[:, 4], kind="stable")[:limit]
    order = strongest[np.argsort(-table[strongest, 3], kind="stable")]
    return table[order, :2], table[order, 2], np.vstack(histograms)[order]


def _resized(grey: NDArray, size: NDArray[np.float64]) -> NDArray[np.uint8]:
    width, height = np.maximum(size.round(), 1).astype(int)
    method = cv2.INTER_AREA if width <= grey.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(grey, (width, height), interpolation=method), np.uint8)


def _root_sift(histograms: NDArray) -> NDArray[np.uint8]:
    lengths = np.sqrt(np.einsum("ij,ij->i", histograms, histograms))
    bins = np.minimum(histograms, _MAX_BIN * lengths[:, None])
    bins *= DESCRIPTOR_NORM**2 / np.maximum(bins.sum(axis=1, keepdims=True), 1e-9)
    return np.minimum(np.sqrt(bins, out=bins) + 0.5, 127).astype(np.uint8)
