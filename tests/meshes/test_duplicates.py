"""People delete what is listed as the same, so every near miss must be told apart."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from trimesh import creation

from benchmarks.mesh_files import WRITERS
from veduta import Veduta
from veduta.demo import solids
from veduta.demo.models import MODELS
from veduta_workers.meshes.duplicates import grouping


def turned(mesh, seed, scale=1.0):
    """A negative scale mirrors."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = scale * Rotation.random(rng=seed).as_matrix(), [300, -40, seed]
    return mesh.copy().apply_transform(pose)


def bracket(sections=32, bore=3.0, thickness=4.0, stud=False):
    """A plate with a bored boss in one corner and a lug in another, which make it handed."""
    boss = solids.moved(creation.annulus(bore, 8, 12, sections=sections), (25, 12, 8))
    parts = [solids.box((80, 50, thickness)), boss, solids.box((10, 6, 9), (-30, 15, 6.5))]
    return solids.join(*parts, *[solids.box((3, 3, 0.3), (0, 0, 2.15))] * stud)


def gear(teeth=40, key_degrees=0):
    tooth = solids.box((4, 2, 6), (30, 0, 0))
    key = solids.turned(solids.box((2, 1.5, 1), (10, 0, 3.5)), key_degrees, solids.Z)
    return solids.join(
        creation.cylinder(29, 6, sections=120), solids.around(tooth, teeth, solids.Z), key
    )


def pebble(subdivisions):
    ball = creation.icosphere(subdivisions)
    x, y, z = ball.vertices.T
    radii = 20 + 3 * np.sin(2 * x + 1) * np.cos(2 * y) + 2 * np.sin(3 * z + x * y)
    return trimesh.Trimesh(ball.vertices * radii[:, None] * [1.5, 1, 0.8], ball.faces)


def ring(first):
    """Quadrilaterals that are not flat, cut along the diagonal from their `first` corner."""
    u, v = np.mgrid[:60, :16] * 2 * np.pi / np.reshape([60, 16], (2, 1, 1))
    across = (30 + 9 * np.cos(v + 2 * u)) * np.exp(1j * u)
    points = np.stack([1.3 * across.real, across.imag, 9 * np.sin(v + 2 * u)], axis=-1)
    grid = np.arange(u.size).reshape(u.shape)
    quads = np.stack([np.roll(grid, by, (0, 1)) for by in ((0, 0), (1, 0), (1, 1), (0, 1))], -1)
    faces = np.roll(quads, first, axis=-1)[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return trimesh.Trimesh(points.reshape(-1, 3), faces)


def files():
    in_inches = bracket().apply_scale(1 / 25.4)
    return {
        "bracket.stl": bracket(),
        "copy/bracket.stl": bracket(),
        **{f"bracket.{suffix}": bracket() for suffix in ("obj", "glb", "3mf", "dae", "off")},
        "bracket-turned.ply": turned(bracket(), 1),
        "bracket-subdivided.stl": turned(bracket().subdivide(), 2),
        "bracket-finer.stl": turned(bracket(sections=100), 3),
        "bracket-mirrored.stl": turned(bracket(), 4, -1),
        "bracket-mirrored.obj": turned(bracket(), 5, -1),
        "bracket-inches.stl": in_inches,
        "bracket-shrunk.stl": turned(bracket(), 6, 0.998),
        "bracket-mirrored-double.stl": turned(bracket(), 7, -2),
        "bracket-wider-bore.stl": bracket(bore=3.05),
        "bracket-wider-bore-finer.stl": bracket(sections=64, bore=3.1),
        "bracket-thicker.stl": bracket(thickness=4.1),
        "bracket-stud.stl": bracket(stud=True),
        "gear.stl": gear(),
        "gear-turned.stl": turned(gear(), 8),
        "gear-41.stl": gear(teeth=41),
        "gear-rekeyed.stl": gear(key_degrees=4.5),
        "cube.stl": solids.box((10, 10, 10)),
        "cube-turned.stl": turned(solids.box((10, 10, 10)).subdivide(), 9, -1),
        "cube-large.stl": solids.box((20, 20, 20)),
        "ball.stl": creation.icosphere(4, 10),
        "ball-uv.stl": turned(creation.uv_sphere(10, (24, 24)), 10),
        "ball-larger.stl": creation.icosphere(3, 10.2),
        "tube.stl": creation.annulus(4, 10, 30, sections=96),
        "tube-coarse.stl": turned(creation.annulus(4, 10, 30, sections=24), 11),
        "tube-wider.stl": creation.annulus(4.15, 10, 30, sections=48),
        "drum.stl": (drum := creation.cylinder(30, 60, sections=16)),
        "drum-embossed.stl": solids.join(
            drum, solids.box((0.8, 4, 4), (30, 0, 0)), solids.box((0.8, 4, 4), (30, 0, 9))
        ),
        "ring.stl": ring(0),
        "ring-recut.stl": ring(1),
        "pebble.stl": pebble(4),
        "pebble-coarse.stl": turned(pebble(3), 12),
        "pebble-coarse-mirrored.stl": turned(pebble(3), 13, -1),
        "teapot.stl": MODELS["teapot"](),
    }


def indexed(folder, meshes):
    for name, mesh in meshes.items():
        (folder / "parts" / name).parent.mkdir(parents=True, exist_ok=True)
        mesh.export(folder / "parts" / name)
    collection = Veduta(str(folder / "store")).meshes()
    assert not collection.index(folder / "parts", method="silhouette", jobs=1).failed
    return collection


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("duplicates"), files())


@pytest.fixture(scope="module")
def groups(parts):
    return parts.duplicates().groups


def named(models):
    return {path.split("/parts/")[1] for model in models for path in model.paths}


def test_the_same_shapes_are_grouped_and_nothing_else_is(groups):
    brackets = {f"bracket.{suffix}" for suffix in ("stl", "obj", "glb", "3mf", "dae", "off")}
    brackets |= {"bracket-turned.ply", "bracket-subdivided.stl", "bracket-finer.stl"}
    assert sorted(sorted(named(group.same)) for group in groups if len(named(group.same)) > 1) == [
        ["ball-uv.stl", "ball.stl"],
        sorted(brackets | {"copy/bracket.stl"}),
        ["bracket-mirrored.obj", "bracket-mirrored.stl"],
        ["cube-turned.stl", "cube.stl"],
        ["gear-turned.stl", "gear.stl"],
        ["pebble-coarse.stl", "pebble.stl"],
        ["ring-recut.stl", "ring.stl"],
        ["tube-coarse.stl", "tube.stl"],
    ]


def test_scaled_mirrored_and_altered_relatives_are_labelled(parts):
    (group,) = parts.duplicates("bracket.off").groups
    assert Path(group.same[0].path).name == "bracket.off"
    found = {Path(r.path).name[8:]: (r.scale, r.mirrored, r.altered) for r in group.relatives}
    assert found == {
        "mirrored.stl": (1, True, False),
        "mirrored.obj": (1, True, False),
        "inches.stl": (pytest.approx(1 / 25.4, rel=1e-4), False, False),
        "shrunk.stl": (pytest.approx(0.998, rel=1e-4), False, False),
        "mirrored-double.stl": (pytest.approx(2, rel=1e-4), True, False),
        "wider-bore.stl": (1, False, True),
        "wider-bore-finer.stl": (1, False, True),
        "thicker.stl": (1, False, True),
        "stud.stl": (1, False, True),
    }


def test_only_a_remeshed_copy_is_inexact(parts):
    (group,) = parts.duplicates("bracket.off").groups
    (finer,) = (copy for copy in group.same if not copy.same_surface)
    assert Path(finer.path).name == "bracket-finer.stl"
    sag, radius = 8 * (1 - np.cos(np.pi / 32)), np.hypot(43, 28)
    assert finer.deviation == pytest.approx(sag / radius, rel=0.4)


def test_a_remeshed_mirror_image_is_a_relative(parts):
    (relative,) = parts.duplicates("pebble.stl").groups[0].relatives
    assert (relative.mirrored, relative.altered, relative.scale) == (True, False, 1)


def test_a_model_without_duplicates_has_no_group(parts, demo):
    assert parts.duplicates("teapot.stl").groups == []
    assert demo.duplicates().groups == []


def test_the_command_prints_what_python_returns(parts, groups, cli):
    store = parts.workspace.store.location
    printed = json.loads(cli("duplicates", "--json", store=store).stdout)
    assert printed["groups"] == [group.model_dump(mode="json") for group in groups]
    lines = cli("duplicates", "cube.stl", store=store).stdout.splitlines()
    assert [line.split("  /")[0].split()[:-1] for line in lines[1:]] == [
        ["1", "first"],
        ["same", "shape,", "exact"],
        ["relative:", "scaled", "x2"],
    ]


def test_stated_units_count(tmp_path):
    def collada(mesh, metres):
        data = WRITERS["scene.dae"](mesh.vertices, mesh.faces)
        return data.replace(
            b"<library_g", b'<asset><unit meter="%r"/></asset><library_g' % metres, 1
        )

    (folder := tmp_path / "parts").mkdir()
    (folder / "mm.dae").write_bytes(collada(bracket(), 0.001))
    (folder / "same-in-cm.dae").write_bytes(collada(bracket().apply_scale(0.1), 0.01))
    (folder / "same-numbers-in-inches.dae").write_bytes(collada(bracket(), 0.0254))
    (group,) = (
        indexed(tmp_path, {"metres.glb": bracket().apply_scale(1e-3)}).duplicates("mm.dae").groups
    )
    assert named(group.same) == {"mm.dae", "same-in-cm.dae", "metres.glb"}
    assert [relative.scale for relative in group.relatives] == [pytest.approx(25.4, rel=1e-4)]


def test_a_relatives_scale_is_the_ratio_of_the_sizes_that_are_shown(tmp_path):
    meshes = {"no-unit.stl": bracket().apply_scale(0.04), "m.glb": bracket().apply_scale(0.004)}
    (group,) = indexed(tmp_path, meshes).duplicates("no-unit.stl").groups
    assert [relative.scale for relative in group.relatives] == [pytest.approx(100, rel=1e-4)]


def test_a_revision_too_fine_for_the_stored_copy_of_a_large_mesh_is_not_the_same(tmp_path):
    scan = pebble(5).subdivide().subdivide_to_size(0.5)
    dented = scan.copy()
    dented.vertices[np.linalg.norm(scan.vertices - scan.vertices[0], axis=1) < 3] *= 0.997
    meshes = {"scan.ply": scan, "turned.ply": turned(scan, 1), "dented.ply": dented}
    meshes |= {
        "coarse.ply": pebble(5),
        "coarse-stretched.ply": pebble(5).apply_scale([1.005, 1, 1]),
    }
    (group,) = indexed(tmp_path, meshes).duplicates("scan.ply").groups
    assert group.same[0].faces > 100_000
    assert named(group.same) == {"scan.ply", "turned.ply", "coarse.ply"}
    assert [relative.altered for relative in group.relatives] == [True, True]


def collapsed(mesh, seed):
    """Merge the ends of some edges that share no neighbour, as one pass of a decimator does."""
    vertices, target = mesh.vertices.copy(), np.arange(len(mesh.vertices))
    free = np.ones(len(vertices), bool)
    for a, b in np.random.default_rng(seed).permutation(mesh.edges_unique):
        if free[a] and free[b]:
            vertices[a], target[b] = (vertices[a] + vertices[b]) / 2, a
            free[[a, b, *mesh.vertex_neighbors[a]]] = False
    return trimesh.Trimesh(vertices, target[mesh.faces], validate=True)


def test_a_decimated_copy_is_the_same_shape_unless_it_was_changed_too(tmp_path):
    crumpled = pebble(3)
    crumpled.vertices *= np.random.default_rng(0).uniform(0.98, 1.02, (len(crumpled.vertices), 1))
    halved = collapsed(collapsed(crumpled, 1), 2)
    meshes = {
        "original.ply": crumpled,
        "decimated.stl": turned(halved, 1),
        "mirrored.stl": turned(halved, 2, -1),
        "stretched.stl": turned(halved.copy().apply_scale([1.01, 1, 1]), 3),
        "studded.stl": solids.join(halved, solids.box((9, 9, 9), (0, 0, 20))),
    }
    (group,) = indexed(tmp_path, meshes).duplicates("original.ply").groups
    assert named(group.same) == {"original.ply", "decimated.stl"}
    assert not group.same[1].exact and 0.01 < group.same[1].deviation < 0.1
    assert named(one for one in group.relatives if one.mirrored) == {"mirrored.stl"}


def test_a_family_of_similar_parts_costs_a_few_comparisons_each(tmp_path, monkeypatch):
    sizes = {f"{i}.stl": solids.box((100 + i / 50, 40, 10)) for i in range(100)}
    meshes, calls = indexed(tmp_path, sizes), []
    monkeypatch.setattr(grouping, "compare", lambda *pair: calls.append(pair))
    meshes.duplicates()
    assert len(calls) <= 12 * len(sizes)
