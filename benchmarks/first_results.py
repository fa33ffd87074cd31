"""How soon after a default run starts all of PSB can be searched by name and outline."""

import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.processes import timed
from benchmarks.table import Row, main
from veduta import Veduta
from veduta_schemas.errors import VedutaError


def measure(data: Path, work: Path) -> list[Row]:
    paths = sorted((data / "meshes" / "psb").iterdir())
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        command, store = ("-m", "veduta", "index", "--json"), Path(scratch, "store")
        timed(*command, paths[0], "--store", Path(scratch, "kernels"))
        started, seen = time.perf_counter(), dict[int, float]()
        run = subprocess.Popen([sys.executable, *command, paths[0].parent, "--store", store])
        while len(paths) not in seen and run.poll() is None:
            time.sleep(0.25)
            with contextlib.suppress(VedutaError):
                files = Veduta(store).meshes().snapshot().manifest.items
                seen.setdefault(files, time.perf_counter() - started)
        run.send_signal(signal.SIGINT)
        run.wait()
        meshes, name = Veduta(store).meshes(), paths[-1]
        for result in (meshes.search(text=name.stem), meshes.search(meshes.picture(name))):
            assert str(name) in result.results[0].paths
    return [
        Row(f"{files:,} PSB files can be searched after", f"{s:.1f} s") for files, s in seen.items()
    ]


if __name__ == "__main__":
    main(measure, __doc__)
