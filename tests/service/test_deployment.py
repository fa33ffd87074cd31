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
    required, optional = (set(re.findall(rf"\$\{{(\w+){end}", text)) for end in (r":\?", ":-}"))
    assert required | optional == set(re.findall(r"\$\{(\w+)", text))
    assert (required, optional) == ({*SECRETS, "SOURCES"}, {"WEB_EDIT_TOKEN", "WEB_HOSTS"})
    assert {n: s["ports"] for n, s in COMPOSE.items() if "ports" in s} == {
        "web": ["127.0.0.1:8000:8000"]
    }
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.M) == ["10001"]
    objects = kubernetes("veduta.yaml") + kubernetes("servers.yaml")
    assert not any("type" in o["spec"] for o in objects if o["kind"] == "Service")
    assert not any(o["kind"] == "Secret" for o in objects)


def test_seaweedfs_is_reached_only_through_its_s3_socket():
    assert COMPOSE["seaweedfs"]["network_mode"] == "none"
    bound = [word for word in COMPOSE["seaweedfs"]["command"] if "ip.bind" in word]
    assert bound == ["-ip.bind=127.0.0.1"]


def test_kubernetes_runs_the_commands_that_compose_does():
    def plain(words):
        line = " ".join(words).removeprefix("valkey-server ")
        return re.sub(r" --jobs \d+|(?<=--requirepass ).*", "", line)

    found = {}
    for one in kubernetes("veduta.yaml") + kubernetes("servers.yaml"):
        if pod := one["spec"].get("template", {}).get("spec"):
            first, *others = pod["containers"]
            found[one["metadata"]["name"]] = plain(first["args"])
            found |= {c["name"]: plain(c["args"]) for c in others + pod.get("initContainers", [])}
    assert found == {name: plain(service["command"]) for name, service in COMPOSE.items()}


def test_the_manual_states_what_the_pods_request():
    cpus = gibibytes = 0
    for one in kubernetes("veduta.yaml") + kubernetes("servers.yaml"):
        for container in one["spec"].get("template", {}).get("spec", {}).get("containers", []):
            asked, count = container["resources"]["requests"], one["spec"].get("replicas", 1)
            cpus += count * float(asked["cpu"].replace("m", "e-3"))
            gibibytes += (
                count * int(asked["memory"][:-2]) / (1024 if "Mi" in asked["memory"] else 1)
            )
    manual = (DEPLOY.parent / "docs/deployment.md").read_text()
    assert f"{cpus:.2f} CPUs and {gibibytes:.1f} GiB" in manual


class LocalCompose:
    """Only addresses and folders differ from the file's."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.secrets = {name: secrets.token_hex(16) for name in (*SECRETS, "WEB_EDIT_TOKEN")}
        ports = iter(free_ports(5 + len(_OTHER_WEED_PORTS)))
        self.ports = {port: str(next(ports)) for port in ("6379", "8333", "8334", "9464", "8000")}
        self._extra = {
            "valkey": ["--bind", "127.0.0.1"],
            "seaweedfs": [f"-{name}={next(ports)}" for name in _OTHER_WEED_PORTS],
        }

    def local(self, text):
        text = re.sub(r"\b(6379|8333|8334|9464|8000)\b", lambda found: self.ports[found[0]], text)
        text = re.sub(r"(valkey|s3)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\$\{(\w+)[^}]*\}", lambda found: self.secrets.get(found[1], ""), text)
        return re.sub("(?<=[=:])/data", str(self.folder), text).replace(
            "/sources", str(self.folder)
        )

    def environment(self, name):
        return {k: self.local(v) for k, v in COMPOSE[name].get("environment", {}).items()}

    def up(self, name):
        words = [self.local(word) for word in COMPOSE[name]["command"]] + self._extra.get(name, [])
        if name == "valkey":
            words[0] = program(words[0])
        elif "entrypoint" in COMPOSE[name]:
            words[:0] = COMPOSE[name]["entrypoint"]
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
def compose(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield LocalCompose(tmp_path_factory.mktemp("c"), stack)  # A socket's path must be short.


def test_the_compose_commands_index_on_a_schedule_and_answer_queries(compose, cli):
    folder, servers = compose.folder, [compose.up(name) for name in ("valkey", "seaweedfs", "s3")]
    assert compose.up("init").wait() == 0, (folder / "init.log").read_text()
    services = [compose.up(name) for name in ("bulk", "mapping", "query", "scheduler", "web")]
    inside, parts = compose.environment("scheduler"), write_parts(folder / "parts", range(3))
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
    assert get("8000", "/metrics", headers=bearer | {"Host": "web:8000"}).status_code == 200
    assert get("8333", "/status").status_code == 200
    assert get("8333", "/veduta/store/store.json").status_code == 403
    logs = "".join(path.read_text() for path in folder.glob("*.log") if path.stem != "seaweedfs")
    assert not any(secret in logs for secret in compose.secrets.values())
