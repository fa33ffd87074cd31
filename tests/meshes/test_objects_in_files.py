"""Objects within files are models of their own, which lead back to their file."""

import json
from pathlib import Path

import numpy as np
import pytest
import trimesh

from benchmarks import objects as writers
from inputs.test_subjects import EGG, SHEET, moved, pillars
from meshes.test_embedding_stage import TinyImage
from veduta import Veduta
from veduta.demo import solids
from veduta_workers.encoders import registry

HOOK = solids.join(solids.box((40, 8, 4), (0, 0, 2)), solids.box((6, 20, 9), (15, 8, 4.5)))
MIRRORED_HOOK = HOOK.copy().apply_scale([-1, 1, 1])
RING = moved(trimesh.creation.annulus(6, 11, 3), 0, 0, 1.5)
WEDGE = trimesh.Trimesh([(0, 0, 0), (25, 0, 0), (3, 14, 0), (5, 4, 12)]).convex_hull


def write_library(folder):
    rng, lifted = np.random.default_rng(0), moved(EGG, 0, 0, 7)
    folder.mkdir()
    files = {
        "plate.stl": writers.as_stl(writers.on_plate([HOOK, RING, HOOK, MIRRORED_HOOK], rng)),
        "project.3mf": writers.as_3mf(list(writers.on_plate([RING, WEDGE, RING], rng))),
        "assembly.glb": writers.as_glb(writers.assembled([WEDGE, MIRRORED_HOOK], rng)),
        "pair.stl": writers.as_stl(writers.on_plate([RING, HOOK], rng)),
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    meshes = {"hook": HOOK, "ring": RING, "wedge": WEDGE, "egg": EGG, "on floor": EGG + SHEET}
    for name, mesh in (meshes | {"supported": sum(pillars(lifted), lifted)}).items():
        mesh.export(folder / f"{name}.stl")
    return folder


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = write_library(tmp_path_factory.mktemp("objects") / "parts")
    meshes = Veduta(folder.parent / "store", "").meshes()
    report = meshes.index(folder, method="silhouette", jobs=1)
    assert (report.items, report.failed) == (10, [])
    return meshes


def names(models):
    return [Path(model.path).name for model in models]


def test_identical_instances_count_once_and_a_mirror_image_is_another_object(library):
    found = library.containment("plate.stl").contains
    assert names(found) == [f"plate.stl#Object {number}" for number in (1, 2, 3)]
    assert [(one.copies, round(max(one.dimensions_mm))) for one in found] == [
        (2, 40),
        (1, 22),
        (1, 40),
    ]
    assert {one.part_of for one in found} == {library.model("plate.stl").id}


@pytest.mark.parametrize(
    ("model", "files"),
    [
        ("hook.stl", ["pair.stl", "plate.stl"]),
        ("ring.stl", ["pair.stl", "plate.stl", "project.3mf"]),
        ("wedge.stl", ["assembly.glb", "project.3mf"]),
        ("plate.stl#Object 3", ["assembly.glb", "plate.stl"]),
        ("pair.stl", ["plate.stl"]),
        ("egg.stl", []),
    ],
)
def test_a_part_is_used_in_every_file_that_holds_it_and_no_other(library, model, files):
    assert names(library.containment(model).used_in) == files


def test_an_object_is_found_by_its_shape_and_size_and_leads_to_its_file(library):
    wedge = library.model("wedge.stl").path
    hits = library.search(mesh=wedge, size="25x14x12", k=9).results
    assert sorted(names(hits)) == ["assembly.glb#part 0", "project.3mf#Object 2", "wedge.stl"]
    project = Path(wedge).with_name("project.3mf")
    assert library.source("project.3mf#Object 2") == project.read_bytes()
    assert len(library.preview("project.3mf#Object 2")[1]) == 4


def test_identify_finds_a_part_in_files_of_any_unit(library):
    results = library.identify(mesh=library.model("wedge.stl").path).results
    found = sorted(names(one for one in results if one.found))
    assert found == ["assembly.glb#part 0", "project.3mf#Object 2", "wedge.stl"]


def test_a_mesh_ranks_its_copies_above_a_revision_that_looks_the_same(library, tmp_path):
    for name, scale in (("a revision", [1, 1, 1.002]), ("twice the size", 2)):
        WEDGE.copy().apply_scale(scale).export(tmp_path / f"{name}.stl")
    wedge, meshes = (
        Path(library.model("wedge.stl").path),
        Veduta(library.workspace.settings.store, "").meshes("revisions"),
    )
    meshes.index(tmp_path, wedge.with_name("assembly.glb"), method="silhouette", jobs=1)
    assert names(meshes.search(mesh=wedge, k=1).results) == ["assembly.glb#part 0"]


def test_duplicates_lists_no_object_and_only_relates_supported_and_floored_twins(library):
    (group,) = library.duplicates().groups
    assert sorted(names(group.same + group.relatives)) == [
        "egg.stl",
        "on floor.stl",
        "supported.stl",
    ]
    assert len(group.same) == 1 and all(one.altered for one in group.relatives)
    assert library.model("supported.stl").left_out == ["supports"]
    assert library.duplicates("plate.stl#Object 2").groups == []


def test_show_says_what_a_file_contains_and_where_it_is_used(library, cli, tmp_path):
    options = {"store": library.workspace.settings.store, "cwd": tmp_path}
    shown = cli("show", "pair.stl", **options).stdout
    assert "Contains 1 x Object 1, 21.9 x 21.9 x 3 mm" in shown and "Is used in /" in shown
    record = json.loads(cli("show", "hook.stl", "--json", **options).stdout)
    assert [Path(one["path"]).name for one in record["used_in"]] == ["pair.stl", "plate.stl"]


def test_objects_are_embedded_and_keep_their_ids_and_tags_when_the_file_moves(
    inline, tmp_path, monkeypatch
):
    monkeypatch.setitem(registry.ENCODERS, "tiny", TinyImage("tiny", 8))
    folder, meshes = write_library(tmp_path / "parts"), Veduta(tmp_path / "store", "").meshes()
    (folder / "wedge.stl").rename(tmp_path / "wedge.stl")
    (folder / "assembly.glb").unlink()
    meshes.index(folder, encoder="tiny")
    before = meshes.search(mesh=tmp_path / "wedge.stl").results[0]
    assert Path(before.path).name == "project.3mf#Object 2"
    assert meshes.thumbnail(before.id) != meshes.thumbnail(before.part_of)
    meshes.tag(before.id, add=["spare"])
    (folder / "project.3mf").rename(folder / "moved.3mf")
    assert meshes.index().computed == 0
    after = meshes.model("moved.3mf#Object 2")
    assert (after.id, after.tags) == (before.id, ["spare"])
