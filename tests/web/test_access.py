"""Who may ask, and how much."""

import io
import socket
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.browser import serving, settle
from veduta import Veduta
from veduta.web.access import Access
from veduta.web.app import create_app
from veduta_schemas.errors import UsageError
from veduta_schemas.web import WebSettings

TOKEN = "0123456789abcdef"
EDIT_TOKEN = "fedcba9876543210"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
INFO, PREVIEW = "/api/v1/info", "/api/v1/preview"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    veduta = Veduta(tmp_path_factory.mktemp("store"), "")

    def make(host="127.0.0.1", **settings):
        app = create_app(veduta, WebSettings(**settings), host)
        return TestClient(app, base_url="http://localhost:8000")

    return make


def png(side):
    Image.new("L", (side, side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("host", "settings"),
    [
        ("0.0.0.0", {}),
        ("", {}),
        ("::", {}),
        ("127.0.0.1", {"allowed_hosts": "veduta.example"}),
        ("0.0.0.0", {"token": "short"}),
    ],
)
def test_being_reachable_needs_a_token(host, settings):
    with pytest.raises(UsageError, match="VEDUTA_TOKEN"):
        Access(WebSettings(**settings), host)


def test_the_command_says_why_it_will_not_serve(cli):
    assert "VEDUTA_TOKEN" in cli("serve", "--allow-host", "veduta.example", status=2).stderr
    assert "{z}/{x}/{y}" in cli("serve", "--tiles", "https://a.example; *", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in cli("serve", "--port", taken.getsockname()[1], status=1).stderr


def test_by_default_it_listens_on_loopback_and_needs_the_printed_token(tmp_path):
    Veduta(tmp_path / "store", "").init()
    with serving(tmp_path / "store") as server, httpx.Client(trust_env=False) as client:
        assert server.url.startswith("http://127.0.0.1:")
        client.get(f"{server.url}?token=wrong", follow_redirects=True)
        assert client.get(server.url + INFO[1:]).status_code == 401
        assert client.get(server.link, follow_redirects=True).url == server.url
        assert client.get(server.url + INFO[1:]).status_code == 200


def test_an_embedded_app_makes_a_token_of_its_own(client):
    one, other = client(), client()
    for app, status in ((other.app, 401), (one.app, 200)):
        headers = {"Authorization": f"Bearer {app.state.token}"}
        assert one.get(INFO, headers=headers).status_code == status
    assert one.get(INFO).status_code == 401


def test_opening_a_browser_reveals_no_token_that_still_works(visit, tmp_path):
    Veduta(tmp_path / "store", "").init()
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o700)
    with serving(tmp_path / "store", "--open", BROWSER=str(browser), VEDUTA_TOKEN=TOKEN) as server:
        while not opened.exists():
            time.sleep(0.05)
        file = Path(urlsplit(opened.read_text()).path)
        assert file.parent.stat().st_mode & 0o077 == 0 and TOKEN not in file.read_text()
        for is_signed_in in (True, False):
            page = visit(file.as_uri(), also=server.url)
            page.wait_for_url(server.url)
            settle(page)
            assert page.evaluate("document.referrer") == ""
            assert page.get_by_label("Token").count() == (not is_signed_in)
    assert not file.exists()


def test_foreign_hosts_and_origins_are_refused(client):
    own = client(token=TOKEN)
    own.headers.update(BEARER)
    for host in ("localhost", "127.0.0.1:8000", "[::1]:8000"):
        assert own.get(INFO, headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200
    hosts = ("a.example", "localhost.a.example", "a.example@localhost", "192.0.2.1", "[", "")
    origins = ("http://a.example", "http://localhost:9000", "null", "")
    for headers in [
        *({"Host": host} for host in hosts),
        *({"Origin": origin} for origin in origins),
        {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert own.get(INFO, headers=headers).json()["error"]["code"] == "forbidden", headers
    assert own.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


@given(st.from_regex(r"(localhost|127\.0\.0\.1)?[a-z.@/#:-]{0,4}\.example(:80)?", fullmatch=True))
def test_no_name_that_ends_elsewhere_passes_for_loopback(host):
    assert not Access(WebSettings(), "127.0.0.1").allows_host(host)


def test_a_refusal_quotes_only_a_little_of_what_was_sent(client):
    reply = client().get("/healthz", headers={"Host": "is damaged " * 5000})
    assert reply.status_code == 403 and len(reply.text) < 2100


def test_a_wide_service_allows_host_addresses_and_to_the_names_given(client):
    wide = client("0.0.0.0", token=TOKEN, allowed_hosts="Veduta.example")
    for host, status in {"192.0.2.1:8000": 200, "veduta.example": 200, "a.example": 403}.items():
        assert wide.get(INFO, headers=BEARER | {"Host": host}).status_code == status
    assert wide.get(INFO, headers=BEARER | {"Origin": "https://veduta.example"}).status_code == 200


def test_with_a_token_only_probes_and_the_programs_files_are_open(client):
    guarded = client("0.0.0.0", token=TOKEN)
    paths = guarded.get("/openapi.json").json()["paths"]
    answered = {
        path
        for path, methods in paths.items()
        for method in methods
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "veduta_session_8000="})
        if guarded.request(method, path, headers=headers).status_code != 401
    }
    assert answered == {"/healthz", "/readyz", "/api/v1/session"}
    for path in ("/", "/static/js/app.js", "/healthz", "/readyz"):
        assert guarded.get(path).status_code == 200
    assert guarded.get("/static/%2e%2e/app.py").status_code == 404
    assert guarded.get("/metrics", headers=BEARER).status_code == 200


def test_signing_in_leaves_a_cookie_that_is_not_the_token(client):
    guarded = client(token=TOKEN)
    assert guarded.post("/api/v1/session", json={"token": "wrong"}).status_code == 401
    cookie = guarded.post("/api/v1/session", json={"token": TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
    assert guarded.get(INFO).status_code == 200
    copy = dict(guarded.cookies)
    restarted = client(token=TOKEN)
    restarted.cookies.update(copy)
    assert restarted.get(INFO).status_code == 200
    guarded.delete("/api/v1/session")
    assert guarded.get(INFO).status_code == restarted.get(INFO).status_code == 401


def test_two_services_under_one_host_name_keep_their_sessions_apart(client):
    one, other = client(token=TOKEN), client(token=EDIT_TOKEN)
    one.post("/api/v1/session", json={"token": TOKEN})
    other.cookies.update(one.cookies)
    assert other.get(INFO).status_code == 401
    other.post("/api/v1/session", json={"token": EDIT_TOKEN})
    one.cookies.update(other.cookies)
    assert one.get(INFO).status_code == other.get(INFO).status_code == 200


def test_only_the_edit_token_writes_and_only_from_the_services_own_origin(client):
    app = client(token=TOKEN, edit_token=EDIT_TOKEN, allowed_hosts="localhost")

    def edit(**headers):
        return app.patch(f"/api/v1/meshes/m/models/{'0' * 16}", json={}, headers=headers)

    for token, may_edit in ((TOKEN, False), (EDIT_TOKEN, True)):
        assert app.post("/api/v1/session", json={"token": token}).json()["may_edit"] == may_edit
        assert app.get(INFO).json()["may_edit"] == may_edit
        assert edit(origin="http://localhost:8000").status_code == (404 if may_edit else 403)
    assert edit(origin="http://localhost:9000").status_code == 403
    assert edit(**BEARER).status_code == 403


@pytest.mark.slow
def test_uploads_are_limited_in_bytes_and_pixels(client):
    small = client(max_upload_bytes=5000, max_upload_pixels=100**2, token=TOKEN)
    small.headers.update(BEARER)
    assert small.post(PREVIEW, files={"image": png(100)}).status_code == 200
    head = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    unstated = {
        "content": iter([head, bytes(6000)]),
        "headers": {"Content-Type": "multipart/form-data; boundary=b"},
    }
    for request, setting in [
        ({"files": {"image": png(101)}}, "VEDUTA_MAX_UPLOAD_PIXELS"),
        ({"files": {"image": bytes(6000)}}, "VEDUTA_MAX_UPLOAD_BYTES"),
        (unstated, "VEDUTA_MAX_UPLOAD_BYTES"),
    ]:
        reply = small.post(PREVIEW, **request)
        assert (reply.status_code, reply.json()["error"]["code"]) == (413, "too_large")
        assert setting in reply.json()["error"]["message"]


def test_an_uploaded_mesh_is_limited_in_faces(world):
    app = create_app(world.veduta, WebSettings(max_upload_faces=100, token=TOKEN))
    upload = {"mesh": ("car.stl", (world.root / "models" / "car.stl").read_bytes())}
    reply = TestClient(app, headers=BEARER).post(
        "http://localhost/api/v1/meshes/meshes/search", files=upload
    )
    assert reply.status_code == 413 and "VEDUTA_MAX_UPLOAD_FACES" in reply.text


def test_a_service_is_not_ready_without_its_store(tmp_path):
    (tmp_path / "file").touch()
    broken = TestClient(create_app(Veduta(tmp_path / "file", "")), base_url="http://localhost")
    assert [broken.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
