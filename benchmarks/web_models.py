"""The list of models in Chromium, with 100,000 of them: opening, filtering and scrolling."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np

from benchmarks.browser import DESKTOP, PHONE, chromium, serving
from benchmarks.names import part_folders, spoken, synthetic_paths
from benchmarks.retrieval import psb
from benchmarks.table import Row, main
from benchmarks.web_lists import await_idle, opening, scrolling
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
            await_idle(server)
            lists = {
                f"{MODELS:,} models: opening the list": [""] * _REPEATS,
                "… with a word": [f"?text={Path(path).name.split('_')[0]}" for path in paths],
                "… with a folder": [f"?under={path.split('/')[0]}" for path in paths],
                "… with a size and a tag": [f"?size=..1&tag=shelf+{n}" for n in range(_REPEATS)],
            }
            place, card = "models/meshes", ".model-card"
            rows = [
                opening(browser, server, name, [place + query for query in queries], card)
                for name, queries in lists.items()
            ]
            for name, device in (("on a desktop", DESKTOP), ("on a phone", PHONE)):
                rows += scrolling(browser, f"{server.link}#/{place}", card, name, device)
    return rows


if __name__ == "__main__":
    main(measure, __doc__)
