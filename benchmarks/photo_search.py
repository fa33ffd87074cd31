"""Search by words: its quality, what embedding costs, and its speed at a million photos."""

import csv
import hashlib
import shutil
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from benchmarks.photo_runs import SURVEYED, TOURIST, emptied, photos_of
from benchmarks.processes import timed
from benchmarks.table import Row, main
from veduta import PhotoCollection, Veduta
from veduta.photos.job import PhotoJob
from veduta.pipeline.job import Item, Reduced
from veduta.pipeline.run import Run
from veduta.sources.request import Request
from veduta_schemas.mapping import EmbeddingRecipe
from veduta_schemas.photos import Constraints
from veduta_workers.photos.search.table import (
    EMBEDDINGS_SEGMENT,
    TABLE_SEGMENT,
    PhotoTable,
    pack_photos,
)
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

SETS = (*SURVEYED, *TOURIST, "lund", "porto-camara")


def measure(data: Path, work: Path) -> list[Row]:
    return [*class_words(data, work), *embedding_cost(data, work), *at_scale(data, work)]


def class_words(data: Path, work: Path) -> list[Row]:
    """The files are renamed, since their folders and names would give the class away."""
    photos, classes = _clutter(data, work)
    precisions = []
    for name in sorted(set(classes.values())):
        found = photos.photos(text=name.replace("_", " "), limit=len(classes)).results
        hits = np.array([classes[Path(photo.path).name] == name for photo in found])
        precisions.append((hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean())
    first = [
        classes[Path(photos.photos(like=name, limit=1).results[0].path).name] == own
        for name, own in classes.items()
    ]
    return [
        Row(
            f"{len(precisions)} class words, {len(classes)} photos",
            f"mAP {np.mean(precisions):.3f}",
        ),
        Row("The most similar photo is of the same class", f"{np.mean(first):.3f}"),
    ]


def embedding_cost(data: Path, work: Path) -> list[Row]:
    """Ingest without embedding and then with it, so the second run also pays for starting up."""
    folders = [photos_of(data, name)[0].parent for name in SETS]
    store = emptied(work / "embedding-cost")
    command = "-m", "veduta", "ingest", *folders, "--store", store, "--broker", "", "--jobs", 1
    without, added = (timed(*command, option).cpu_s for option in ("--no-embed", "--embed"))
    count = Veduta(store).photos().timeline().embedded
    return [
        Row(
            f"Embedding {count} photos, CPU a photo",
            f"{1000 * added / count:.0f} ms",
            f"the rest of ingestion: {1000 * without / count:.0f} ms",
            f"{added / without:+.0%}",
        )
    ]


def at_scale(data: Path, work: Path) -> list[Row]:
    real, classes = _clutter(data, work)
    words = sorted({name.replace("_", " ") for name in classes.values()})
    photos = _synthetic(real, 50_000)

    def open_timeline(_: object) -> None:
        cold = Veduta(work / "clutter", "").photos(photos.name)
        cold.timeline(), cold.photos(limit=200)

    rows = [_timing("50,000 synthetic photos: cold timeline and first page", open_timeline, words)]
    photos = _synthetic(real, 1_000_000)
    queries = [form.format(w) for w in words for form in ("{}", "a red {}", "{} in Porto at night")]
    return [
        *rows,
        _timing("A million synthetic photos: words", lambda q: photos.photos(text=q), queries),
        _timing(
            "The same: a month",
            lambda _: photos.photos(since="2015-05", until="2015-05", limit=200),
            words,
        ),
    ]


def _timing(name: str, ask: Callable[[str], object], queries: Sequence[str]) -> Row:
    ask("warm-up")
    times = []
    for query in queries:
        started = np.array([time.perf_counter(), time.process_time()])
        ask(query)
        times.append([time.perf_counter(), time.process_time()] - started)
    (_, median), (wall, cpu) = 1000 * np.percentile(times, [50, 95], axis=0)
    return Row(name, f"CPU p95 {cpu:.0f} ms, median {median:.0f} ms; wall-clock p95 {wall:.0f} ms")


def _clutter(data: Path, work: Path) -> tuple[PhotoCollection, dict[str, str]]:
    folder, classes = work / "numbered", {}
    folder.mkdir(exist_ok=True)
    with (data / "queries" / "labels.csv").open() as file:
        labels = [row for row in csv.DictReader(file) if row["kind"] == "clutter"]
    for number, row in enumerate(labels):
        name = f"{number:03}{Path(row['file']).suffix}"
        classes[name] = row["class"]
        if not (folder / name).exists():
            shutil.copy2(data / "queries" / row["file"], folder / name)
    photos = Veduta(work / "clutter", "").photos()
    photos.ingest(folder, embed=True, jobs=1)
    return photos, classes


def _synthetic(real: PhotoCollection, count: int) -> PhotoCollection:
    photos = PhotoCollection(real.workspace, f"synthetic-{count}")
    if not photos.snapshots():
        table = real.snapshot().opened(PhotoTable)
        photos.ingest(table.photo(0).path, embed=False, jobs=1)
        photos.update(_Synthetic(table, count), Request(scan=False))
    return photos


class _Synthetic(PhotoJob):
    """Publishes a table of invented photos. Their embeddings are real ones, repeated."""

    def __init__(self, real: PhotoTable, count: int) -> None:
        super().__init__(rebuild=True)
        self._real, self._count = real, count

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        rng, count, stored = np.random.default_rng(0), self._count, self._real.embeddings
        assert stored
        assert previous
        vocabulary = ["porto", "night", "family", "red", "dog", "table", "wedding", "tree", "trip"]
        folders = [" ".join(rng.choice(vocabulary, 2)) + f" {n}" for n in range(count // 200 + 1)]
        step, first = timedelta(days=20 * 365) / count, self._real.photo(0)
        photos = [
            first.model_copy(
                update={
                    "id": hashlib.sha256(path.encode()).hexdigest()[:16],
                    "path": path,
                    "paths": [path],
                    "taken": datetime(2025, 1, 1) - number * step,
                }
            )
            for number in range(count)
            for path in [f"/photos/{folders[number // 200]}/IMG_{number % 10_000:04}.jpg"]
        ]
        table = pack_photos(photos, [items[0].key] * count, [], ["/photos"])
        del photos
        rows = rng.integers(len(self._real), size=count)
        arrays = {name: stored[name][rows] for name in ("codes", "scales")}
        embeddings = Bundle.of(stored.record(EmbeddingRecipe), **arrays)
        bundles = {TABLE_SEGMENT: table, EMBEDDINGS_SEGMENT: embeddings}
        segments = {name: run.write_segment(bundle) for name, bundle in bundles.items()}
        return Reduced(previous.manifest.segments | segments, Constraints())


if __name__ == "__main__":
    main(measure, __doc__)
