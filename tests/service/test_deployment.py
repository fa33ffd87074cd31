"""No container engine is needed: the Compose file's own commands run here as local processes."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from deploy.servers import free_ports, program
from pipeline.parts import wait_until, write_parts

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
SECRETS = ("S3_ACCESS_KEY", "S3_SECRET_KEY", "VALKEY_PASSWORD", "WEB_TOKEN")
_OTHER_WEED_PORTS = [
    *("master.port", "volume.port", "filer.port"),
    *("master.port.grpc", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"),
]


def kubernetes(file):
    return list(yaml.safe_load_all((DEPLOY / "kubernetes" / file).read_text()))


def test_no_secret_has_a_default_and_only_the_web_port_is_published():
    text = (DEPLOY / "compose.yaml").read_text()
    assert set(re.findall(r"\$\{(\w+)(:\?)?", text)) == {(n, ":?") for n in (*SECRETS, "SOURCES")}
    assert {n: s["ports"] for n, s in COMPOSE.items() if "ports" in s} == {
        "web": ["127.0.0.1:8000:8000"]
    }
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.M) == ["10001"]
    objects = kubernetes("veduta.yaml") + kubernetes("servers.yaml")
    assert not any("type" in o["spec"] for o in objects if o["kind"] == "Service")
    assert not any(o["kind"] == "Secret" for o in objects)


def test_kubernetes_runs_the_commands_that_compose_does():
    def plain(words):
        line = " ".join(words).removeprefix("valkey-server ")
        return re.sub(r" --jobs \d+|(?<=--requirepass ).*", "", line)

    found = {}
    for one in kubernetes("veduta.yaml") + kubernetes("servers.yaml"):
        if pod := one["spec"].get("template", {}).get("spec"):
            found[one["metadata"]["name"]] = plain(pod["containers"][0]["args"])
            found |= {
                first["name"]: plain(first["args"]) for first in pod.get("initContainers", [])
            }
    assert found == {name: plain(service["command"]) for name, service in COMPOSE.items()}


class LocalCompose:
    """Only addresses and folders differ from the file's."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.secrets = {name: secrets.token_hex(16) for name in SECRETS}
        ports = iter(free_ports(4 + len(_OTHER_WEED_PORTS)))
        self.ports = {port: str(next(ports)) for port in ("6379", "8333", "9464", "8000")}
        self._extra = {
            "valkey": ["--bind", "127.0.0.1"],
            "seaweedfs": [f"-{name}={next(ports)}" for name in _OTHER_WEED_PORTS],
        }

    def local(self, text):
        text = re.sub(r"\b(6379|8333|9464|8000)\b", lambda found: self.ports[found[0]], text)
        text = re.sub(r"(valkey|seaweedfs)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\$\{(\w+)[^}]*\}", lambda found: self.secrets[found[1]], text)
        return text.replace("=/data", f"={self.folder}")

    def environment(self, name):
        return {k: self.local(v) for k, v in COMPOSE[name].get("environment", {}).items()}

    def up(self, name):
        words = [self.local(word) for word in COMPOSE[name]["command"]] + self._extra.get(name, [])
        if name == "valkey":
            words[0] = program(words[0])
        else:
            words[:0] = (
                [program("weed")] if name == "seaweedfs" else [sys.executable, "-m", "veduta"]
            )
        log = self._stack.enter_context((self.folder / f"{name}.log").open("wb"))
        variables = os.environ | self.environment(name)
        process = subprocess.Popen(words, env=variables, cwd=self.folder, stdout=log, stderr=log)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill if name == "seaweedfs" else process.terminate)
        return process


@pytest.fixture
def compose(tmp_path):
    with contextlib.ExitStack() as stack:
        yield LocalCompose(tmp_path, stack)


def test_the_compose_commands_index_on_a_schedule_and_answer_queries(compose, cli, tmp_path):
    servers = [compose.up("valkey"), compose.up("seaweedfs")]
    assert compose.up("init").wait() == 0, (tmp_path / "init.log").read_text()
    services = [compose.up(name) for name in ("bulk", "mapping", "query", "scheduler", "web")]
    inside, parts = compose.environment("scheduler"), write_parts(tmp_path / "parts", range(3))
    schedule = ("schedule", "add", "models", parts, "--shared", "--every", "1h")
    cli(*schedule, "--method", "silhouette", env=inside)

    def get(port, path, **options):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{compose.ports[port]}{path}", **options)

    def is_indexed():
        assert all(process.poll() is None for process in servers + services)
        answer = get("9464", "/metrics", timeout=30)
        return answer and 'veduta_files{collection="meshes"} 3' in answer.text

    wait_until(is_indexed)
    found = cli("search", "--mesh", parts / "part-1.obj", "--queue", "--json", env=inside)
    assert json.loads(found.stdout)["results"][0]["path"].endswith("part-1.obj")
    for probe in ("/healthz", "/readyz"):
        assert get("8000", probe, headers={"Host": "localhost"}).status_code == 200
    assert get("8000", "/metrics").status_code == 401
    bearer = {"Authorization": f"Bearer {compose.secrets['WEB_TOKEN']}"}
    assert get("8000", "/metrics", headers=bearer).status_code == 200
    assert get("8333", "/veduta/store/store.json").status_code == 403
    logs = "".join(path.read_text() for path in tmp_path.glob("*.log") if path.stem != "seaweedfs")
    assert not any(secret in logs for secret in compose.secrets.values())
