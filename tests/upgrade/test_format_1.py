"""A store written by release 0.1.0 opens whole. `make_format_1.py` wrote it."""

import json
import shutil
from pathlib import Path

import pytest
import trimesh

from photos.album import scene
from veduta import Veduta

STORED = Path(__file__).parent / "format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def veduta(inline, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    for inbox in ("inbox", "photo-inbox"):  # Git keeps no empty folders.
        Path(inbox).mkdir(exist_ok=True)
    return Veduta("store")


@pytest.mark.parametrize("method", ["silhouette", "appearance"])
def test_meshes_are_found_before_and_after_runs_and_gc(veduta, method):
    meshes, expected = veduta.meshes(method), EXPECTED[method]["results"]

    def check():
        hits = {hit.id: hit for hit in meshes.search(mesh="ring.stl").results}
        assert next(iter(hits)) == expected[0]["id"]
        assert [hits[old["id"]].path for old in expected] == [old["path"] for old in expected]
        assert all(meshes.thumbnail(old["id"]) for old in expected)
        status = veduta.status(method).collections[0]
        assert [source.keep_missing for source in status.sources] == [True, False]
        assert (status.recipe["method"], meshes.snapshot().manifest.options["alpha"]) == (
            method,
            0.5,
        )
        assert [schedule.name for schedule in veduta.schedules.list()] == ["nightly"]

    check()
    scores = [hit.score for hit in meshes.search(mesh="ring.stl").results]
    assert scores == pytest.approx([old["score"] for old in expected], abs=0.02)
    veduta.gc(keep_days=0)
    trimesh.creation.icosphere(1).export("models/ball.stl")
    for options in (
        {},
        {"verify": True},
        {"reindex": True},
        {"reindex": True, "method": "appearance"},
    ):
        report = meshes.index(**options)
        assert (report.items, report.failed, report.repaired) == (4, [], [])
        veduta.gc(keep_days=0)
        method_now = options.get("method", method)
        if method_now == method:
            check()
    assert meshes.search(mesh="ring.stl").results[0].id == expected[0]["id"]


def test_photos_are_found_before_and_after_runs_and_gc(veduta):
    photos, (expected,) = veduta.photos(), EXPECTED["photos"]["sites"]

    def check():
        site, found = photos.site("The square"), photos.sites()
        assert site.id == expected["id"]
        assert {(p["id"], p["path"]) for p in expected["photos"]} <= {
            (p.id, p.path) for p in site.photos
        }
        assert [(Path(p.path).name, p.reason) for p in found.unplaced] == [
            ("square0-004.jpg", "it was excluded")
        ]
        assert [(len(one.ids), one.applied) for one in found.exclusions] == [(1, True), (2, True)]
        assert all(photos.thumbnail(photo.id) for photo in site.photos)
        assert photos.snapshot().manifest.options["constraints"]["k_max"] == 3
        assert photos.locate("photos/square0-000.jpg").site_name == "The square"
        assert len(photos.points().xyz) > 100
        assert {p.id for p in photos.photos(text="the square").results} >= {
            p.id for p in site.photos
        }
        assert len(photos.photos(showing=site.cover, crop=(0.3, 0.3, 0.7, 0.7)).results) > 1
        assert len(photos.photos(best=2).results) == 2

    check()
    assert [list(p.center) for p in photos.site().photos] == [
        p["center"] for p in expected["photos"]
    ]
    scene(0).write(Path("photos"), [scene(0).shot(6, 40, (400, 300))])
    for options in ({}, {"verify": True, "rebuild": True}):
        veduta.gc(keep_days=0)
        check()
        report = photos.ingest(**options)
        assert (report.items, report.failed, report.repaired) == (7, [], [])
    veduta.gc(keep_days=0)
    check()


def test_the_best_photos_are_chosen_by_quality_before_any_run(veduta, monkeypatch):
    photos = veduta.photos()
    first = photos.photos(best=1).results[0]
    blurred = photos.thumbnail(first.id)
    monkeypatch.setattr(
        "veduta_workers.photos.features.extraction._quality",
        lambda thumbnail, size: 0.1 if thumbnail == blurred else 1,
    )
    assert Veduta("store").photos().photos(best=9).results[-1].id == first.id


def test_an_edit_before_any_run_keeps_the_rest(veduta):
    photos = veduta.photos()
    photos.tag("square0-000.jpg", add="first")
    photos.restore(photos.snapshots()[0].number)
    assert (photos.site().name, len(photos.sites().exclusions)) == ("The square", 2)


@pytest.mark.slow
def test_the_next_ingest_embeds_every_photo_even_those_whose_files_are_gone(veduta, monkeypatch):
    monkeypatch.delenv("VEDUTA_EMBED_PHOTOS")
    photos = Veduta("store").photos()
    photos.exclude("square0-004.jpg", undo=True)
    assert photos.timeline().embedded == 0
    photos.ingest()
    found = photos.photos(text="a building")
    assert (found.total, found.warnings) == (photos.timeline().embedded, []) == (6, [])
    assert all(0 < photo.quality <= 1 for photo in found.results)


@pytest.mark.slow
def test_a_photo_that_was_away_during_the_upgrade_keeps_its_pose_when_it_returns(veduta):
    photos = veduta.photos()
    placed = len(photos.site().photos)
    Path("photos/square0-003.jpg").rename("away.jpg")
    photos.ingest("/proc/self/cwd/photos", keep_missing=True)
    Path("away.jpg").rename("photos/square0-003.jpg")
    photos.ingest()
    photos.ingest(rebuild=True)
    assert len(photos.site().photos) == placed
