"""Identifying the exact model in photos, meshes and scenes. The photos are pyrender's."""

import io
import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from benchmarks import identify_twins
from benchmarks.identify_twins import bracket, placement_errors, rough_scan, walk_round
from veduta import Veduta
from veduta.cli import app
from veduta.demo.models import write_models
from veduta_schemas.errors import InputError, UsageError

BRACKETS = ("bracket", "bore+1", "length-1", "hole_x+1")


def names(result, found=False):
    return [one.path.rpartition("/")[2][:-4] for one in result.results if one.found or not found]


@pytest.fixture(scope="module")
def library(inline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    write_models(folder / "models" / "kitchen", ["teapot", "mug"])
    write_models(folder / "models" / "other", ["gear", "chair", "car", "vase", "teacup"])
    identify_twins.write_twins(folder / "models" / "brackets", BRACKETS)
    meshes = Veduta(folder / "store", "").meshes()
    meshes.index(folder / "models")
    return meshes


@pytest.fixture(scope="module")
def teapot(library, photo):
    picture = photo("teapot", 1)
    return picture, library.identify(picture)


@pytest.fixture(scope="module")
def teapot_and_chair(photo):
    both = Image.new("RGB", (1280, 480))
    both.paste(Image.open(io.BytesIO(photo("teapot", 1))))
    both.paste(Image.open(io.BytesIO(photo("chair", 2))), (640, 0))
    both.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def run(library, *arguments, status=0):
    store = ["--store", library.workspace.settings.store]
    done = CliRunner().invoke(app, [*map(str, arguments), *store], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def test_a_photo_finds_its_model_and_projects_it_onto_the_object(library, teapot):
    assert names(teapot[1], found=True) == ["teapot"]
    best = teapot[1].results[0]
    vertices, _ = library.preview(best.id)
    seen = np.c_[vertices, np.ones(len(vertices))] @ np.transpose(best.detections[0].projection)
    seen = seen[:, :2] / seen[:, 2:]
    np.testing.assert_allclose([*seen.min(axis=0), *seen.max(axis=0)], best.box, atol=0.03)


def test_without_its_model_nothing_is_found_and_no_probability_rises(library, teapot):
    picture, whole = teapot
    rest = library.identify(picture, under="other")
    assert rest.results and not names(rest, found=True)
    assert rest.results[0].probability < 0.2
    alone = library.identify(picture, under="kitchen/teapot.stl")
    assert alone.results[0].probability == whole.results[0].probability


def test_each_object_is_found_and_a_tap_or_a_box_picks_one(library, teapot_and_chair):
    result = library.identify(teapot_and_chair, k=1)
    boxes = {name: one.box for name, one in zip(names(result), result.results, strict=True)}
    assert sorted(names(result, found=True)) == ["chair", "teapot"]
    assert boxes["teapot"][2] < 0.5 < boxes["chair"][0]
    tap = np.reshape(boxes["teapot"], (2, 2)).mean(axis=0).tolist()
    assert names(library.identify(teapot_and_chair, tap=tap), found=True) == ["teapot"]
    picked = library.identify(teapot_and_chair, crop=[0.55, 0.05, 0.95, 0.95])
    assert names(picked, found=True) == ["chair"]
    np.testing.assert_allclose(picked.results[0].box, boxes["chair"], atol=0.03)


def test_a_second_photo_adds_evidence_but_a_repeated_one_does_not(library, teapot, photo):
    picture, single = teapot
    both = library.identify(picture, picture, photo("teapot", 2), under="kitchen").results[0]
    assert [one.picture for one in both.detections] == [0, 2]
    assert both.detections[0].probability == single.results[0].probability
    assert both.probability > min(one.probability for one in both.detections)


def test_near_twins_are_shown_together_with_a_side_to_photograph(library):
    picture = walk_round(bracket("bracket"), seed=0)[0][0]
    result = library.identify(picture, under="brackets")
    best = result.results[0]
    assert best.found and best.next_view
    assert library.model("bracket.stl").id in (best.id, *best.twins)
    assert all(best.id in one.twins for one in result.results if one.id in best.twins)


def test_a_scene_tells_twins_apart_and_gives_the_placement_and_scale(library):
    pictures, scene, truth = walk_round(bracket("hole_x+1"), seed=1, photos=4)
    best = library.identify(*pictures, scene=scene, under="brackets").results[0]
    assert best.found and best.path.endswith("hole_x+1.stl")
    degrees, share = placement_errors(best.placement, truth)
    assert degrees < 1 and share < 0.01
    assert np.linalg.norm(np.subtract(best.placement.center, truth.center)) * truth.scale < 1


@pytest.mark.parametrize(
    ("change", "relation", "found"),
    [
        (lambda mesh: mesh.subdivide(), "same", True),
        (lambda mesh: mesh.apply_scale(2), "scaled", True),
        (lambda mesh: mesh.apply_scale([-1, 1, 1]), "mirrored", False),
        (lambda mesh: rough_scan(mesh, seed=0), "scan", True),
    ],
)
def test_a_mesh_is_found_in_any_pose_but_not_as_its_mirror_image(
    library, tmp_path, change, relation, found
):
    mesh = change(bracket("bore+1"))
    moved = trimesh.Trimesh(Rotation.random(rng=0).apply(mesh.vertices) + 7, mesh.faces)
    moved.export(tmp_path / "query.ply")
    result = library.identify(mesh=tmp_path / "query.ply", under="brackets")
    assert names(result)[0] == "bore+1" and result.results[0].match.relation == relation
    assert names(result, found=True) == (["bore+1"] if found else [])


def test_another_revision_of_a_mesh_is_not_found(library, tmp_path):
    bracket("hole+1").export(tmp_path / "query.stl")
    said = run(library, "identify", "--mesh", tmp_path / "query.stl", "--under", "brackets")
    assert said.startswith("Not found") and "bracket.stl" in said


def test_the_command_draws_the_model_and_answers_batches_and_labels(library, teapot, tmp_path):
    (tmp_path / "pot.jpg").write_bytes(teapot[0])
    said = run(
        library,
        "identify",
        tmp_path / "pot.jpg",
        "--plot",
        tmp_path / "pot.png",
        "--under",
        "kitchen",
    )
    assert said.splitlines()[1].startswith("found") and "teapot.stl" in said
    assert np.array(Image.open(tmp_path / "pot.png").convert("L")).std() > 20
    lines = '{"images": ["gone.jpg"]}\n{"images": ["pot.jpg"], "under": "kitchen/teapot.stl"}\n'
    (tmp_path / "batch.jsonl").write_text(lines)
    failed, answered = map(
        json.loads,
        run(library, "identify", "--batch", tmp_path / "batch.jsonl", status=3).splitlines(),
    )
    assert failed["error"] and answered["results"][0]["found"]
    (tmp_path / "labels.csv").write_text("photo,mesh\npot.jpg,teapot.stl\n")
    (scores,) = json.loads(run(library, "eval", "--identify", tmp_path / "labels.csv", "--json"))[
        "groups"
    ]
    assert (scores["rightly_found"], scores["found_when_absent"]) == (1, 0)


def test_a_collection_of_silhouettes_identifies_too(demo, teapot):
    assert names(demo.identify(teapot[0]), found=True) == ["teapot"]


def test_a_blank_picture_finds_nothing_and_bad_queries_name_their_fault(library):
    Image.new("RGB", (200, 100), "grey").save(blank := io.BytesIO(), "PNG")
    assert not names(library.identify(blank.getvalue(), under="kitchen"), found=True)
    with pytest.raises(InputError, match="picture 1"):
        library.identify(b"junk")
    with pytest.raises(UsageError, match="a tap is x, y"):
        library.identify(blank.getvalue(), tap=[2, 0])
    with pytest.raises(UsageError, match="give a picture or a mesh"):
        library.identify()
