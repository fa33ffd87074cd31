"""Render and compare: how well a model in its fitted pose explains an object, as a probability.

Every cue depends only on the photo and the one model. A logistic regression joins them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders import dinov2
from veduta_workers.encoders.patches import to_patches
from veduta_workers.meshes.identify import edges
from veduta_workers.meshes.identify.crops import SIDE, Crop
from veduta_workers.meshes.identify.edges import Floats
from veduta_workers.meshes.identify.rendering import Surface
from veduta_workers.meshes.segmentation.morphology import Mask, erode, fill_holes

_MIN_COVERAGE = 0.2
_MAX_GAP_PX, _USUAL_GAP_PX, _GAP_NOISE_PX = 12, 7.4, 0.7
_EDGE_PRIOR_PX = 100


class Cues(NamedTuple):
    embedding: float
    """The cosine of the object's SigLIP embedding with the model's nearest views."""
    patches: float
    """How much more alike DINOv2 patches are at the same place than at any two places."""
    edges: float
    """How far the photo's edges support the model's beyond chance, in proportion to a z-score."""
    layout: float
    """The cosine of the two pictures' histograms of inner edges."""
    outline: float
    """How closely mask and silhouette agree, times the mask's concavity: convex ones fit much."""


WEIGHTS = Cues(embedding=8.71, patches=22.47, edges=2.21, layout=3.38, outline=2.04)
BIAS = -14.47
"""`make calibration` fits these."""


def log_odds(cues: Cues) -> float:
    return float(np.dot(WEIGHTS, cues) + BIAS)


@dataclass(frozen=True)
class PatchFeatures:
    """The patches of a picture that are not blank."""

    positions: NDArray[np.intp]
    coverage: NDArray[np.float64]
    tokens: NDArray[np.float32]
    """Shape (patches, layers * 384), of length 1."""


def patch_features(on_white: NDArray[np.uint8]) -> PatchFeatures:
    patches = to_patches(on_white, dinov2.PATCH)
    coverage = (patches < 255).mean(axis=1)
    kept = np.union1d(np.flatnonzero(coverage), [coverage.argmax()])  # Never none.
    layers = dinov2.embed_patches(patches[kept], kept)[:, 1:]
    return PatchFeatures(kept, coverage[kept], np.hstack(list(layers)) / len(layers) ** 0.5)


def measure(
    crop: Crop,
    features: PatchFeatures,
    surface: Surface,
    pose: Floats,
    view: NDArray[np.uint8],
    embedding: float,
) -> Cues:
    """Compare a crop and its patch features with `view`, the model's rendering at `pose`."""
    silhouette, found, _ = surface.draw(pose)
    filled = crop.masks[-1]
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(filled.view(np.uint8))))
    concavity = np.clip(1 - np.count_nonzero(filled) / (hull + SIDE), 0, 0.4) + 0.02
    chamfer = _chamfer(crop, silhouette & crop.in_frame)
    return Cues(
        embedding=embedding,
        patches=_patch_contrast(features, patch_features(view)),
        edges=_edge_support(crop, found),
        layout=float(crop.histogram @ edges.histogram(edges.image_edges(view), crop.interior)),
        outline=float(np.log(_USUAL_GAP_PX / (chamfer + _GAP_NOISE_PX)) * np.sqrt(concavity)),
    )


def _edge_support(crop: Crop, found: Floats) -> float:
    x, y = found[:, :2].round().astype(int).clip(0, SIDE - 1).T
    weights = found[:, edges.WEIGHT] * crop.in_frame[y, x]
    return float(weights @ crop.edges.support(found) / np.sqrt(weights.sum() + _EDGE_PRIOR_PX) / 10)


def _patch_contrast(photo: PatchFeatures, view: PatchFeatures) -> float:
    """Subtracting the mean over all pairs discounts objects that look the same all over."""
    cosines = photo.tokens @ view.tokens.T
    any_two = cosines[np.ix_(photo.coverage > _MIN_COVERAGE, view.coverage > _MIN_COVERAGE)]
    _, own, other = np.intersect1d(photo.positions, view.positions, return_indices=True)
    if not (any_two.size and len(own)):
        return 0.0
    weights = photo.coverage[own] * view.coverage[other]
    return float(cosines[own, other] @ weights / (weights.sum() + 0.1) - any_two.mean())


def _chamfer(crop: Crop, silhouette: Mask) -> float:
    """Measure from each outer contour to any contour of the other. Holes may be hidden or false."""

    def mean_gap(outer: Mask, other: Mask) -> float:
        away = (~other | erode(other, 1)).view(np.uint8)
        gaps = cv2.distanceTransform(away, cv2.DIST_L2, 3)[outer & ~erode(outer, 1)]
        return float(np.minimum(gaps, _MAX_GAP_PX).mean()) if len(gaps) else _MAX_GAP_PX

    return mean_gap(crop.masks[-1], silhouette) + mean_gap(fill_holes(silhouette), crop.mask)
