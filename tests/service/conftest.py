import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.parts import index, published, wait_until, write_parts
from service.mocks import serving
from veduta import Veduta

PARTS = 24


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """Tests that change files make their own copy."""
    return write_parts(tmp_path_factory.mktemp("parts"), range(PARTS))


@pytest.fixture(scope="session")
def clean_store(source, tmp_path_factory):
    store = tmp_path_factory.mktemp("clean")
    index(Veduta(store, broker="").meshes(), source)
    return store


@pytest.fixture(scope="session")
def clean(clean_store):
    """What an undisturbed local run publishes."""
    return published(Veduta(clean_store).meshes())


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key, in one file."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key -out cert -subj /CN=test"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    (both := folder / "both.pem").write_text(
        (folder / "cert").read_text() + (folder / "key").read_text()
    )
    return both


@pytest.fixture
def mock(monkeypatch):
    """`mock(reply)` starts a server of `mocks.py`. The machine's proxy settings are hidden."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(serving(*arguments))


@pytest.fixture
def env(monkeypatch):
    """`env(NAME=value)` sets variables for one test."""

    def set_all(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


class Tasks:
    """The tasks that have been finished, by any process."""

    def __init__(self, log):
        self._log = log
        log.touch()

    def finished(self):
        return [line.split(" ", 1) for line in self._log.read_text().splitlines()]

    def wait_for(self, count):
        wait_until(lambda: len(self.finished()) >= count)


@pytest.fixture
def tasks(monkeypatch, tmp_path):
    """Load `inject/sitecustomize.py` into the processes that the test starts."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "inject"))
    monkeypatch.setenv("FAULT_LOG", str(tmp_path / "tasks.log"))
    return Tasks(tmp_path / "tasks.log")


@pytest.fixture
def start():
    """Start the command in the background; it is stopped when the test ends."""
    processes = []

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.

    def run(*arguments):
        command = [sys.executable, "-m", "veduta", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, preexec_fn=heed_ctrl_c, **pipes))
        return processes[-1]

    yield run
    for process in processes:
        process.terminate()
        process.wait()
