"""Each object of a project, a scene or a plate comes out once, at its own size."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.creation import annulus, box

from benchmarks import mesh_files as files
from inputs.solids import FACES, VERTICES
from inputs.test_subjects import SHEET, moved
from veduta_workers.io.meshes.load import load_file

BRACKET = trimesh.Trimesh(VERTICES * 10, FACES, process=False)
BLOCK = moved(box([8, 6, 4]), 0, 0, 2)


def placement(degrees, x, scale=1):
    matrix = np.eye(4)
    matrix[:3, :3] = scale * Rotation.from_euler("z", degrees, degrees=True).as_matrix()
    matrix[0, 3] = x
    return matrix


def listed(data, name):
    return sorted(
        (one.name, one.copies, np.ptp(one.subject.mesh.vertices, axis=0).round(3).tolist())
        for one in load_file(data, name).objects()
    )


def plate(*meshes):
    mesh = trimesh.util.concatenate(meshes)
    return listed(files.stl_binary(mesh.vertices, mesh.faces), "a.stl")


def test_a_slicer_project_has_its_named_objects_and_counts_instances():
    objects = b"".join(
        b'<object id="%d">%b</object>' % (number, files.mesh_3mf(mesh.vertices, mesh.faces))
        for number, mesh in enumerate([BRACKET, BLOCK])
    )
    items = [(0, placement(30, 0)), (0, placement(77, 90)), (1, placement(45, 400))]
    build = b"".join(
        b'<item objectid="%d" transform="%b"/>'
        % (number, files.lines(b"%r ", matrix[:3].T.ravel()))
        for number, matrix in [*items, (1, placement(0, 500, 2))]
    )
    name = '<config><object id="0"><metadata key="name" value="Left bracket"/></object></config>'
    data = files.package_3mf(
        files.model_3mf(objects, build), {"Metadata/model_settings.config": name}
    )
    assert listed(data, "a.3mf") == [
        ("", 1, [8, 6, 4]),
        ("", 1, [16, 12, 8]),
        ("Left bracket", 2, [30, 20, 5]),
    ]


def test_a_scene_has_its_groups_and_their_meshes_but_not_its_floor():
    scene = trimesh.Scene()
    scene.graph.update("pair", matrix=placement(10, 0))
    scene.add_geometry(BRACKET, "bracket", parent_node_name="pair")
    scene.add_geometry(BLOCK, "block", parent_node_name="pair", transform=placement(0, 40))
    scene.add_geometry(
        box([3, 3, 9]),
        "post",
        transform=placement(20, -20) @ trimesh.transformations.translation_matrix([0, 0, 4.5]),
    )
    scene.add_geometry(SHEET, "floor")
    assert listed(scene.export(file_type="glb"), "a.glb") == [
        ("block", 1, [8, 6, 4]),
        ("bracket", 1, [30, 20, 5]),
        ("pair", 1, [44, 23, 5]),
        ("post", 1, [3, 3, 9]),
    ]


@pytest.mark.parametrize("rounding", [0, 2e-7])
def test_patches_of_one_surface_are_not_objects(rounding):
    halves = [trimesh.Trimesh(VERTICES, FACES[:8]), trimesh.Trimesh(VERTICES + rounding, FACES[8:])]
    assert listed(trimesh.Scene(halves).export(file_type="glb"), "a.glb") == []


def test_a_plates_bodies_are_squared_up_even_when_one_lies_in_anothers_hole():
    ring = moved(annulus(10, 14, 2), -40, 0, 1)
    turned = BRACKET.copy().apply_transform(placement(31, 20))
    sizes = [size for _, _, size in plate(turned, ring, moved(BLOCK, -40, 0, 0))]
    assert sizes == [[8, 6, 4], [28, 28, 2], [30, 20, 5]]


@pytest.mark.parametrize(
    "meshes",
    [
        [moved(box([30, 30, 30]), 0, 0, 15), moved(BLOCK, 0, 0, 9)],
        [BRACKET, moved(BLOCK, 34, 3, 0)],
        [BRACKET, moved(BLOCK, 60, 0, 40)],
        [moved(BLOCK, 10 * x, 10 * y, 0) for x in range(20) for y in range(15)],
    ],
    ids=["hollow", "touching", "floating", "hundreds of shells"],
)
def test_other_meshes_of_several_shells_are_one_model(meshes):
    assert plate(*meshes) == []
