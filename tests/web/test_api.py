"""The HTTP API of a real server, against the Python API and the scene's truth."""

import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from veduta.demo.models import MODELS
from veduta_workers.photos.geodesy import metres_between

SEARCH = "/meshes/meshes/search"


def ok(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


def names(reply):
    return [Path(hit["path"]).name for hit in ok(reply)["results"]]


def model_url(world, name):
    return f"/meshes/meshes/models/{world.veduta.meshes().model(name).id}"


def test_a_search_answers_as_python_does(api, world):
    found = ok(api.post(SEARCH, files={"images": world.teapot}, data={"k": 3}))
    assert found == world.veduta.meshes().search(world.teapot, k=3).model_dump(mode="json")
    assert found["results"][0]["path"].endswith("teapot.stl")


def test_hits_that_are_not_the_very_model_stay_upright(api, world):
    hits = ok(api.post(SEARCH, files={"images": world.teapot}))["results"]
    assert hits[0]["viewpoint"]["direction"] == pytest.approx([-0.45, 0.35, 0.82], abs=0.1)
    standing = [hit for hit in hits if re.search("(mug|chair|table|car).stl", hit["path"])]
    assert len(standing) == 5
    assert all(hit["viewpoint"]["rotation"][1][1] < -0.85 for hit in standing)


def test_words_and_meshes_are_searched_with(api):
    assert names(api.post(SEARCH, data={"text": "an airplane"}))[0] == "airplane.stl"
    chair = MODELS["chair"]().export(file_type="glb")
    assert names(api.post(SEARCH, files={"mesh": ("Mine.GLB", chair)}))[0] == "chair.stl"


def test_a_gltf_brings_its_buffers(api):
    parts = trimesh.exchange.gltf.export_gltf(MODELS["mug"]())
    files = [("mesh" if n.endswith("gltf") else "side_files", (n, d)) for n, d in parts.items()]
    assert names(api.post(SEARCH, files=files))[0] == "mug.stl"


def test_each_picture_has_its_own_crop(api, world, car_beside_teapot):
    files = [("images", car_beside_teapot), ("images", world.car)]
    assert names(api.post(SEARCH, files=files, data={"crops": ["0,0,.5,1", "all"]}))[0] == "car.stl"
    assert names(api.post(SEARCH, files=files[:1], data={"crops": ".5,0,1,1"}))[0] == "teapot.stl"


def test_clients_at_once_each_get_their_own_answer(api, world):
    asked = [(world.teapot, "teapot.stl"), (world.car, "car.stl")] * 4
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda pair: api.post(SEARCH, files={"images": pair[0]}), asked)
    assert [names(reply)[0] for reply in replies] == [name for _, name in asked]


@given(st.integers(1, 12))
def test_pages_of_any_size_add_up_to_the_list(api, world, limit):
    pages = [
        ok(api.get("/meshes/meshes/models", params={"offset": offset, "limit": limit}))
        for offset in range(0, 10, limit)
    ]
    assert {page["total"] for page in pages} == {10}
    paths = [model["path"] for page in pages for model in page["models"]]
    assert paths == [model.path for model in world.veduta.meshes().models().models]


@given(st.text("abelt.s/(*T ", max_size=4))
def test_filtering_by_name_is_a_plain_search_for_words(api, world, named):
    found = ok(api.get("/meshes/meshes/models", params={"named": named}))["models"]
    paths = [model.path for model in world.veduta.meshes().models().models]
    words = named.lower().split()
    wanted = [p for p in paths if all(w in Path(p).name.lower().replace("é", "e") for w in words)]
    assert [model["path"] for model in found] == wanted


def test_a_model_has_views_a_surface_and_pictures_that_turn(api, world):
    url = model_url(world, "bottle.stl")
    found = ok(api.get(url))
    assert sum(view["represents"] for view in found["views"]) == 320
    data = api.get(f"{url}/surface").content
    count = int.from_bytes(data[:4], "little")
    extents = np.ptp(np.frombuffer(data, "<f4", 3 * count, 4).reshape(-1, 3), axis=0)
    assert extents / extents[1] == pytest.approx(
        np.divide(found["dimensions"], found["dimensions"][1]), abs=0.01
    )
    assert np.frombuffer(data, "<u4", offset=4 + 12 * count).max() == count - 1

    def tallness(rotation):
        png = api.get(f"{url}/picture", params={"rotation": rotation, "side": 64}).content
        left, top, right, bottom = Image.open(io.BytesIO(png)).getchannel("A").getbbox()
        return (bottom - top) / (right - left)

    assert tallness("1,0,0,0,-1,0,0,0,-1") > 2 > 0.5 > tallness("0,1,0,1,0,0,0,0,-1")


def test_duplicates_are_told_from_relatives(api, world):
    (group,) = ok(api.get(f"{model_url(world, 'table.stl')}/duplicates"))["groups"]
    assert [Path(one["path"]).name for one in group["same"]] == ["table.stl", "moved table.ply"]
    assert [one["scale"] for one in group["relatives"]] == pytest.approx([0.5], abs=0.01)


def test_a_download_is_the_indexed_file_under_its_own_name(api, world):
    name = f"{world.markup}.stl"
    reply = api.get(f"{model_url(world, name)}/file")
    assert reply.content == (world.root / "models" / name).read_bytes()
    sent = re.fullmatch(
        r"attachment; filename\*=UTF-8''([\w%.]+)", reply.headers["content-disposition"]
    )
    assert unquote(sent[1]) == name


def test_what_was_put_in_a_files_place_is_not_handed_out(api, world, tmp_path):
    url, path = model_url(world, "mug.stl"), world.root / "models" / "mug.stl"
    (tmp_path / "private").write_text("a private file")
    kept = path.rename(world.root / "mug.kept")
    try:
        assert not ok(api.get(url))["downloadable"]
        path.symlink_to(tmp_path / "private")
        assert api.get(f"{url}/file").json()["error"]["code"] == "not_found"
    finally:
        kept.replace(path)


def test_a_photo_is_located_where_it_was_taken(api, world):
    found = ok(api.post("/photos/photos/locate", files={"image": world.visitor_jpeg}))
    assert found["site"] == world.site.id
    plan = ok(api.get(f"/photos/photos/sites/{world.site.id}/plan"))
    other = next(photo for photo in plan["photos"] if photo["name"] == "square0-000.jpg")
    true_step = world.visitor.center - next(iter(world.truth.values())).center
    assert np.subtract(found["on_plan"]["center"], other["center"]) == pytest.approx(
        true_step, abs=2
    )
    assert found["on_plan"]["forward"] == pytest.approx(world.visitor.rotation[2], abs=0.1)


def test_a_plan_is_the_site_in_metres_east_and_north(api, world):
    site = world.site
    assert ok(api.get(f"/photos/photos/sites/{site.id}")) == site.model_dump(mode="json")
    plan = ok(api.get(f"/photos/photos/sites/{site.id}/plan"))
    for drawn, photo in zip(plan["photos"], site.photos, strict=True):
        east_north = metres_between(site.georeference.origin, photo.position)
        assert drawn["center"][:2] == pytest.approx(east_north, abs=0.02)
    assert [len(layer["representatives"]) for layer in plan["layers"]] == list(
        map(len, site.layers)
    )
    assert len(api.get(f"/photos/photos/sites/{site.id}/points").content) == 15 * site.points


def test_unplaced_photos_and_wrong_geotags_have_reasons(api):
    (unplaced,) = ok(api.get("/photos/photos/unplaced"))["items"]
    assert unplaced["path"].endswith("blank.jpg") and "blank" in unplaced["reason"]
    (wrong,) = ok(api.get("/photos/photos/wrong-geotags"))["items"]
    assert wrong["path"].endswith("003.jpg")
    assert int(re.search(r"(\d+) m from", wrong["reason"])[1]) == pytest.approx(400, abs=10)


@pytest.mark.parametrize(("side", "width"), [(160, 160), (480, 480), (1600, 640)])
def test_pictures_of_photos_carry_no_tags(api, world, side, width):
    photo = next(photo for photo in world.site.photos if photo.geotag)
    data = api.get(f"/photos/photos/pictures/{photo.id}", params={"side": side}).content
    assert Image.open(photo.path).getexif()
    assert Image.open(io.BytesIO(data)).width == width
    assert b"Exif" not in data and b"camera" not in data


def test_runs_failures_and_metrics_are_reported(api, server):
    runs = ok(api.get("/runs", params={"offset": 1, "limit": 1}))
    assert (runs["total"], [run["action"] for run in runs["items"]]) == (2, ["index"])
    (failure,) = ok(api.get("/collections/meshes/failures"))["items"]
    assert failure["path"].endswith("broken.stl") and "STL" in failure["reason"]
    assert ok(api.get("/status"))["failed"] == [failure]
    assert 'veduta_failed_files{collection="meshes"} 1' in api.get(f"{server.url}metrics").text


@pytest.mark.parametrize(
    ("path", "given", "status", "code", "said"),
    [
        (SEARCH, {"data": {"k": 1}}, 400, "usage", "give a picture"),
        (
            SEARCH,
            {"files": {"image": b"x"}, "data": {"text": "a"}},
            400,
            "usage",
            "image: Extra inputs",
        ),
        (SEARCH, {"data": {"text": "a", "k": 0}}, 400, "usage", "k: "),
        (SEARCH, {"data": {"text": "a", "size": "big"}}, 400, "usage", "size big"),
        (SEARCH, {"files": {"images": b"x"}, "data": {"crops": "1,0,0,1"}}, 400, "usage", "crop"),
        (SEARCH, {"files": {"images": ("a.png", b"junk")}}, 422, "bad_input", "a.png: "),
        (SEARCH, {"files": {"mesh": ("a.stl", b"")}}, 422, "bad_input", "a.stl: "),
        ("/meshes/none/search", {"data": {"text": "a"}}, 404, "not_found", "none"),
        ("/meshes/photos/search", {"data": {"text": "a"}}, 400, "usage", "holds photos"),
        ("/photos/photos/locate", {"files": {"image": ("b", b"x")}}, 422, "bad_input", "b: "),
        ("/queue/meshes/meshes/search", {"data": {"text": "a"}}, 400, "usage", "VEDUTA_BROKER"),
        ("/info", {"data": {"a": "b"}}, 405, "method_not_allowed", ""),
        (f"/meshes/meshes/models/{'0' * 16}", None, 404, "not_found", "no model"),
        ("/meshes/meshes/models?limit=501", None, 400, "usage", "limit: "),
        ("/photos/photos/sites/none/plan", None, 404, "not_found", "no site"),
        ("/nothing", None, 404, "not_found", ""),
    ],
)
def test_errors_are_typed_and_name_their_cause(api, path, given, status, code, said):
    reply = api.post(path, **given) if given else api.get(path)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)
    assert said in reply.json()["error"]["message"]


def test_no_request_makes_the_server_follow_a_path(api, world, tmp_path):
    models = world.root / "models"
    (tmp_path / "link").symlink_to(models)
    assert ok(api.get("/meshes/meshes/models", params={"under": str(models)}))["total"] == 10
    linked = {"under": str(tmp_path / "link"), "text": "a car"}
    assert api.get("/meshes/meshes/models", params=linked).status_code == 404
    assert api.post(SEARCH, data=linked).status_code == 404
    for field in ("images", "mesh", "like"):
        assert api.post(SEARCH, data={field: str(models / "car.stl")}).status_code == 400

    parts = trimesh.exchange.gltf.export_gltf(MODELS["mug"](), merge_buffers=True)
    document = json.loads(parts.pop("model.gltf"))
    ((name, buffer),) = parts.items()
    (tmp_path / name).write_bytes(buffer)
    for uri in (name, str(tmp_path / name), (tmp_path / name).as_uri()):
        document["buffers"][0]["uri"] = uri
        upload = (str(tmp_path / "model.gltf"), json.dumps(document))
        assert api.post(SEARCH, files={"mesh": upload}).status_code == 422


def test_the_manual_lists_every_route(api, server):
    manual = (Path(__file__).parents[2] / "docs" / "http-api.md").read_text()
    for path, methods in ok(api.get(f"{server.url}openapi.json"))["paths"].items():
        assert re.sub(r"/api/v1(/(meshes|photos)/\{collection\})?", "", path) + "`" in manual
        assert all("4XX" in method["responses"] for method in methods.values())
