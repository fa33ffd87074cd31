"""The default method, on the demo's models."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from meshes.drawing import dark_on_white, encoded, photographed, strokes
from veduta.demo.models import MODELS, write_models
from veduta_schemas.errors import InputError
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.meshes.appearance import scoring
from veduta_workers.meshes.search import fusion, searcher

THINGS = ("mug", "airplane", "office_chair", "gear", "teapot", "hammer", "dog", "car")
CLEAR_SEEDS = {"mug": 121, "car": 107}
"""The usual seeds hide the mug's handle and the car's wheels."""


def names(result):
    return [Path(hit.path).stem for hit in result.results]


def pixels(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)


@pytest.mark.parametrize("seed", range(len(THINGS)))
def test_a_photo_finds_its_model(meshes, photo, seed):
    name = THINGS[seed]
    assert names(meshes.search(photo(name, CLEAR_SEEDS.get(name, seed))))[0] == name


@pytest.mark.parametrize(("paper", "pen"), [(255, 0), (250, 215), (20, 230)])
def test_a_sketch_finds_its_model_whatever_the_pen(meshes, paper, pen):
    mask = photographed("guitar", look_from([0.1, 0.1, 1], [0, 1, 0]))
    wobble = np.indices(mask.shape, np.float32)[::-1]
    wobble += 3 * np.sin(wobble[::-1] / 17)
    lines = cv2.remap(strokes(mask).astype(np.float32), *wobble, cv2.INTER_LINEAR)
    assert names(meshes.search(encoded(paper + (pen - paper) * lines)))[0] == "guitar"


@pytest.mark.parametrize("name", ["teapot", "bench", "helicopter", "key"])
def test_a_silhouette_from_any_side_finds_the_exact_model_and_viewpoint(meshes, name):
    rotation = Rotation.random(rng=len(name)).as_matrix()
    hit = meshes.search(dark_on_white(photographed(name, rotation))).results[0]
    assert Path(hit.path).stem == name
    assert np.allclose(np.abs(hit.viewpoint.direction), np.abs(rotation[2]), atol=0.2)


@pytest.mark.parametrize(
    ("words", "name"),
    [("aeroplane", "airplane"), ("a bike", "bicycle"), ("cogwheel", "gear"), ("stool", "stool")],
)
def test_words_find_their_model(meshes, words, name):
    assert names(meshes.search(text=words))[0] == name


@pytest.mark.parametrize("name", ["chair", "dog", "teapot"])
def test_a_turned_mesh_is_described_and_stood_up_as_before(meshes, scratch, tmp_path, name):
    turn, mesh = Rotation.random(rng=1), MODELS[name]()
    mesh.vertices = turn.apply(np.array(mesh.vertices)) / 25.4 + 300
    mesh.export(tmp_path / "turned.ply")
    first = meshes.search(mesh=tmp_path / "turned.ply").results[0]
    assert (Path(first.path).stem, first.score > 0.99) == (name, True)
    turned = scratch.meshes("turned")
    turned.index(tmp_path / "turned.ply", jobs=1)
    down = turned.search(text="a thing").results[0].viewpoint.rotation[1]
    assert turn.apply([0, -1, 0]) @ down > 0.9


def test_a_model_finds_its_category_and_not_itself(meshes):
    found = names(meshes.search(like="mug.stl", k=100))
    assert found[0] == "teacup"
    assert sorted([*found, "mug"]) == sorted(MODELS)


def test_words_and_a_photo_count_together(meshes, photo):
    both = cv2.hconcat([pixels(photo("mug", 3)), pixels(photo("hammer", 5))])
    for word in ("mug", "hammer"):
        assert names(meshes.search(encoded(both), text=word))[0] == word


def test_a_crop_picks_one_object(meshes, photo):
    both = encoded(
        cv2.hconcat([pixels(photo("mug", CLEAR_SEEDS["mug"])), pixels(photo("airplane", 1))])
    )
    assert names(meshes.search(both, crop=(0, 0, 0.5, 1)))[0] == "mug"
    assert names(meshes.search(both, crop=(0.5, 0, 1, 1)))[0] == "airplane"


@pytest.mark.parametrize("place", range(3))
def test_a_stray_photo_among_three_leaves_the_model_first(meshes, photo, place):
    pictures = [photo("teapot", 4), photo("teapot", 11)]
    pictures.insert(place, photo("airplane", 1))
    assert names(meshes.search(*pictures))[0] == "teapot"


def test_scores_fall_and_sum_to_one_over_the_collection(meshes, photo):
    scores = [hit.score for hit in meshes.search(photo("table"), k=100).results]
    assert len(scores) == len(MODELS)
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1)


def test_filters_come_before_the_shortlists(meshes, photo, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_DIFFUSED", 3)
    monkeypatch.setattr(scoring, "MAX_RERANKED", 2)
    monkeypatch.setattr(fusion, "MAX_SILHOUETTE_CANDIDATES", 2)
    picture = photo("airplane", 1)
    assert names(meshes.search(picture, k=3))[0] == "airplane"
    seats = meshes.search(picture, under="seats", k=5)
    assert sorted(names(seats)) == ["bench", "chair", "office_chair", "sofa", "stool"]
    small = meshes.search(picture, size="..100", k=100).results
    assert {hit.id for hit in small} == {each.id for each in meshes.models(size="..100").models}


@pytest.mark.parametrize("draw", [lambda mask: mask, strokes], ids=["filled", "contour"])
def test_a_bare_outline_is_compared_with_more_models_than_a_photo(meshes, monkeypatch, draw):
    monkeypatch.setattr(fusion, "MAX_SILHOUETTE_CANDIDATES", 2)
    monkeypatch.setattr(fusion, "_COMPARED_WITH_PICTURES", 1)
    for name in ("dog", "car", "hammer"):
        from_below = photographed(name, look_from([0.5, -1, 0.3], [0, 0, 1]))
        assert names(meshes.search(dark_on_white(draw(from_below))))[0] == name


def test_releasing_mapped_rows_changes_no_answer(meshes, monkeypatch):
    kept = meshes.search(like="mug.stl")
    monkeypatch.setattr(searcher, "_MAX_KEPT_MAPPED", 0)
    assert meshes.search(like="mug.stl") == meshes.search(like="mug.stl") == kept


@pytest.mark.parametrize("count", [1, 2, 20])
def test_a_tiny_collection_ranks_sensibly(scratch, photo, tmp_path, count):
    chosen = ["mug", "teacup", *sorted(MODELS.keys() - {"mug", "teacup"})][:count]
    write_models(tmp_path / "few", chosen)
    few = scratch.meshes("few")
    few.index(tmp_path / "few", jobs=1)
    for name in chosen[:3]:
        picture = photo(name, CLEAR_SEEDS.get(name, 0))
        for result in (few.search(picture), few.search(mesh=tmp_path / "few" / f"{name}.stl")):
            assert names(result)[0] == name
            assert all(0 <= hit.score <= 1 for hit in result.results)
    assert len(few.search(like="mug.stl", k=100).results) == count - 1


def test_a_mesh_just_added_is_found_at_once(scratch, photo, tmp_path):
    write_models(tmp_path / "shelf", sorted(MODELS.keys() - {"gear"}))
    shelf, picture = scratch.meshes("shelf"), photo("gear", 3)
    shelf.index(tmp_path / "shelf", jobs=1)
    assert "gear" not in names(shelf.search(picture))
    write_models(tmp_path / "shelf", ["gear"])
    shelf.index(jobs=1)
    assert names(shelf.search(picture))[0] == "gear"


def test_a_blank_picture_is_refused_but_a_scene_without_an_outline_is_not(meshes):
    with pytest.raises(InputError, match="picture 1: shows no object"):
        meshes.search(encoded(np.full((200, 200), 128)))
    assert meshes.search(encoded(np.tile(np.linspace(0, 255, 200), (200, 1)))).results
