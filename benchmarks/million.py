"""Default search over a million models, whose descriptors are synthetic.

Each is a PSB model's, moved at random towards another's and then by noise. The outline columns are
PSB's own, one file mapped once for each part. The reduce and the search are the product's.
"""

import json
import mmap
import resource
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from benchmarks.processes import timed
from benchmarks.retrieval import psb
from benchmarks.search_speed import percentiles, photos_in, wall_seconds
from benchmarks.table import Row, main
from veduta.meshes.parts import PART_MODELS
from veduta_schemas.annotations import Annotations
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MeshSummary, Prior
from veduta_workers.encoders.projection import load_projection
from veduta_workers.encoders.siglip import SIGLIP
from veduta_workers.meshes.appearance import scoring
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query import Query, QueryImage
from veduta_workers.meshes.search.searcher import search
from veduta_workers.meshes.silhouette import descriptors
from veduta_workers.meshes.stages import STAGES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.paths import pack_paths

SIZES = (100_000, 1_000_000)
_MADE_UP = ("pooled_embedding", "view_embeddings", "zernike_summary")
_TIMED, _CHECKED = 100, 20
_EXACTLY_COMPARED = 20_000


def mapped(path):
    with path.open("rb") as file:
        return Bundle.decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def part_names(size):
    return [f"part-{number}" for number in range(-(-size // PART_MODELS))]


def synthesise(real, folder):
    folder.mkdir(exist_ok=True)
    parents = np.arange(PART_MODELS) % len(real)
    shared = {name: real.take(name, parents) for name in real._parts[0].arrays}
    (folder / "shared").write_bytes(Bundle(shared).encode())
    pooled, views, summaries = (shared[name].astype(np.float32) for name in _MADE_UP)
    for seed, name in enumerate(part_names(max(SIZES))):
        if not (folder / name).exists():
            rng = np.random.default_rng(seed)
            towards = rng.uniform(0, 0.4, (PART_MODELS, 1)) * (rng.permutation(pooled) - pooled)
            move = (towards + 0.008 * rng.standard_normal(pooled.shape)).astype(np.float32)
            made = {"pooled_embedding": pooled + move, "view_embeddings": views + move[:, None]}
            made["zernike_summary"] = summaries + 0.3 * summaries.std(axis=0) * rng.standard_normal(
                summaries.shape
            )
            arrays = {name: array.astype(np.float16) for name, array in made.items()}
            (folder / name).write_bytes(Bundle(arrays).encode())


def parts_in(folder, size):
    return {
        name: Bundle({**mapped(folder / "shared").arrays, **mapped(folder / name).arrays})
        for name in part_names(size)
    }


def reduce(folder, size):
    from veduta_workers.meshes.appearance import augmentation

    columns = Columns(list(parts_in(folder, size).values()), np.arange(size))
    projection = load_projection(SIGLIP.projection)
    (folder / f"appearance-{size}").write_bytes(
        Bundle(augmentation.collection_statistics(columns, projection)).encode()
    )
    (folder / "silhouettes").write_bytes(
        Bundle(descriptors.collection_statistics(columns, Prior())).encode()
    )
    table = {name: columns.take(name) for name in ("dimensions", "unit", "faces")}
    table |= {"rows": np.arange(size), "ids": np.arange(size, dtype=">u8")[:, None].view(np.uint8)}
    table |= pack_paths([[f"/models/{number}.stl"] for number in range(size)])
    (folder / "models").write_bytes(Bundle(table).encode())


def snapshot_in(folder, size):
    segments = parts_in(folder, size)
    summary = MeshSummary(models=size, parts=list(segments)).model_dump()
    segments |= {name: mapped(folder / name) for name in ("models", "silhouettes")}
    segments["appearance"] = mapped(folder / f"appearance-{size}")
    recipe = {"projection": SIGLIP.projection}
    manifest = SimpleNamespace(
        id="synthetic", collection="synthetic", recipe=recipe, options={}, summary=summary
    )
    manifest.sources, manifest.versions = [], {stage.name: stage.version for stage in STAGES}
    stored = SimpleNamespace(manifest=manifest, segment=segments.get, annotations=Annotations())
    index = MeshIndex(stored)
    return SimpleNamespace(manifest=manifest, opened=lambda _: index)


def ask(folder, size, data):
    """The exact ranking walks the whole graph, and compares the views of 20,000 models."""
    snapshot = snapshot_in(folder, size)

    def top_ten(photo):
        return {hit.id for hit in search(snapshot, Query([QueryImage(photo)]), Limits()).results}

    photos = [path.read_bytes() for path in photos_in(data, _TIMED)]
    latency = percentiles(wall_seconds(top_ten, photos))
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    checked = photos[:: _TIMED // _CHECKED]
    found = list(map(top_ten, checked))
    with patch.multiple(scoring, MAX_DIFFUSED=size, MAX_RERANKED=_EXACTLY_COMPARED):
        exact = list(map(top_ten, checked))
    recall = np.mean([len(a & b) / 10 for a, b in zip(found, exact, strict=True)])
    print(json.dumps([latency, peak_bytes, recall]))


def in_child(function, *arguments):
    script = f"from pathlib import PosixPath; from {__spec__.name} import {function}"
    return timed("-c", f"{script}; {function}{arguments!r}")


def measure(data: Path, work: Path) -> list[Row]:
    folder, rows = work / "million", []
    synthesise(psb(data, work)._index().columns, folder)
    for size in SIZES:
        run = in_child("reduce", folder, size)
        figures = f"{run.cpu_s:.0f} s of CPU, {run.peak_bytes / 1e9:.1f} GB"
        rows.append(Row(f"The reduce stage, {size:,} synthetic models", figures))
    latency, peak_bytes, recall = json.loads(in_child("ask", folder, max(SIZES), data).output)
    figures = f"{latency}; {peak_bytes / 1e9:.1f} GB; {recall:.3f} of the exact top ten"
    return [*rows, Row(f"One photo, warm, on {max(SIZES):,} synthetic models", figures)]


if __name__ == "__main__":
    main(measure, __doc__)
