"""Default indexing beside an earlier release, a stock int8 export of SigLIP, and transformers."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.processes import Timed, timed
from benchmarks.search_speed import spread
from benchmarks.table import Row, arguments, markdown

_MESHES, _PEER_MESHES = 150, 8
_WORK = "Default indexing, CPU a PSB mesh"
_PEERS = {"int8": "a stock int8 export on ONNX Runtime", "bfloat16": "transformers in bfloat16"}


def index(python: str, paths: Sequence[Path], work: Path) -> Timed:
    """Time the whole command, after a first one that builds the graphs and compiles the kernels."""
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        command = "-m", "veduta", "index", "--json", "--jobs", 1
        timed(*command, paths[0], python=python, VEDUTA_STORE=Path(scratch, "kernels"))
        return timed(*command, *paths, python=python, VEDUTA_STORE=Path(scratch, "store"))


def peer(precision: str, paths: Sequence[Path], work: Path) -> tuple[float, float]:
    """Return its CPU seconds a mesh, and its encoder's part. Starting up is left out."""
    alone = {"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, "LP_NUM_THREADS": 0}
    command = "-m", "benchmarks.siglip_peer", precision, work, paths[0], *paths
    output = timed(*command, PYTHONPATH=Path(sys.prefix, "peer"), **alone).output
    whole, encoding = map(float, output.splitlines()[-1].split())
    return whole, encoding


def rows(data: Path, work: Path, release: str | None, meshes: int) -> Iterator[Row]:
    paths = sorted((data / "meshes" / "psb").iterdir(), key=lambda path: path.stat().st_size)
    run = index(sys.executable, spread(paths, meshes), work)

    def beside(name: str, theirs: float, remark: str = "") -> Row:
        ours = run.cpu_s / meshes
        figure = f"{name}: {theirs * 1e3:,.0f} ms{remark}"
        return Row(_WORK, f"{ours * 1e3:.0f} ms", figure, f"{theirs / ours:.1f}x")

    if release:
        yield beside("release 0.1.0", index(release, spread(paths, meshes), work).cpu_s / meshes)
    for precision, name in _PEERS.items():
        whole, encoding = peer(precision, spread(paths, _PEER_MESHES), work)
        yield beside(f"8 views, {name}", whole, f" ({encoding * 1e3:,.0f} encoding)")
    yield Row("Default indexing, largest process", f"{run.peak_bytes / 1e6:.0f} MB")


def measure(data: Path, work: Path, release: str | None = None, meshes: int = _MESHES) -> list[Row]:
    return list(rows(data, work, release, meshes))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--release", metavar="PYTHON", help="a Python that has Veduta 0.1.0")
    parser.add_argument("--meshes", type=int, default=_MESHES)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print(markdown(measure(**vars(given))))
