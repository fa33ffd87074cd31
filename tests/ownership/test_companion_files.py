"""Sidecars and RAW files belong to their photos, and change nobody's id."""

import io
import json
import zipfile

import numpy as np
from PIL import Image

from inputs.raw_files import dng
from ownership.library import all_photos, ids_by_path, photo, write_photos
from photos.album import by_name
from veduta_workers.io.files import content_digest
from veduta_workers.photos.features.sift import RootSift


def takeout(caption):
    return json.dumps({"description": caption, "geoData": {"latitude": 47, "longitude": 8}})


def raw_of(number, taken=None):
    picture = Image.open(io.BytesIO(photo(number)))
    return dng(np.array(picture), picture, taken=taken or f"2024:05:01 10:0{number}:00")


def test_adding_editing_renaming_and_deleting_a_sidecar_are_tag_edits(photos, trip, monkeypatch):
    def fifth(name="5.jpg"):
        assert photos.ingest().failed == []
        assert sorted(ids_by_path(photos).values()) == ids
        return by_name(photos.site("Square").photos)[name]

    ids, before = sorted(ids_by_path(photos).values()), by_name(photos.site().photos)["5.jpg"]
    monkeypatch.setattr(RootSift, "extract", None)
    sidecar = trip / "5.jpg.supplemental-metadata.json"
    for caption in ("Noon", "The tower at noon"):
        sidecar.write_text(takeout(caption))
        now = fifth()
        assert (now.caption, now.geotag.latitude, now.center) == (caption, 47, before.center)
    (trip / "5.jpg").rename(trip / "tower.jpg")
    sidecar = sidecar.rename(trip / "tower.jpg.json")
    assert fifth("tower.jpg").caption == caption
    assert not photos.ingest().published
    sidecar.unlink()
    assert fifth("tower.jpg").geotag is None


def test_a_photo_without_a_sidecar_keeps_the_digest_of_format_1():
    assert content_digest("", [], [b"photo"]) == "dae99e4037e42f3e95a98f756e6555e8"


def test_a_photo_named_as_a_source_brings_its_sidecar(veduta, trip):
    (trip / "0.json").write_text(takeout("Alone"))
    veduta.photos().ingest(trip / "0.jpg")
    assert [one.caption for one in all_photos(veduta.photos())] == ["Alone"]


def test_a_takeout_is_read_as_it_was_downloaded(veduta, tmp_path):
    with zipfile.ZipFile(tmp_path / "takeout.zip", "w") as archive:
        archive.writestr("Takeout/Trip/0.jpg", photo(0))
        archive.writestr("Takeout/Trip/0.jpg.supplemental-metadata.json", takeout("Zipped"))
    veduta.photos().ingest(tmp_path / "takeout.zip")
    assert [one.caption for one in all_photos(veduta.photos())] == ["Zipped"]


def test_a_raw_file_and_its_jpeg_are_one_photo_whichever_comes_first(veduta, tmp_path):
    photos, trip = veduta.photos(), write_photos(tmp_path / "trip", range(5))
    (trip / "5.DNG").write_bytes(raw_of(5))
    photos.ingest(trip)
    site, raw_id = photos.site(), by_name(photos.site().photos)["5.DNG"].id
    photos.tag("5.DNG", add="best")

    write_photos(trip, [5])
    (trip / "0.dng").write_bytes(raw_of(0))
    photos.ingest()
    found = by_name(all_photos(photos))
    assert sorted(found) == [f"{number}.jpg" for number in range(6)]
    assert (found["5.jpg"].raw_path, found["5.jpg"].tags) == (str(trip / "5.DNG"), ["best"])
    assert photos.source(raw_id) in (photo(5), raw_of(5))
    assert photos.tag("0.dng").results[0].id == found["0.jpg"].id

    (trip / "5.jpg").unlink()
    photos.ingest()
    assert by_name(photos.site(site.id).photos)["5.DNG"].tags == ["best"]


def test_a_raw_file_of_another_exposure_stays_a_photo_despite_its_name(photos, trip):
    (trip / "0.dng").write_bytes(raw_of(6, taken="2019:01:01 00:00:00"))
    photos.ingest()
    assert len(all_photos(photos)) == 7
