"""The service's own conduct: its log and metrics, its decoders, overtaken queries and messages."""

import logging
import os
import socket
import threading
import time
from functools import partial

import httpx
import psutil
import pytest
import uvicorn
from fastapi.testclient import TestClient

from pipeline.parts import wait_until
from veduta import Veduta
from veduta.demo.model_photo import photo_of
from veduta.demo.models import model
from veduta.web.app import create_app
from veduta.web.service import Serving
from veduta.web.wording import plain
from veduta_schemas.errors import DamagedError, InputError
from veduta_schemas.settings import Settings
from veduta_schemas.web import WebSettings
from veduta_workers.execution.decoders import Decoders

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def app(tmp_path):
    return create_app(Veduta(tmp_path, ""), WebSettings(token=TOKEN))


def test_requests_are_logged_with_ids_and_counted(app, caplog):
    app.add_api_route("/fails", lambda: 1 / 0, name="fails")
    client = TestClient(app, base_url="http://localhost", headers=BEARER)
    with caplog.at_level(logging.INFO, "veduta.requests"):
        own = client.get(f"/api/v1/info?token={TOKEN}", headers={"X-Request-ID": "from-proxy"})
        failed = client.get("/fails", headers={"X-Request-ID": "not an id"})
        client.request("BREW", "/no/such/page")
    first, second, _ = (vars(record) for record in caplog.records if record.msg == "request")
    assert own.headers["X-Request-ID"] == first["request_id"] == "from-proxy"
    assert first["path"] == "/api/v1/info" and TOKEN not in str(first)
    assert second["request_id"] in failed.json()["error"]["message"] and second["exc_info"]
    assert "division" not in failed.text and " " not in second["request_id"]
    metrics = client.get("/metrics").text
    for line in (
        'veduta_http_requests_total{method="GET",route="get_info",status="200"} 1.0',
        'veduta_http_requests_total{method="other",route="other",status="404"} 1.0',
        'veduta_http_errors_total{method="GET",route="fails"} 1.0',
        'veduta_http_request_duration_seconds_count{method="GET",route="get_info"} 1.0',
        "veduta_store_up 1.0",
    ):
        assert line in metrics


@pytest.mark.slow
def test_a_decoder_that_crashes_or_hangs_costs_one_call():
    decoders = Decoders(Settings())
    with pytest.raises(InputError, match="its decoder crashed"):
        decoders.call(partial(os._exit, 7))
    assert decoders.call(os.getpid) != os.getpid()
    decoders._timeout_s = 0.5
    with pytest.raises(InputError, match="its decoder took longer"):
        decoders.call(partial(time.sleep, 60))
    decoders.close()


@pytest.mark.slow
def test_uploads_are_decoded_in_another_process(app, monkeypatch):
    photo, before = photo_of(model("mug")), set(psutil.Process().children())
    monkeypatch.delattr("veduta_workers.io.images.read._decode")
    with TestClient(app, base_url="http://localhost", headers=BEARER) as client:
        assert client.post("/api/v1/preview", files={"image": photo}).status_code == 200
        (decoder,) = set(psutil.Process().children()) - before
        refusal = client.post("/api/v1/preview", files={"image": ("a.jpg", photo[:200])}).json()
        assert refusal["error"]["message"].endswith("unsupported image")
    assert not decoder.is_running()


def test_a_query_whose_client_has_left_is_not_computed(tmp_path, monkeypatch):
    monkeypatch.setattr("veduta.web.service.default_jobs", lambda: 1)
    app = create_app(Veduta(tmp_path, ""), WebSettings(token=TOKEN))
    computed, free = [], threading.Event()

    @app.post("/query/{number}")
    async def query(number: int, service: Serving) -> bool:
        return await service.answer(lambda: computed.append(number) or free.wait(60))

    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=url, headers=BEARER, trust_env=False) as client:
                for number in range(4):
                    with pytest.raises(httpx.ReadTimeout):
                        client.post(f"/query/{number}", timeout=httpx.Timeout(60, read=0.1))
                    wait_until(lambda: computed)
                wait_until(lambda: 'status="499"} 3.0' in client.get("/metrics").text)
                free.set()
                assert client.post("/query/4").json()
        finally:
            free.set()
            server.should_exit = True
            thread.join()
    assert computed == [0, 4]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("there is no site 12; see `veduta sites`", "there is no site 12"),
        (
            "3 files of /a are gone, and were kept; pass --allow-removals to remove them",
            "3 files of /a are gone, and were kept; if they are really gone, choose "
            "“Remove missing files” in the Library",
        ),
        (
            str(DamagedError("a/b")),
            "the stored object a/b is damaged or missing; “Check and repair” in the Library mends "
            "what it can",
        ),
        (
            "a.gltf: is a damaged GLTF file (list index out of range)",
            "a.gltf: is a damaged GLTF file",
        ),
        ("unexpected KeyError: 'faces'", "met an unexpected fault in Veduta"),
        ("could not download a (ConnectError). Connect", "could not download a. Connect"),
        (
            "s3://b is unavailable: HTTPConnectionPool(host='b', port=1): Max retries exceeded",
            "s3://b is unavailable",
        ),
        ("id: String should match pattern '^[0-9a-f]{16}$'", "id: is not in the right form"),
        ("ValueError.stl: is empty", "ValueError.stl: is empty"),
        (
            "a --big.stl: is empty; the copy may be cut",
            "a --big.stl: is empty; the copy may be cut",
        ),
        ("no worker serves queries; start `veduta worker`",) * 2,
    ],
)
def test_messages_name_no_flag_and_show_no_python(message, expected):
    assert plain(message) == expected
