"""100,000 generated meshes through Celery and S3, with `--method silhouette`."""

import json
import os
from pathlib import Path

import numpy as np
import redis

from benchmarks.processes import Timed, servers, timed, workers
from benchmarks.table import Row, main

MESHES = 100_000
_CORNERS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
_QUADS = np.array([0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3])
_TRIANGLES = _QUADS.reshape(6, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(12, 3)
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def generate(folder: Path, seeds: range) -> Path:
    """Write distinct binary STL files of three to eight boxes each, a thousand to a folder."""
    for seed in seeds:
        random = np.random.default_rng(seed)
        boxes = random.integers(3, 9)
        corners = _CORNERS * random.uniform(0.05, 0.7, (boxes, 1, 3))
        corners += random.normal(0, 0.4, (boxes, 1, 3))
        faces = np.zeros(12 * boxes, _STL_FACE)
        faces["corners"] = corners[:, _TRIANGLES].reshape(-1, 3, 3)
        path = folder / f"{seed // 1000:03d}" / f"{seed}.stl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(80) + len(faces).to_bytes(4, "little") + faces.tobytes())
    return folder


def index(source: Path, *options: object, method: str = "silhouette") -> Timed:
    return timed("-m", "veduta", "index", source, "--method", method, "--json", *options)


def measure(data: Path, work: Path) -> list[Row]:
    with servers(work) as folder, workers(folder, 2) as started:
        os.environ["VEDUTA_CACHE"] = str(folder / "cache")
        source = generate(folder / "source", range(MESHES))
        first = index(source)
        rescan = index(source)
        more = index(generate(source, range(MESHES, MESHES + 100)))
        largest = max(child.memory_info().rss for p in started for child in p.children(True))
        memory = redis.Redis.from_url(os.environ["VEDUTA_BROKER"]).info("memory")
    assert json.loads(rescan.output)["computed"] == 0
    assert json.loads(more.output)["items"] == MESHES + 100
    peak_bytes = max(run.peak_bytes for run in (first, rescan, more))
    runs = {f"{MESHES:,} meshes": first, "Unchanged rescan": rescan, "100 more, published": more}
    return [
        *(
            Row(name, f"{run.wall_s:.1f} s; orchestrator's CPU {run.cpu_s:.1f} s")
            for name, run in runs.items()
        ),
        Row("Peak memory: orchestrator", f"{peak_bytes / 1e6:.0f} MB"),
        Row("Peak memory: Redis", f"{memory['used_memory_peak'] / 1e6:.1f} MB"),
        Row("Memory: largest worker process", f"{largest / 1e6:.0f} MB"),
    ]


if __name__ == "__main__":
    main(measure, __doc__)
