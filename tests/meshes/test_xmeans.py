"""X-means, held to planted clusters."""

import numpy as np
import pytest
import trimesh

from veduta.demo.models import model
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.meshes.silhouette.descriptors import describe
from veduta_workers.meshes.silhouette.xmeans import characteristic_views


def planted(count, seed):
    random = np.random.default_rng(seed)
    labels = np.r_[np.arange(count).repeat(3), random.integers(count, size=160 - 3 * count)]
    centres = random.normal(size=(count, 49)) * 0.7 ** np.arange(49)
    return centres[labels] + random.normal(0, 0.002, (160, 49)), labels


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [1, 2, 5, 12, 23])
def test_planted_clusters_are_found_with_their_sizes(count, seed):
    points, labels = planted(count, seed)
    views, sizes = characteristic_views(points, noise=0.002)
    assert sorted(labels[views]) == list(range(count))
    assert sizes.tolist() == np.bincount(labels)[labels[views]].tolist()
    assert sizes.tolist() == sorted(sizes, reverse=True)


def test_a_characteristic_view_is_the_member_nearest_its_clusters_mean():
    points, labels = planted(5, 0)
    for view in characteristic_views(points, noise=0.002)[0]:
        members = np.flatnonzero(labels == labels[view])
        distances = np.linalg.norm(points[members] - points[members].mean(axis=0), axis=1)
        assert view == members[distances.argmin()]


def test_there_are_never_more_than_forty():
    views, sizes = characteristic_views(planted(53, 0)[0], noise=0.002)
    assert (len(views), sizes.sum()) == (40, 160)


def test_a_sphere_has_one_view_and_a_chair_many():
    ball = trimesh.creation.icosphere(4)
    round_, chair = (
        describe(normalise(mesh))["view_represents"]
        for mesh in (Mesh(ball.vertices, ball.faces), model("chair"))
    )
    assert round_[round_ > 0].tolist() == [320]
    assert np.count_nonzero(chair) > 20
    assert chair.sum() == 320
