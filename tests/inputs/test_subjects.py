"""Floors, specks and print supports are left out, but a model's own slabs and legs are not."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.creation import box, cylinder, icosphere

from benchmarks import mesh_files as files
from veduta_workers.io.meshes.load import load_file, load_mesh

EGG = icosphere(2).apply_scale([10, 14, 20]).apply_translation([0, 0, 20])
SHEET = trimesh.Trimesh(
    [(-200, -200, 0), (200, -200, 0), (200, 200, 0), (-200, 200, 0)], [(0, 1, 2), (0, 2, 3)]
)


def moved(mesh, *offset):
    return mesh.copy().apply_translation(offset)


def subject_of(*meshes, rotation=None):
    mesh = trimesh.util.concatenate(meshes)
    vertices = rotation.apply(np.array(mesh.vertices)) if rotation else mesh.vertices
    return load_file(files.ply_binary(vertices, mesh.faces), "a.ply").subject


def pillars(model, raft=0.0):
    """Rods from the bed to the model's underside, each with a tip."""
    points = model.vertices[model.vertex_normals[:, 2] < -0.2][::3]
    rods = [cylinder(0.5, segment=[(x, y, raft), (x, y, z - 1)], sections=8) for x, y, z in points]
    return rods + [cylinder(0.2, segment=[top - [0, 0, 1.5], top], sections=6) for top in points]


@pytest.mark.parametrize(
    ("floor", "rotation"),
    [
        (SHEET, None),
        (SHEET.subdivide().subdivide(), Rotation.from_rotvec([0.5, 0.7, 0])),
        (moved(box([300, 200, 2]), 20, 0, -1), None),
        (moved(cylinder(100, 1), 0, 0, -0.5), Rotation.from_euler("x", -90, degrees=True)),
    ],
    ids=range(4),
)
def test_a_floor_is_left_out(floor, rotation):
    subject = subject_of(EGG, floor, rotation=rotation)
    assert (subject.left_out, len(subject.mesh.faces)) == (("ground plane",), len(EGG.faces))


def test_the_rough_ground_of_a_scan_is_cut_from_its_subject():
    grid = SHEET.subdivide(iterations=6)
    heights = 60 * np.sqrt(np.clip(1 - np.sum(grid.vertices**2, axis=1) / 40**2, 0, 1))
    grid.vertices[:, 2] = heights + np.random.default_rng(0).normal(0, 0.1, len(heights))
    np.testing.assert_allclose(np.ptp(subject_of(grid).mesh.vertices, axis=0), [88, 88, 60], atol=8)


def test_specks_far_from_a_scan_are_left_out():
    places = np.random.default_rng(0).normal(size=(30, 3))
    places *= 300 / np.linalg.norm(places, axis=1, keepdims=True)
    subject = subject_of(EGG, *(moved(icosphere(0, 0.3), *place) for place in places))
    assert (subject.left_out, len(subject.mesh.faces)) == (("specks",), len(EGG.faces))


@pytest.mark.parametrize("raft", [0, 2])
def test_the_supports_of_a_resin_print_are_left_out(raft):
    model = moved(EGG, 0, 0, 7)
    rafts = [moved(box([30, 40, raft]), 0, 0, raft / 2)] if raft else []
    subject = subject_of(model, *pillars(model, raft), *rafts)
    assert (subject.left_out, len(subject.mesh.faces)) == (("supports",), len(EGG.faces))


LEGS = [moved(box([2, 2, 40]), x, y, 20) for x in (-30, -10, 10, 30) for y in (-20, 0, 20)]


@pytest.mark.parametrize(
    "meshes",
    [
        [moved(cylinder(60, 1), 0, 0, 40), moved(cylinder(8, 40), 0, 0, 20)],
        [moved(box([70, 50, 3]), 0, 0, 41), *LEGS],
        [box([200, 100, 1]), moved(box([40, 15, 2]), 0, 0, 1.5)],
        [EGG, moved(trimesh.creation.annulus(50, 60, 1), 0, 0, 0.5)],
        [EGG, moved(box([1, 1, 1]), 80, 0, 0.5)],
        [EGG, *(moved(box([1, 1, 1]), x, 0, 20) for x in np.arange(10, 60, 1.5))],
    ],
    ids=[
        "pedestal table",
        "table on twelve legs",
        "sign",
        "part in a frame",
        "small part on a plate",
        "chain",
    ],
)
def test_a_models_own_slabs_legs_and_small_parts_stay(meshes):
    assert subject_of(*meshes).left_out == ()


@pytest.mark.parametrize(
    ("size", "more", "unit"), [(0.057, {}, "m"), (57, {}, None), (57, {"images": [{}]}, "m")]
)
def test_a_bare_gltf_object_of_many_metres_was_written_in_millimetres(size, more, unit):
    file = files.Gltf(EGG.vertices / 40 * size, EGG.faces)
    file.json |= more
    assert load_file(file.binary(), "a.glb").subject.mesh.unit == unit


def points_glb(points):
    file = files.Gltf(points, [])
    file.primitive["mode"] = 0
    del file.primitive["indices"]
    return file.binary()


CLOUDS = {
    "a.ply": lambda points: files.ply_binary(points, np.empty((0, 3), int)),
    "a.off": lambda points: files.off(points, np.empty((0, 3), int)),
    "a.obj": lambda points: files.lines(b"v %r %r %r\n", points),
    "a.pts": lambda points: b"3001\n" + files.lines(b"%r %r %r 255 0 0\n", points),
    "a.glb": points_glb,
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_point_cloud_gets_a_surface_that_keeps_its_hole_and_skips_outliers(name):
    points = trimesh.sample.sample_surface(trimesh.creation.torus(1, 0.3), 3000, seed=0)[0]
    mesh = load_mesh(CLOUDS[name](np.vstack([points, (9, 9, 9)])), name)
    x, y, z = mesh.vertices[mesh.faces].mean(axis=1).T
    assert np.abs(np.hypot(np.hypot(x, y) - 1, z) - 0.3).max() < 0.05
    assert len(mesh.vertices) == 3000
