"""The mappers, on exact projections of random points."""

from itertools import combinations

import numpy as np
import pytest

from benchmarks.pose_scores import auc
from photos.album import SIZE, shot
from veduta_workers.photos.sfm.mappers import map_globally
from veduta_workers.photos.sfm.mapping import reconstruct
from veduta_workers.photos.sfm.reconstruction import View
from veduta_workers.photos.sfm.refinement import refine_reconstruction


def observed(focals, seed, principal_point=(0, 0), noise_px=0.2):
    """Return views, matches of which a twentieth are wrong, and the true poses."""
    rng = np.random.default_rng(seed)
    points, views, truth = rng.uniform((-9, -9, 0), (9, 9, 12), (400, 3)), {}, {}
    for photo, focal in enumerate(focals):
        camera = shot(photo, arc_deg=140)
        center = camera.center * focal / 400 + [0, 0, rng.uniform(0, 6)]
        local = (points - center) @ camera.rotation.T
        xy = focal * local[:, :2] / local[:, 2:] + np.divide(SIZE, 2) + principal_point
        xy += rng.normal(0, noise_px, xy.shape)
        views[photo] = View(np.array(SIZE, float), xy.astype("f4"), np.zeros((400, 3), "u1"))
        truth[photo] = camera.rotation, center
    matches = {}
    for pair in combinations(views, 2):
        rows = rng.choice(400, 100, replace=False).repeat(2).reshape(-1, 2).astype(np.int32)
        matches[pair] = rows
    for rows in list(matches.values())[::4]:
        rows[:20, 1] = rng.integers(400, size=20)
    return views, matches, truth


def score(model, truth):
    poses = zip(model.photos, model.rotations, model.centers, strict=True)
    return auc([{photo: (rotation, center) for photo, rotation, center in poses}], truth)


@pytest.mark.parametrize("seed", range(3))
def test_unknown_and_unlike_focal_lengths_are_found(seed):
    focals = np.random.default_rng(seed).permutation(np.geomspace(350, 1100, 8))
    views, matches, truth = observed(focals, seed)
    (model,) = reconstruct(views, matches)
    assert score(model, truth) > 95
    assert model.intrinsics[np.argsort(model.photos), 0] == pytest.approx(focals, rel=0.02)


def test_one_lens_and_its_principal_point_are_found_without_tags():
    views, matches, _ = observed([420] * 10, 0, principal_point=(8, -6), noise_px=0.1)
    (model,) = reconstruct(views, matches)
    assert len(set(model.intrinsics_ids)) == 1
    assert model.intrinsics[0, :3] == pytest.approx((420, 288, 204), abs=1)


def test_the_global_mapper_is_a_working_second_way():
    views, matches, truth = observed([500] * 8, 0)
    assert score(refine_reconstruction(map_globally(views, matches), views, matches), truth) > 95


def test_a_photo_with_only_wrong_matches_is_left_out():
    views, matches, _ = observed([500] * 8, 0)
    np.random.default_rng(1).shuffle(views[3].xy)
    (model,) = reconstruct(views, matches)
    assert sorted(model.photos) == [0, 1, 2, 4, 5, 6, 7]
