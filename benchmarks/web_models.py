"""The list of models in Chromium, with 100,000 of them: opening, filtering and scrolling."""

import contextlib
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np
import psutil
from playwright.sync_api import Browser

from benchmarks.browser import DESKTOP, PHONE, Server, chromium, serving, settle
from benchmarks.names import part_folders, spoken, synthetic_paths
from benchmarks.retrieval import psb
from benchmarks.table import Row, main
from veduta import Veduta
from veduta.annotations.tags import annotate
from veduta.meshes.job import MeshJob
from veduta.pipeline.job import Item, Reduced
from veduta.pipeline.run import Run
from veduta.sources.request import Request
from veduta_schemas.annotations import AnnotationChange
from veduta_schemas.meshes import MeshSummary
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.paths import Paths, pack_paths
from veduta_workers.storage.snapshots import Snapshot
from veduta_workers.text.names import pack_names

MODELS, TAGGED = 100_000, 5000
_REPEATS = 5
_AWAIT_CARDS = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const pictures = () => [...document.querySelectorAll(".model-card img")].filter((image) => {
    const { top, bottom } = image.getBoundingClientRect();
    return top < innerHeight && bottom > 0;
  });
  while (!pictures().length || document.querySelector("[aria-busy=true]")) await frame();
  const listed = await frame();
  while (!pictures().every((image) => image.complete)) await frame();
  return [listed, await frame()];
}"""
_GO = "(hash) => { location.hash = hash; return performance.now(); }"
_SCROLL = """async () => {
  const [times, blanks] = [[], []];
  for (let frame = 0; frame < 300; frame++) {
    scrollBy(0, 30);
    times.push(await new Promise(requestAnimationFrame));
    const isSeen = (blank) => blank.getBoundingClientRect().top < innerHeight;
    blanks.push([...document.querySelectorAll(".grid-blank")].some(isSeen));
  }
  return [times, blanks];
}"""


class _Crowding(MeshJob):
    """Each model has a real one's results, under an id and a path of its own."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(None, None, None, None, False)
        self._paths = paths

    @property
    def forces_reduce(self) -> bool:
        return True

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        assert previous
        index, real = previous.opened(MeshIndex), previous.segment("models")
        whole = [m for m in range(len(index)) if not (index.is_object[m] or index.objects_of(m))]
        table = {
            n: real[n][np.resize(whole, MODELS)] for n in ("rows", "dimensions", "unit", "faces")
        }
        table["ids"] = np.random.default_rng(0).integers(256, size=(MODELS, 8), dtype=np.uint8)
        table |= pack_paths([[path] for path in self._paths])
        made = {"models": table, "names": pack_names(Paths(Bundle(table)), index.roots)}
        written = {name: run.write_segment(Bundle(arrays)) for name, arrays in made.items()}
        summary = MeshSummary.model_validate(previous.manifest.summary | {"models": MODELS})
        return Reduced(previous.manifest.segments | written, summary)


def crowded_store(data: Path, work: Path, store: Path) -> list[str]:
    """Copy the store of PSB, fill its collection, and return the paths below its source."""
    real = psb(data, work)
    shutil.copytree(real.workspace.store.location, store, copy_function=os.link)
    meshes = Veduta(store, "").meshes(real.name)
    words = Counter(
        w for f in part_folders(data) for path in f.iterdir() for w in spoken(path.stem)
    )
    made = synthetic_paths([w for w, _ in words.most_common()], np.random.default_rng(0), MODELS)
    paths = [path.removeprefix("/models/") for path in made]
    source = meshes.snapshot().manifest.sources[0].location
    job = _Crowding([f"{source}/{path}" for path in paths])
    meshes.update(job, Request(scan=False))
    changes = [(m, AnnotationChange(add=[f"shelf {m % 40}"])) for m in range(TAGGED)]
    annotate(meshes.annotation_store, meshes.lookup(meshes.snapshot()), changes)
    return paths


def _cpu_ms() -> dict[int, float]:
    """Of each process below this one: the service's, the browser's and its driver's."""
    used = {}
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            used[child.pid] = 1000 * sum(child.cpu_times()[:2])
    return used


def _await_idle(server: Server) -> None:
    service = psutil.Process(server.pid)
    while any(one.cpu_percent(2) > 2 for one in (service, *service.children())):
        pass


def opening(browser: Browser, server: Server, title: str, queries: Sequence[str]) -> Row:
    """The app is open on another page. The clock runs from the change of address."""
    times = []
    for query in queries:
        page = browser.new_page(**DESKTOP)
        page.goto(f"{server.link}#/runs")
        settle(page)
        before, started = _cpu_ms(), page.evaluate(_GO, f"#/models/meshes{query}")
        listed, drawn = np.subtract(page.evaluate(_AWAIT_CARDS), started)
        cpu = sum(now - before.get(pid, 0) for pid, now in _cpu_ms().items())
        times.append((listed, drawn, cpu))
        page.close()
    (listed, drawn, cpu), most = np.median(times, axis=0), np.max(times, axis=0)[2]
    wall = f"{listed:.0f} ms; with pictures {drawn:.0f} ms"
    return Row(title, f"{wall}, for {cpu:.0f} ms of CPU (at most {most:.0f})")


def scrolling(browser: Browser, server: Server, name: str, device: dict) -> list[Row]:
    page = browser.new_page(**device)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_ms() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    page.goto(f"{server.link}#/models/meshes")
    page.evaluate(_AWAIT_CARDS)
    started = page.evaluate(
        "() => { scrollTo(0, document.body.scrollHeight / 2); return performance.now(); }"
    )
    listed, drawn = np.subtract(page.evaluate(_AWAIT_CARDS), started)
    before = busy_ms()
    times, blanks = page.evaluate(_SCROLL)
    cpu = f"{(busy_ms() - before) / len(times):.1f} ms of the page's CPU a frame"
    rate = f"{1000 / np.diff(times).mean():.0f} frames a second"
    page.close()
    return [
        Row(f"A jump to the middle, {name}", f"{listed:.0f} ms; with pictures {drawn:.0f} ms"),
        Row("… scrolling on", f"{rate}; {cpu}; cards missing in {np.mean(blanks):.0%} of frames"),
    ]


def measure(data: Path, work: Path) -> list[Row]:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        paths = crowded_store(data, work, Path(folder) / "store")[:: MODELS // _REPEATS]
        with serving(Path(folder) / "store") as server, chromium() as browser:
            # The service loads its kernels and encoders as it starts, which is not timed.
            httpx.get(
                f"{server.url}api/v1/meshes/meshes/models?text=a",
                headers=server.headers,
                timeout=600,
            )
            _await_idle(server)
            lists = {
                f"{MODELS:,} models: opening the list": [""] * _REPEATS,
                "… with a word": [f"?text={Path(path).name.split('_')[0]}" for path in paths],
                "… with a folder": [f"?under={path.split('/')[0]}" for path in paths],
                "… with a size and a tag": [f"?size=..1&tag=shelf+{n}" for n in range(_REPEATS)],
            }
            rows = [opening(browser, server, *one) for one in lists.items()]
            for name, device in (("on a desktop", DESKTOP), ("on a phone", PHONE)):
                rows += scrolling(browser, server, name, device)
    return rows


if __name__ == "__main__":
    main(measure, __doc__)
