"""Awkward meshes, pictures and batch files, through the command."""

import io
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from benchmarks.mesh_files import WRITERS, model_3mf, package_3mf
from inputs.solids import FACES, OUTLINE, VERTICES
from pipeline.parts import index, write, write_parts
from veduta import Veduta
from veduta.figures import save_figure
from veduta.meshes.batch import read_batch
from veduta.meshes.evaluation.labels import Member, read_queries
from veduta_schemas.errors import UsageError
from veduta_workers.meshes.index.mesh_index import MeshIndex


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    folder = write_parts(tmp_path_factory.mktemp("awkward") / "parts", range(5))
    (folder / "shelf é").mkdir()
    (folder / "shelf é" / "BRACKET.STL").write_bytes(WRITERS["binary.stl"](VERTICES * 10, FACES))
    collection = Veduta(folder.parent / "store", "").meshes()
    index(collection, folder)
    return collection


def drawing(mode, background, **style):
    picture = Image.new(mode, (420, 320), background)
    corners = [tuple(corner) for corner in OUTLINE * (100, -100) + (60, 260)]
    ImageDraw.Draw(picture).polygon(corners, **style)
    return picture


def saved(picture, kind, orientation=None):
    exif, data = Image.Exif(), io.BytesIO()
    if orientation is not None:
        exif[0x0112] = orientation
    picture.save(data, kind, exif=exif)
    return data.getvalue()


PICTURES = {
    "plain.png": saved(drawing("RGB", "white", fill="grey"), "PNG"),
    "alpha alone.png": saved(drawing("RGBA", (0, 0, 0, 0), fill=(0, 0, 0, 255)), "PNG"),
    "light on dark.png": saved(drawing("L", 0, outline=255, width=3), "PNG"),
    "faint.png": saved(drawing("L", 250, outline=225, width=2), "PNG"),
    "a jpeg.heic": saved(drawing("RGB", "white", fill="red"), "JPEG"),
    "orientation 0.jpg": saved(drawing("RGB", "white", fill="blue"), "JPEG", 0),
    "cmyk.jpg": saved(drawing("CMYK", (0, 0, 0, 0), fill=(0, 200, 200, 0)), "JPEG"),
}


def test_a_batch_answers_each_line_in_order_and_a_bad_line_fails_alone(meshes, cli, tmp_path):
    for name, data in PICTURES.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "blank.png").write_bytes(saved(Image.new("L", (99, 99), 255), "PNG"))
    bad = {
        '{"images": ["blank.png"]}': "shows no object",
        '{"images": ["absent.png"]}': "No such file",
        '{"image": "plain.png"}': "image: Extra inputs",
        '{"images": ["plain.png"': "Invalid JSON",
        "{}": "give a picture",
    }
    lines = [*bad, "", *(json.dumps({"images": [name]}) for name in PICTURES)]
    batch, store = write(tmp_path / "b.jsonl", "\n".join(lines)), meshes.workspace.settings.store
    done = cli("search", "--batch", batch, "-k", 2, store=store, status=3)
    answers = list(map(json.loads, done.stdout.splitlines()))
    for cause, answer in zip(bad.values(), answers, strict=False):
        assert cause in answer["error"]["message"]
    found = [answer["results"] for answer in answers[len(bad) :]]
    assert [(len(hits), hits[0]["path"][-11:]) for hits in found] == [(2, "BRACKET.STL")] * 7
    assert found[0][0]["dimensions"] == [30, 20, 5]
    assert "line 2: absent.png" in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_batch_is_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    text = '{"text": "étagère\u2028"}\n\n {"mesh": null, "images": [], "text": "b", "k": 3} \n'
    (tmp_path / "b").write_text(text, encoding, newline=line_end)
    assert list(read_batch(tmp_path / "b", {"k": 1})) == [
        (1, ([], {"k": 1, "text": "étagère\u2028"})),
        (3, ([], {"k": 3, "text": "b"})),
    ]


def test_filters_take_folders_and_sizes_as_people_write_them(meshes, tmp_path):
    def names(**filters):
        return [model.path[-11:] for model in meshes.models(**filters).models]

    source = meshes.snapshot().manifest.sources[0].location
    for under in ("shelf é", "shelf é/", f"{source}/shelf é"):
        assert names(under=under) == ["BRACKET.STL"]
    for size in ("30", "28", "5x30x20", "30 x 20 mm", "20..", "30..30"):
        assert names(size=size) == ["BRACKET.STL"]
    assert len(names(size="..20")) == 5 and names(size="30x20x8") == []


def test_print_jobs_are_counted_and_are_no_failures(cli, tmp_path):
    folder = write_parts(tmp_path / "parts", range(1))
    (folder / "job.3mf").write_bytes(package_3mf(model_3mf(b"", b""), {"Metadata/a.gcode": "G28"}))
    (folder / "resin.ctb").write_bytes(b"x")
    for added in (1, 0):
        arguments = "index", folder, "--method", "silhouette", "--jobs", 1, "--json"
        report = json.loads(cli(*arguments, store=tmp_path / "store").stdout)
        assert (report["added"], report["computed"], report["failed"]) == (added, 2 * added, [])
        assert report["unread"] == {
            ".ctb": [str(folder / "resin.ctb")],
            ".gcode.3mf": [str(folder / "job.3mf")],
        }


def test_show_and_plot_draw_pictures(meshes, cli, tmp_path):
    (tmp_path / "$q$.png").write_bytes(PICTURES["plain.png"])
    options = {"store": meshes.workspace.settings.store, "cwd": tmp_path}
    assert "30 x 20 x 5 mm" in cli("show", "BRACKET.STL", **options).stdout
    listed = cli("search", "$q$.png", "--plot", "hits.png", **options).stdout
    assert listed.splitlines()[1].endswith("shelf é/BRACKET.STL")
    for name in ("BRACKET-views.png", "hits.png"):
        assert (np.array(Image.open(tmp_path / name).convert("L")) < 170).mean() > 0.03


@pytest.mark.parametrize("between", [",", ";", "\t"])
def test_labels_are_the_same_however_a_spreadsheet_saved_them(meshes, tmp_path, between):
    rows = [
        "File|Relevant ",
        "q\\a.png|shelf é\\BRACKET.STL",
        "|",
        " ",
        "b.png|odd parts",
        "c.png|x y",
    ]
    text = "\n".join(["", *rows, "|"]).replace("|", between)
    (tmp_path / "q.csv").write_text(text, "utf-8-sig", newline="\r\n")
    found = meshes.snapshot().opened(MeshIndex)
    classes = [
        Member(model, name, "all") for model, name in enumerate(["odd parts", "parts", "x", "y"])
    ]
    questions = read_queries(found, tmp_path / "q.csv", classes)
    assert [one.relevant for one in questions] == [{found.find("BRACKET.STL")}, {0}, {2, 3}]
    assert questions[0].file == tmp_path / "q" / "a.png"


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".svg", ".pdf"])
def test_a_plot_replaces_a_plot_and_never_a_photo(tmp_path, suffix):
    for _ in range(2):
        save_figure(Figure(), tmp_path / f"plot{suffix}")
    (tmp_path / f"photo{suffix}").write_bytes(PICTURES["cmyk.jpg"])
    with pytest.raises(UsageError, match="--force"):
        save_figure(Figure(), tmp_path / f"photo{suffix}")
    assert (tmp_path / f"photo{suffix}").read_bytes() == PICTURES["cmyk.jpg"]
