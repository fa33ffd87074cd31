"""One shape gives one description, however its file spells it."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from trimesh.remesh import subdivide
from trimesh.triangles import closest_point

from benchmarks import mesh_files as files
from inputs.test_mesh_properties import crumpled, disguised
from veduta.demo.models import model
from veduta_workers.geometry import surface
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.nearest import TriangleTree
from veduta_workers.geometry.normalise import normalise
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.description import describe_geometry
from veduta_workers.meshes.silhouette.bayes import MAGNITUDE_STEP


def described(vertices, faces, name):
    mesh = load_mesh(files.WRITERS[name](vertices, faces), name)
    return describe_geometry(mesh)[0]


@cache
def original(shape):
    if shape == "crumpled":
        vertices, faces = crumpled(np.random.default_rng(0))
    else:
        vertices, faces = model(shape).vertices / 100, model(shape).faces
    return vertices, faces, described(vertices, faces, next(iter(files.WRITERS)))


@pytest.mark.parametrize("name", files.WRITERS)
@settings(max_examples=6)
@given(
    shape=st.sampled_from(["crumpled", "mug", "key", "sailboat"]),
    seed=st.integers(0, 2**32),
    unit=st.sampled_from([1e-3, 0.0254, 1, 1000]),
    offset=st.floats(-5, 5),
)
def test_descriptors_are_the_same_in_any_format_unit_offset_winding_and_order(
    name, shape, seed, unit, offset
):
    vertices, faces, expected = original(shape)
    spelled = disguised((vertices + offset) * unit, faces, np.random.default_rng(seed))
    found = described(*spelled, name)
    np.testing.assert_allclose(found["shape_invariants"], expected["shape_invariants"], atol=1e-5)
    assert found["gyration"] == pytest.approx(expected["gyration"] * unit, rel=1e-5)
    # Rounding may flip a pixel, and with it a step of a stored byte.
    assert np.abs(found["moments"].astype(int) - expected["moments"]).max() <= 2
    # That may in turn move a view to the next cluster, so the views are matched before comparing.
    gaps = cdist(expected["view_magnitudes"], found["view_magnitudes"]).min(axis=1)
    assert np.average(gaps, weights=expected["view_represents"]) * MAGNITUDE_STEP < 0.02


def test_the_stored_surface_is_the_shape_within_a_step():
    shape = normalise(model("teapot"))
    packed = surface.pack_surface(shape)
    vertices, faces = surface.unpack_surface(packed)
    assert np.array_equal(faces, shape.faces)
    assert np.abs(vertices - shape.vertices).max() < 2e-5


def test_a_large_surface_is_stored_simplified_within_its_cell(monkeypatch):
    monkeypatch.setattr(surface, "MAX_FACES", 3000)
    shape = normalise(model("dog"))
    packed = surface.pack_surface(shape)
    vertices, faces = surface.unpack_surface(packed)
    assert 1500 < len(faces) <= 3000
    distances = TriangleTree(vertices[faces].astype(float)).nearest(shape.vertices, 1).distances
    assert distances.max() < packed["surface_cell"]


@given(st.integers(0, 2**32))
def test_the_tree_finds_the_same_nearest_points_as_trimesh(seed):
    random = np.random.default_rng(seed)
    triangles = random.normal(size=(random.integers(1, 60), 1, 3)) + random.normal(size=(3, 3)) / 3
    for point in random.normal(size=(5, 1, 3)):
        expected = closest_point(triangles, point.repeat(len(triangles), axis=0))
        found = TriangleTree(triangles).nearest(point, 99)
        assert found.distances[0] == pytest.approx(np.linalg.norm(expected - point, axis=1).min())
        assert found.points[0] == pytest.approx(expected[found.faces[0]])


def test_shape_invariants_survive_rotation_mirroring_scaling_and_subdivision():
    vertices, faces = crumpled(np.random.default_rng(1))
    moved = Mesh(*subdivide(-7 * Rotation.random(rng=1).apply(vertices), faces))
    one, other = (
        surface.shape_invariants(normalise(mesh)) for mesh in (Mesh(vertices, faces), moved)
    )
    np.testing.assert_allclose(one, other, atol=1e-6)
