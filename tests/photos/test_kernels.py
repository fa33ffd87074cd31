"""The compiled parts of feature extraction and mapping, against other implementations."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from photos.album import picture, shot
from photos.synthetic import arc, cloud, errors_deg, observe
from veduta_workers.photos.camera_models import CameraModel, project, spherical_intrinsics
from veduta_workers.photos.features.sift import DESCRIPTOR_NORM, RootSift
from veduta_workers.photos.sfm.bundle_adjustment import adjust
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sfm.triangulation import triangulate_matches


def test_sift_finds_and_describes_what_opencvs_does():
    """Stores of release 0.1.0 hold OpenCV's descriptors, and new photos must match them."""
    rgb = np.array(picture(shot(0)))
    ours = RootSift().extract(rgb, rgb.shape[1::-1])
    sift = cv2.SIFT.create(0, 3, 0.02, 10, 1.4, cv2.CV_32F, True)
    keypoints, histograms = sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
    theirs = np.array([(*np.add(k.pt, 0.5), np.radians(k.angle)) for k in keypoints])

    def frames(xy, angles):
        return np.column_stack([xy, 3 * np.cos(angles), 3 * np.sin(angles)])

    tree = KDTree(frames(ours.xy, ours.angles * np.pi / 128))
    gaps, rows = tree.query(frames(theirs[:, :2], theirs[:, 2]))
    roots = np.sqrt(histograms / histograms.sum(axis=1, keepdims=True))
    cosines = (roots * ours.descriptors[rows]).sum(axis=1) / DESCRIPTOR_NORM
    assert (gaps < 0.6).mean() > 0.65
    assert np.quantile(cosines[gaps < 0.6], 0.1) > 0.97


@pytest.mark.parametrize("sigma", [1.5, 3, 6])
def test_a_blob_is_found_at_its_centre(sigma):
    y, x = np.mgrid[:400, :400] + 0.5
    blob = 200 * np.exp(-((x - 200.3) ** 2 + (y - 190.7) ** 2) / (2 * sigma**2))
    found = RootSift().extract(np.dstack([blob.round().astype("u1")] * 3), (400, 400))
    assert KDTree(found.xy).query([200.3, 190.7])[0] < 0.1


def true_model(cameras, intrinsics, kind=CameraModel.SIMPLE_RADIAL):
    count = len(cameras)
    poses = np.array([c.rotation for c in cameras]), np.array([c.center for c in cameras])
    lenses = np.array([intrinsics] * count, float), np.full(count, kind)
    nothing = np.empty((0, 3)), np.empty((0, 3), "u1"), np.empty((0, 3), int), np.empty((0, 2))
    return Reconstruction(
        np.arange(count), *poses, *lenses, np.zeros(count), np.zeros(count, int), *nothing
    )


@pytest.mark.parametrize("kind", CameraModel)
def test_adjustment_converges_as_fast_as_only_true_derivatives_allow(kind):
    cameras, points, rng = arc(6, 120), cloud(100), np.random.default_rng(0)
    spherical = kind == CameraModel.EQUIRECTANGULAR
    lens = spherical_intrinsics(np.array([2000, 1000])) if spherical else [500, 405, 297, -0.05]
    true = true_model(cameras, lens, kind)
    seen = np.array([(camera, point, point) for camera in range(6) for point in range(100)])
    xy = project(true.in_camera(seen[:, 0], points[seen[:, 2]]), true.intrinsics[0], kind)
    start = replace(
        true,
        centers=true.centers + rng.normal(0, 0.03, (6, 3)),
        intrinsics=true.intrinsics * (1 if spherical else [1.02, 0.99, 1.01, 0]),
        points=points + rng.normal(0, 0.03, points.shape),
        observations=seen,
        xy=xy,
    )
    adjusted = adjust(start, 8, 10.0, principal_points=np.ones(6, bool))
    assert adjusted.reprojection_errors().max() < 1e-4
    assert adjusted.intrinsics == pytest.approx(true.intrinsics, rel=1e-3)
    assert errors_deg(adjusted, cameras).max() < 1e-3


def test_false_matches_along_epipolar_lines_do_not_fuse_points():
    """Each point of the second half lies behind one of the first, as camera 0 sees it."""
    cameras, near = arc(8, 80), cloud(60, 2)
    points = np.vstack([near, near + 0.2 * (near - cameras[0].center)])
    views, matches = observe(cameras, points)
    false = np.column_stack([np.arange(60), np.arange(60, 120)]).astype(np.int32)
    matches[0, 4] = np.vstack([false, matches[0, 4]])
    model = triangulate_matches(true_model(cameras, [700, 400, 300, 0]), views, matches, 3.0)
    _, features, rows = model.observations.T
    errors = np.linalg.norm(model.points[rows] - points[features], axis=1)
    assert (errors < 0.1).sum() > 0.9 * 8 * 120
