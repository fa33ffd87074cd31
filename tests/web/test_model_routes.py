"""Downloads, materials, overlays, suggestions and the review of duplicates, over HTTP."""

import io
import tracemalloc
import zipfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
import safetensors.numpy
import trimesh
from fastapi import UploadFile
from fastapi.testclient import TestClient
from PIL import Image

from pipeline.parts import index, part, wait_until, write
from veduta import Veduta
from veduta.meshes.downloads import prepare_download
from veduta.web.app import create_app
from veduta.web.forms import SearchUpload
from veduta_schemas.web import WebSettings
from veduta_workers.geometry.mesh import Material, Mesh, Part
from veduta_workers.rendering import viewer_mesh
from web.model_library import write_library

EDIT_TOKEN, READ_TOKEN = "0123456789abcdef", "fedcba9876543210"
READER = {"Authorization": f"Bearer {READ_TOKEN}"}


def library_of(folder, **recipe):
    veduta = Veduta(folder / "store", "")
    index(veduta.meshes(), write_library(folder / "models"), **recipe)
    app = create_app(veduta, WebSettings(token=READ_TOKEN, edit_token=EDIT_TOKEN))
    url, headers = "http://127.0.0.1/api/v1/meshes/meshes", f"Bearer {EDIT_TOKEN}"
    return SimpleNamespace(
        api=TestClient(app, url, headers={"Authorization": headers}),
        meshes=veduta.meshes(),
        folder=folder / "models",
        url=lambda name: f"/models/{veduta.meshes().model(name).id}",
    )


@pytest.fixture
def library(inline, tmp_path):
    return library_of(tmp_path)


@pytest.fixture
def coloured(inline, tmp_path):
    return library_of(tmp_path, materials=True)


def name_of(reply):
    return unquote(reply.headers["content-disposition"].partition("''")[2])


def test_each_copy_comes_under_its_own_name_even_if_another_supplies_it(library):
    url, copy = f"{library.url('hinge.obj')}/file", library.folder / "spares" / "hinge (1).obj"
    assert name_of(library.api.get(url)) == "hinge.obj"
    copy.write_text("something else")
    reply = library.api.get(url, params={"path": str(copy), "sides": True})
    assert (name_of(reply), reply.text) == ("hinge (1).obj", part(0))
    other = library.api.get(url, params={"path": str(library.folder / "door" / "handle.obj")})
    assert other.status_code == 404


@pytest.mark.parametrize("which", ["library", "coloured"])
def test_a_zip_holds_the_side_files_in_their_places_and_no_private_file(request, which):
    library = request.getfixturevalue(which)
    expected = {
        "crate.obj": {"crate/crate.obj", "crate/crate.mtl", "maps/red.png", "maps/bump.png"},
        "cone.gltf": {"cone.gltf", "gltf_buffer.bin"},
    }
    for name, members in expected.items():
        reply = library.api.get(f"{library.url(name)}/file", params={"sides": True})
        archive = zipfile.ZipFile(io.BytesIO(reply.content))
        assert (name_of(reply), set(archive.namelist())) == (f"{Path(name).stem}.zip", members)
        for member in members:
            assert archive.read(member) == next(library.folder.rglob(member)).read_bytes()
        assert name_of(library.api.get(f"{library.url(name)}/file")) == name


def test_a_changed_file_and_a_missing_one_are_told_apart(library):
    def reason(name):
        return library.api.get(f"{library.url(name)}/file").json()["error"]["message"]

    buffer = next(library.folder.rglob("*.bin"))
    buffer.write_bytes(buffer.read_bytes()[::-1])
    (library.folder / "door" / "handle.obj").unlink()
    assert "or a file that it names has changed" in reason("cone.gltf")
    assert "is gone" in reason("handle.obj")


def test_a_download_does_not_hold_its_file_in_memory(library):
    large = write(library.folder / "large.obj", part(9) + f"# {'x' * 997}\n" * 20_000)
    index(library.meshes)
    opened, model = library.meshes._find(large)
    tracemalloc.start()
    download = prepare_download(opened, model, None, False, library.meshes.workspace.settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with download.content:
        assert download.content.read() == large.read_bytes()
    assert peak < download.size / 4


def test_materials_hold_the_texture_on_the_previews_surface(coloured):
    sent = safetensors.numpy.load(
        coloured.api.get(f"{coloured.url('crate.obj')}/materials").content
    )
    vertices, faces = coloured.meshes.preview("crate.obj")
    assert np.ptp(sent["vertices"], axis=0) == pytest.approx(np.ptp(vertices, axis=0), abs=1e-3)
    assert sent["starts"].tolist() == [0, len(faces)] and sent["uv"].shape == (len(faces), 3, 2)
    texel = Image.open(io.BytesIO(sent["texture.0"])).getpixel((1, 1))
    assert texel == pytest.approx((220, 30, 30), abs=4)
    assert coloured.api.get(f"{coloured.url('hinge.obj')}/materials").content == b""


def test_a_large_mesh_is_simplified_and_each_face_keeps_its_colour(monkeypatch):
    monkeypatch.setattr(viewer_mesh, "MAX_FACES", 1000)
    ball = trimesh.creation.icosphere(4)
    is_upper = ball.triangles_center[:, 2] > 0
    red = Part(ball.vertices, ball.faces[is_upper], Material((1, 0, 0)))
    blue = Part(ball.vertices, ball.faces[~is_upper], Material((0, 0, 1)))
    sent = viewer_mesh.pack_for_viewer(Mesh(ball.vertices, ball.faces, parts=(red, blue)))
    heights = sent["vertices"][sent["faces"]].mean(axis=1)[:, 2]
    assert 300 < len(heights) <= 1000
    clear = np.abs(heights) > 0.2
    assert np.array_equal(sent["colors"][clear, 0, 0] == 255, heights[clear] > 0)


def test_an_uploaded_obj_is_given_its_texture(tmp_path):
    folder = write_library(tmp_path) / "props"
    mesh, *sides = (
        UploadFile(io.BytesIO((folder / name).read_bytes()), filename=Path(name).name)
        for name in ("crate/crate.obj", "crate/crate.mtl", "maps/red.png")
    )
    query = SearchUpload(mesh=mesh, side_files=sides).query()
    assert {"crate.mtl", "../maps/red.png"} <= set(query.mesh.side_files)


def test_an_overlay_covers_the_projected_model(library):
    url, size = f"{library.url('crate.obj')}/overlay", {"width": 200, "height": 100}
    reply = library.api.get(url, params={"projection": "0.2,0,0,0.3,0,0.4,0,0.5,0,0,0,1"} | size)
    corners = library.meshes.preview("crate.obj")[0][:, :2] * 40 + (60, 50)
    box = Image.open(io.BytesIO(reply.content)).getchannel("A").getbbox()
    assert box == pytest.approx((*corners.min(axis=0), *corners.max(axis=0)), abs=3)
    for unusable in ("0,0,0,0,0,0,0,0,0,0,0,1", "1,0,0,0,0,1,0,0,0,0,1,0"):
        assert library.api.get(url, params={"projection": unusable} | size).status_code == 400


def test_a_kit_is_tagged_at_once_and_its_folder_and_tag_are_suggested(library):
    api, edit = library.api, {"params": {"under": "door"}, "json": {"add": "Brass"}}
    assert api.patch("/models", **edit, headers=READER).status_code == 403
    assert api.patch("/models", json={"note": "for all"}).status_code == 400
    assert "tags is not a filter" in api.patch("/models?tags=old", json={"add": "All"}).text
    assert api.patch("/models", **edit).json() == {"tagged": 2}
    assert api.get("/tags?text=bra").json()["items"] == [{"name": "Brass", "models": 2}]
    assert api.get("/folders?text=CRA").json()["items"] == [{"name": "props/crate", "models": 1}]


def test_duplicates_are_reviewed_by_a_rule_accepted_and_never_deleted(library):
    def review(**parameters):
        def page():
            found = library.api.get("/duplicates", params=parameters).json()
            return not found["progress"] and found

        return wait_until(page)

    before = sorted(library.folder.rglob("*"))
    python = library.meshes.duplicates(prefer="spares").model_dump(mode="json")
    assert review(prefer="spares")["groups"] == python["groups"]
    assert python["groups"][0]["same"][0]["path"].endswith("hinge (1).obj")
    url = f"{library.url('hinge.obj')}/duplicates/accepted"
    assert library.api.put(url, headers=READER).status_code == 403
    assert library.api.put(url).json()["accepted"]
    assert (review()["total"], review()["accepted"], review(accepted=True)["total"]) == (0, 1, 1)
    library.api.delete(url)
    assert review()["total"] == 1
    assert sorted(library.folder.rglob("*")) == before


def test_an_import_adds_no_source_or_schedule_outside_the_roots(library, tmp_path):
    inside = write(tmp_path / "root" / "more" / "a.obj", part(5)).parent
    index(library.meshes, inside)
    library.meshes.tag("handle.obj", add="brass")
    for name, source in (("inner", inside), ("outer", library.folder)):
        library.meshes.workspace.schedules.add(name, source, every=timedelta(days=1))
    export = library.api.get("http://127.0.0.1/api/v1/annotations").content

    other = Veduta(tmp_path / "other", "")
    settings = WebSettings(token=READ_TOKEN, edit_token=EDIT_TOKEN, roots=str(inside.parent))
    api = TestClient(create_app(other, settings), "http://127.0.0.1/api/v1")
    api.headers["Authorization"] = f"Bearer {EDIT_TOKEN}"
    assert api.post("/annotations", files={"file": export}, headers=READER).status_code == 403
    for junk in (b"\xff\xfa junk", b"[]"):
        assert api.post("/annotations", files={"file": junk}).status_code == 422
    assert len(api.post("/annotations", files={"file": export}).json()["conflicts"]) == 2
    assert [schedule.name for schedule in other.schedules.list()] == ["inner"]
    index(other.meshes())
    assert [model.path for model in other.meshes().models().models] == [str(inside / "a.obj")]
    index(other.meshes(), library.folder)
    assert other.meshes().model("handle.obj").tags == ["brass"]
