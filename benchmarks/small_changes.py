"""How much a store grows when a thousand meshes arrive one by one, with nothing collected.

The runs find each mesh's results waiting in the store, so those bytes are counted from the ledger.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.retrieval import psb
from benchmarks.table import Row, main
from veduta import Veduta

_FIRST, _ADDED = 250, 1000


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def result_bytes(meshes):
    return sum(at.length for at in meshes.snapshot().ledger.to_dict().values())


def measure(data: Path, work: Path) -> list[Row]:
    paths = sorted((data / "meshes" / "psb").iterdir())[: _FIRST + _ADDED]
    whole = psb(data, work)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        store, folder = Path(scratch, "store"), Path(scratch, "meshes")
        ignored = shutil.ignore_patterns("collections", "runs")
        shutil.copytree(
            whole.workspace.store.location, store, ignore=ignored, copy_function=os.link
        )
        folder.mkdir()
        veduta = Veduta(store)
        for path in paths[:_FIRST]:
            shutil.copy2(path, folder)
        meshes = veduta.meshes("growing")
        meshes.index(folder)
        before, results, started = size_of(store), result_bytes(meshes), time.process_time()
        for path in paths[_FIRST:]:
            shutil.copy2(path, folder)
            meshes.index()
        seconds = (time.process_time() - started) / _ADDED
        results = result_bytes(meshes) - results
        growth = size_of(store) - before + results
        veduta.meshes("at-once").index(folder)
        own = results + size_of(store / "collections" / "at-once") * _ADDED / len(paths)
    figures = f"{growth / _ADDED / 1e3:.0f} kB", f"its own share: {own / _ADDED / 1e3:.0f} kB"
    return [
        Row(f"Growth for each of {_ADDED:,} single additions", *figures, f"{growth / own:.2f}x"),
        Row("The orchestrator's CPU time for each", f"{seconds * 1e3:.0f} ms"),
    ]


if __name__ == "__main__":
    main(measure, __doc__)
