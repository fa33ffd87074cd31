"""Splits, merges, attachments, pins and distances hold for good, until they are undone."""

import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from ownership.library import SIZE, photo, rated, write_photos
from photos.album import by_name, scene
from veduta import Veduta
from veduta.cli import app
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_workers.photos import geodesy
from veduta_workers.photos.georeference.ground_control import (
    ControlPoint,
    GroundControl,
    fit_control,
)
from veduta_workers.photos.matching.cannot_link import cut_edges
from veduta_workers.photos.matching.match_graph import component_labels
from veduta_workers.photos.sites import solving

pytestmark = pytest.mark.slow
SPLIT = [["0.jpg", "1.jpg", "2.jpg"], ["3.jpg", "4.jpg", "5.jpg"]]


def groups(photos):
    return sorted(sorted(by_name(site.photos)) for site in photos.sites().sites)


def command(photos, *words, status=0):
    done = CliRunner().invoke(app, [*words, "--store", photos.workspace.settings.store])
    assert done.exit_code == status, done.output
    return done.stdout


def truth(number):
    """Return a camera's centre in metres, its position and its heading."""
    shot = scene(0).shot(number, 50, SIZE)
    at = geodesy.moved(scene(0).origin, *shot.center)
    return shot.center, (at.latitude, at.longitude), math.degrees(math.atan2(*shot.rotation[2, :2]))


@pytest.fixture
def two_sites(photos, trip):
    """Square, and a smaller site of another place, named Market."""
    photos.ingest(write_photos(trip.parent / "market", range(10, 14), seed=1))
    photos.name_site(photos.sites().sites[1].id, "Market")
    return photos


@pytest.fixture
def untagged(veduta, tmp_path):
    for number in range(6):
        data = scene(0).jpeg(scene(0).shot(number, 50, SIZE, gps=False))
        (tmp_path / f"{number}.jpg").write_bytes(data)
    veduta.photos().ingest(*tmp_path.glob("*.jpg"))
    return veduta.photos()


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), unique=True),
    st.lists(st.tuples(st.sets(st.integers(0, 9)), st.sets(st.integers(0, 9))), max_size=3),
)
def test_the_cut_parts_every_split_and_drops_no_edge_needlessly(edges, splits):
    def holds(kept):
        label = component_labels(kept, 10)
        return all(label[p] != label[q] for a, b in splits for p in a - b for q in b - a)

    kept = set(edges) - cut_edges(edges, splits)
    assert holds(kept)
    assert not any(holds(kept | {pair}) for pair in set(edges) - kept)


def test_a_split_holds_through_everything_until_it_is_undone(photos, trip):
    before = photos.snapshot().manifest.number
    made = json.loads(command(photos, "split", "[345].jpg", "--json"))["correction"]
    assert (groups(photos), made["applied"]) == (SPLIT, True)
    assert sorted(by_name(photos.site("Square").photos)) == SPLIT[0]
    assert made["id"] in command(photos, "corrections")

    photos.restore(before)
    assert groups(photos) == SPLIT
    (trip / "sorted").mkdir()
    (trip / "3.jpg").rename(trip / "sorted" / "3.jpg").write_bytes(rated(photo(3), 4))
    photos.ingest()
    assert groups(photos) == SPLIT

    photos.ingest(write_photos(trip, [6]))
    grown, ids = groups(photos), [site.id for site in photos.sites().sites]
    assert sorted(map(len, grown)) == [3, 4]
    photos.ingest(rebuild=True)
    assert (groups(photos), [site.id for site in photos.sites().sites]) == (grown, ids)

    command(photos, "corrections", "--undo", made["id"])
    assert len(photos.site("Square").photos) == 7
    assert photos.corrections().results == []


def test_a_split_whose_mapping_fails_is_applied_later(photos, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(solving, "reconstruct", None)
        report = photos.split_site(*SPLIT[1])
    assert (report.incomplete, report.correction.applied) == (True, False)
    assert len(photos.site("Square").photos) == 6
    photos.ingest()
    assert groups(photos) == SPLIT


def test_a_merged_site_that_cannot_be_posed_joins_without_poses(two_sites, trip):
    photos, market = two_sites, two_sites.site("Market")
    made = photos.merge_sites("Market", "Square").correction
    for _ in range(2):
        (site,) = photos.sites().sites
        assert (site.name, len(site.photos)) == ("Square", 6)
        assert site.unposed == [one.path for one in market.photos]
        assert photos.site("Market") == photos.site(market.id) == site
        assert photos.locate(photo(10, seed=1)).camera is None
        photos.undo_correction(made.id)
        assert photos.site("Market").photos[0].center == pytest.approx(
            market.photos[0].center, abs=0.5
        )
        photos.merge_sites("Market", "Square")
        photos.ingest(rebuild=True)


def test_a_merge_poses_sites_together_that_were_never_matched(veduta, trip, monkeypatch):
    photos = veduta.photos()
    with monkeypatch.context() as patch:
        patch.setattr("veduta.photos.pairing.PairRounds.extend", match_within_halves)
        photos.ingest(trip)
    assert groups(photos) == SPLIT
    report = photos.merge_sites(*(site.id for site in photos.sites().sites))
    assert (groups(photos), report.correction.applied) == ([SPLIT[0] + SPLIT[1]], True)
    assert "still one" in photos.undo_correction(report.correction.id).warnings[0]


def test_a_later_split_overrules_a_merge(veduta, trip, monkeypatch):
    photos = veduta.photos()
    with monkeypatch.context() as patch:
        patch.setattr("veduta.photos.pairing.PairRounds.extend", match_within_halves)
        photos.ingest(trip)
    photos.merge_sites(*(site.id for site in photos.sites().sites))
    photos.split_site(*SPLIT[1])
    assert groups(photos) == SPLIT
    assert [one.applied for one in photos.corrections().results] == [False, True]


def match_within_halves(rounds, graph, facts, *_):
    half = [one.taken.minute // 3 for one in facts]
    graph |= rounds.match({(a, b) for b in range(6) for a in range(b) if half[a] == half[b]})


def test_an_attached_photo_moves_and_gets_a_pose_if_it_can(two_sites, trip):
    photos = two_sites
    made = photos.attach("5.jpg", site="Market").correction
    photos.ingest(rebuild=True)
    assert photos.site("Market").unposed == [str(trip / "5.jpg")]
    assert len(photos.site("Square").photos) == 5
    with pytest.raises(UsageError, match=made.id):
        photos.split_site("5.jpg")
    photos.undo_correction(made.id)
    assert (len(photos.site("Square").photos), photos.site("Market").unposed) == (6, [])

    photos.ingest(write_photos(trip, [6]))
    photos.split_site("3.jpg", "4.jpg", "5.jpg", "6.jpg")
    command(photos, "attach", "6.jpg", "--to", "Square")
    assert sorted(by_name(photos.site("Square").photos)) == [*SPLIT[0], "6.jpg"]


def test_attached_photos_that_match_only_each_other_join_without_poses(two_sites, monkeypatch):
    photos, paths = two_sites, [one.path for one in two_sites.site("Market").photos]
    made = photos.attach(*paths, site="Square").correction
    assert (made.applied, photos.site().unposed) == (True, paths)
    with monkeypatch.context() as patch:
        patch.setattr(solving, "reconstruct", None)
        assert not photos.pin("Square", 47, 8).incomplete
    photos.ingest(rebuild=True)
    assert (photos.site().name, photos.site().unposed) == ("Square", paths)
    photos.undo_correction(made.id)
    assert [one.path for one in photos.site("Market").photos] == paths


def assert_on_the_map(photos):
    for name, one in by_name(photos.site().photos).items():
        true = geodesy.moved(scene(0).origin, *truth(int(name[0]))[0])
        assert math.hypot(*geodesy.metres_between(true, one.position)) < 0.5


def test_pins_and_a_distance_put_a_site_on_the_map(untagged, tmp_path):
    photos, (center, at, heading) = untagged, truth(1)
    assert "pin two photos" in command(photos, "pin", "--at", "-33.9,151.2")
    assert (photos.site().position.latitude, photos.site().georeference) == (-33.9, None)

    command(photos, "scale", "1.jpg", "4.jpg", str(math.dist(center, truth(4)[0])))
    site = photos.site()
    units = math.dist(site.photos[0].center, site.photos[3].center)
    assert units * site.metres_per_unit == pytest.approx(math.dist(truth(0)[0], truth(3)[0]), 0.03)

    photos.pin(None, *at, photo="1.jpg", heading_deg=heading)
    assert_on_the_map(photos)
    assert [one.applied for one in photos.corrections().results] == [False, True, True]

    for one in photos.corrections().results:
        photos.undo_correction(one.id)
    assert (photos.site().position, photos.site().metres_per_unit) == (None, None)
    for number in (1, 4):
        photos.pin(None, *truth(number)[1], photo=f"{number}.jpg")
    photos.ingest(rebuild=True)
    assert_on_the_map(photos)
    assert photos.export(None, "geojson", tmp_path / "site.geojson").exists()


def test_two_pins_from_one_spot_give_no_scale():
    centers = np.array([[0, 0, 0], [0.001, 0, 0], [9, 0, 0]])
    pins = [
        ControlPoint(at, geodesy.moved(scene(0).origin, 3 * i, 0, 0))
        for i, at in enumerate(centers)
    ]
    assert fit_control(GroundControl(pins[:2]), None, centers, [None] * 3) is None
    assert fit_control(GroundControl(pins[::2]), None, centers, [None] * 3)


def test_a_pin_overrules_geotags_and_keeps_their_scale(photos):
    before = photos.site()
    (warning,) = photos.pin("Square", 47, 8).warnings
    assert "from where its geotags put it" in warning
    site = photos.site()
    assert (site.position.latitude, site.position.longitude) == pytest.approx((47, 8), abs=1e-7)
    assert (site.pinned, site.metres_per_unit) == (True, before.metres_per_unit)


def test_a_slip_is_followed_with_a_warning(photos):
    metres = math.dist(truth(1)[0], truth(4)[0])
    assert photos.set_distance("1.jpg", "4.jpg", metres).warnings == []
    slip = photos.set_distance("1.jpg", "4.jpg", metres / 10)
    assert "0.1 times the size" in slip.warnings[0] and slip.correction.id in slip.warnings[0]
    latitude, longitude = truth(1)[1]
    first = photos.pin(None, latitude, longitude, photo="1.jpg")
    assert first.warnings == []
    assert "disagree" in photos.pin(None, latitude + 0.001, longitude, photo="4.jpg").warnings[0]
    assert first.correction.id in photos.pin("Square", 47, 8).warnings[0]
    split = photos.split_site(*SPLIT[1]).correction
    assert f"the split {split.id}" in photos.merge_sites("Square", split.site).warnings[0]


def test_corrections_go_through_an_export_into_a_new_store(two_sites, veduta, trip, tmp_path):
    photos = two_sites
    (trip / "4.jpg").write_bytes(rated(photo(4), 2))
    photos.ingest()
    split_off = photos.split_site(*SPLIT[1]).correction.site
    photos.merge_sites("Market", split_off)
    photos.pin("Square", 47, 8)
    file = veduta.export_annotations(tmp_path / "mine.json")

    shutil.copytree(
        tmp_path / "store", tmp_path / "new", ignore=shutil.ignore_patterns("collections")
    )
    new = Veduta(tmp_path / "new")
    for _ in range(2):
        new.import_annotations(file)
    new.photos().ingest()
    assert groups(new.photos()) == groups(photos)
    assert [one.applied for one in new.photos().corrections().results] == [True] * 3
    assert len(new.photos().site("Market").unposed) == 3
    assert new.photos().site("Square").position.latitude == pytest.approx(47)


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("split_site", ["*.jpg"], "all of the site's photos"),
        ("split_site", ["7.jpg"], "has no photo"),
        ("merge_sites", ["Square", "Square"], "both names"),
        ("pin", [None, 91, 8], "latitude"),
        ("pin", [None, math.nan, 8], "latitude"),
        ("set_distance", ["0.jpg", "0.jpg", 3], "one spot"),
        ("set_distance", ["0.jpg", "1.jpg", -3], "metres"),
        ("undo_correction", ["nothing"], "no correction"),
    ],
)
def test_a_correction_that_makes_no_sense_is_refused(photos, method, arguments, cause):
    with pytest.raises((UsageError, NotFoundError), match=cause):
        getattr(photos, method)(*arguments)
    assert photos.corrections().results == []
