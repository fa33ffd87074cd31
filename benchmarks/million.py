"""Default search over ten million synthetic models, and bare outlines among 100,000."""

import json
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.outlines import outlines_of, rows_of
from benchmarks.processes import timed
from benchmarks.retrieval import psb
from benchmarks.search_speed import percentiles, photos_in, wall_seconds
from benchmarks.synthetic_models import SyntheticSnapshot, reduce, synthesise
from benchmarks.table import Row, main
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MeshRecipe
from veduta_workers.meshes.appearance import embedding_index, scoring
from veduta_workers.meshes.appearance.diffusion import diffuse
from veduta_workers.meshes.search import fusion, searcher
from veduta_workers.meshes.search.query import Query, QueryImage
from veduta_workers.meshes.search.searcher import search

SIZES = (1_000_000, 10_000_000)
_TIMED, _CHECKED = 100, 20
_EXACTLY_RANKED, _EXACTLY_COMPARED = 200_000, 20_000
_OUTLINE_SIZE, _OUTLINED_EVERY = 100_000, 6


def hits(snapshot, picture):
    result = search(snapshot, Query([QueryImage(picture.read_bytes())]), Limits())
    return [int(hit.id, 16) for hit in result.results]


def diffused_over_all(scorer, models):
    index = scorer._embeddings
    nodes, own = np.arange(len(index)), index.node_of[models]
    cosines = index.cosines(scorer._query, nodes)
    graph = (index.base[f"graph_{name}"] for name in ("indptr", "indices", "weights"))
    return cosines[own], diffuse(cosines, nodes, *graph)[own]


def build(folder, size, recipe):
    reduce(folder, size, MeshRecipe(**recipe))


def peak_memory(snapshot, photos):
    """Return the largest proportional set size, which counts a file once however often mapped."""
    sizes = []
    for photo in photos:
        with patch.object(searcher, "release_pages"):
            hits(snapshot, photo)
        sizes.append(psutil.Process().memory_full_info().pss)
        searcher.release_pages(searcher.open_index(snapshot))
    return max(sizes)


def ask(folder, size, recipe, data):
    """The exact ranking scans every model, walks the whole graph, and compares 20,000 by view."""
    snapshot, photos = (
        SyntheticSnapshot(folder, size, MeshRecipe(**recipe)),
        photos_in(data, _TIMED),
    )
    first, again = (percentiles(wall_seconds(partial(hits, snapshot), photos)) for _ in range(2))
    latency = f"{again} (the first time: {first})"
    checked = photos[:: _TIMED // _CHECKED]
    peak_bytes, found = peak_memory(snapshot, photos), [hits(snapshot, one) for one in checked]
    with (
        patch.multiple(scoring, MAX_DIFFUSED=_EXACTLY_RANKED, MAX_RERANKED=_EXACTLY_COMPARED),
        patch.object(embedding_index, "MAX_SCANNED", size),
        patch.object(scoring.AppearanceScorer, "_cosines_and_diffused", diffused_over_all),
    ):
        exact = [hits(snapshot, photo) for photo in checked]
    recall = np.mean([len(set(a) & set(b)) / 10 for a, b in zip(found, exact, strict=True)])
    print(json.dumps([latency, peak_bytes, recall]))


def in_child(function, *arguments):
    script = f"from pathlib import PosixPath; from {__spec__.name} import {function}"
    return timed("-c", f"{script}; {function}{arguments!r}")


def at_scale(data, work):
    folder, index = work / "million", psb(data, work)._index()
    recipe = index.recipe.model_dump()
    synthesise(index.columns, np.arange(len(index)), folder, max(SIZES))
    for size in SIZES:
        if not (folder / f"models-{size}").exists():
            run = in_child("build", folder, size, recipe)
            figures = f"{run.cpu_s:.0f} s of CPU, {run.peak_bytes / 1e9:.1f} GB"
            yield Row(f"The reduce stage, {size:,} synthetic models", figures)
        latency, peak_bytes, recall = json.loads(in_child("ask", folder, size, recipe, data).output)
        figures = f"{latency}; {peak_bytes / 1e9:.1f} GB; {recall:.3f} of the exact top ten"
        yield Row(f"One photo, warm, on {size:,} synthetic models", figures)


def bare_outlines(data, work):
    """PSB's test half is hidden among models that are derived from its training half."""
    folder, index = work / "outline-crowd", psb(data, work)._index()
    labels = rows_of(data / "meshes" / "psb-labels.csv")
    tested = [data / "meshes" / "psb" / row["file"] for row in labels if row["split"] == "test"]
    real, numbers = np.unique([index.find(str(path)) for path in tested], return_inverse=True)
    synthesise(index.columns, np.setdiff1d(range(len(index)), real), folder, _OUTLINE_SIZE, real)
    drawn = outlines_of(tested[::_OUTLINED_EVERY], work / "outlines")
    queries = [(files[0], n) for files, n in zip(drawn, numbers[::_OUTLINED_EVERY], strict=True)]

    def first_is_right(size):
        if not (folder / f"models-{size}").exists():
            reduce(folder, size, index.recipe)
        snapshot = SyntheticSnapshot(folder, size, index.recipe)
        return f"{np.mean([hits(snapshot, picture)[0] == n for picture, n in queries]):.3f}"

    title = f"The exact model first from one of {len(queries)} outlines, among {{:,}} models"
    yield Row(title.format(len(real)), first_is_right(len(real)))
    with patch.object(fusion, "_COMPARED_WITH_OUTLINES", 256):
        shortlisted = f"the best 256 by appearance: {first_is_right(_OUTLINE_SIZE)}"
    yield Row(title.format(_OUTLINE_SIZE), first_is_right(_OUTLINE_SIZE), shortlisted)


def measure(data: Path, work: Path) -> list[Row]:
    return [*at_scale(data, work), *bare_outlines(data, work)]


if __name__ == "__main__":
    main(measure, __doc__)
