"""PSB by the local pool into a folder, and by Celery workers into S3: speed, and the same ranks.

Each run has a new store and starts its processes cold, as a user's would.
"""

import json
import os
from pathlib import Path

from benchmarks.cluster_scale import generate, index
from benchmarks.processes import servers, workers
from benchmarks.table import Row, main
from veduta import Veduta
from veduta_schemas.errors import InputError


def rankings(veduta: Veduta, pictures: list[Path]) -> list[object]:
    def ranked(picture: Path) -> object:
        try:
            return veduta.meshes().search(picture, k=100).results
        except InputError as error:
            return str(error)

    return list(map(ranked, pictures))


def compare(data: Path, folder: Path, method: str, source: Path) -> list[Row]:
    local_store, base = folder / f"local-{method}", os.environ["VEDUTA_STORE"]
    index(
        generate(folder / "few", range(4)),
        "--broker=",
        "--store",
        folder / f"few-{method}",
        method=method,
    )
    local = index(source, "-j", 2, "--broker=", "--store", local_store, method=method)
    celery = {}
    for count in (1, 2):
        os.environ["VEDUTA_STORE"] = f"{base}-{method}-{count}"
        with workers(folder, count):
            celery[count] = index(source, method=method)
            assert json.loads(index(source, method=method).output)["computed"] == 0
    pictures = sorted((data / "queries").glob("*/*/*"))[:: 1 if method == "silhouette" else 5]
    pairs = zip(rankings(Veduta(local_store), pictures), rankings(Veduta(), pictures), strict=True)
    same = sum(a == b for a, b in pairs)
    items = json.loads(local.output)["items"]

    def rate(run):
        return f"{items / run.wall_s:.1f} meshes/s"

    return [
        Row(
            f"{method}, {items:,} meshes: two Celery workers and S3",
            rate(celery[2]),
            f"local pool of two, {rate(local)}",
            f"{local.wall_s / celery[2].wall_s:.2f}",
        ),
        Row(
            "The same",
            rate(celery[2]),
            f"one worker, {rate(celery[1])}",
            f"{celery[1].wall_s / celery[2].wall_s:.2f}",
        ),
        Row("Queries whose top 100 and scores are equal in both", f"{same} of {len(pictures)}"),
    ]


def measure(data: Path, work: Path) -> list[Row]:
    psb = data / "meshes" / "psb"
    with servers(work) as folder:
        sample = folder / "sample"
        sample.mkdir()
        for path in sorted(psb.iterdir())[::6]:
            (sample / path.name).write_bytes(path.read_bytes())
        return compare(data, folder, "silhouette", psb) + compare(
            data, folder, "appearance", sample
        )


if __name__ == "__main__":
    main(measure, __doc__)
