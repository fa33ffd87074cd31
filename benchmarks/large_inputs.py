"""CPU time and peak memory for very large files, and for refusing those past a limit.

    python -m benchmarks.large_inputs FOLDER [--faces N] [--only NAME ...] [--whole] [--peer]

FOLDER keeps the generated files (about 3.5 GB). Each figure is of a new process, imports included.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.mesh_files import WRITERS

PHOTO = "photo.jpg"
_READ = """
import sys
from pathlib import Path
from veduta_schemas.errors import LimitError
from veduta_schemas.limits import Limits
path, refuse = Path(sys.argv[1]), sys.argv[2] == "refuse"
limits = Limits(max_faces=10, max_pixels=10) if refuse else Limits()
try:
    if path.suffix == ".jpg":
        from veduta_workers.images import read_picture
        read_picture(path.read_bytes(), limits, max_side=1600)
    else:
        from veduta_workers.shapes.load import load_mesh
        load_mesh(path.read_bytes(), path.name, limits)
except LimitError:
    sys.exit(not refuse)
sys.exit(refuse)
"""
_PEER = "import sys, trimesh; trimesh.load_mesh(sys.argv[1])"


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


def generated(folder, name, faces):
    """Write in another process: a child's peak memory starts from its parent's."""
    path = folder / str(faces) / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write, path, faces).result()
    return path


def cost(*arguments):
    """Return the CPU time of Python with these arguments, and the peak of its largest process."""
    with tempfile.TemporaryDirectory() as store:
        variables = os.environ | {"VEDUTA_STORE": store, "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, *map(str, arguments)]
        child = subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    figures = f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"
    return figures if status == 0 else f"failed ({figures})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--faces", type=int, default=5_000_000)
    parser.add_argument("--only", nargs="+", default=[*WRITERS, PHOTO], choices=[*WRITERS, PHOTO])
    parser.add_argument("--whole", action="store_true", help="also run `veduta index` or `ingest`")
    parser.add_argument("--peer", action="store_true", help="also open with trimesh: needs 8 GB")
    options = parser.parse_args()
    print("| File | MB | Read | Refused | Indexed or ingested | trimesh |\n" + "|---" * 6 + "|")
    for name in options.only:
        cost("-c", _READ, generated(options.folder, name, 200), "read")  # Compiles the kernels.
        path = generated(options.folder, name, 200 if name == PHOTO else options.faces)
        command = "ingest" if name == PHOTO else "index"
        cells = [
            name,
            f"{path.stat().st_size / 1e6:.0f}",
            cost("-c", _READ, path, "read"),
            cost("-c", _READ, path, "refuse"),
            cost("-m", "veduta", command, path, "--jobs", 1) if options.whole else "",
            cost("-c", _PEER, path) if options.peer and name != PHOTO else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
