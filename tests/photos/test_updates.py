"""A collection that changes."""

import json
from dataclasses import replace

import numpy as np
import pytest

from photos.album import by_name, errors_deg, picture, scene, shot, write
from veduta import Veduta
from veduta_schemas.photos import Constraints


@pytest.fixture
def ten(photos, tmp_path):
    """The site of ten ingested photos."""
    write(tmp_path, range(10))
    photos.ingest(tmp_path, jobs=1)
    return photos.site()


def shifts(before, after):
    now = by_name(after.photos)
    old = by_name(before.photos).items()
    return [np.linalg.norm(np.subtract(p.center, now[n].center)) for n, p in old if n in now]


def test_a_site_keeps_its_id_name_and_frame_as_photos_come_and_go(photos, ten, tmp_path):
    photos.name_site(None, "The square")
    truth = write(tmp_path, range(11))
    photos.ingest(jobs=1)
    one_more = photos.site("The square")
    assert (one_more.id, len(one_more.photos), max(shifts(ten, one_more))) == (ten.id, 11, 0)
    assert errors_deg(one_more, truth)["square0-010.jpg"] < 0.5

    (tmp_path / "square0-003.jpg").unlink()
    photos.ingest(jobs=1)
    one_fewer = photos.site("The square")
    assert (len(one_fewer.photos), max(shifts(ten, one_fewer))) == (10, 0)

    truth = write(tmp_path, range(17))
    photos.ingest(jobs=1)
    grown = photos.site("The square")
    assert (grown.id, len(grown.photos)) == (ten.id, 17)
    assert 0 < max(shifts(ten, grown)) < 0.3
    assert max(errors_deg(grown, truth).values()) < 0.5


def test_an_unchanged_or_renamed_folder_computes_nothing(photos, ten, tmp_path):
    assert not photos.ingest().published
    (tmp_path / "square0-000.jpg").rename(tmp_path / "renamed.jpg")
    assert photos.ingest().computed == 0
    assert "renamed.jpg" in by_name(photos.site(ten.id).photos)


def test_constraints_are_remembered_and_move_no_camera(photos, ten):
    assert photos.ingest(constraints=Constraints(k_min=5, k_max=5)).computed == 0
    photos.name_site(None, "kept")
    assert [len(layer) for layer in photos.site().layers] == [1, 5, 10]
    assert max(shifts(ten, photos.site())) == 0


def test_unplaced_photos_are_placed_once_they_gain_neighbours(photos, tmp_path):
    write(tmp_path, [0, 5])
    photos.ingest(tmp_path, jobs=1)
    assert ["only one other" in photo.reason for photo in photos.sites().unplaced] == [True] * 2
    write(tmp_path, range(10))
    photos.ingest(jobs=1)
    assert len(photos.site().photos) == 10


def test_photos_that_bridge_two_sites_merge_them_into_the_larger(photos, tmp_path):
    ring = [shot(number, arc_deg=200) for number in range(22)]
    ring.sort(key=lambda one: np.arctan2(*(one.center[:2] @ [[0.87, -0.5], [-0.5, -0.87]])))
    scene(0).write(tmp_path, ring[:6] + ring[-4:])
    photos.ingest(tmp_path, jobs=1)
    larger, smaller = photos.sites().sites
    photos.name_site(smaller.id, "East")
    scene(0).write(tmp_path, ring)
    photos.ingest(jobs=1)
    merged = photos.site("East")
    assert (merged.id, merged.former_ids, len(merged.photos)) == (larger.id, [smaller.id], 22)
    assert max(shifts(larger, merged)) < 0.03 * larger.viewing_distance


def test_an_excluded_photo_stays_out_under_any_name_until_it_is_let_in(photos, ten, cli, tmp_path):
    cli("exclude", "square0-004.jpg", "-c", photos.name, store=photos.workspace.settings.store)
    (tmp_path / "square0-004.jpg").rename(tmp_path / "back.jpg")
    photos.ingest(jobs=1)
    assert by_name(photos.sites().unplaced)["back.jpg"].reason == "it was excluded"
    assert len(photos.site(ten.id).photos) == 9
    photos.exclude("back.jpg", undo=True)
    assert len(photos.site(ten.id).photos) == 10


def test_an_excluded_pair_is_no_evidence(photos, tmp_path):
    write(tmp_path, [0, 5, 8])
    photos.ingest(tmp_path, jobs=1)
    assert len(photos.site().photos) == 3
    photos.exclude("square0-000.jpg", "square0-005.jpg")
    photos.exclude("square0-000.jpg", "square0-008.jpg")
    assert by_name(photos.sites().unplaced)["square0-000.jpg"].reason == "it matches no other photo"


def test_the_earlier_site_stays_when_mapping_crashes(photos, ten, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, pycolmap\npycolmap.IncrementalMapper = lambda cache: os._exit(9)\n"
    )
    write(tmp_path, range(14))
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path))
        report = photos.ingest(jobs=1)
    assert f"site {ten.id} stays" in report.warnings[0]
    assert photos.site().photos == ten.photos
    assert all("mapping failed" in photo.reason for photo in photos.sites().unplaced)
    photos.retry_failed(jobs=1)
    assert len(photos.site(ten.id).photos) == 14


def test_rebuilding_solves_again_in_the_same_frame(photos, ten, tmp_path):
    write(tmp_path, range(11))
    photos.ingest(rebuild=True, jobs=1)
    assert 0 < max(shifts(ten, photos.site(ten.id))) < 0.3


def test_celery_and_s3_publish_what_the_local_pool_does(ten, cluster, cli, tmp_path):
    cluster.start_worker("bulk,mapping,query")
    cli("ingest", tmp_path)
    assert Veduta().photos().site() == ten
    (tmp_path / "new.jpg").write_bytes(scene(0).jpeg(shot(40)))
    located = json.loads(cli("locate", tmp_path / "new.jpg", "--queue", "--json").stdout)
    assert located["site"] == ten.id


def test_photos_from_a_camera_that_never_moved_are_said_to_be_from_one_spot(photos, tmp_path):
    for quality in (70, 80, 90):
        picture(shot(0)).save(tmp_path / f"{quality}.jpg", quality=quality)
    photos.ingest(tmp_path, jobs=1)
    assert ["same spot" in photo.reason for photo in photos.sites().unplaced] == [True] * 3


def test_a_survey_that_was_taken_for_a_wall_is_mended_when_gimbal_tags_arrive(photos, tmp_path):
    def fly(xs, **options):
        for x in xs:
            center = np.array([x, -22.0, 22.0])
            down = replace(shot(0), rotation=np.diag([1.0, -1, -1]), center=center)
            picture(down).save(tmp_path / f"{x}.jpg", quality=92, **options)

    fly([-8, -4, 0, 4])
    photos.ingest(tmp_path, jobs=1)
    before = photos.site()
    assert abs(before.photos[0].rotation[2][2]) < 0.5
    assert before.up_uncertainty_deg > 45
    fly([-6, -2, 2, 6], xmp=b'<d xmlns:dji="d" dji:GimbalPitchDegree="-90.0"/>')
    (warning,) = photos.ingest(jobs=1).warnings
    assert f"site {before.id} was tilted" in warning
    assert max(photo.rotation[2][2] for photo in photos.site(before.id).photos) < -0.998
