"""PSB by the local pool into a folder, and by Celery workers into S3: speed, and the same ranks.

Each run has a new store and new workers, and is timed from when they have announced themselves.
CPU time is that of the planner, the workers and both servers together.
"""

import contextlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.cluster_scale import generate, index
from benchmarks.processes import Timed, servers, workers
from benchmarks.table import Row, arguments, markdown
from veduta import Veduta
from veduta_schemas.errors import InputError

_QUERIES = 30


def rankings(store: str | Path, pictures: list[Path]) -> list[object]:
    meshes = Veduta(store).meshes()

    def ranked(picture: Path) -> object:
        try:
            return [(Path(h.path).name, h.score) for h in meshes.search(picture, k=100).results]
        except InputError as error:
            return str(error)

    return list(map(ranked, pictures))


def descendants_cpu_s() -> float:
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def on_cluster(folder: Path, source: Path, method: str, count: int, visible: bool) -> Timed:
    with workers(folder, count), contextlib.chdir(source.parent):
        # This path leads to the files only from the planner's working directory.
        location = source if visible else Path("/proc/self/cwd") / source.name
        before_s = descendants_cpu_s()
        run = index(location, method=method)
        return replace(run, cpu_s=run.cpu_s + descendants_cpu_s() - before_s)


def compare(folder: Path, source: Path, method: str, pictures: list[Path], one: bool) -> list[Row]:
    few, local_store = generate(folder / "few", range(4)), folder / f"local-{method}"
    index(few, "--broker=", "--store", folder / f"few-{method}", method=method)  # Compiles kernels.
    local = index(source, "-j", 2, "--broker=", "--store", local_store, method=method)
    items, expected = json.loads(local.output)["items"], rankings(local_store, pictures)

    def rate(run: Timed) -> str:
        return f"{items / run.wall_s:.1f} meshes/s, {run.cpu_s:.1f} CPU-s"

    setups = {"two workers that see the files": (2, True), "two that get copies": (2, False)}
    setups |= {"one worker that sees the files": (1, True)} if one else {}
    rows = []
    for name, (count, visible) in setups.items():
        store = os.environ["VEDUTA_STORE"] = f"{os.environ['VEDUTA_STORE']}-next"
        run = on_cluster(folder, source, method, count, visible)
        same = sum(a == b for a, b in zip(expected, rankings(store, pictures), strict=True))
        rows.append(
            Row(
                f"{method}, {items:,} meshes, S3, {name}",
                f"{rate(run)}; {same} of {len(pictures)} queries ranked alike",
                f"local pool of two, {rate(local)}",
                f"{local.wall_s / run.wall_s:.2f}; in CPU time {local.cpu_s / run.cpu_s:.2f}",
            )
        )
    return rows


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--method", default="silhouette", choices=["silhouette", "appearance"])
    parser.add_argument("--every", type=int, default=1, help="take every nth mesh")
    parser.add_argument("--one-worker", action="store_true", help="also time a single worker")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    pictures = sorted((given.data / "queries").glob("*/*/*"))
    pictures = pictures[:: len(pictures) // _QUERIES][:_QUERIES]
    with servers(given.work) as folder:
        source = (given.data / "meshes" / "psb").resolve()
        if given.every > 1:
            (sample := folder / "sample").mkdir()
            for path in sorted(source.iterdir())[:: given.every]:
                shutil.copy2(path, sample)
            source = sample
        print(markdown(compare(folder, source, given.method, pictures, given.one_worker)))


if __name__ == "__main__":
    main()
