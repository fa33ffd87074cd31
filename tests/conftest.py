"""Fixtures for every area: an isolated environment, real servers and real workers."""

import contextlib
import os
import re
import secrets
import subprocess
import sys
import time
from pathlib import Path

import pytest
import redis
from hypothesis import HealthCheck, settings

import veduta  # noqa: F401 - turns off telemetry before a test module imports ONNX Runtime
from deploy import cluster as local_cluster
from deploy.servers import BUCKET, SeaweedFS, Valkey
from veduta_workers.execution.batches import BatchRunner
from veduta_workers.storage import open_store

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test may reach the user's own store, broker or cloud account. The cache is shared."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("VEDUTA_", "AWS_")) and name not in (
                "VEDUTA_CACHE",
                "VEDUTA_MODEL_DIR",
            ):
                patch.delenv(name)
        patch.setenv("VEDUTA_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("VEDUTA_EMBED_PHOTOS", "false")  # A test that needs embeddings asks for them.
        for name in ("ENDPOINT_URL", "ENDPOINT_URL_STS", "EC2_METADATA_SERVICE_ENDPOINT"):
            patch.setenv(f"AWS_{name}", "http://127.0.0.1:9")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        yield


class InlineExecutor:
    """Runs each batch in the test's own process, which saves starting one for every run."""

    def __init__(self, settings, run, jobs):
        self._runner = BatchRunner(open_store(settings.store, 1), settings.cache)
        self._outcomes = []

    def workers(self, queue):
        return {"inline"}

    def submit(self, batch, queue):
        self._outcomes.append(self._runner.run(batch, lambda task: None))

    def is_compiling(self):
        return False

    def next_outcome(self, timeout_s):
        return self._outcomes.pop(0)

    def close(self):
        pass


@pytest.fixture(scope="module")
def inline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veduta.pipeline.run.open_executor", InlineExecutor)
        patch.setattr("veduta.sources.digests._QUIET_S", 0)
        yield


@pytest.fixture(scope="session")
def cli():
    """`cli("status", store=folder)` runs the command in a new process, and checks its status."""

    def run(*arguments, store=None, env=None, status=0, **options):
        variables = os.environ | (env or {}) | ({"VEDUTA_STORE": str(store)} if store else {})
        command = [sys.executable, "-m", "veduta", *map(str, arguments)]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, **options)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    server = Valkey(tmp_path_factory.mktemp("valkey"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    """Its `limited_keys` have the policy that the manual gives."""
    manual = (Path(__file__).parents[1] / "docs" / "s3.md").read_text()
    policy = re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1].replace("BUCKET", BUCKET)
    server = SeaweedFS(tmp_path_factory.mktemp("seaweedfs"), policy)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def s3_store(seaweed, monkeypatch):
    """The URL of a new S3 store, with this process's environment set to reach it."""
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{secrets.token_hex(6)}"


@pytest.fixture
def cluster(valkey, s3_store, monkeypatch, tmp_path):
    """An empty broker and S3 store, set in the environment: `Veduta()` and `cli` then use them.

    Call `cluster.start_worker()` for workers.
    """
    redis.Redis.from_url(valkey.url).flushall()
    monkeypatch.setenv("VEDUTA_STORE", s3_store)
    monkeypatch.setenv("VEDUTA_BROKER", valkey.url)
    with contextlib.ExitStack() as stack:
        yield Cluster(stack, valkey.url, tmp_path / "workers.log")


class Cluster:
    def __init__(self, stack, broker, log):
        self.broker = broker
        self.log = log
        self._stack = stack

    def start_worker(self, queues="bulk,mapping", jobs=1, env=None):
        """Start `veduta worker`, and wait until it has announced itself."""
        before = len(self.workers())
        options = ["--queues", queues, "--jobs", str(jobs)]
        process = self._stack.enter_context(local_cluster.worker(env or {}, self.log, *options))
        while len(self.workers()) < before + jobs:
            assert process.poll() is None, self.log.read_text()
            time.sleep(0.05)
        return process

    def workers(self):
        from veduta_workers.execution.broker import Broker

        return Broker(self.broker).workers()
