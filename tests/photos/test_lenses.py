"""Camera models, wrong tags, crops, turned pictures, symmetry and uncertainty, on random points."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from photos.synthetic import SIZE, arc, cloud, errors_deg, facing, observe
from veduta_schemas.mapping import PhotoFacts
from veduta_schemas.photos import DOUBTFUL_DEG, Position
from veduta_workers.photos.camera_models import CameraModel, project, unproject
from veduta_workers.photos.geodesy import moved
from veduta_workers.photos.georeference.twin_sides import twin_side
from veduta_workers.photos.sfm import posterior
from veduta_workers.photos.sfm.colmap import make_camera
from veduta_workers.photos.sfm.image_registration import register_images
from veduta_workers.photos.sfm.mapping import reconstruct
from veduta_workers.photos.sfm.reconstruction import among
from veduta_workers.photos.sfm.uncertainty import with_uncertainties

FISHEYE, SPHERE = CameraModel.SIMPLE_RADIAL_FISHEYE, CameraModel.EQUIRECTANGULAR


def tagged(views, focal_px):
    return {photo: replace(view, focal_px=focal_px, camera="A") for photo, view in views.items()}


def focals(model):
    return model.intrinsics[np.argsort(model.photos), 0]


@pytest.mark.parametrize("model", CameraModel)
def test_projection_agrees_with_colmaps_and_can_be_undone(model):
    intrinsics = np.array([400 / np.pi, 400, 200, 0 if model == SPHERE else -0.03])
    points = np.add(cloud(), [0, 0, 0 if model == SPHERE else 12])
    xy = project(points, intrinsics, model)
    assert xy == pytest.approx(make_camera((800, 400), intrinsics, model).img_from_cam(points))
    rays = points / np.linalg.norm(points, axis=1, keepdims=True)
    assert unproject(xy, intrinsics, model) == pytest.approx(rays, abs=1e-6)


@pytest.mark.slow
def test_an_untagged_fisheye_is_recognised():
    cameras = arc(6, 70, radius=7, focal_px=370, model=FISHEYE)
    (model,) = reconstruct(*observe(cameras, cloud()))
    assert set(model.camera_models) == {FISHEYE}
    assert errors_deg(model, cameras).max() < 0.2


def test_a_wide_rectilinear_lens_is_not_taken_for_a_fisheye():
    cameras = arc(6, 70, radius=7, focal_px=370)
    (model,) = reconstruct(*observe(cameras, cloud()))
    assert set(model.camera_models) == {CameraModel.SIMPLE_RADIAL}


def test_panoramas_tie_together_photos_that_share_no_point():
    room = cloud(3000, 8)
    room = room[np.linalg.norm(room, axis=1) > 6]
    spots = cloud(10, 2, seed=1)
    sphere = {"size": (2000, 1000), "model": SPHERE}
    cameras = [facing(spot, [9, 0, 0], **sphere) for spot in spots[:4]]
    cameras += [
        facing(spot, [0, (-1) ** i * 9, 0], focal_px=500) for i, spot in enumerate(spots[4:])
    ]
    views, matches = observe(cameras, room)
    (model,) = reconstruct(views, matches)
    assert (4, 5) not in matches
    assert len(model) == 10
    assert errors_deg(model, cameras).max() < 0.5


@pytest.mark.parametrize("tag", [1250, 3700])
def test_the_matches_overrule_a_wrong_focal_length_tag(tag):
    cameras = arc(8, 100)
    views, matches = observe(cameras, cloud())
    (model,) = reconstruct(tagged(views, tag), matches)
    assert focals(model) == pytest.approx([700] * 8, rel=0.02)


def test_photos_that_were_zoomed_without_a_tag_get_their_own_focal_length():
    true = [700, 700, 1400, 700, 1400, 700, 700]
    cameras = [replace(c, focal_px=f) for c, f in zip(arc(7, 80), true, strict=True)]
    views, matches = observe(cameras, cloud(900))
    (model,) = reconstruct(tagged(views, 700), matches)
    assert focals(model) == pytest.approx(true, rel=0.02)


def test_a_site_of_nothing_but_crops_is_right_or_doubtful():
    shifts = np.random.default_rng(0).uniform(-120, 120, (7, 2))
    cameras = [
        replace(camera, shift_px=shift, size=(600 + 10 * i, 590))
        for i, (camera, shift) in enumerate(zip(arc(7, 90), shifts, strict=True))
    ]
    (model,) = reconstruct(*observe(cameras, cloud(900), noise_px=0.1))
    assert (errors_deg(model, cameras) < np.maximum(model.uncertainties_deg, 1)).all()
    assert np.abs(model.intrinsics[:, 3]).max() < 0.03


def test_pictures_that_were_turned_upright_get_the_mirrored_principal_point():
    signs = np.array([1, 1, 1, -1, -1, -1, -1, 1, 1, 1, -1, 1])
    shifts = signs[:, None] * [12, -7]
    cameras = [replace(c, shift_px=s) for c, s in zip(arc(12, 150), shifts, strict=True)]
    views, matches = observe(cameras, cloud())
    (model,) = reconstruct(tagged(views, 700), matches)
    assert model.intrinsics[:, 1:3] - SIZE / 2 == pytest.approx(shifts[model.photos], abs=3)
    assert errors_deg(model, cameras).max() < 0.25


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.slow
def test_a_walk_round_a_symmetric_object_does_not_fold(timed):
    rng, half = np.random.default_rng(0), 500
    bearings = rng.uniform(0, np.pi, half)
    normals = np.column_stack([np.cos(bearings), np.sin(bearings), np.zeros(half)])
    side = normals * rng.uniform(2, 3, (half, 1)) + np.outer(rng.uniform(-3, 3, half), [0, 0, 1])
    background = arc(700, 360, radius=30)
    far = np.array([np.add(c.center, [0, 0, rng.uniform(-10, 10)]) for c in background])
    points = np.vstack([side, side * [-1, -1, 1], far])
    outward = np.vstack([normals, -normals, -far / 30])
    cameras = arc(24, 360)

    def visible(camera):
        return outward @ camera.center > 9.5

    views, matches = observe(cameras, points, visible=visible)
    twin = np.roll(np.arange(2 * half), half)
    for a, b in set(combinations(views, 2)) - matches.keys():
        both = np.flatnonzero(visible(cameras[a])[: 2 * half] & visible(cameras[b])[twin])
        if len(both) >= 20:
            matches[a, b] = np.column_stack([both, twin[both]]).astype(np.int32)
    views = {p: replace(v, taken_s=10.0 + p if timed else None) for p, v in views.items()}
    (model,) = reconstruct(tagged(views, 700), matches)
    assert len(model) == 24
    assert errors_deg(model, cameras).max() < 1


def test_identical_fronts_are_told_apart_by_their_geotags():
    cameras = arc(10, 80, radius=30)
    views, matches = observe(cameras, cloud(extent=10))
    (model,) = reconstruct(tagged(views, 700), matches)

    def twins(place):
        tags = [
            moved(Position(latitude=47, longitude=8), *place(i, c.center))
            for i, c in enumerate(cameras)
        ]
        facts = [PhotoFacts(size=(4, 3), scale=1, geotag=tag) for tag in tags]
        return twin_side(model, dict(enumerate(facts)), matches)

    assert twins(lambda i, center: center * ([-1, -1, 1] if i % 3 == 0 else 1)) == {0, 3, 6, 9}
    assert not twins(lambda i, center: center + np.array([500 * (i % 3 == 0), 0, 0]))


def test_a_later_fisheye_photo_takes_its_cameras_model():
    cameras = arc(6, 70, radius=7, focal_px=370, model=FISHEYE)
    views, matches = observe(cameras, cloud())
    views = tagged(views, 390)
    (model,) = reconstruct({p: views[p] for p in range(5)}, among(matches, range(5)))
    grown = register_images(model, views, matches)
    assert grown.camera_models.tolist() == [FISHEYE] * 6
    assert errors_deg(grown, cameras).max() < 0.2


def test_a_site_that_is_solved_in_blocks_has_uncertainties_of_the_same_order(monkeypatch):
    views, matches = observe(arc(12, 150), cloud())
    (model,) = reconstruct(views := tagged(views, 700), matches)
    monkeypatch.setattr(posterior, "_BLOCK_CAMERAS", 6)
    ratios = with_uncertainties(model, views).uncertainties_deg / model.uncertainties_deg
    assert 0.1 < ratios.min() <= ratios.max() < 1.5


def test_uncertainty_bounds_most_errors_and_marks_only_weak_geometry():
    errors, uncertainties = [], []
    for seed in range(4):
        lengths = np.random.default_rng(seed).uniform(500, 1200, 5)
        cameras = [
            replace(c, focal_px=f) for c, f in zip(arc(5, 60, seed=seed), lengths, strict=True)
        ]
        (model,) = reconstruct(*observe(cameras, cloud(seed=seed), noise_px=0.4, seed=seed))
        errors += list(errors_deg(model, cameras))
        uncertainties += list(model.uncertainties_deg)
    assert np.mean(np.less(errors, uncertainties)) >= 0.9
    assert max(uncertainties) < DOUBTFUL_DEG


@pytest.mark.parametrize("seed", range(3))
def test_cameras_of_a_flat_wall_are_right_or_doubtful(seed):
    rng = np.random.default_rng(seed)
    wall = cloud(seed=seed) * [0, 1.5, 1]
    spots = [rng.normal([12, y, 0], 0.3) for y in (-3, -1, 1, 3)]
    cameras = [facing(spot, spot * [0, 0.7, 1], focal_px=rng.uniform(500, 900)) for spot in spots]
    for model in reconstruct(*observe(cameras, wall, noise_px=0.3)):
        assert (model.uncertainties_deg[errors_deg(model, cameras) > 5] > DOUBTFUL_DEG).all()


@pytest.mark.parametrize("seed", range(2))
def test_untagged_photos_of_a_flat_wall_from_one_camera_are_posed_rightly(seed):
    rng = np.random.default_rng(seed)
    spots = [rng.normal([8, y, z], 0.5) for y, z in ((-6, 0), (-2, 4), (1, -3), (6, 1))]
    cameras = [facing(spot, rng.normal(0, [0, 2, 1]), focal_px=450) for spot in spots]
    (model,) = reconstruct(*observe(cameras, cloud(seed=seed) * [0, 1.5, 1]))
    assert focals(model) == pytest.approx([450] * 4, rel=0.03)
    assert errors_deg(model, cameras).max() < 1
