"""Filling a store through the HTTP API alone: folders, uploads, runs and schedules."""

import io
import itertools
import json
import re
import shutil
import time
import zipfile
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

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
from veduta.scheduler import start_due
from veduta.uploads import FOLDER, Uploads
from veduta.web.app import create_app
from veduta_schemas.errors import UsageError
from veduta_schemas.web import WebSettings

TOKEN, EDIT_TOKEN = "0123456789abcdef", "fedcba9876543210"
JSON = {"Content-Type": "application/json"}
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
    options = ("--root", str(home), "--allow-host", "proxy.example")
    with (
        serving(
            root / "store", *options, VEDUTA_TOKEN=TOKEN, VEDUTA_EDIT_TOKEN=EDIT_TOKEN
        ) as server,
        client_of(server) as api,
    ):
        api.headers["Authorization"] = f"Bearer {EDIT_TOKEN}"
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


def test_every_route_that_is_no_query_needs_the_edit_token_and_the_own_origin(served):
    queries = ("/search", "/identify", "/locate", "/preview", "/session")
    described = served.api.get(f"{served.server.url}openapi.json").json()["paths"]
    writing = [
        (method, re.sub(r"{\w+}", "0123456789abcdef", path.removeprefix("/api/v1")))
        for path, methods in described.items()
        for method in methods
        if method != "get" and not path.endswith(queries)
    ]
    assert len(writing) >= 20
    strangers = [
        {"Authorization": f"Bearer {TOKEN}"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://proxy.example:1"},  # This name is allowed to look, on any port.
        {"Sec-Fetch-Site": "same-site"},
    ]
    for (method, path), headers in itertools.product(writing, strangers):
        reply = served.api.request(method, path, headers=headers)
        assert reply.status_code == 403, (method, path, headers, reply.text)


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
    near = (f"{root}-private", f"{root}/..", f"{root}/link", f"{root}/.ssh", str(root).upper())
    for path in (*near, "s3://a"):
        assert app.get("/folders", params={"path": path}).status_code == 403
        assert app.post("/collections/a/runs", json={"sources": [path]}).status_code == 403
    for path in ("~\0", f"{root}/\ud800"):
        body = {"content": json.dumps({"sources": [path]}), "headers": JSON}
        assert "is not a path" in app.post("/collections/a/runs", **body).text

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


def test_an_upload_leaves_a_reserve_on_the_disk(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1000))
    app, address = embedded(min_free_bytes=900), "/collections/a/uploads/a.stl?run=false"
    for declared_or_chunked in (bytes(101), iter([bytes(101)])):
        reply = app.put(address, content=declared_or_chunked)
        assert reply.status_code == 413 and "VEDUTA_MIN_FREE_BYTES" in reply.text
    assert not (tmp_path / "store" / FOLDER).exists()
    assert app.put(address, content=bytes(100)).status_code == 201


def test_a_new_collection_keeps_the_kind_of_its_uploads_through_a_restart(embedded):
    embedded().put("/collections/trip/uploads/a.jpg?kind=photos&run=false", content=b"x")
    assert [one["kind"] for one in embedded().get("/collections").json()["items"]] == ["photos"]


@pytest.mark.slow
def test_deleting_an_upload_removes_nothing_of_an_unplugged_drive(embedded, tmp_path):
    veduta, drive = Veduta(tmp_path / "store", ""), tmp_path / "drive"
    write_models(drive, ["nut"])
    (uploads := Uploads(veduta, "meshes")).add("bolt.stl", io.BytesIO(stl("bolt")))
    veduta.meshes().index(drive, uploads.location, jobs=1, **QUICK)
    drive.rename(tmp_path / "unplugged")
    # All must be computed again, as after an upgrade.
    part = veduta.meshes().snapshot().manifest.segments["part-0"]
    for copy in tmp_path.glob(f"store/collections/meshes/segments/{part.sha256}*"):
        copy.unlink()
    shutil.rmtree(tmp_path / "store" / "results")
    app = embedded()
    run = ended(app, app.delete("/collections/meshes/uploads/bolt.stl"))
    assert run["state"] == "failed" and "nut.stl" in run["error"]


def test_a_damaged_collection_holds_up_no_other_schedule(tmp_path):
    veduta, started = Veduta(tmp_path / "store", ""), []
    for name in ("damaged", "sound"):
        veduta.schedules.add(name, tmp_path, collection=name, every=timedelta(days=1))
    for copy in ("json", "copy"):
        veduta.store.put(f"collections/damaged/snapshots/0000000001.{copy}", b"damaged")
    runner = SimpleNamespace(pending=list, submit=lambda name, *_, **__: started.append(name))
    start_due(veduta, runner, only_visible=True)
    assert "sound" in started


def test_an_imported_schedule_needs_a_time_with_a_zone(embedded):
    schedule = {"name": "a", "collection": "a", "kind": "meshes", "every_s": 60, "timezone": "UTC"}
    for created, status in (("2027-01-01T00:00", 422), ("2027-01-01T00:00Z", 200)):
        export = {"collections": [], "schedules": [schedule | {"created": created}]}
        reply = embedded().post("/annotations", files={"file": json.dumps(export)})
        assert reply.status_code == status


@given(
    st.lists(
        st.sampled_from(["a", "..", ".", "", "\\", "\0", "é", "a" * 300, "lost+found"]), max_size=4
    )
)
def test_no_name_leads_an_upload_out_of_its_folder(tmp_path_factory, parts):
    root = tmp_path_factory.mktemp("names")
    try:
        Uploads(Veduta(root / "store", ""), "c").add("/".join(parts), io.BytesIO(b"x"))
    except UsageError:
        assert not parts or not set(parts) <= {"a", "é"}
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        assert path == root.joinpath("store", FOLDER, "c", *parts)


@pytest.mark.slow
def test_stopping_the_service_stops_its_runs_and_keeps_their_folders(tmp_path):
    veduta = Veduta(tmp_path / "store", "")
    veduta.init()
    folders = [str(write_models(tmp_path / name)[0].parent) for name in ("at work", "waiting")]
    with serving(tmp_path / "store", "--root", str(tmp_path)) as server, client_of(server) as api:
        for folder in folders:
            api.post("/collections/meshes/runs", json={"sources": [folder], **QUICK})
        api.put("/collections/meshes/uploads/a.stl?run=false", content=b"x")
        assert "first run" in api.delete("/collections/meshes/uploads/a.stl").text
        wait_until(lambda: veduta.status().runs)
    runs = veduta.status().runs
    assert [run.state for run in runs] == ["interrupted"] * 2
    assert not any(psutil.pid_exists(run.process.pid) for run in runs)
    assert [one.location for one in veduta.meshes().annotation_store.read().sources] == folders
