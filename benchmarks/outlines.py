"""Search by outlines alone: the exact model from random outlines, and the category from photos."""

import csv
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import perspective
from benchmarks.table import Row, main
from veduta import Veduta
from veduta_workers.io.images import read_picture
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.segmentation.outline import find_outline
from veduta_workers.meshes.silhouette.matching import OutlineMatcher


def rows_of(path):
    with path.open(newline="") as lines:
        return list(csv.DictReader(lines))


def outlines_of(paths, folder):
    """Yield three PNG files a mesh, which are drawn on the first run."""
    import pyrender

    folder.mkdir(exist_ok=True)
    renderer = pyrender.OffscreenRenderer(perspective.SIZE, perspective.SIZE)
    for seed, path in enumerate(paths):
        files = [folder / f"{path.stem}-{view}.png" for view in range(3)]
        if not files[-1].exists():
            mesh = load_mesh(path.read_bytes(), path.name)
            for file, pixels in zip(
                files, perspective.random_outlines(renderer, mesh, 3, seed), strict=True
            ):
                Image.fromarray(pixels).save(file)
        yield files
    renderer.delete()


def fitted(meshes, pictures):
    return meshes.search(*pictures, k=1).results[0].paths


def by_the_paper(meshes, pictures):
    """Equations 7 to 9 alone, with equation 9 mended and the pictures' posteriors multiplied."""
    index, limits = meshes._index(), meshes.workspace.settings.limits
    total = index.log_prior()
    for path in pictures:
        picture = read_picture(path.read_bytes(), limits, max_side=512)
        matcher = OutlineMatcher(index, find_outline(picture.rgb, picture.alpha))
        total = total + matcher.zernike_log_likelihood().max(axis=1)
    return index.paths.of(int(total.argmax()))


def first_is_right(work, meshes, queries):
    """`queries` pairs pictures with the names of the files that would be right."""
    ours, paper = (
        np.mean([any(Path(p).name in right for p in first(meshes, q)) for q, right in queries])
        for first in (fitted, by_the_paper)
    )
    return Row(work, f"{ours:.3f}", f"equations 7 to 9 without the fit: {paper:.3f}")


def latency(meshes, pictures):
    meshes.search(pictures[0])
    seconds = []
    for picture in pictures:
        started = time.perf_counter()
        meshes.search(picture)
        seconds.append(time.perf_counter() - started)
    median, slow = np.percentile(seconds, [50, 95]) * 1e3
    ours = f"p95 {slow:.1f} ms, median {median:.1f} ms"
    return Row("One plain photo, warm, on PSB, --method silhouette", ours, "the paper: under 1 s")


def measure(data: Path, work: Path) -> list[Row]:
    psb, labels = data / "meshes" / "psb", rows_of(data / "meshes" / "psb-labels.csv")
    tested = [psb / row["file"] for row in labels if row["split"] == "test"]
    whole, half = map(Veduta(str(work / "silhouettes")).meshes, ("psb", "psb-test"))
    whole.index(psb, method="silhouette")
    half.index(*tested, method="silhouette")
    drawn = list(zip(outlines_of(tested, work / "outlines"), tested, strict=True))
    rows = [
        first_is_right(
            f"The exact model first from {views}, PSB test half, --method silhouette",
            half,
            [(files[:count], {path.name}) for files, path in drawn],
        )
        for count, views in ((1, "one random outline"), (3, "three random outlines"))
    ]
    photos = {"plain": [], "sketch": [], "clutter": []}
    for query in rows_of(data / "queries" / "labels.csv"):
        right = {row["file"] for row in labels if row["class"] in query["relevant"].split()}
        photos[query["kind"]].append(([data / "queries" / query["file"]], right))
    for kind, queries in photos.items():
        rows.append(first_is_right(f"P@1, {kind}, all of PSB, --method silhouette", whole, queries))
    return [*rows, latency(whole, [pictures[0] for pictures, _ in photos["plain"]])]


if __name__ == "__main__":
    main(measure, __doc__)
