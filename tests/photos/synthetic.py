"""Scenes of random points seen by known cameras, as views and matches, without any picture."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from benchmarks.pose_scores import camera_errors_deg
from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.sfm.colmap import make_camera
from veduta_workers.photos.sfm.reconstruction import View

SIZE = np.array([800.0, 600.0])


@dataclass(frozen=True)
class TrueCamera:
    rotation: np.ndarray
    center: np.ndarray
    focal_px: float = 700
    shift_px: tuple = (0, 0)
    """Of the principal point from the middle."""
    size: tuple = (800, 600)
    model: CameraModel = CameraModel.SIMPLE_RADIAL


def facing(center, target, up=(0, 0, 1), **lens):
    ahead = np.subtract(target, center, dtype=float)
    right = np.cross(ahead, up)
    rotation = np.array([right, np.cross(ahead, right), ahead])
    rotation /= np.linalg.norm(rotation, axis=1, keepdims=True)
    return TrueCamera(rotation, np.array(center, float), **lens)


def arc(count, degrees, radius=12, seed=0, **lens):
    """Hand-held cameras around the origin."""
    rng, cameras = np.random.default_rng(seed), []
    for bearing in np.radians(np.arange(count) * degrees / count):
        center = radius * np.array([np.cos(bearing), np.sin(bearing), 0]) + rng.normal(0, 0.4, 3)
        cameras.append(facing(center, rng.normal(0, 1, 3), [*rng.normal(0, 0.01, 2), 1], **lens))
    return cameras


def cloud(count=500, extent=5, seed=0):
    return np.random.default_rng(seed).uniform(-extent, extent, (count, 3))


def observe(cameras, points, noise_px=0.2, visible=None, seed=0):
    """Return untagged views and their matches. Feature i is point i, projected by pycolmap."""
    rng, views, seen = np.random.default_rng(seed), {}, []
    for photo, true in enumerate(cameras):
        size = np.array(true.size, float)
        intrinsics = np.array([true.focal_px, *size / 2 + true.shift_px, 0])
        local = (points - true.center) @ true.rotation.T
        xy = np.nan_to_num(make_camera(size, intrinsics, true.model).img_from_cam(local), nan=-1)
        seen.append(((xy > 0) & (xy < size)).all(axis=1) & (visible(true) if visible else True))
        xy = (xy + rng.normal(0, noise_px, xy.shape)).astype("f4")
        known = true.model if true.model == CameraModel.EQUIRECTANGULAR else View.camera_model
        views[photo] = View(size, xy, np.zeros((len(points), 3), "u1"), camera_model=known)
    matches = {}
    for a, b in combinations(views, 2):
        shared = rng.permutation(np.flatnonzero(seen[a] & seen[b]))[:150]
        if len(shared) >= 20:
            matches[a, b] = np.column_stack([shared, shared]).astype(np.int32)
    return views, matches


def errors_deg(model, cameras):
    """Return each camera's median pose error against the others, in the order of the rows."""
    found = dict(zip(model.photos, zip(model.rotations, model.centers, strict=True), strict=True))
    truth = {photo: (true.rotation, true.center) for photo, true in enumerate(cameras)}
    errors = camera_errors_deg(found, truth)
    return np.array([errors[photo] for photo in model.photos])
