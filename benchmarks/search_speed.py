"""The default method's speed: one photo, warm and cold."""

import time
from pathlib import Path

import numpy as np

from benchmarks.processes import timed
from benchmarks.retrieval import psb
from benchmarks.table import Row, main

_WARM_PHOTOS, _COLD_PHOTOS = 150, 20


def spread(paths, count):
    return [paths[int((i + 0.5) * len(paths) / count)] for i in range(count)]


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
    return list(searching(data, work))


if __name__ == "__main__":
    main(measure, __doc__)
