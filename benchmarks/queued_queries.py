"""Queued searches of the demo's models, idle and while two workers index PSB beside them."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.cluster_scale import index
from benchmarks.processes import servers, workers
from benchmarks.table import Row, main
from veduta import Veduta
from veduta.demo.models import write_models


def latency(veduta: Veduta, pictures: list[bytes]) -> str:
    times = []
    for picture in pictures:
        started = time.perf_counter()
        veduta.queue.search(picture).result()
        times.append(time.perf_counter() - started)
    median, p95 = np.percentile(times, [50, 95]) * 1000
    return f"median {median:.0f} ms, p95 {p95:.0f} ms"


def measure(data: Path, work: Path) -> list[Row]:
    pictures = [path.read_bytes() for path in sorted(data.glob("queries/plain/*/*"))[::3]]
    with servers(work) as folder, workers(folder, 2):
        write_models(folder / "models")
        index(folder / "models", method="appearance")
        veduta = Veduta()
        with workers(folder, 1, "query"):
            idle = latency(veduta, pictures)
            command = [sys.executable, "-m", "veduta", "index", data / "meshes/psb", "-c", "bulk"]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as bulk:
                while sum(bool(w.working_on) for w in veduta.status().workers) < 2:
                    time.sleep(0.1)
                busy = latency(veduta, pictures)
                assert bulk.poll() is None
                bulk.terminate()
    return [Row("One photo over the queue", idle), Row("The same, during bulk indexing", busy)]


if __name__ == "__main__":
    main(measure, __doc__)
