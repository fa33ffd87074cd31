"""Frames on the Earth, and frames kept from one solution to the next."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from veduta_schemas.mapping import PhotoFacts
from veduta_schemas.photos import Position
from veduta_workers.photos import geodesy
from veduta_workers.photos.georeference import geotags
from veduta_workers.photos.georeference.frames import align_to_cameras
from veduta_workers.photos.matching.retrieval import nearest_by_tag, tag_coordinates

places = st.builds(
    Position, latitude=st.floats(-80, 80), longitude=st.sampled_from([-70.5, 0.0, 13.2, 179.9999])
)
seeds = st.integers(0, 999)


@given(places, seeds, st.floats(0.01, 100), st.floats(-180, 180))
def test_a_street_is_fitted_to_its_geotags_although_a_quarter_are_wrong(origin, seed, scale, turn):
    rng = np.random.default_rng(seed)
    metres = np.outer(np.arange(24), [6.0, 2, 0])
    errors = rng.normal(0, 2, metres.shape)
    errors[::4, :2] = rng.choice([-1, 1], (6, 2)) * rng.uniform(80, 5000, (6, 2))
    centers = Rotation.from_euler("z", turn, True).apply(metres) / scale + 7
    fit = geotags.fit_geotags(centers, [geodesy.moved(origin, *at) for at in metres + errors])
    assert (fit.tags, fit.metres_per_unit) == (18, pytest.approx(scale, rel=0.05))
    for center, at in zip(centers, metres, strict=True):
        found = geodesy.metres_between(origin, geotags.position_of(fit, center))
        assert found == pytest.approx(at[:2], abs=4)


@given(places, seeds)
def test_tags_that_are_only_noise_about_one_spot_give_no_fit(origin, seed):
    rng = np.random.default_rng(seed)
    tags = [geodesy.moved(origin, *rng.normal(0, 5, 3)) for _ in range(20)]
    assert geotags.fit_geotags(rng.normal(size=(20, 3)), tags) is None


@given(places, seeds)
def test_the_nearest_geotags_are_those_nearest_on_the_ground_at_any_longitude(origin, seed):
    metres = np.random.default_rng(seed).uniform(-100, 100, (12, 3)) * [1, 1, 0]
    facts = [PhotoFacts(size=(4, 3), scale=1, geotag=geodesy.moved(origin, *at)) for at in metres]
    found = nearest_by_tag(tag_coordinates(facts)[0], [0], range(12), 12)[0]
    assert np.diff(np.linalg.norm(metres[found] - metres[0], axis=1)).min() > -0.05


def test_degrees_have_their_published_lengths():
    start = Position(latitude=45, longitude=0)
    east, north = geodesy.metres_between(start, Position(latitude=45.001, longitude=0.001))
    assert (east, north) == pytest.approx((78.847, 111.132), abs=0.001)


@given(seeds, st.floats(0.01, 100))
def test_a_straight_street_returns_to_its_old_frame_although_one_camera_jumped(seed, scale):
    rotations = Rotation.random(10, seed).as_matrix()
    centers, turn = (
        np.outer(np.arange(10), [1.0, 0, 0]),
        Rotation.random(None, seed + 1).as_matrix(),
    )
    new_rotations, new_centers = rotations @ turn.T, scale * centers @ turn.T + 3
    new_rotations[4], new_centers[4] = np.eye(3), 500
    move = align_to_cameras(new_rotations, new_centers, rotations, centers, 1)
    assert np.delete(move(new_centers) - centers, 4, axis=0) == pytest.approx(0, abs=1e-6)
