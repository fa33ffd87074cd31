"""Sites keep their ids, names, frames and exclusions as their photos are edited and replaced."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from ownership.library import all_photos, ids_by_path, photo, rated, resized, write_photos
from photos.album import by_name
from veduta import Veduta
from veduta.cli import app
from veduta.pipeline.leases import leased
from veduta_schemas.photos import Constraints
from veduta_workers.photos.features.sift import RootSift
from veduta_workers.photos.matching import verification
from veduta_workers.photos.sites import solving


def assert_same_site(before, after):
    old, new = by_name(before.photos), by_name(after.photos)
    assert (after.id, after.name) == (before.id, before.name)
    shifts = [np.linalg.norm(np.subtract(old[n].center, new[n].center)) for n in old.keys() & new]
    assert len(shifts) >= 5
    assert max(shifts) < 0.03 * before.viewing_distance


def fail(*arguments):
    raise RuntimeError("a passing fault")


@pytest.mark.parametrize("renamed", [False, True])
def test_a_tag_edit_extracts_and_matches_nothing(photos, trip, monkeypatch, renamed):
    photos.exclude("5.jpg")
    before, ids = photos.site(), sorted(ids_by_path(photos).values())
    folder = trip / "sorted" if renamed else trip
    folder.mkdir(exist_ok=True)
    for path in sorted(trip.glob("*.jpg")):
        path.rename(folder / path.name).write_bytes(rated(photo(int(path.stem)), 5))
    monkeypatch.setattr(RootSift, "extract", fail)
    report = photos.ingest()
    assert (report.computed, report.failed) == (6, [])
    assert sorted(ids_by_path(photos).values()) == ids
    assert [p.center for p in photos.site("Square").photos] == [p.center for p in before.photos]
    assert [one.reason for one in photos.sites().unplaced] == ["it was excluded"]


def test_new_tags_show_after_a_tag_edit_in_any_format(veduta, tmp_path):
    (tmp_path / "trip").mkdir()
    ids = set()
    picture, exif = Image.open(write_photos(tmp_path, [0]) / "0.jpg").copy(), Image.Exif()
    for artist in ("Ada", "Bruno"):
        exif[0x013B] = artist
        picture.save(tmp_path / "trip" / f"{artist}.png", exif=exif)
        veduta.photos().ingest(tmp_path / "trip")
        (tmp_path / "trip" / f"{artist}.png").unlink()
        (found,) = all_photos(veduta.photos())
        assert found.credit == artist
        ids.add(found.id)
    assert len(ids) == 1


@pytest.mark.parametrize("how", ["copies remain", "copies arrive", "in place"])
def test_a_site_outlives_its_originals(photos, trip, how):
    photos.exclude("5.jpg")
    (tagged,) = photos.tag("0.jpg", add="best").results
    before, folder = photos.site(), trip if how == "in place" else trip / "small"
    folder.mkdir(exist_ok=True)
    for number in range(6):
        (folder / f"{number}.jpg").write_bytes(resized(photo(number)))
    if how == "copies remain":
        photos.ingest()
        assert "which was excluded" in photos.sites().unplaced[1].reason
    for number in range(6) if folder != trip else ():
        (trip / f"{number}.jpg").unlink()
    photos.ingest()
    assert_same_site(before, photos.site())
    assert [one.path for one in photos.sites().unplaced] == [str(folder / "5.jpg")]
    assert by_name(photos.site().photos)["0.jpg"].tags == ["best"]
    assert photos.thumbnail(tagged.id)


def test_an_exclusion_passes_to_a_copy_and_back(photos, trip):
    def excluded():
        photos.ingest()
        assert all(one.applied and all(one.paths) for one in photos.sites().exclusions)
        return list(by_name(photos.sites().unplaced))

    photos.exclude("5.jpg")
    (trip / "5.jpg").rename(trip / "small.jpg").write_bytes(resized(photo(5)))
    assert excluded() == ["small.jpg"]
    (trip / "small.jpg").rename(trip / "5.jpg").write_bytes(photo(5))
    assert excluded() == ["5.jpg"]
    (trip / "5.jpg").rename(trip / "small.jpg").write_bytes(resized(photo(5)))
    assert excluded() == ["small.jpg"]
    photos.exclude("small.jpg", undo=True)
    assert (excluded(), photos.sites().exclusions) == ([], [])


def test_excluding_a_copy_leaves_its_original(photos, trip):
    (trip / "small.jpg").write_bytes(resized(photo(0)))
    photos.ingest()
    photos.exclude("small.jpg")
    photos.ingest(rebuild=True)
    assert [one.path for one in photos.sites().unplaced] == [str(trip / "small.jpg")]


def test_a_source_that_is_removed_and_added_elsewhere_gets_its_site_back(photos, trip, tmp_path):
    before = photos.site()
    trip.rename(tmp_path / "moved")
    photos.remove_sources(trip)
    assert photos.sites().sites == []
    photos.ingest(write_photos(tmp_path / "moved", [6]))
    assert_same_site(before, photos.site())


def test_naming_waits_for_no_run(veduta, photos):
    with leased(veduta.store, "ingest", "photos", "photos"):
        photos.name_site("Square", "Piazza")
    assert Veduta(veduta.store.location).photos().site().name == "Piazza"
    assert not photos.ingest().published


def test_an_exclusion_whose_mapping_failed_is_not_called_applied(veduta, photos, monkeypatch):
    store = ["--store", veduta.store.location]
    with monkeypatch.context() as patch:
        patch.setattr(solving, "reconstruct", fail)
        assert CliRunner().invoke(app, ["exclude", "0.jpg", "1.jpg", *store]).exit_code == 3
    assert ".jpg (not applied yet)" in CliRunner().invoke(app, ["sites", *store]).stdout
    before = photos.site()
    assert photos.ingest().computed == 1
    (pair,) = photos.sites().exclusions
    assert (pair.applied, sorted(path[-5:] for path in pair.paths)) == (True, ["0.jpg", "1.jpg"])
    assert photos.site().photos != before.photos


def test_a_pair_that_failed_is_matched_by_the_next_run(photos, trip, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(verification, "verify_pair", fail)
        assert "matching failed" in photos.ingest(write_photos(trip, [6])).warnings[0]
    assert "matching it with other photos failed" in photos.sites().unplaced[0].reason
    assert (photos.ingest().warnings, len(photos.site("Square").photos)) == ([], 7)


def test_one_constraint_leaves_the_others(veduta, photos):
    def remembered(*options):
        CliRunner().invoke(app, ["ingest", *options, "--store", veduta.store.location])
        return Constraints(**photos.snapshot().manifest.options["constraints"])

    remembered("--k-max", "3")
    assert remembered("--b-min", "0.01") == Constraints(k_max=3, b_min=0.01)
    assert remembered("--auto-layers", "--k-min", "2") == Constraints(k_min=2)


def test_restoring_keeps_names_and_exclusions(photos):
    photos.exclude("5.jpg")
    photos.restore(1)
    assert (photos.site().name, len(photos.site().photos)) == ("Square", 5)


@pytest.mark.parametrize("indexed_first", [False, True])
def test_annotations_carry_over_to_a_new_store(
    veduta, meshes, photos, trip, models, warm_store, tmp_path, indexed_first
):
    (trip / "0.jpg").write_bytes(rated(photo(0), 3))
    photos.ingest(write_photos(trip, [6]))
    photos.exclude("5.jpg")
    photos.exclude("1.jpg", "2.jpg")
    (tagged,) = photos.tag("0.jpg", add="é, best").results
    (model,) = meshes.tag("part-0.obj", add="gear").results
    exported = veduta.export_annotations(tmp_path / "mine.json")
    assert json.loads(exported.read_text())["collections"][1]["sites"][0]["name"] == "Square"
    shutil.copy(models / "part-1.obj", models / "part-0.obj")
    (models / "part-1.obj").unlink()

    new = Veduta(shutil.copytree(warm_store, tmp_path / "new"))
    if indexed_first:
        new.photos().ingest(trip)
        new.meshes().index(models, method="silhouette")
    for _ in range(2):
        assert new.import_annotations(exported).conflicts == []
    new.photos().ingest()
    new.meshes().index()
    assert new.photos().site(photos.site().id).name == "Square"
    assert new.photos().tag(tagged.id).results[0].tags == ["é, best"]
    assert new.photos().sites().exclusions == photos.sites().exclusions
    assert new.meshes().model(model.id).tags == ["gear"]
    assert new.status().collections[0].recipe["method"] == "silhouette"
