"""Words find names, folders, tags and notes."""

import json
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from typer.testing import CliRunner

from pipeline.parts import index, part, write
from veduta.cli import app
from veduta_workers.meshes.kits import kit_of
from veduta_workers.text.words import SourceRoots, one_edit_from, path_words

FIRSTS = {
    "desk/phone_stand.obj": "phone stand; PhoneStand; phonestand; phone stnad; phonestnad; "
    "phone_stand.obj; the phone stands; stand phone",
    "desk/CableHolder.obj": "cable_holder; cabel; CABLE; hold",
    "robot/STL files/Servo_Sg90_Support.obj": "SG90; sg-90 servo",
    "robot/bearing-609.obj": "609; bearing 0609",
    "drawers/drawer_2x1.obj": "drawer 2x1",
    "drawers/drawer_1x2.obj": "drawer 1 x 2",
    "boxes/lid.obj": "box lid; boxes/lid",
    "Crème brûlée mould.obj": "creme brulee; Cre\u0300me",
    "lampshade.obj": "lamp shade; lámpshade",
    "Шестерня.obj": "шестерня",
    "spares/doorstop.obj": "doorstop; spares",
}


def test_a_name_comes_first_however_it_is_typed(meshes, names):
    expected = {text: [path] for path, texts in FIRSTS.items() for text in texts.split("; ")}
    assert {text: names(meshes.search(text=text, k=1).results) for text in expected} == expected


def test_what_no_model_is_called_finds_nothing(meshes):
    for text in ("dragon", "models", "607", "obj", "?!"):
        assert meshes.search(text=text).results == []
        assert meshes.models(text=text).total == 0


def test_a_source_s_own_name_counts_once_it_tells_sources_apart(meshes, tmp_path):
    index(meshes, write(tmp_path / "chess" / "a.obj", part(0)).parent)
    assert [hit.path for hit in meshes.search(text="chess").results] == [f"{tmp_path}/chess/a.obj"]


def test_a_copy_is_shown_under_the_path_in_the_folder_asked_for(meshes, names):
    assert names(meshes.models(under="spares").models) == ["spares/doorstop.obj"]
    (hit,) = meshes.search(like="lampshade.obj", under="spares").results
    assert names([hit]) == ["spares/doorstop.obj"] and len(hit.paths) == 2


def test_a_picture_picks_among_the_models_that_words_name(meshes, names):
    for name in ("drawers/drawer_1x2.obj", "drawers/drawer_2x1.obj"):
        hits = meshes.search(meshes.picture(name), text="drawer", k=1).results
        assert names(hits) == [name]


def test_an_edit_is_found_at_once_by_a_reader_that_is_already_open(meshes, veduta, names):
    assert meshes.search(text="grandma").results == []
    veduta.meshes().tag("lampshade.obj", add="Living Room", note="For Grandma", add_ids="AB-1207")
    for text in ("grandma", "living", "ab1207"):
        assert names(meshes.search(text=text).results) == ["lampshade.obj"]
    assert names(meshes.search(like="boxes/lid.obj", tag="living room").results) == [
        "lampshade.obj"
    ]
    meshes.tag("lampshade.obj", remove="living room", note="")
    assert meshes.search(text="grandma living").results == []
    assert meshes.models(tag="living room").total == 0


def test_listing_needs_every_word_and_every_tag(meshes, names):
    assert names(meshes.models(text="stand phone").models) == [
        "desk/phone_stand.obj",
        "desk/phone_stand_clip.obj",
    ]
    assert names(meshes.models(text="robot 608").models) == ["robot/bearing-608.obj"]
    meshes.tag("boxes/lid.obj", "drawers/lid.obj", add="flat")
    meshes.tag("boxes/lid.obj", "lampshade.obj", add="red")
    assert names(meshes.models(tag=["FLAT", "red"]).models) == ["boxes/lid.obj"]


def test_the_command_lists_and_filters(meshes, veduta, library):
    meshes.tag("boxes/lid.obj", add="red")
    arguments = ["models", "lid", "--tag", "red", "--json", "--store", veduta.store.location]
    (found,) = json.loads(CliRunner().invoke(app, arguments).stdout)["results"]
    assert (found["id"], found["path"]) == (
        meshes.model("boxes/lid.obj").id,
        f"{library}/boxes/lid.obj",
    )


def test_grouping_by_kit_keeps_each_kit_s_best_hit(meshes, library):
    every = meshes.search(like="lampshade.obj", k=99).results
    firsts = list({hit.kit: hit.id for hit in reversed(every)}.values())
    grouped = meshes.search(like="lampshade.obj", k=99, by_kit=True).results
    assert [hit.id for hit in grouped] == [hit.id for hit in every if hit.id in firsts]
    (robot,) = (hit for hit in grouped if hit.kit == f"{library}/robot")
    assert len(robot.others_in_kit) == 3
    assert len(meshes.search(like="lampshade.obj", k=2, by_kit=True).results) == 2


@pytest.mark.parametrize(
    ("path", "kit", "folders", "name"),
    [
        ("kits/gears.zip!/files/spur.stl", "kits/gears.zip", "kits gears files", "spur"),
        ("plates.3mf#Left bracket", "plates.3mf", "plates", "left bracket"),
        ("C# cube/Pre-supported STLs/a.STL", "C# cube", "c cube pre supported stls", "a"),
        ("12345/v1.2 LEDStar.obj", "12345", "12345", "v 1 2 led star"),
    ],
)
def test_a_path_has_a_kit_and_words(path, kit, folders, name):
    assert kit_of(f"/models/{path}", SourceRoots(["/models"])) == f"/models/{kit}"
    assert path_words(path) == (folders.split(), name.split())


@given(st.text("abc", min_size=1, max_size=4), st.text("abc", max_size=5))
def test_one_edit_agrees_with_the_edit_distance(word, other):
    assert (other in one_edit_from(word)) == (OSA.distance(word, other) == 1)
    assert {OSA.distance(word, spelling) for spelling in one_edit_from(word)} == {1}
    assert set("".join(one_edit_from(word))) == set(string.ascii_lowercase)
