import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.parts import index, published, wait_until, write_parts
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
