"""Geometric verification: whether two photos share a scene, are copies, or are unrelated."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from veduta_workers.photos.camera_models import CameraModel, spherical_intrinsics, unproject
from veduta_workers.photos.features.base import Features
from veduta_workers.photos.matching.match_graph import PairSummary
from veduta_workers.photos.matching.watermarks import (
    fit_scale_shift,
    is_copy,
    is_shifted_watermark,
    thumbnail_correlation,
    watermark_matches,
)
from veduta_workers.storage.bundle import Bundle

MIN_MATCHES = 15

_EPIPOLAR_PX = 1.5


@dataclass(frozen=True)
class VerifiedPair:
    """The verified matches of two photos. There are none if the photos are unrelated."""

    matches: NDArray[np.int32] = field(default_factory=lambda: np.empty((0, 2), np.int32))
    """Shape (matches, 2): a feature of the first photo and one of the second."""
    has_baseline: bool = False
    """False if the photos were taken from one spot, so that they give no depth."""
    copy_transform: NDArray[np.float64] | None = None
    """For copies and crops: (scale, x shift, y shift) from the first photo to the second."""

    @classmethod
    def from_bundle(cls, stored: Bundle) -> "VerifiedPair":
        transform = stored["overlay"] if stored["overlay"][0] else None
        return cls(stored["matches"].astype(np.int32), bool(stored["moved"][0]), transform)

    def to_bundle(self) -> Bundle:
        return Bundle.of(
            matches=self.matches.astype(np.uint16),
            moved=np.array([self.has_baseline]),
            overlay=np.zeros(3) if self.copy_transform is None else self.copy_transform,
        )

    def summary(self) -> PairSummary:
        transform = (0, 0, 0) if self.copy_transform is None else self.copy_transform.tolist()
        return PairSummary.of(len(self.matches), self.has_baseline, transform)


def verify_pair(first: Features, second: Features, matches: NDArray[np.int32]) -> VerifiedPair:
    """Keep those putative `matches`, given best first, that one rigid scene explains.

    A watermark, date stamp or frame also satisfies epipolar geometry. It is recognised because a
    scale and a shift explain its matches but do not align the rest of the pictures.
    """
    if len(matches) < MIN_MATCHES:
        return VerifiedPair()
    matches = _one_per_keypoint(first, second, matches)
    a, b = matched_keypoints(first, second, matches)
    transform, inliers = fit_scale_shift(a, b)
    exact = inliers.sum() >= MIN_MATCHES and is_copy(a, b, transform)
    if exact and thumbnail_correlation(first, second, transform) > 0.85:
        return VerifiedPair(matches[inliers], copy_transform=transform)
    marked = watermark_matches(first, second, a, b, transform)
    if first.spherical or second.spherical:
        return _verify_spherical(first, second, matches[~marked])
    matches = matches[~marked][_epipolar_inliers(a[~marked], b[~marked])]
    # Watermark matches that were missed also fit some epipolar geometry, so ask for more.
    if len(matches) < MIN_MATCHES + min(marked.sum() / 3, MIN_MATCHES / 2):
        return VerifiedPair()
    a, b = matched_keypoints(first, second, matches)
    if is_shifted_watermark(first, second, a, b):
        return VerifiedPair()
    stationary = _is_pure_rotation(a - first.size / 2, b - second.size / 2, first.size.max())
    return VerifiedPair(matches, has_baseline=not stationary)


def matched_keypoints(
    first: Features, second: Features, matches: NDArray
) -> tuple[NDArray, NDArray]:
    return first.xy[matches[:, 0]], second.xy[matches[:, 1]]


def _one_per_keypoint(first: Features, second: Features, matches: NDArray) -> NDArray[np.int32]:
    """SIFT repeats a keypoint for each strong orientation. Match only its first copy."""
    for column, xy in enumerate((first.xy, second.xy)):
        new = np.concatenate([[True], (xy[1:, 0] != xy[:-1, 0]) | (xy[1:, 1] != xy[:-1, 1])])
        matches[:, column] = np.maximum.accumulate(new * np.arange(len(xy)))[matches[:, column]]
        matches = matches[np.sort(np.unique(matches[:, column], return_index=True)[1])]
    return matches


def _verify_spherical(first: Features, second: Features, matches: NDArray) -> VerifiedPair:
    """Verify a pair of which one or both are equirectangular panoramas."""
    if len(matches) < MIN_MATCHES:
        return VerifiedPair()
    a, b = matched_keypoints(first, second, matches)
    if first.spherical and second.spherical:
        inliers, has_baseline = _essential_inliers(_rays(first, a), _rays(second, b), first)
    else:
        inliers, has_baseline = _epipolar_inliers(_rectify(first, a), _rectify(second, b)), True
    return VerifiedPair(matches[inliers], has_baseline) if inliers.any() else VerifiedPair()


def _rays(sphere: Features, xy: NDArray) -> NDArray[np.float64]:
    return unproject(xy, spherical_intrinsics(sphere.size), CameraModel.EQUIRECTANGULAR)


def _rectify(photo: Features, xy: NDArray) -> NDArray[np.float32]:
    """Project a panorama's keypoints into a pinhole camera that faces the densest of them."""
    if not photo.spherical:
        return xy
    rays = _rays(photo, xy)
    ahead = rays[(rays[:100] @ rays.T > 0.9).sum(axis=1).argmax()]
    local = Rotation.align_vectors([0, 0, 1], ahead)[0].apply(rays)
    focal_px = spherical_intrinsics(photo.size)[0]
    return (focal_px * local[:, :2] / np.maximum(local[:, 2:], 0.1)).astype(np.float32)


def _essential_inliers(a: NDArray, b: NDArray, sphere: Features) -> tuple[NDArray[np.bool_], bool]:
    """Fit an essential matrix to unit rays. Return its inliers, and whether they show parallax."""
    # Slow to import, and only pairs of panoramas need it.
    from veduta_workers.photos.colmap_library import pycolmap

    tolerance = _EPIPOLAR_PX / spherical_intrinsics(sphere.size)[0]
    ransac = pycolmap.RANSACOptions(
        max_error=tolerance, min_num_trials=30, max_num_trials=500, random_seed=0
    )
    fit = pycolmap.estimate_relative_pose(a, b, ransac)
    if not (fit and _are_enough(fit["inlier_mask"])):
        return np.zeros(len(a), bool), False
    a, b = a[fit["inlier_mask"]], b[fit["inlier_mask"]]
    parallax = np.linalg.norm(Rotation.align_vectors(b, a)[0].apply(a) - b, axis=1)
    return fit["inlier_mask"], bool(np.quantile(parallax, 0.9) > tolerance)


def _are_enough(inliers: NDArray[np.bool_]) -> bool:
    """Any seven matches fit, and the more there are, the more lie near their line by chance."""
    return bool(inliers.sum() >= MIN_MATCHES + 0.05 * len(inliers))


def _epipolar_inliers(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Fit a fundamental matrix. The matches come best first, so PROSAC needs few samples."""
    if len(a) < MIN_MATCHES:
        return np.zeros(len(a), bool)
    usac = cv2.UsacParams()
    usac.sampler, usac.score = cv2.SAMPLING_PROSAC, cv2.SCORE_METHOD_MSAC
    usac.loMethod, usac.loIterations, usac.loSampleSize = cv2.LOCAL_OPTIM_INNER_LO, 10, 28
    usac.threshold, usac.confidence, usac.maxIterations = _EPIPOLAR_PX, 0.9999, 500
    _, mask = cv2.findFundamentalMat(a, b, usac)
    inliers = np.zeros(len(a), bool) if mask is None else mask.ravel() > 0
    return inliers & _are_enough(inliers)


def _is_pure_rotation(a: NDArray, b: NDArray, side_px: float) -> bool:
    """Whether a rotation of a camera with an ordinary focal length explains centred matches."""
    step = max(len(a) // 100, 1)
    homography, mask = cv2.findHomography(a[::step], b[::step], cv2.USAC_FAST, 1.5, maxIters=20)
    if mask is None or mask.mean() < 0.9:
        return False
    calibrations = np.ones((24, 3))
    calibrations[:, :2] = side_px * np.geomspace(0.4, 3, 24)[:, None]
    stretches = np.linalg.svd(
        homography * calibrations[:, None] / calibrations[..., None], compute_uv=False
    )
    return bool((stretches[:, 0] < 1.015 * stretches[:, 2]).any())
