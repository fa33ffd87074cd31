"""Finding the pose in which a model best explains a crop.

Silhouette fits from all over the rotation group give hypotheses. An outline often allows many
poses, so each hypothesis is rendered, refined on the photo's edges and judged by them.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from veduta_workers.geometry.viewpoints import uniform_rotations
from veduta_workers.meshes.identify import edges
from veduta_workers.meshes.identify.crops import SIDE, Crop
from veduta_workers.meshes.identify.edges import Floats, match_along_normals
from veduta_workers.meshes.identify.rendering import Surface
from veduta_workers.meshes.segmentation.morphology import Mask
from veduta_workers.meshes.silhouette import pose_fitting
from veduta_workers.meshes.silhouette.contour_points import UNIT

_THOROUGH = ((400, 128, 32, 3), (120, 256, 32, 5), (48, 512, 64, 5))
_QUICK = ((150, 128, 32, 3), (32, 256, 32, 5))
"""Rounds of silhouette fitting: each one's poses, model points, mask points and steps."""
_HYPOTHESES, _QUICK_HYPOTHESES, _FINALISTS = 32, 8, 3
_DISTINCT_COSINE = np.cos(np.radians(14))
COARSE_REACHES, FINE_REACHES = np.array([12, 10, 7, 5, 3]), np.array([5, 3, 2])
"""How many pixels each iteration looks to either side of a model's edge."""
_MAX_POINTS = 400
_USUAL_EDGE_PX, _OVERLAP_WEIGHT, _LAYOUT_WEIGHT = 800, 0.25, 0.5


def screen(crop: Crop, surface: Surface) -> float:
    """Return the score of the best pose that a quick search finds."""
    poses = _hypotheses(crop, surface, _QUICK, _QUICK_HYPOTHESES)
    return max(refine(crop, surface, pose, coarse=True) for pose in poses)


def likely_poses(crop: Crop, surface: Surface) -> Floats:
    """Return roughly refined poses (n, POSE_SIZE), the best first."""
    poses = _hypotheses(crop, surface, _THOROUGH, _HYPOTHESES)
    return poses[np.argsort([-refine(crop, surface, pose, coarse=True) for pose in poses])]


def find_pose(crop: Crop, surface: Surface) -> Floats:
    poses = likely_poses(crop, surface)[:_FINALISTS]
    best = poses[np.argmax([refine(crop, surface, pose) for pose in poses])]
    refine(crop, surface, best)
    return best


def refine(crop: Crop, surface: Surface, pose: Floats, coarse: bool = False) -> float:
    """Render once, move `pose` onto the crop's edges in place, and return its score."""
    silhouette, found, model = surface.draw(pose, coarse)
    if len(found):
        _align(crop.guide.responses, found, model, pose, COARSE_REACHES if coarse else FINE_REACHES)
    return score(crop, silhouette, found)


def score(crop: Crop, silhouette: Mask, found: Floats) -> float:
    """Rate a drawing. Longer edges count for more, or a model's blank side would always win."""
    step = SIDE // len(silhouette)
    mask = crop.mask[::step, ::step]
    overlap = np.count_nonzero(silhouette & mask) / (np.count_nonzero(silhouette | mask) + 1)
    weights = found[:, edges.WEIGHT] * (step / _USUAL_EDGE_PX)
    agreement = weights @ crop.guide.support(found) / (weights.sum() + 1e-3) ** 0.25
    layout = crop.histogram @ edges.histogram(found, crop.interior)
    return float(agreement + _OVERLAP_WEIGHT * overlap + _LAYOUT_WEIGHT * layout)


def _hypotheses(
    crop: Crop, surface: Surface, rounds: Sequence[tuple[int, ...]], most: int
) -> Floats:
    """Return up to `most` distinct poses that fit the mask."""
    found = []
    for target in crop.targets:
        poses = np.zeros((rounds[0][0], pose_fitting.POSE_SIZE), np.float32)
        poses[:, :9] = uniform_rotations(len(poses)).reshape(-1, 9)
        for count, model_points, mask_points, steps in rounds:
            poses = _distinct(poses, count) if count < len(poses) else poses
            model = np.repeat(surface.contour_points[None, :, :model_points], len(poses), axis=0)
            contour = target.contour[:mask_points]
            errors = pose_fitting.refine(target.outside, contour, target.size, model, poses, steps)
            poses = poses[np.argsort(errors, kind="stable")]
        poses[:, 10:12] += target.origin
        found.append(_distinct(poses, most // len(crop.targets)))
    return np.concatenate(found)


@njit(cache=True, nogil=True, fastmath=True)
def _distinct(poses: Floats, count: int) -> Floats:
    """Return the first `count` poses whose rotations differ from all those kept before them."""
    kept, found = np.empty((count, poses.shape[1]), np.float32), 0
    for pose in poses:
        closest = -1.0
        for other in range(found):
            trace = 0.0
            for j in range(9):
                trace += pose[j] * kept[other, j]
            closest = max(closest, (trace - 1) / 2)
        if closest < _DISTINCT_COSINE:
            kept[found] = pose
            found += 1
            if found == count:
                break
    return kept[:found]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _align(
    responses: Floats, found: Floats, model: Floats, pose: Floats, reaches: NDArray[np.int64]
) -> None:
    """Edge-based tracking as in RAPiD (Harris and Stennett 1990). It moves `found` too."""
    step, model = 1 + len(found) // _MAX_POINTS, model * np.float32(UNIT)
    points, sample = np.arange(0, len(found), step).astype(np.uint32), found[::step].copy()
    projected, terms = np.empty((5, len(found)), np.float32), np.empty((4, len(points)), np.float32)
    terms[0], terms[1] = np.cos(sample[:, edges.ANGLE]), np.sin(sample[:, edges.ANGLE])
    for reach in reaches:
        pose_fitting.project(model, pose, projected)
        sample[:, edges.X], sample[:, edges.Y] = projected[0, ::step], projected[1, ::step]
        offsets, weights = match_along_normals(responses, sample, reach)
        terms[2], terms[3] = -offsets, weights / len(points)
        pose_fitting.gauss_newton_step(points, terms, projected, pose, np.float32(SIDE / 3))
    pose_fitting.project(model, pose, projected)
    found[:, edges.X], found[:, edges.Y] = projected[0], projected[1]
