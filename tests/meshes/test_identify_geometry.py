"""The geometry behind `identify`, on generated inputs with known answers. It needs no download."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks import rendered_photos
from benchmarks.identify_twins import bracket
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.viewpoints import uniform_rotations
from veduta_workers.meshes.identify import pose_search, verdict
from veduta_workers.meshes.identify.crops import Crop
from veduta_workers.meshes.identify.photos import Photo, pinhole, transform
from veduta_workers.meshes.identify.rendering import Surface, projection_of
from veduta_workers.meshes.segmentation.proposals import Proposal
from veduta_workers.meshes.silhouette import descriptors

odds = st.floats(-20, 20)


def test_uniform_rotations_leave_no_wide_gap():
    rotations = Rotation.from_matrix(uniform_rotations(400))
    np.testing.assert_allclose(rotations.as_matrix(), uniform_rotations(400), atol=1e-9)
    gaps = [(rotations * one).magnitude().min() for one in Rotation.random(100, rng=0)]
    assert np.degrees(max(gaps)) < 30


def test_a_pose_is_recovered_off_centre_and_partly_hidden():
    mesh = bracket("bracket")
    shape = normalise(Mesh(np.array(mesh.vertices), np.array(mesh.faces, np.int32)))
    surface = Surface(shape.vertices, shape.faces, descriptors.describe(shape)["contour_points"])
    errors = []
    for rotation in Rotation.random(6, rng=1):
        vertices = rotation.apply(shape.vertices) + np.array([1.2, -0.5, 5])
        body = rendered_photos.Body(vertices, shape.faces, np.array([220, 90, 60]))
        picture, owners = rendered_photos.draw(
            [body], np.full((600, 800, 3), 150), np.array([0, -0.6, -0.8])
        )
        picture[190:210], owners[190:210] = 40, -1
        photo = Photo.whole(picture.clip(0, 255).astype(np.uint8), rendered_photos.INTRINSICS)
        crop = Crop(photo, Proposal(owners == 0, 1))
        camera = crop.photo_from_crop @ projection_of(pose_search.find_pose(crop, surface))
        seen = np.c_[shape.vertices, np.ones(len(vertices))] @ camera.T
        truth = vertices @ rendered_photos.INTRINSICS.T
        errors.append(np.abs(seen[:, :2] / seen[:, 2:] - truth[:, :2] / truth[:, 2:]).mean())
    assert np.sort(errors)[-2] < 2


@given(st.floats(0, 0.9), st.floats(0, 0.9), st.floats(0.001, 0.1))
def test_a_part_of_a_photo_keeps_its_rays_and_its_place_in_the_picture(left, top, side):
    whole = Photo.whole(np.zeros((900, 1500, 3), np.uint8), pinhole(1200, (749.5, 449.5)))
    box = (left, top, left + side, top + side)
    part = whole.around(box)
    np.testing.assert_allclose(part.to_picture(part.from_picture(box)), box, atol=2e-3)
    rays = np.array([[0.1, -0.2]])
    seen = [transform(one.picture_from_pixels @ one.intrinsics, rays) for one in (whole, part)]
    np.testing.assert_allclose(*seen)


@given(st.lists(odds, min_size=2, max_size=6), st.floats(0.01, 5))
def test_better_evidence_in_any_photo_raises_the_joint_odds(each, gain):
    assert verdict.joined([each[0] + gain, *each[1:]]) > verdict.joined(each)


def test_doubtful_photos_never_add_up_to_a_find_and_one_stray_photo_vetoes_none():
    assert verdict.joined([-0.2] * 16) < verdict.FOUND_LOG_ODDS < verdict.joined([4, 4, -12])
