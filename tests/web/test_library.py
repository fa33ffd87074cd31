"""Filling a store through the HTTP API alone: folders, uploads, runs and schedules."""

import importlib
import io
import pkgutil
import time
import zipfile
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import get_args

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.browser import serving
from pipeline.parts import wait_until
from veduta import Veduta
from veduta.demo.models import MODELS, write_models
from veduta.pipeline.leases import leased
from veduta.uploads import FOLDER, Uploads
from veduta.web import routes
from veduta.web.app import create_app
from veduta.web.service import Editing
from veduta_schemas.errors import UsageError
from veduta_schemas.web import WebSettings

TOKEN, EDIT_TOKEN = "0123456789abcdef", "fedcba9876543210"
QUICK = {"method": "silhouette"}


def stl(name):
    return MODELS[name]().export(file_type="stl")


def client_of(server):
    url = f"{server.url}api/v1"
    return httpx.Client(base_url=url, headers=server.headers, timeout=120, trust_env=False)


def ended(api, reply):
    """Wait for the run that a request started, and return its record."""
    assert reply.is_success, reply.text
    while (run := api.get(f"/runs/{reply.json()['id']}").json())["state"] == "running":
        time.sleep(0.2)
    return run


def paths(api, collection):
    models = api.get(f"/meshes/{collection}/models").json()["models"]
    return sorted(model["path"].rpartition("/")[2] for model in models)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("library").resolve()
    (home := root / "home").mkdir()
    veduta = Veduta(root / "store", "")
    veduta.init()
    with serving(root / "store", "--root", str(home)) as server, client_of(server) as api:
        yield SimpleNamespace(home=home, veduta=veduta, server=server, api=api)


@pytest.fixture
def embedded(tmp_path):
    def make(host="127.0.0.1", **settings):
        settings = WebSettings(token=TOKEN, edit_token=EDIT_TOKEN, **settings)
        app = create_app(Veduta(tmp_path / "store", ""), settings, host)
        headers = {"Authorization": f"Bearer {EDIT_TOKEN}"}
        return TestClient(app, base_url="http://localhost/api/v1", headers=headers)

    Veduta(tmp_path / "store", "").init()
    return make


@pytest.mark.slow
def test_a_folder_is_added_retried_scheduled_and_removed(served):
    api, folder, runs = served.api, served.home / "parts", "/collections/parts/runs"
    write_models(folder, ["nut"])
    (folder / "bolt.stl").touch()
    run = ended(api, api.post(runs, json={"sources": [str(folder)], **QUICK}))
    assert (run["state"], run["report"]["items"], len(run["report"]["failed"])) == ("done", 1, 1)
    assert run["process"]["pid"] != served.server.pid
    assert ended(api, api.post(runs, json={"retry_failed": True}))["report"]["computed"] == 1

    write_models(folder, ["bolt"])
    before = {path: path.stat().st_mtime_ns for path in served.home.rglob("*")}
    schedule = {"name": "daily", "collection": "parts", "every_s": 86400}
    assert api.post("/schedules", json=schedule).status_code == 201
    wait_until(lambda: paths(api, "parts") == ["bolt.stl", "nut.stl"])
    assert api.delete("/schedules/daily").status_code == 204

    removal = api.delete("/collections/parts/sources", params={"location": str(folder)})
    assert ended(api, removal)["report"]["removed"] == 2
    assert before == {path: path.stat().st_mtime_ns for path in served.home.rglob("*")}
    assert ended(api, api.delete("/collections/parts"))["state"] == "done"
    assert "parts" not in [one["name"] for one in api.get("/collections").json()["items"]]


@pytest.mark.slow
def test_uploads_are_indexed_outlast_gc_and_can_be_deleted(served):
    api, uploads = served.api, "/collections/kits/uploads"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("files/bolt.stl", stl("bolt"))
    for name, data in {"Kit é/nut.stl": stl("nut"), "bolts.zip": packed.getvalue()}.items():
        assert api.put(f"{uploads}/{name}?run=false", content=data).status_code == 201
    ended(api, api.post("/collections/kits/runs", json=QUICK))
    assert paths(api, "kits") == ["bolt.stl", "nut.stl"]

    served.veduta.gc(keep_days=0)
    listed = {one["path"]: one["is_folder"] for one in api.get(uploads).json()["items"]}
    assert listed == {"Kit é": True, "bolts.zip": False}
    assert api.delete("/collections/kits").status_code == 400
    assert ended(api, api.delete(f"{uploads}/Kit é"))["report"]["removed"] == 1
    assert ended(api, api.delete(f"{uploads}/bolts.zip"))["report"]["items"] == 0
    assert api.get(uploads).json()["total"] == 0


@pytest.mark.slow
def test_a_run_is_cancelled_whether_it_waits_or_works(served):
    api, request = served.api, {"sources": [str(served.home / "many")], **QUICK}
    write_models(served.home / "many")
    first, second, third = (api.post("/collections/many/runs", json=request) for _ in range(3))
    assert second.json()["id"] == third.json()["id"] != first.json()["id"]
    assert ended(api, api.post(f"/runs/{second.json()['id']}/cancel"))["state"] == "interrupted"

    address = f"/runs/{first.json()['id']}"
    wait_until(lambda: served.veduta.meshes("many").annotation_store.read().sources)
    process = psutil.Process(api.get(address).json()["process"]["pid"])
    assert ended(api, api.post(f"{address}/cancel"))["state"] == "interrupted"
    wait_until(lambda: not process.is_running())
    assert api.delete(
        "/collections/many/sources", params={"location": request["sources"][0]}
    ).is_success

    with leased(served.veduta.store, "index", "other", "meshes") as lease:
        assert not api.get(f"/runs/{lease.id}").json()["can_cancel"]
        assert "another program" in api.post(f"/runs/{lease.id}/cancel").text


@pytest.mark.slow
def test_the_demo_is_loaded_as_an_upload(served):
    (run,) = served.api.post("/demo", json={"kinds": ["meshes"], **QUICK}).json()
    assert ended(served.api, served.api.get(f"/runs/{run['id']}"))["state"] == "done"
    assert paths(served.api, "demo-models") == sorted(f"{name}.stl" for name in MODELS)
    (upload,) = served.api.get("/collections/demo-models/uploads").json()["items"]
    assert upload["files"] == len(MODELS)


@pytest.mark.slow
def test_a_killed_run_says_so_and_a_cancelled_tick_is_not_resumed(served):
    api, veduta, folder = served.api, served.veduta, served.home / "timed"
    write_models(folder, suffix=".ply")

    def at_work():
        wait_until(lambda: any(run.state == "running" for run in veduta.status().runs))
        return veduta.status().runs[0]

    started = api.post("/collections/timed/runs", json={"sources": [str(folder)], **QUICK})
    psutil.Process(at_work().process.pid).kill()
    assert "was killed" in ended(api, started)["error"]

    veduta.schedules.add("timed", folder, collection="timed", every=timedelta(days=1), **QUICK)
    assert ended(api, api.post(f"/runs/{at_work().id}/cancel"))["state"] == "interrupted"
    assert veduta.schedules.list()[0].next_due > datetime.now(UTC)
    veduta.schedules.remove("timed")


def test_every_route_that_is_no_query_needs_the_edit_token():
    queries = ("search", "identify", "locate", "preview", "session", "overlay", "check")
    guard = get_args(Editing)[1].dependency
    writing = [
        route
        for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}.")
        for route in importlib.import_module(module.name).router.routes
        if route.methods != {"GET"} and not any(word in route.path for word in queries)
    ]
    assert len(writing) > 9
    for route in writing:
        assert guard in [one.call for one in route.dependant.dependencies], route.name


def test_only_folders_under_a_root_can_be_listed_or_added(embedded, tmp_path, monkeypatch):
    root = tmp_path.resolve() / "root"
    for folder in (root / "models", root / ".ssh", tmp_path / "root-private"):
        folder.mkdir(parents=True)
    (root / "models" / "a.stl").touch()
    (root / "link").symlink_to(tmp_path / "root-private")
    app = embedded(roots=str(root))
    assert [one["name"] for one in app.get(f"/folders?path={root}").json()["folders"]] == ["models"]
    assert app.get(f"/folders?path={root}/models").json()["meshes"] == 1
    assert app.get(f"/folders?path={root}/absent").status_code == 404
    for path in (f"{root}-private", f"{root}/..", f"{root}/link", f"{root}/.ssh", "s3://a", "\0"):
        assert app.get("/folders", params={"path": path}).status_code == 403
        assert app.post("/collections/a/runs", json={"sources": [path]}).status_code == 403

    viewer = {"Authorization": f"Bearer {TOKEN}"}
    assert app.get(f"/folders?path={root}", headers=viewer).status_code == 403

    monkeypatch.setenv("HOME", str(root))
    assert [one["path"] for one in embedded().get("/folders").json()["folders"]] == [str(root)]
    for reachable in (embedded("0.0.0.0"), embedded(allowed_hosts="veduta.example")):
        assert reachable.get(f"/folders?path={root}").status_code == 403
        assert not reachable.get("/info").json()["may_add_folders"]


def test_an_upload_replaces_nothing_and_has_a_limit_of_its_own(embedded, tmp_path):
    app = embedded(max_upload_bytes=10, max_original_bytes=100)

    def put(path, data):
        return app.put(f"/collections/a/uploads/{path}?run=false", content=data)

    assert [put("kit/a.stl", bytes(100)).status_code for _ in range(2)] == [201, 201]
    for path in ("kit/a.stl", "kit", "kit/a.stl/b.stl"):
        assert "another upload" in put(path, bytes(99)).text
    assert "VEDUTA_MAX_ORIGINAL_BYTES" in put("b.stl", bytes(101)).text
    kept = [path for path in (tmp_path / "store" / FOLDER).rglob("*") if path.is_file()]
    assert [(path.name, path.read_bytes()) for path in kept] == [("a.stl", bytes(100))]


@given(st.lists(st.sampled_from(["a", "..", ".", "", "\\", "\0", "é", "a" * 300]), max_size=4))
def test_no_name_leads_an_upload_out_of_its_folder(tmp_path_factory, parts):
    root = tmp_path_factory.mktemp("names")
    try:
        Uploads(Veduta(root / "store", ""), "c").add("/".join(parts), io.BytesIO(b"x"))
    except UsageError:
        assert not parts or not set(parts) <= {"a", "é"}
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        assert path == root.joinpath("store", FOLDER, "c", *parts)


@pytest.mark.slow
def test_stopping_the_service_stops_its_runs(tmp_path):
    veduta = Veduta(tmp_path / "store", "")
    veduta.init()
    request = {"sources": [str(write_models(tmp_path / "models")[0].parent)], **QUICK}
    with serving(tmp_path / "store", "--root", str(tmp_path)) as server, client_of(server) as api:
        api.post("/collections/meshes/runs", json=request)
        wait_until(lambda: veduta.status().runs)
    (run,) = veduta.status().runs
    assert run.state == "interrupted" and not psutil.pid_exists(run.process.pid)
