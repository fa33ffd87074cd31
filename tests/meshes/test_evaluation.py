"""`veduta eval`: its measures against worked values, and its files as people write them."""

import json
from math import log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from veduta.demo.models import write_models
from veduta.meshes.evaluation.measures import measure, precisions
from veduta_schemas.errors import InputError, UsageError

CLASSES = "file,class\nmug.stl,cup\nteacup.stl,cup\nchair.stl,seat\nseats/office_chair.stl,seat\n"


def test_the_measures_of_a_worked_ranking():
    found = np.array([0, 1, 1, 0, 0, 1, 0], bool)
    assert measure(found) == pytest.approx(
        {
            "precision_at_1": 0,
            "found_in_5": 1,
            "mean_average_precision": (1 / 2 + 2 / 3 + 3 / 6) / 3,
            "first_tier": 2 / 3,
            "dcg": (1 + 1 / log2(3) + 1 / log2(6)) / (1 + 1 + 1 / log2(3)),
        }
    )
    assert precisions(found) == pytest.approx([1 / 2] * 6 + [2 / 3] * 7 + [3 / 6] * 7)


@given(st.lists(st.booleans(), min_size=1).filter(any))
def test_no_ranking_beats_the_ideal_one_which_scores_one(found):
    assert set(measure(np.sort(found)[::-1]).values()) == {1}
    assert all(0 <= value <= 1 for value in measure(np.array(found)).values())


def test_the_command_scores_each_kind_and_draws_one_to_five_pictures(
    meshes, folder, photo, cli, tmp_path
):
    for number, seed in enumerate((121, 1, 2, 3, 4)):  # Seed 0 hides the handle.
        (tmp_path / f"{number}.jpg").write_bytes(photo("mug", seed))
    (tmp_path / "bad.jpg").write_bytes(b"junk")
    rows = [f"{seed}.jpg,,photo,$cups$,cup" for seed in range(5)]
    rows += [",office chair,words,,seat", ",a mug,words,,seat", "bad.jpg,,bad,,cup", ",a cat,,,cat"]
    (tmp_path / "queries.csv").write_text("\n".join(["file,text,kind,class,relevant", *rows]))
    (tmp_path / "classes.csv").write_text(CLASSES, "utf-16")
    options = "--classes", tmp_path / "classes.csv", "--plot", tmp_path / "curves.png", "--json"
    done = cli("eval", tmp_path / "queries.csv", *options, store=folder / "store", status=3)
    result = json.loads(done.stdout)
    firsts = {row["group"]: (row["queries"], row["precision_at_1"]) for row in result["groups"]}
    assert firsts == {"photo": (5, 1), "words": (2, 0.5), "bad": (1, 0)}
    assert [curve["pictures"] for curve in result["curves"]] == [1, 2, 3, 4, 5]
    assert (len(result["failed"]), result["skipped"]) == (1, ["a cat"])
    assert "bad.jpg" in done.stderr
    assert Image.open(tmp_path / "curves.png").format == "PNG"


@pytest.mark.parametrize("method", ["appearance", "silhouette"])
def test_a_query_may_name_its_very_model(meshes, folder, tmp_path, method):
    mesh = folder / "models" / "other" / "gear.stl"
    (tmp_path / "pairs.csv").write_text(f"file,mesh\n{mesh},gear.stl\n")
    (group,) = meshes.evaluate(tmp_path / "pairs.csv", method=method).groups
    assert (group.queries, group.mean_average_precision) == (1, 1)


def test_a_cla_file_and_a_csv_of_the_same_classes_score_alike(scratch, tmp_path):
    things = ["mug", "teacup", "chair", "office_chair", "gear", "stool"]
    for number, path in enumerate(write_models(tmp_path / "psb", things)):
        path.rename(path.with_stem(f"m{number}"))
    psb = scratch.meshes("psb")
    psb.index(tmp_path / "psb", jobs=1)
    text = "PSB 1\n4 6\n\nthing 0 0\ncup thing 3\n0\n1\n77\n\nseat thing 2\n2\n3\ngear 0 1\n4\n"
    (tmp_path / "all.cla").write_text(text)
    labels = enumerate(["cup", "cup", "seat", "seat", "gear"])
    (tmp_path / "all.csv").write_text(
        "file,class\n" + "".join(f"m{i}.stl,{c}\n" for i, c in labels)
    )
    by_cla, by_csv = psb.evaluate(tmp_path / "all.cla"), psb.evaluate(tmp_path / "all.csv")
    assert by_cla == by_csv
    assert (by_cla.groups[0].queries, by_cla.groups[0].first_tier, len(by_cla.skipped)) == (4, 1, 1)


@pytest.mark.parametrize(
    ("name", "text", "error", "cause"),
    [
        ("a.csv", "file,class\n", InputError, "no rows"),
        ("a.csv", "x,y\n1,2\n", InputError, "no header row with the columns"),
        ("a.csv", "file,class\nnone.stl,cup\n", InputError, "no model of the collection"),
        ("a.csv", "text,relevant\n,cup\n", InputError, "neither"),
        ("a.csv", "text,relevant\nmug,cup\n", UsageError, "--classes"),
        ("a.cla", "PSB 1\n1 3\ncup 0 3\n1\n", InputError, "cut short"),
        ("a.cla", "hello", InputError, "begin with PSB"),
    ],
)
def test_bad_labels_are_refused_with_their_cause(meshes, tmp_path, name, text, error, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(error, match=cause) as raised:
        meshes.evaluate(tmp_path / name)
    assert name in str(raised.value)
