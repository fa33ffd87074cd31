"""Geometry and embeddings as separate stages, with a toy encoder that needs no download."""

import json
import math
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh

from pipeline.parts import names, part, write, write_parts
from veduta import Veduta
from veduta.cli.status import say_status
from veduta.demo.models import write_models
from veduta.meshes.job import MeshJob
from veduta.pipeline import update
from veduta_schemas.errors import InputError, RefusedError, UsageError
from veduta_schemas.settings import Settings
from veduta_workers.encoders import registry
from veduta_workers.encoders.base import Encoder
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.meshes.stages import EMBED

FORMAT_1 = Path(__file__).parents[1] / "upgrade" / "format_1"


class TinyImage(Encoder):
    """The picture's darkness at a very low resolution."""

    side = 64

    def __init__(self, name, cells):
        self.name, self.cells, self.dimensions = name, cells, cells**2

    def embed_image(self, rgb, threads=1):
        small = cv2.resize(rgb[..., 0], (self.cells,) * 2, interpolation=cv2.INTER_AREA)
        return l2_normalise(256 - small.ravel().astype(np.float32))


@pytest.fixture(autouse=True)
def toy_encoders(inline, monkeypatch):
    for name, cells in (("tiny", 8), ("tinier", 5)):
        monkeypatch.setitem(registry.ENCODERS, name, TinyImage(name, cells))


@pytest.fixture
def collection(tmp_path):
    return Veduta(tmp_path / "store", "").meshes()


def refuse(*arguments):
    raise InputError("cannot be embedded")


def stop_at_embedding(collection, *sources, **options):
    """Run as a long run does on a machine that cannot download the encoder."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="embedded"):
        patch.setattr(update, "_MIN_LONG_RUN_FILES", 1)
        patch.setattr(MeshJob, "before_second_stage", refuse)
        collection.index(*sources, encoder="tiny", **options)


def red_part():
    lines = part(0).splitlines()
    return "".join(f"{line} 1 0 0\n" if line[0] == "v" else f"{line}\n" for line in lines)


def first(result):
    return Path(result.results[0].path).name


def test_a_toy_encoder_indexes_and_searches(collection, tmp_path):
    paths = write_models(tmp_path / "models", ["mug", "chair", "airplane", "hammer"])
    collection.index(tmp_path / "models", encoder="tiny")
    for path in paths:
        assert first(collection.search(collection.picture(path))) == path.name
        assert first(collection.search(mesh=path)) == path.name
    assert [hit.path for hit in collection.search(text="a mug").results] == [str(paths[0])]
    with pytest.raises(UsageError, match="no encoder named huge; choose from siglip"):
        collection.index(encoder="huge")


def test_a_long_run_answers_by_name_and_outline_before_it_has_embedded_all(tmp_path, monkeypatch):
    monkeypatch.setattr(update, "_MIN_LONG_RUN_FILES", 10)
    folder = write_parts(tmp_path / "parts", range(24))
    store = Veduta(tmp_path / "store", "").store.location
    meshes = Veduta(store, settings=Settings(publish_every_s=0.001)).meshes()
    patient = Veduta(tmp_path / "other", "").meshes()
    monkeypatch.setattr(update, "_SHARE_FOR_PUBLISHING", math.inf)
    patient.index(folder, encoder="tiny")
    answers, counts = {}, defaultdict(list)

    def look(progress):
        counts[progress.phase].append((progress.done, progress.total))
        if progress.phase != "Embedding" or (snapshot := meshes.snapshot().manifest.id) in answers:
            return
        answers[snapshot] = meshes.search(patient.picture("part-7.obj"), k=24)
        assert first(meshes.search(text="part 7")) == "part-7.obj"
        assert first(meshes.search(mesh=folder / "part-7.obj")) == "part-7.obj"
        assert len(meshes.search(like="part-7.obj", k=24).results) == 23
        assert meshes.thumbnail("part-7.obj")
        for seed in range(0, 24, 6):  # In another size, a mesh is no copy, so its shape must match.
            larger = trimesh.load(folder / f"part-{seed}.obj").apply_scale(2)
            assert f"part-{seed}.obj" in [
                Path(h.path).name for h in meshes.search(mesh=larger, k=2).results
            ]

    meshes.index(folder, encoder="tiny", progress=look)
    results = list(answers.values())
    coverages = [result.coverage for result in results]
    assert coverages == sorted(coverages) and coverages[0] == 0 < coverages[-1] < 1
    assert results[0].method == "silhouette" and first(results[0]) == "part-7.obj"
    assert {len(result.results) for result in results} == {24}
    for phase in ("Indexing", "Embedding"):
        assert counts[phase] == sorted(counts[phase]) and {t for _, t in counts[phase]} == {24}
    final, clean = (one.search(patient.picture("part-7.obj")) for one in (meshes, patient))
    assert final.coverage == 1 and final.results == clean.results


def test_a_run_that_stops_while_embedding_leaves_a_usable_index_and_resumes(
    collection, tmp_path, monkeypatch
):
    def stop(progress):
        if progress.phase == "Embedding":
            raise KeyboardInterrupt

    monkeypatch.setattr(update, "_MIN_LONG_RUN_FILES", 3)
    folder = write_parts(tmp_path / "parts", range(4))
    with pytest.raises(KeyboardInterrupt):
        collection.index(folder, encoder="tiny", progress=stop)
    early = collection.model("part-2.obj").id
    assert collection.search(text="part").coverage == 0
    assert collection.index().published
    assert collection.search(text="part").coverage == 1
    assert collection.model("part-2.obj").id == early
    assert not collection.index().published


def test_small_changes_keep_the_statistics_and_their_models_are_found(collection, tmp_path):
    folder = write_parts(tmp_path / "parts", range(48))
    collection.index(folder, encoder="tiny")
    base = collection.snapshot().manifest.segments["appearance"]
    (folder / "part-3.obj").unlink()
    for seed in (48, 49):
        collection.index(write_parts(folder, [seed]))
        assert collection.snapshot().manifest.segments["appearance"] == base
    for name in ("part-48.obj", "part-49.obj", "part-4.obj"):
        result = collection.search(collection.picture(name), k=100)
        assert (first(result), len(result.results)) == (name, 49)
    collection.index(write_parts(folder, [50]))
    assert collection.snapshot().manifest.segments["appearance"] != base


def test_a_new_encoder_recomputes_no_geometry_and_needs_no_files(collection, tmp_path):
    inbox = write_parts(tmp_path / "inbox", range(3))
    assert collection.index(inbox, method="silhouette", keep_missing=True).computed == 3
    query = shutil.move(inbox / "part-1.obj", tmp_path)
    for encoder, dimensions in (("tiny", 64), ("tinier", 25)):
        options = {"method": "appearance", "encoder": encoder}
        with pytest.raises(UsageError, match="--reindex"):
            collection.index(**options)
        assert collection.index(**options, reindex=True, dry_run=True).computed == 3
        report = collection.index(**options, reindex=True)
        assert (report.computed, report.items) == (3, 3)
        assert collection._index().columns.take("pooled_embedding").shape == (3, dimensions)
        assert first(collection.search(mesh=query)) == "part-1.obj"
    assert collection.index(reindex=True).computed == 0
    assert collection._index().recipe.encoder == "tinier"


def test_a_dry_run_counts_both_stages(collection, tmp_path):
    folder = write_parts(tmp_path / "parts", range(4))
    planned = collection.index(folder, encoder="tiny", dry_run=True)
    assert planned.computed == collection.index(folder, encoder="tiny").computed == 8
    assert collection.index(dry_run=True).computed == 0


def test_early_snapshots_grow_and_keep_edited_models(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDUTA_PUBLISH_EVERY_S", "1e-6")
    collection, folder = Veduta(tmp_path / "store", "").meshes(), tmp_path / "parts"
    collection.index(write_parts(folder, range(8)), encoder="tiny")
    counts = [snapshot.items for snapshot in collection.snapshots()]
    assert counts[0] == 8 and 0 < counts[-1] < 8
    for seed in range(8):
        write(folder / f"part-{seed}.obj", part(seed + 100) + "\n")
    collection.index()
    later = [snapshot.items for snapshot in collection.snapshots()][: -len(counts)]
    assert len(later) > 1 and set(later) == {8}
    assert first(collection.search(mesh=folder / "part-5.obj")) == "part-5.obj"


def test_a_model_that_cannot_be_embedded_fails_alone(collection, tmp_path, monkeypatch):
    folder = write_parts(tmp_path / "parts", range(2))
    collection.index(folder, encoder="tiny")

    monkeypatch.setattr("veduta_workers.geometry.surface.unpack_surface", refuse)
    report = collection.index(write_parts(folder, [2]))
    assert [(Path(f.path).name, f.reason) for f in report.failed] == [
        ("part-2.obj", "cannot be embedded")
    ]
    assert (report.items, len(names(collection)), collection.models().total) == (2, 3, 2)
    assert collection.index().computed == 0


def test_another_version_of_the_encoder_is_refused_until_reindexing(collection, tmp_path):
    folder = write_parts(tmp_path / "parts", range(2))
    collection.index(folder, encoder="tiny")
    registry.ENCODERS["tiny"].version = 2
    with pytest.raises(RefusedError, match="--reindex --encoder tiny"):
        collection.search(mesh=folder / "part-0.obj")
    assert collection.index(reindex=True).computed == 2
    assert first(collection.search(mesh=folder / "part-0.obj")) == "part-0.obj"


def test_colours_are_embedded_from_the_file_and_kept_when_it_goes(collection, tmp_path):
    inbox = tmp_path / "inbox"
    write(inbox / "red.obj", red_part())
    collection.index(inbox, encoder="tiny", materials=True, keep_missing=True)
    (inbox / "red.obj").unlink()
    assert collection.index().computed == 0
    pixels = cv2.imdecode(np.frombuffer(collection.thumbnail("red.obj"), np.uint8), -1)
    blue, _, red, _ = pixels[pixels[..., 3] == 255].mean(axis=0)
    assert red > blue + 50
    report = collection.index(encoder="tinier", reindex=True)
    assert (report.computed, report.items, report.failed) == (1, 1, [])


def test_a_format_1_collection_keeps_its_embeddings_until_it_is_reindexed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    Path("inbox").mkdir(exist_ok=True)
    veduta = Veduta("store", "")
    meshes = veduta.meshes("appearance")
    before = meshes.search(like="box.stl").results
    assert any("--reindex" in line for line in veduta.status("appearance").collections[0].upgrades)
    with monkeypatch.context() as patch:
        patch.setattr("veduta_workers.meshes.stages.EMBED", replace(EMBED, prepare=lambda _: None))
        patch.setattr("veduta_workers.meshes.description.describe_appearance", refuse)
        assert meshes.index().failed == []
    assert meshes.index().computed == 0
    assert [hit.id for hit in meshes.search(like="box.stl").results] == [hit.id for hit in before]
    report = meshes.index(encoder="tiny", reindex=True)
    assert (report.computed, report.items) == (3, 3)
    assert veduta.status("appearance").collections[0].upgrades == []
    assert first(meshes.search(mesh="ring.stl")) == "ring.stl"
    assert meshes.index(method="silhouette", reindex=True).computed == 0
    assert first(meshes.search(mesh="ring.stl")) == "ring.stl"


@pytest.mark.parametrize("embedded", [0, 1])
def test_every_reader_knows_that_a_snapshot_is_unfinished(collection, tmp_path, embedded, capsys):
    if embedded:
        collection.index(write_parts(tmp_path / "old", [0]), encoder="tiny")
    folder = write_parts(tmp_path / "new", range(1, 5 - embedded))
    stop_at_embedding(collection, folder)
    picture, count = collection.picture("part-1.obj"), 4 - embedded
    for query in ({"text": "part"}, {"mesh": folder / "part-1.obj"}, {"like": "part-0.obj"}):
        if embedded or "like" not in query:
            assert len(collection.search(under=folder, **query).results) == count
    assert len(collection.search(picture, under=folder).results) == count
    assert collection.identify(mesh=folder / "part-1.obj").results[0].found
    assert collection.check_duplicate(write(tmp_path / "copy.obj", part(1))).same
    assert not collection.model("part-1.obj").coloured
    status = Veduta(tmp_path / "store", "").status()
    assert status.collections[0].coverage == embedded / 4
    say_status(status)
    assert f"unfinished: {25 * embedded}% of the models" in capsys.readouterr().out
    labels = write(tmp_path / "classes.csv", "path,class\npart-1.obj,a\npart-2.obj,a\n")
    for evaluate in (collection.evaluate, collection.evaluate_identify):
        with pytest.raises(UsageError, match="`veduta index -c meshes` finishes it"):
            evaluate(labels)
    assert collection.evaluate(labels, method="silhouette").groups[0].queries == 2


def test_an_inbox_file_that_was_published_early_keeps_its_packages_tags(collection, tmp_path):
    inbox = write_parts(tmp_path / "inbox", range(2))
    package = {"keywords": ["bracket"], "resources": [{"path": "part-0.obj"}]}
    write(inbox / "datapackage.json", json.dumps(package))
    stop_at_embedding(collection, inbox, keep_missing=True)
    (inbox / "part-0.obj").unlink()
    collection.index()
    assert collection.model("part-0.obj").tags == ["bracket"]


def test_an_inbox_files_colours_outlive_the_loss_of_any_one_pack(collection, tmp_path):
    inbox = write(tmp_path / "inbox" / "red.obj", red_part()).parent
    collection.index(inbox, encoder="tiny", keep_missing=True)
    (inbox / "red.obj").unlink()
    collection.index()
    for number, entry in enumerate(collection.workspace.store.list("results/")):
        copy = Veduta(shutil.copytree(tmp_path / "store", tmp_path / f"copy-{number}"), "")
        copy.store.delete(entry.key)
        copy.meshes().index()
        assert copy.meshes().thumbnail("red.obj") == collection.thumbnail("red.obj")
