"""Listing and searching photos, covers and titles, on a small ingested shoebox."""

import csv
import json
import shutil
from datetime import date, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw, ImageFilter
from PIL.ExifTags import Base

from deploy import cluster
from photos.album import jpeg, picture, shot, write
from veduta import Veduta
from veduta.cli.photo_search import say_photos
from veduta.photos.queries import make_photo_query
from veduta.web.app import create_app
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.mapping import PhotoState
from veduta_schemas.web import WebSettings
from veduta_workers.photos.search.searcher import search_photos
from veduta_workers.photos.search.table import pack_table

pytestmark = pytest.mark.slow
BOX = (0.4, 0.35, 0.6, 0.55)
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:description><rdf:Alt><rdf:li xml:lang="x-default">Amélia's birthday</rdf:li></rdf:Alt>
</dc:description><dc:subject><rdf:Bag><rdf:li>Family</rdf:li></rdf:Bag></dc:subject>
<dc:creator><rdf:Seq><rdf:li>Rui Costa</rdf:li></rdf:Seq></dc:creator>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def disc(path, colour, taken=None):
    image, exif = Image.new("RGB", (300, 300), "white"), Image.Exif()
    ImageDraw.Draw(image).ellipse((50, 50, 250, 250), colour)
    if taken:
        exif[Base.Make], exif[Base.Model] = "Leica", "M6"
        exif.get_ifd(Base.ExifOffset)[Base.DateTimeOriginal] = taken
    image.save(path, exif=exif)


@pytest.fixture(scope="module")
def shoebox(inline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shoebox") / "trip"
    truth = write(folder, range(7))
    picture(shot(7)).filter(ImageFilter.GaussianBlur(1.3)).save(folder / "soft.jpg", quality=95)
    picture(shot(3)).crop((100, 60, 520, 400)).save(folder / "crop.jpg")
    disc(folder / "a.jpg", "red", "1998:12:31 23:59:00")
    disc(folder / "b.jpg", "blue", "1999:01:01 00:01:00")
    disc(folder / "c.jpg", "green")
    (folder / "c.xmp").write_text(XMP, "utf-8")
    shutil.copy(folder / "b.jpg", folder / "b2.jpg")
    store = folder.parent / "store"
    Veduta(store, "").photos().ingest(folder)
    return SimpleNamespace(folder=folder, store=store, truth=truth)


@pytest.fixture
def veduta(shoebox, tmp_path):
    return Veduta(shutil.copytree(shoebox.store, tmp_path / "store"), "")


@pytest.fixture
def photos(veduta):
    return veduta.photos()


def names(found):
    return [Path(photo.path).name for photo in found.results]


def test_every_photo_is_listed_once_with_a_thumbnail_and_pages_add_up(photos):
    found, timeline = photos.photos(), photos.timeline()
    assert found.total == len(found.results) == timeline.total == 12
    assert names(found)[7:] == ["b.jpg", "a.jpg", "c.jpg", "crop.jpg", "soft.jpg"]
    assert len(found.results[7].paths) == 2
    assert all(photos.thumbnail(photo.id)[:2] == b"\xff\xd8" for photo in found.results)
    pages = [photos.photos(offset=offset, limit=5).results for offset in (0, 5, 10, 15)]
    assert [photo for page in pages for photo in page] == found.results
    days = [one.day for one in timeline.days for _ in range(one.photos)] + [None] * timeline.undated
    assert days == [photo.taken and photo.taken.date() for photo in found.results]


def test_filters(photos):
    photos.tag("a.jpg", add="family")
    for filters, expected in [
        ({"until": "1998"}, ["a.jpg"]),
        ({"since": "1999-01", "until": date(1999, 1, 1)}, ["b.jpg"]),
        ({"camera": "leica m"}, ["b.jpg", "a.jpg"]),
        ({"tag": "FAMILY"}, ["a.jpg", "c.jpg"]),
        ({"tag": ["family", "other"]}, []),
        ({"placed": False}, ["b.jpg", "a.jpg", "c.jpg"]),
        ({"near": (0, 0), "radius_m": 1e5}, []),
    ]:
        assert names(photos.photos(**filters)) == expected
        assert photos.timeline(**filters).total == len(expected)
    assert [(tag.name, tag.photos) for tag in photos.timeline().tags] == [("family", 2)]
    at = photos.photo("soft.jpg").position  # It has no geotag of its own.
    near = photos.photos(near=(at.latitude, at.longitude), site="tri")
    distances = [photo.distance_m for photo in near.results]
    assert (names(near)[0], near.total, distances) == ("soft.jpg", 9, sorted(distances))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"since": "May"}, "since: give .*2019-05-04"),
        ({"until": "2019-02-30"}, "until: "),
        ({"since": "2020", "until": "2019"}, "later than"),
        ({"near": (91, 0)}, "near: give a latitude"),
        ({"radius_m": 1000}, "^a radius needs a place"),
        ({"like": "a.jpg", "showing": "a.jpg"}, "showing cannot be combined with like"),
        ({"crop": BOX}, "needs a picture"),
        ({"best": 2, "text": "door"}, "only filters"),
        ({"like": "a.jpg"}, "ingest --embed"),
    ],
)
def test_a_wrong_query_is_explained(photos, wrong, message):
    with pytest.raises(UsageError, match=message):
        photos.photos(**wrong)


def test_written_words_are_found_without_embeddings(photos):
    photos.tag("a.jpg", note="Found in the attic")
    photos.name_site(None, "Praça Nova")
    for words in ("amelia birthdays", "family", "rui costa"):
        assert names(found := photos.photos(text=words)) == ["c.jpg"]
    assert (found.results[0].caption, found.results[0].credit) == ("Amélia's birthday", "Rui Costa")
    assert "--embed" in found.warnings[0]
    assert names(photos.photos(text="attic")) == ["a.jpg"]
    assert names(photos.photos(text="soft.jpg")) == ["soft.jpg"]
    assert photos.photos(text="praca").total == 9


def test_embedding_is_added_later_without_geometry_and_finds_what_is_shown(
    photos, shoebox, tmp_path
):
    before = photos.sites().sites
    assert photos.ingest(embed=True).computed == 12
    assert photos.sites().sites == before
    assert photos.ingest().computed == 0
    for colour, name in (("red", "a.jpg"), ("blue", "b.jpg")):
        found = photos.photos(text=f"a {colour} circle")
        assert (names(found)[0], found.total, found.warnings) == (name, 12, [])
    assert names(photos.photos(text="birthday"))[0] == "c.jpg"
    assert set(names(photos.photos(like="a.jpg", limit=2))) == {"b.jpg", "c.jpg"}
    limits = photos.workspace.settings.limits
    sent = make_photo_query(limits, lambda path: False, like=shoebox.folder / "a.jpg")  # As queued.
    assert search_photos(photos.snapshot(), sent, limits) == photos.photos(like="a.jpg")
    pair = np.hstack([Image.open(shoebox.folder / name) for name in ("a.jpg", "b.jpg")])
    assert names(photos.photos(like=pair, crop=(0.5, 0, 1, 1)))[0] == "b.jpg"
    disc(tmp_path / "new.jpg", "yellow")
    photos.ingest(tmp_path / "new.jpg", embed=False)
    found = photos.photos(text="a blue circle")
    assert (names(found)[0], found.warnings[0][:10]) == ("b.jpg", "1 of these")


def test_offline_a_run_does_the_rest_and_the_next_one_embeds(photos, tmp_path, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("VEDUTA_CACHE", str(tmp_path / "cache"))
        offline.setenv("VEDUTA_MODEL_DIR", str(tmp_path))
        report = photos.ingest(embed=True)
    assert (report.incomplete, report.failed, photos.timeline().embedded) == (False, [], 0)
    assert "--no-embed" in report.warnings[0]
    assert (photos.ingest().warnings, photos.timeline().embedded) == ([], 12)


def assert_boxes_meet(views):
    """By the true cameras, the rays through the boxes' middles pass close to one point."""
    centers, rays = [], []
    for one, box in views.values():
        middle = (np.reshape(box, (2, 2)).mean(axis=0) - 0.5) * one.size
        ray = np.append(middle, one.focal_px) @ one.rotation
        centers.append(one.center), rays.append(ray / np.linalg.norm(ray))
    across = np.eye(3) - np.einsum("ni,nj->nij", rays, rays)
    point = np.linalg.solve(across.sum(axis=0), np.einsum("nij,nj->i", across, centers))
    gaps = point - np.array(centers)
    cosines = np.einsum("ni,ni->n", gaps, rays) / np.linalg.norm(gaps, axis=1)
    assert np.degrees(np.arccos(cosines.clip(max=1))).max() < 3


def test_photos_that_show_a_spot_have_it_in_their_boxes(photos, shoebox):
    found = photos.photos(showing=shoebox.folder / "square0-003.jpg", crop=BOX)
    boxes = dict(zip(names(found), (photo.box for photo in found.results), strict=True))
    assert boxes["square0-003.jpg"] == pytest.approx(BOX, abs=0.002)
    in_crop = (np.multiply(BOX, (560, 420) * 2) - (100, 60) * 2) / ((420, 340) * 2)
    assert boxes["crop.jpg"] == pytest.approx(in_crop, abs=0.01)
    assert len(boxes) >= 6
    assert_boxes_meet({name: (one, boxes[name]) for name, one in shoebox.truth.items()})
    assert [p.score for p in found.results] == sorted(
        (p.score for p in found.results), reverse=True
    )


def test_a_new_photo_is_located_first_and_one_without_a_pose_says_so(photos, shoebox):
    new = picture(shot(9))
    found = photos.photos(showing=jpeg(new), crop=BOX)
    boxes = dict(zip(names(found), (photo.box for photo in found.results), strict=True))
    views = {name: (shoebox.truth[name], boxes[name]) for name in boxes.keys() & shoebox.truth}
    assert len(views) >= 4
    assert_boxes_meet(views | {"new": (shot(9), BOX)})
    for given in ("a.jpg", (shoebox.folder / "a.jpg").read_bytes()):
        nothing = photos.photos(showing=given)
        assert (nothing.results, len(nothing.warnings)) == ([], 1)


def test_the_best_photos_leave_out_copies_and_put_the_blurred_one_last(photos):
    every = names(photos.photos(best=20))
    assert (len(every), every[-1]) == (8, "soft.jpg")
    assert names(photos.photos(best=3)) == every[:3]
    shared = [c for layer in photos.site().layers for c in layer if len(c.photos) > 1]
    assert not any(cluster.representative.endswith("soft.jpg") for cluster in shared)


def test_a_chosen_cover_outlasts_renaming_rebuilding_and_a_new_store(
    veduta, photos, shoebox, tmp_path
):
    usual, soft = photos.site(), photos.photo("soft.jpg")
    photos.set_cover(None, "soft.jpg")
    photos.name_site(None, "Praça Nova")
    site = photos.site("PRACA")
    assert (site.cover, site.cover_chosen, site.title) == (soft.id, True, "Praça Nova")
    for layer, before in zip(site.layers, usual.layers, strict=True):
        assert [c.photos for c in layer] == [c.photos for c in before]
        assert soft.path in [c.representative for c in layer]
    with pytest.raises(UsageError, match="cannot be its cover"):
        photos.set_cover(None, "a.jpg")
    with pytest.raises(NotFoundError):
        photos.site("cathedral")
    veduta.export_annotations(tmp_path / "own.json")
    other = Veduta(shutil.copytree(shoebox.store, tmp_path / "other"), "")
    other.import_annotations(tmp_path / "own.json")
    other.photos().ingest(rebuild=True)
    assert other.photos().site().cover == soft.id
    photos.set_cover(None, None)
    assert (photos.site().cover, photos.site().name) == (usual.cover, "Praça Nova")


def test_the_command_and_http_answer_as_python_does(veduta, photos, cli):
    id, crop = photos.photo("square0-003.jpg").id, ",".join(map(str, BOX))
    expected = photos.photos(showing=id, crop=BOX, since="2000").model_dump(mode="json")
    arguments = "photos", "--showing", "square0-003.jpg", "--crop", crop, "--since", "2000"
    assert json.loads(cli(*arguments, "--json", store=veduta.settings.store).stdout) == expected
    request = {"showing": id, "crop": BOX, "since": "2000"}
    app = create_app(veduta, WebSettings(token="r" * 32, edit_token="e" * 32))
    url, reader = "http://127.0.0.1/api/v1/photos/photos/", {"Authorization": "Bearer " + "r" * 32}
    http = TestClient(app, url, headers=reader)
    assert http.get("photos", params=request | {"crop": crop}).json() == expected
    assert http.get("photos", params={"showing": "a.jpg"}).status_code == 400
    assert http.get("timeline", params={"near": "0,0", "tag": ["a", "b"]}).json()["total"] == 0
    assert http.get("timeline").json() == photos.timeline().model_dump(mode="json")

    new = jpeg(picture(shot(9)))
    wanted = [photo.id for photo in photos.photos(showing=new, crop=BOX).results]
    posted = http.post("search", data={"crop": crop}, files={"showing_image": ("new.jpg", new)})
    assert [photo["id"] for photo in posted.json()["results"]] == wanted

    editor = {"Authorization": "Bearer " + "e" * 32}
    assert http.put("sites/trip/cover", json={"photo": id}).status_code == 403
    assert http.put("sites/trip/cover", json={"photo": id}, headers=editor).json() == {"photo": id}
    http.patch(f"photos/{id}", json={"add": "door"}, headers=editor)
    assert http.get(f"photos/{id}").json()["tags"] == ["door"]


def test_a_query_worker_answers_as_python_does(veduta, photos, shoebox, valkey, tmp_path):
    queue = Veduta(veduta.settings.store, valkey.url).queue
    environment = {"VEDUTA_STORE": veduta.settings.store, "VEDUTA_BROKER": valkey.url}
    with cluster.worker(environment, tmp_path / "worker.log", "--queues", "query", "--jobs", "1"):
        for options in (
            {"until": "1999", "camera": "leica"},
            {"showing": "square0-003.jpg", "crop": BOX},
            {"showing": jpeg(picture(shot(9))), "crop": BOX, "limit": 1},
        ):
            assert names(queue.photos(**options).result(120)) == names(photos.photos(**options))
        own = queue.photos(showing=shoebox.folder / "a.jpg").result(120)
        assert own == photos.photos(showing="a.jpg")
        with pytest.raises(NotFoundError, match="no photo absent"):
            queue.photos(like="absent.jpg").result(120)


def test_pages_of_equally_good_matches_add_up(photos):
    photos.name_site(None, "Praça Nova")
    pages = [photos.photos(text="praca", offset=offset, limit=2) for offset in range(0, 10, 2)]
    assert [name for page in pages for name in names(page)] == names(photos.photos(text="praca"))


def test_a_doubtful_pose_is_listed_as_one(photos):
    sites, state = photos.sites(), photos.snapshot().segment("state").record(PhotoState)
    first, *others = (site := sites.sites[0]).photos
    site = site.model_copy(
        update={"photos": [first.model_copy(update={"doubtful": True}), *others]}
    )
    table = pack_table(sites.model_copy(update={"sites": [site]}), state, [])
    records = np.split(table["record_bytes"], table["record_starts"][1:-1])
    listed = [json.loads(record.tobytes()) for record in records]
    assert {one["id"] for one in listed if one.get("doubtful")} == {
        photo.id for photo in site.photos if photo.doubtful
    }


def test_the_table_shows_the_start_of_a_long_caption_without_spaces(photos, capsys):
    found = photos.photos(limit=1)
    photo = found.results[0].model_copy(update={"caption": "塔" * 80, "doubtful": True})
    say_photos(found.model_copy(update={"results": [photo]}))
    printed = capsys.readouterr().out
    assert "塔" * 57 + "..." in printed and "doubtful" in printed


def test_an_exported_sidecar_hides_nothing_in_the_users_own(inline, tmp_path):
    write(folder := tmp_path / "trip", range(4))
    first = min(folder.glob("*.jpg"))
    own = XMP.replace("Family", "Family</rdf:li><rdf:li>Costa, Rui")
    first.with_suffix(".xmp").write_text(own, "utf-8")
    photos = Veduta(tmp_path / "store", "").photos()
    photos.ingest(folder)
    photos.export(None, "xmp", folder)
    photos.ingest()
    assert photos.photo(first).caption == "Amélia's birthday"
    table = photos.export(None, "csv", tmp_path / "photos.csv").read_text("utf-8-sig")
    assert "Family; Costa, Rui" in [row["keywords"] for row in csv.DictReader(table.splitlines())]
    Path(f"{first}.xmp").write_text(XMP.replace("birthday", "wedding"), "utf-8")
    photos.ingest()
    assert photos.photo(first).caption == "Amélia's wedding"


def test_an_empty_site_name_is_not_taken_for_an_empty_collection(photos):
    with pytest.raises(NotFoundError, match="empty name"):
        photos.photos(site="")


def test_the_table_shows_a_day_without_a_time_as_a_day(photos, capsys):
    found = photos.photos(until="1998")
    scan = found.results[0].model_copy(update={"taken": datetime(1950, 1, 1)})
    say_photos(found.model_copy(update={"results": [scan, *found.results]}))
    _, day, time = capsys.readouterr().out.splitlines()
    assert " 1950-01-01  " in day
    assert " 1998-12-31 23:59 " in time
