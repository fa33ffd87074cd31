"""Fetching models, from a mock of the hub on loopback."""

import hashlib
import json
import subprocess
import sys
import threading
import time

import huggingface_hub
import pytest
from huggingface_hub import constants
from typer.testing import CliRunner

from veduta.cli import app
from veduta_schemas.errors import UnavailableError, UsageError
from veduta_schemas.settings import Settings
from veduta_workers.encoders import dinov2, registry, sam2
from veduta_workers.encoders.downloads import seconds_since_download
from veduta_workers.encoders.files import WEIGHTS, Checkpoint
from veduta_workers.encoders.offline import download_models
from veduta_workers.execution.worker_process import ChildDiedError, WorkerProcess

DATA = bytes(range(256)) * 64
SHA256 = hashlib.sha256(DATA).hexdigest()
MODEL = Checkpoint("maker/model", "a" * 40, SHA256, 1, other_files=("tokenizer.json",))


@pytest.fixture
def hub(mock, env, monkeypatch, tmp_path):
    """`hub(reply)` starts a hub and points the client, with empty caches, at it."""
    env(VEDUTA_CACHE=tmp_path / "cache", VEDUTA_MODEL_DIR="", HF_HUB_DISABLE_IMPLICIT_TOKEN=1)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    def start(reply=lambda request: (200, DATA), *more):
        server = mock(reply, *more)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        huggingface_hub.close_session()  # It reads the proxy settings when it starts.
        return server

    yield start
    huggingface_hub.close_session()


def test_the_tokenizer_comes_with_the_weights_and_the_hubs_client_finds_both(hub):
    server = hub()
    assert MODEL.weights().read_bytes() == DATA
    server.reply = lambda request: (404, "")
    own = huggingface_hub.hf_hub_download(MODEL.repository, WEIGHTS, revision=MODEL.revision)
    assert MODEL.file("tokenizer.json").is_file() and own == str(MODEL.file(WEIGHTS))
    assert len(server.requests) == 2


def test_a_download_resumes_within_a_run_and_in_the_next(hub):
    def reply(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        if len(server.requests) == 3:
            return 403, ""
        return (
            206 if start else 200,
            DATA[start : start + 5000],
            {"Content-Length": len(DATA) - start},
        )

    server = hub(reply)
    assert seconds_since_download() > 1e6
    with pytest.raises(UnavailableError, match="status 403"):
        MODEL.file(WEIGHTS)
    assert MODEL.file(WEIGHTS).read_bytes() == DATA and seconds_since_download() < 100
    starts = [request.headers.get("Range", "bytes=0-")[6:-1] for request in server.requests]
    assert starts == ["0", "5000", "10000", "10000", "15000"]


def test_a_saved_login_is_not_sent_but_a_token_in_the_environment_is(
    hub, env, monkeypatch, tmp_path
):
    server = hub()
    (saved := tmp_path / "token").write_text("hf_made_up")
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(saved))
    monkeypatch.setattr(constants, "HF_STORED_TOKENS_PATH", str(tmp_path / "tokens"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    for token, name in (("", WEIGHTS), ("hf_given", "tokenizer.json")):
        env(HF_TOKEN=token, HUGGING_FACE_HUB_TOKEN="")
        MODEL.file(name)
    sent = [request.headers.get("Authorization") for request in server.requests]
    assert sent == [None, "Bearer hf_given"]


def test_wrong_bytes_are_not_kept(hub):
    server = hub(lambda request: (200, "<html>Sign in to this network"))
    with pytest.raises(UnavailableError, match="wrong checksum"):
        MODEL.weights()
    server.reply = lambda request: (200, DATA)
    assert MODEL.weights().read_bytes() == DATA


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named(hub, tmp_path):
    hub()
    (folder := tmp_path / "hub" / "models--maker--model").mkdir(parents=True)
    (folder / f"{MODEL.revision}-{WEIGHTS}.partial").symlink_to("/dev/full")
    with pytest.raises(UnavailableError, match=r"No space left.*HF_HOME"):
        MODEL.weights()


def test_a_certificate_and_a_proxy_are_named(hub, mock, env, certificate):
    hub(lambda request: (200, DATA), certificate)
    with pytest.raises(UnavailableError, match=r"not trusted.*SSL_CERT_FILE"):
        MODEL.weights()
    proxy = mock(lambda request: (407, ""))
    env(HTTPS_PROXY=proxy.url.replace("//", "//ada:SECRET@"))
    huggingface_hub.close_session()
    with pytest.raises(UnavailableError, match=f"through the proxy {proxy.url}.*407") as caught:
        MODEL.weights()
    assert "SECRET" not in str(caught.value)


def test_a_proxys_password_with_a_slash_is_not_shown(hub, mock, env):
    server, proxy = hub(), mock(lambda request: (407, ""))
    env(HTTP_PROXY=proxy.url.replace("//", "//ada:SECRET/SECRET@"))
    with pytest.raises(UnavailableError, match="percent-encoded") as caught:
        MODEL.weights()
    assert "SECRET" not in str(caught.value) and not server.requests


def test_one_command_fills_a_folder_that_needs_no_network(hub, env, monkeypatch, tmp_path):
    server, folder = hub(), tmp_path / "models"
    encoder = registry.find_encoder(registry.DEFAULT_ENCODER)
    checkpoints = [*encoder.checkpoints, sam2.CHECKPOINT, dinov2.CHECKPOINT]
    monkeypatch.setattr(Checkpoint, "_are_its_weights", lambda _, path: path.read_bytes() == DATA)
    done = CliRunner().invoke(app, ["download", str(folder), "--json"], catch_exceptions=False)
    files = json.loads(done.stdout)["files"]
    assert files == list(map(str, download_models(folder)))

    env(VEDUTA_MODEL_DIR=folder)
    needed = [str(one.file(name)) for one in checkpoints for name in (WEIGHTS, *one.other_files)]
    assert needed == files and len(server.requests) == len(files)
    assert any(file.endswith("tokenizer.json") for file in files)

    (mine := dinov2.CHECKPOINT.weights()).write_bytes(b"my own")
    with pytest.raises(UsageError, match="other content"):
        download_models(folder)
    assert mine.read_bytes() == b"my own"


@pytest.mark.slow
def test_a_process_is_not_killed_while_a_download_goes_on(env, tmp_path):
    env(VEDUTA_CACHE=tmp_path)
    process = WorkerProcess(Settings())
    process._start = lambda: subprocess.Popen(["sleep", "100"], stdin=subprocess.PIPE)
    finished = []

    def receive():
        for _ in range(15):
            time.sleep(0.1)
            (tmp_path / "downloading").touch()
        finished.append(True)

    (tmp_path / "downloading").touch()
    threading.Thread(target=receive).start()
    with pytest.raises(ChildDiedError, match="took longer"):
        process.ask("warm", "", timeout_s=0.8)
    assert finished
