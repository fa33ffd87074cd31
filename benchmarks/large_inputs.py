"""CPU time and peak memory for very large files, and for refusing them past a limit.

Each figure is of the whole command in a new process.
"""

import math
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.mesh_files import WRITERS
from benchmarks.processes import timed
from benchmarks.table import Row, main

FACES = 5_000_000
PHOTO = "photo.jpg"


def ring(faces):
    """Return a torus of about that many faces, with coordinates of six decimals."""
    side = math.ceil(math.sqrt(faces / 2))
    row, column = np.divmod(np.arange(side * side), side)
    around, through = 2 * np.pi * row / side, 2 * np.pi * column / side
    reach = 3 + np.cos(through)
    vertices = np.column_stack([reach * np.cos(around), reach * np.sin(around), np.sin(through)])
    a, b, c, d = (
        (row + down) % side * side + (column + right) % side
        for down, right in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    return vertices.round(6), np.column_stack([a, b, c, a, c, d]).reshape(-1, 3)


def write(path, faces):
    if path.name.endswith(PHOTO):
        noise = np.random.default_rng(0).integers(0, 256, (1083, 1444, 3), np.uint8)
        Image.fromarray(noise).resize((11552, 8664), Image.Resampling.BILINEAR).save(
            path, quality=92
        )
    else:
        path.write_bytes(WRITERS[path.name](*ring(faces)))


def cost(path, allowed=(0,), **variables):
    command = "ingest" if path.name == PHOTO else "index"
    with tempfile.TemporaryDirectory() as store:
        arguments = (command, path, "--jobs", 1, "--store", store, "--broker=")
        run = timed("-m", "veduta", *arguments, allowed=allowed, **variables)
    return f"{run.cpu_s:.1f} s, {run.peak_bytes / 1e9:.2f} GB"


def measure(data: Path, work: Path) -> list[Row]:
    rows = []
    for name in [*WRITERS, PHOTO]:
        with tempfile.TemporaryDirectory(dir=work) as folder:
            path = Path(folder, name)
            if name != PHOTO:
                write(path, 200)
                cost(path)  # Compiles the reader's kernels.
            write(path, FACES)
            refused = cost(path, (3,), VEDUTA_MAX_FACES=10**6, VEDUTA_MAX_PIXELS=10**6)
            size = f"{path.stat().st_size / 1e6:.0f} MB"
            rows.append(Row(f"{name}, {size}", f"{cost(path)}; refused in {refused}"))
    return rows


if __name__ == "__main__":
    main(measure, __doc__)
