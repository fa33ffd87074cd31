"""Nothing leaves the machine unasked, and no secret is printed."""

import os
import re
import subprocess
import sys
import time
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deploy.servers import free_ports
from pipeline.parts import write_parts
from veduta import Veduta, VedutaError
from veduta_workers.execution.redis_url import without_secrets

WITHOUT_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
USE_EVERYTHING = """
import socket, sys
from pathlib import Path
from veduta import Veduta
from veduta.demo.models import write_models
from veduta.demo.scene import render_scene

def connection_attempts():
    # The namespace has no route, so the kernel counts each attempt, by any library or child.
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(dict(zip(names, values))["OutNoRoutes"])

folder, veduta = Path(sys.argv[1]), Veduta()
veduta.meshes().index(*write_models(folder / "models", ["mug"]), jobs=1)
assert veduta.meshes().search(veduta.meshes().picture("mug.stl"), text="a mug").results
render_scene(folder / "photos", 2, size=(480, 360))
assert veduta.photos().ingest(folder / "photos", jobs=1).items == 2
assert connection_attempts() == 0
socket.socket().connect_ex(("127.0.0.1", 9))
assert connection_attempts() > 0, "the kernel's counter does not see attempts"
"""


@pytest.mark.slow
def test_with_a_warm_cache_nothing_is_sent_and_no_device_id_is_made(tmp_path):
    if sys.platform != "linux" or subprocess.run([*WITHOUT_NETWORK, "true"]).returncode:
        pytest.skip("this system gives no network namespace to an ordinary user")
    warming = Veduta(tmp_path / "warming", "").meshes()
    warming.index(write_parts(tmp_path / "parts", [0]), jobs=1)
    warming.search(warming.picture("part-0.obj"), text="a mug")
    (home := tmp_path / "home").mkdir()
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "HF_", "XDG_"))}
    own = {"HOME": home, "VEDUTA_CACHE": Veduta().settings.cache, "VEDUTA_STORE": tmp_path / "s"}
    command = [*WITHOUT_NETWORK, sys.executable, "-c", USE_EVERYTHING, tmp_path]
    subprocess.run(command, env=inherited | own, check=True)
    assert [path for path in home.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("module", ["veduta", "veduta_workers.execution.child"])
def test_every_process_opts_out_before_it_imports_the_libraries(module):
    script = (
        f"import os, sys, {module}\n"
        "assert 'onnxruntime' not in sys.modules and os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
        "from huggingface_hub import constants\n"
        "assert constants.HF_HUB_DISABLE_TELEMETRY"
    )
    fresh = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    subprocess.run([sys.executable, "-c", script], env=fresh, check=True)


URLS = ["redis://:{}@127.0.0.1:1/0", "rediss://ada:{}@[::1]:1", "redis://127.0.0.1:1?password={}"]
PASSWORDS = st.lists(st.sampled_from([*"/?#@:&=%[ ", "SECRET", "4242"]), min_size=1).map("".join)


@settings(max_examples=300)
@given(st.sampled_from(URLS), PASSWORDS)
def test_no_part_of_a_password_is_shown_or_taken_for_the_host(template, password):
    server = without_secrets(template.format("plain"))
    assert without_secrets(template.format(quote(password, safe=""))) == server
    try:
        assert without_secrets(template.format(password)) == server
    except VedutaError as error:
        assert "SECRET" not in str(error) and "4242" not in str(error)


def test_the_commands_do_not_print_a_password_with_a_slash(cli, tmp_path):
    Veduta(tmp_path, "").init()
    for command in ("status", "worker", "scheduler"):
        url = "redis://:SECRET/SECRET@127.0.0.1:1/0"
        done = cli(command, "--broker", url, store=tmp_path, status=2, timeout=120)
        assert "%2F" in done.stderr and "SECRET" not in done.stdout + done.stderr


def test_a_worker_that_cannot_connect_logs_no_password(tmp_path):
    url = f"redis://127.0.0.1:{free_ports(1)[0]}/0?password=SECRET"
    command = [sys.executable, "-m", "veduta", "worker", "-Q", "bulk", "-j", "1", "--broker", url]
    with (log := tmp_path / "log").open("w") as file, subprocess.Popen(command, stderr=file) as run:
        while not re.search("Cannot connect|died", log.read_text()) and run.poll() is None:
            time.sleep(0.1)
        run.terminate()
    assert "Cannot connect" in log.read_text() and "SECRET" not in log.read_text()
