"""What the Python API takes, how it refuses the rest, and what a run reports."""

import contextlib
import inspect
import io
import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from ownership.library import photo
from pipeline.archives import pack
from pipeline.parts import index, part, write, write_parts
from veduta import Constraints, Prior, Settings, Veduta, VedutaError
from veduta.inputs import picture_bytes
from veduta_schemas.limits import Limits
from veduta_workers.io.images import read_picture

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_parts(tmp_path_factory.mktemp("parts"), range(4))


@pytest.fixture(scope="module")
def meshes(inline, folder, tmp_path_factory):
    meshes = Veduta(tmp_path_factory.mktemp("store")).meshes()
    index(meshes, folder.glob("*.obj"))
    return meshes


def ranking(result):
    return [(hit.id, round(hit.score, 3)) for hit in result.results]


def test_a_picture_in_any_form_gives_the_ranking_of_its_file(meshes, tmp_path):
    view = Image.open(io.BytesIO(meshes.thumbnail("part-2.obj")))
    image = Image.alpha_composite(Image.new("RGBA", view.size, "white"), view).convert("RGB")
    image.save(path := tmp_path / "view.png")
    image.save(written := io.BytesIO(), "PNG")
    pixels, data = np.asarray(image), path.read_bytes()
    member = f"{pack(tmp_path / 'views.zip', {'view.png': data})}!/view.png"
    expected = ranking(meshes.search(path))
    arrays = [pixels, pixels / 255, pixels.astype(np.uint16) * 257, pixels.astype(int)]
    with path.open("rb") as file:
        for form in [image, image.convert("CMYK"), file, written, bytearray(data), member, *arrays]:
            assert ranking(meshes.search(form)) == expected
    assert ranking(meshes.search([image, pixels])) == ranking(meshes.search(path, path))


def test_a_pillow_image_keeps_its_orientation_and_tags():
    exif = Image.Exif()
    exif[0x0112] = 6
    exif.get_ifd(0x8769)[0xA405] = 28
    Image.open(io.BytesIO(photo(0))).save(file := io.BytesIO(), "JPEG", exif=exif)
    converted = picture_bytes(Image.open(file), Limits(), "picture")
    ours, theirs = (
        read_picture(data, Limits(), max_side=400) for data in (converted, file.getvalue())
    )
    assert ours.rgb.shape == (400, 300, 3) and np.array_equal(ours.rgb, theirs.rgb)
    assert Image.open(io.BytesIO(converted)).getexif().get_ifd(0x8769) == {0xA405: 28}


def test_a_mesh_in_any_form_finds_its_model(meshes, folder):
    path = folder / "part-2.obj"
    mesh = trimesh.load_mesh(path)
    far = mesh.copy().apply_translation([1e9, 0, 0])
    files = [mesh.export(file_type=kind) for kind in ("stl", "ply", "glb", "3mf")]
    with path.open("rb") as file:
        for form in [mesh, far, trimesh.Scene(mesh), file, io.BytesIO(path.read_bytes()), *files]:
            assert meshes.search(mesh=form).results[0].path == str(path)
    assert far.bounds[0, 0] > 1e8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.search(42), "images: takes a path or bytes"),
        (lambda m: m.search(np.zeros((3, 64, 64))), r"channels last, not \(3, 64, 64\)"),
        (lambda m: m.search(np.full((8, 8), 200.0)), "floats from 0 to 1"),
        (lambda m: m.search(io.StringIO("x")), "mode 'rb'"),
        (lambda m: m.search(mesh=trimesh.Trimesh()), "empty"),
        (lambda m: m.search(txt="gear"), "txt: no such keyword"),
        (lambda m: m.index(dry_run="no"), "dry_run: takes True or False"),
        (lambda m: m.index(""), "empty"),
        (lambda m: m.index(jobs=0), "jobs"),
        (lambda m: m.model(), "missing a required argument"),
        (lambda m: Prior(alpha=-1), "alpha"),
        (lambda m: Constraints(kmax=3), "no field kmax"),
        (lambda m: Settings(max_faces="many"), "max_faces"),
        (lambda m: Veduta(3), "store: takes a path"),
    ],
)
def test_a_wrong_argument_is_named(meshes, call, message):
    with pytest.raises(VedutaError, match=message):
        call(meshes)


READ_ONLY = {
    "search": {"like": "part-0.obj"},
    "models": {},
    "duplicates": {},
    "index": {"dry_run": True},
    **{name: {"model": "part-0.obj"} for name in ("model", "views", "picture", "source")},
}


@pytest.mark.parametrize("name", READ_ONLY)
def test_no_value_raises_another_kind_of_error(meshes, name):
    method, keywords = getattr(meshes, name), []
    for parameter in inspect.signature(method).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords += parameter.annotation.__args__[0].__annotations__
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            keywords.append(parameter.name)
    escaped = []
    for keyword in set(keywords) - {"dry_run"}:
        for value in (None, -1, 2.5, float("nan"), "x", "\0", b"x", [None], {"a": 1}, object()):
            try:
                with contextlib.suppress(VedutaError):
                    method(**READ_ONLY[name] | {keyword: value})
            except Exception as error:
                escaped.append((keyword, value, repr(error)))
    assert escaped == []


def test_a_report_names_what_changed_and_which_failures_are_new(tmp_path):
    meshes, folder = Veduta(tmp_path / "store").meshes(), write_parts(tmp_path / "parts", range(3))
    old = write(folder / "old.obj", "junk")
    assert index(meshes, folder).new_failures == [str(old)]
    (removed := folder / "part-0.obj").unlink()
    changed, added = write(folder / "part-1.obj", part(7) + "\n"), write(folder / "a.obj", part(8))
    new = write(folder / "new.obj", "more junk")
    report = index(meshes)
    lists = report.added_files, report.changed_files, report.removed_files, report.new_failures
    assert lists == ([str(added)], [str(changed)], [str(removed)], [str(new)])
    assert len(report.failed) == 2 and index(meshes).new_failures == []


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [(["show", "absent.stl"], 1, "not_found"), (["search", "--colour"], 2, "usage")],
)
def test_with_json_an_error_is_json(meshes, cli, arguments, status, code):
    done = cli(*arguments, "--json", store=meshes.workspace.settings.store, status=status)
    error = json.loads(done.stdout)["error"]
    assert error["code"] == code and arguments[-1] in error["message"]
