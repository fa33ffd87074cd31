"""The default method's speed: indexing beside transformers, and one photo, warm and cold."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.processes import timed
from benchmarks.retrieval import psb
from benchmarks.table import Row, main

_OUR_MESHES, _PEER_MESHES = 300, 24
_WARM_PHOTOS, _COLD_PHOTOS = 150, 20


def spread(paths, count):
    return [paths[int((i + 0.5) * len(paths) / count)] for i in range(count)]


def indexing(data, work):
    """Our time is the whole command's; the peer's leaves out starting and loading its weights."""
    paths = sorted((data / "meshes" / "psb").iterdir(), key=lambda path: path.stat().st_size)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        command = "-m", "veduta", "index", "--json"
        timed(*command, paths[0], VEDUTA_STORE=Path(scratch, "kernels"))
        run = timed(*command, *spread(paths, _OUR_MESHES), VEDUTA_STORE=Path(scratch, "store"))
    ours = run.cpu_s / _OUR_MESHES
    alone = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, "LP_NUM_THREADS": 0}
    command = "-m", "benchmarks.siglip_peer", paths[0], *spread(paths, _PEER_MESHES)
    peer = timed(*command, PYTHONPATH=Path(sys.prefix, "peer"), **alone)
    theirs, encoder = map(float, peer.output.split())
    name = f"8 views, transformers' SigLIP in bfloat16: {theirs * 1e3:,.0f} ms"
    figures = (
        f"{ours * 1e3:.0f} ms",
        f"{name} ({encoder * 1e3:,.0f} encoding)",
        f"{theirs / ours:.1f}x",
    )
    yield Row("Default indexing, CPU a PSB mesh", *figures)
    yield Row("Default indexing, largest process", f"{run.peak_bytes / 1e6:.0f} MB")


def percentiles(seconds):
    median, slow = np.percentile(seconds, [50, 95]) * 1e3
    return f"p95 {slow:,.0f} ms, median {median:,.0f} ms"


def wall_seconds(search, queries):
    """Time each query but a first, which warms up."""
    search(queries[0])
    moments = [time.perf_counter()]
    for query in queries:
        search(query)
        moments.append(time.perf_counter())
    return np.diff(moments)


def photos_in(data, count):
    return spread(sorted((data / "queries").glob("*/*/*")), count)


def searching(data, work):
    meshes = psb(data, work)
    warm = wall_seconds(meshes.search, photos_in(data, _WARM_PHOTOS))
    yield Row("One photo, warm, on PSB", percentiles(warm), "the paper: under 1 s")
    command = "-m", "veduta", "search", "--store", work / "appearance"
    cold = wall_seconds(lambda photo: timed(*command, photo), photos_in(data, _COLD_PHOTOS))
    yield Row("veduta search, from a cold process", percentiles(cold))


def measure(data: Path, work: Path) -> list[Row]:
    return [*indexing(data, work), *searching(data, work)]


if __name__ == "__main__":
    main(measure, __doc__)
