"""How much a store grows when a thousand meshes arrive one by one, with nothing collected.

One worker process serves all the runs, which saves starting a thousand.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks.table import Row, main
from veduta import Veduta
from veduta.pipeline.executors import LocalPool

_FIRST, _ADDED = 250, 1000


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def measure(data: Path, work: Path) -> list[Row]:
    paths = sorted((data / "meshes" / "psb").iterdir())[: _FIRST + _ADDED]
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        store, folder = Path(scratch, "store"), Path(scratch, "meshes")
        folder.mkdir()
        veduta = Veduta(store, "")
        meshes, pool = veduta.meshes("growing"), LocalPool(veduta.settings, 1)
        with (
            contextlib.closing(pool),
            patch.object(pool, "close"),
            patch("veduta.pipeline.run.open_executor", return_value=pool),
        ):
            for path in paths[:_FIRST]:
                shutil.copy2(path, folder)
            meshes.index(folder)
            before, results = size_of(store), size_of(store / "results")
            for path in paths[_FIRST:]:
                shutil.copy2(path, folder)
                meshes.index()
            growth, results = size_of(store) - before, size_of(store / "results") - results
            veduta.meshes("at-once").index(folder)
        own = results + size_of(store / "collections" / "at-once") * _ADDED / len(paths)
    figures = f"{growth / _ADDED / 1e3:.0f} kB", f"its own share: {own / _ADDED / 1e3:.0f} kB"
    return [Row(f"Growth for each of {_ADDED:,} additions", *figures, f"{growth / own:.2f}x")]


if __name__ == "__main__":
    main(measure, __doc__)
