"""Default search: the category, the exact model, mesh queries, words and turned meshes."""

import csv
import zlib
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks import phone_pictures
from benchmarks.outlines import outlines_of, rows_of
from benchmarks.splits import HALVES, queries_of
from benchmarks.table import Row, main
from veduta import Veduta
from veduta_workers.io.meshes.load import load_mesh

_PHONE_PICTURES = 500
_OUTLINED_EVERY = 3


def collection(work, name, *sources):
    """All collections share one store, so each mesh is embedded once."""
    meshes = Veduta(str(work / "appearance")).meshes(name)
    meshes.index(*sources)
    return meshes


def psb(data, work):
    return collection(work, "meshes", data / "meshes" / "psb")


def every_other_mesh(data):
    """Half of each class, where embedding all of PSB once more would take too long."""
    labels = rows_of(data / "meshes" / "psb-labels.csv")
    return [data / "meshes" / "psb" / row["file"] for row in labels[::2]]


def by_kind(groups, measure):
    return " / ".join(f"{getattr(group, measure):.3f}" for group in groups)


def on_queries(data, meshes, queries=None):
    """Return the measures of plain photos, photos in clutter and sketches."""
    classes = sorted((data / "meshes").glob("*.cla"))
    groups = meshes.evaluate(queries or data / "queries" / "labels.csv", *classes).groups
    return sorted(groups, key=lambda group: ("plain", "clutter", "sketch").index(group.group))


def write_rows(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def turned_copies(paths, folder):
    """Copies of one file are turned alike, so that they stay one model."""
    folder.mkdir(exist_ok=True)
    for path in paths:
        if not (target := folder / f"{path.stem}.ply").exists():
            content = path.read_bytes()
            mesh = load_mesh(content, path.name)
            turned = Rotation.random(rng=zlib.crc32(content)).apply(np.array(mesh.vertices))
            trimesh.Trimesh(turned, mesh.faces, process=False).export(target)
    return folder


def phone_pairs(parts, folder):
    import pyrender

    folder.mkdir(exist_ok=True)
    renderer = pyrender.OffscreenRenderer(phone_pictures.WIDTH, phone_pictures.HEIGHT)
    paths = sorted(parts.iterdir())
    pairs = [(f"{seed}.jpg", paths[seed % len(paths)].name) for seed in range(_PHONE_PICTURES)]
    for seed, (picture, name) in enumerate(pairs):
        if not (folder / picture).exists():
            mesh = load_mesh((parts / name).read_bytes(), name)
            (folder / picture).write_bytes(phone_pictures.phone_picture(renderer, mesh, seed))
    renderer.delete()
    return write_rows(folder / "pairs.csv", ["photo", "mesh"], pairs)


def categories(data, work):
    for half in HALVES:
        groups = on_queries(data, psb(data, work), queries_of(data, half, work))
        for name, measure in (("mAP", "mean_average_precision"), ("P@1", "precision_at_1")):
            title = f"{name} on PSB, {half} classes: plain / clutter / sketch"
            yield Row(title, by_kind(groups, measure))


def turned_meshes(data, work):
    paths = every_other_mesh(data)
    turned = collection(work, "turned", turned_copies(paths, work / "turned"))
    for name, meshes in (("as stored", collection(work, "half", *paths)), ("turned", turned)):
        figures = by_kind(on_queries(data, meshes), "mean_average_precision")
        yield Row(f"mAP on every other PSB mesh, {name}", figures)


def meshes_and_words(data, work):
    meshes = psb(data, work)
    (test,) = meshes.evaluate(data / "meshes" / "psb-test.cla").groups
    figures = f"{test.precision_at_1:.3f} / {test.first_tier:.3f} / {test.dcg:.3f}"
    yield Row("Mesh queries, PSB test half: NN / FT / DCG", figures)
    names = {
        (row["class"].replace("_", " "), row["relevant"])
        for row in rows_of(data / "queries" / "labels.csv")
    }
    words = write_rows(work / "words.csv", ["text", "relevant"], sorted(names))
    (group,) = meshes.evaluate(words, data / "meshes" / "psb-labels.csv").groups
    figures = f"{group.precision_at_1:.3f} / {group.mean_average_precision:.3f}"
    yield Row(f"Words, {group.queries} class names: P@1 / mAP", figures)


def printed_parts(data, work):
    parts = data / "printed" / "meshes"
    alone = collection(work, "printed", parts)
    mixed = collection(work, "mixed", parts, data / "meshes" / "psb")
    real, rendered = data / "printed" / "pairs.csv", phone_pairs(parts, work / "phone")
    for pictures, pairs in (("real photos", real), ("phone-like pictures", rendered)):
        for among, meshes in (("alone", alone), ("with PSB", mixed)):
            (group,) = meshes.evaluate(pairs).groups
            first, five = np.multiply([group.precision_at_1, group.found_in_5], group.queries)
            work_done = f"The exact part from {group.queries} {pictures}, {among}: first / in five"
            yield Row(work_done, f"{first:.0f} / {five:.0f}")


def random_outlines(data, work):
    labels = rows_of(data / "meshes" / "psb-labels.csv")
    tested = [data / "meshes" / "psb" / row["file"] for row in labels if row["split"] == "test"]
    half = collection(work, "test-half", *tested)
    drawn = list(zip(outlines_of(tested, work / "outlines"), tested, strict=True))
    drawn = drawn[::_OUTLINED_EVERY]
    strays = [files[0] for files, _ in drawn[len(drawn) // 2 :] + drawn]
    for name, k, pictures in (
        ("first from one random outline", 1, lambda files, _: files[:1]),
        ("first from three random outlines", 1, lambda files, _: files),
        ("in five from two outlines and a stray", 5, lambda files, stray: [stray, *files[:2]]),
    ):
        found = [
            half.model(path).id in {hit.id for hit in half.search(*pictures(files, s), k=k).results}
            for (files, path), s in zip(drawn, strays, strict=False)
        ]
        yield Row(f"The exact model {name}, PSB test half", f"{np.mean(found):.3f}")


PARTS = (categories, meshes_and_words, printed_parts, random_outlines, turned_meshes)


def measure(data: Path, work: Path) -> list[Row]:
    return [row for part in PARTS for row in part(data, work)]


if __name__ == "__main__":
    main(measure, __doc__)
