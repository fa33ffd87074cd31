"""Each feature through the command, Python, HTTP and the queue: median wall time, and CPU time.

The command starts a new process each time. The other three are warm.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import psutil

from benchmarks.browser import serving
from benchmarks.processes import workers
from benchmarks.retrieval import psb
from benchmarks.table import arguments
from deploy.servers import Valkey
from veduta import Veduta

_SITE = "fountain-P11"
_WORDS = "a wooden chair"

Call = Callable[[], object]


@dataclass(frozen=True)
class Feature:
    name: str
    command: list[object]
    python: Call
    http: Call
    queue: Call | None = None


def features(data: Path, veduta: Veduta, client: httpx.Client) -> Iterator[Feature]:
    meshes, photos, queue = veduta.meshes(), veduta.photos(), veduta.queue
    photo = min(data.glob("queries/plain/*/*"))
    street = min((data / "photos" / _SITE / "images").iterdir())

    def get(path: str, **parameters: str) -> Call:
        return lambda: client.get(path, params=parameters).raise_for_status()

    def post(path: str, text: str | None = None, **files: Path) -> Call:
        sent = {name: (file.name, file.read_bytes()) for name, file in files.items()}
        fields = {"text": text} if text else None
        return lambda: client.post(path, data=fields, files=sent).raise_for_status()

    yield Feature(
        "Search by photo",
        ["search", photo],
        lambda: meshes.search(photo),
        post("meshes/meshes/search", images=photo),
        lambda: queue.search(photo).result(),
    )
    yield Feature(
        "Search by words",
        ["search", "--text", _WORDS],
        lambda: meshes.search(text=_WORDS),
        post("meshes/meshes/search", _WORDS),
        lambda: queue.search(text=_WORDS).result(),
    )
    yield Feature(
        "Models by name",
        ["models", "m12"],
        lambda: meshes.models(text="m12"),
        get("meshes/meshes/models", text="m12"),
    )
    yield Feature(
        "Identify",
        ["identify", photo],
        lambda: meshes.identify(photo),
        post("meshes/meshes/identify", images=photo),
        lambda: queue.identify(photo).result(),
    )
    yield Feature(
        "Photos by words",
        ["photos", "--text", "a fountain"],
        lambda: photos.photos(text="a fountain"),
        get("photos/photos/photos", text="a fountain"),
        lambda: queue.photos(text="a fountain").result(),
    )
    yield Feature(
        "Locate",
        ["locate", street],
        lambda: photos.locate(street),
        post("photos/photos/locate", image=street),
        lambda: queue.locate(street).result(),
    )
    yield Feature("Status", ["status"], veduta.status, get("status"))
    # Last, since HTTP answers with progress and the server goes on comparing in the background.
    yield Feature("Duplicates", ["duplicates"], meshes.duplicates, get("meshes/meshes/duplicates"))


def cpu_s() -> float:
    """Return the CPU time so far of this process and its descendants, living or not."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def cell(call: Call | None, runs: int) -> str:
    """Time all calls but a first, which warms up."""
    if call is None:
        return ""
    call()
    before, moments = cpu_s(), [time.perf_counter()]
    for _ in range(runs):
        call()
        moments.append(time.perf_counter())
    return f"{np.median(np.diff(moments)) * 1e3:,.0f} / {(cpu_s() - before) / runs * 1e3:,.0f}"


def report(data: Path, store: Path, work: Path, runs: int) -> Iterator[str]:
    """`store` holds the collections `meshes` and `photos`. The queue's Valkey is started here."""
    yield "| Wall / CPU, ms | Command | Python | HTTP | Queue |\n|---|---|---|---|---|"
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(serving(store))
        api = f"{server.url.rstrip('/')}/api/v1/"
        client = stack.enter_context(
            httpx.Client(base_url=api, headers=server.headers, timeout=600)
        )
        valkey = Valkey(Path(stack.enter_context(tempfile.TemporaryDirectory(dir=work))).resolve())
        valkey.start()
        stack.callback(valkey.stop)
        stack.enter_context(
            patch.dict(os.environ, VEDUTA_STORE=str(store), VEDUTA_BROKER=valkey.url)
        )
        stack.enter_context(workers(work, 1, "query"))
        for feature in features(data, Veduta(), client):
            words = [sys.executable, "-m", "veduta", *map(str, feature.command)]
            local = os.environ | {"VEDUTA_BROKER": ""}
            command = partial(subprocess.run, words, env=local, check=True, capture_output=True)
            calls = command, feature.python, feature.http, feature.queue
            yield f"| {feature.name} | {' | '.join(cell(call, runs) for call in calls)} |"


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--runs", type=int, default=9)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    folder = Path(psb(given.data, given.work).workspace.settings.store).resolve()
    Veduta(folder).photos().ingest(given.data / "photos" / _SITE / "images")
    for line in report(given.data, folder, given.work, given.runs):
        print(line, flush=True)
