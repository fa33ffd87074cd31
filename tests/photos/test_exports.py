"""Exports, read back by other programs' readers."""

import csv
import io
import json
import shutil
import zipfile
from fractions import Fraction
from pathlib import Path

import laspy
import numpy as np
import pycolmap
import pyproj
import pytest
import trimesh
from lxml import etree

from photos.album import by_name, colour_error, scene, write
from veduta.tables import csv_bytes
from veduta_schemas.errors import UsageError, VedutaError
from veduta_schemas.photos import Position
from veduta_workers.io.images import Tags
from veduta_workers.io.images.sidecars import with_sidecars
from veduta_workers.photos.geodesy import distance_m, metres_between
from veduta_workers.photos.georeference.geotags import position_of


@pytest.fixture(scope="module")
def exported(album, cli, veduta, tmp_path_factory):
    out = tmp_path_factory.mktemp("exports")
    names = {"colmap": "model", "ply": "points.ply", "geojson": "map.json", "laz": "points.laz"}
    names |= {"csv": "photos.csv", "xmp": "sidecars", "dataset": "dataset"}
    targets = [word for option, name in names.items() for word in (f"--{option}", out / name)]
    done = cli("export", album.site.id, *targets, "--json", store=veduta.settings.store)
    assert set(json.loads(done.stdout)["written"]) == set(map(str, out.iterdir()))
    return out


def test_colmap_reads_the_same_cameras_and_its_points_reproject(album, exported):
    model, photos = pycolmap.Reconstruction(exported / "model"), by_name(album.site.photos)
    assert not (exported / "model/images").exists()
    names = {image.name for image in model.images.values()}
    assert names == {name for name, photo in photos.items() if not photo.copy_of}
    for image in model.images.values():
        assert image.projection_center() == pytest.approx(photos[image.name].center)
        assert image.camera.model_name == photos[image.name].camera_model
        assert (
            image.camera.is_spherical() or image.camera.focal_length == photos[image.name].focal_px
        )
    model.update_point_3d_errors()
    assert model.compute_mean_reprojection_error() < 0.5


def test_the_ply_file_holds_the_coloured_points(album, exported):
    cloud, points = trimesh.load(exported / "points.ply"), album.photos.points(album.site.id)
    assert cloud.vertices == pytest.approx(points.xyz, rel=1e-5, abs=1e-5)
    assert np.array_equal(cloud.colors[:, :3], points.rgb)


def test_geojson_has_longitude_first_and_compass_headings(album, exported):
    features = json.loads((exported / "map.json").read_text())["features"]
    first = next(f for f in features if f["properties"]["name"] == "square0-000.jpg")
    true = album.truth["square0-000.jpg"]
    where = true.geotag.longitude, true.geotag.latitude
    assert first["geometry"]["coordinates"] == pytest.approx(where, abs=1e-4)
    assert first["properties"]["altitude_m"] == pytest.approx(true.geotag.altitude_m, abs=5)
    heading = np.degrees(np.arctan2(*true.rotation[2, :2]))
    assert first["properties"]["heading_deg"] == pytest.approx(heading, abs=4)
    assert [f["properties"]["layer"] for f in features].count(0) == 1


def test_laspy_finds_the_points_on_the_buildings_of_the_square(album, exported):
    cloud = laspy.read(exported / "points.laz")
    assert cloud.header.are_points_compressed
    to_degrees = pyproj.Transformer.from_crs(cloud.header.parse_crs(), "EPSG:4326")
    places = (
        Position(latitude=latitude, longitude=longitude)
        for latitude, longitude in zip(*to_degrees.transform(cloud.x, cloud.y), strict=True)
    )
    origin = scene(0).origin
    ground = np.array([metres_between(origin, place) for place in places])
    found = np.column_stack([ground, np.array(cloud.z) - origin.altitude_m])
    # The true points follow from the site's by the similarity that aligns its cameras with theirs.
    photos = {n: p for n, p in by_name(album.site.photos).items() if n.startswith("square0")}
    centers = [[p.center for p in photos.values()], [album.truth[n].center for n in photos]]
    similarity = trimesh.registration.procrustes(*np.array(centers), reflection=False)[0]
    points = album.photos.points(album.site.id)
    true = trimesh.transform_points(points.xyz, similarity)
    assert np.median(np.linalg.norm(found - true, axis=1)) < 3  # Each geotag is 2.6 m off.
    fitted = [position_of(album.site.georeference, point) for point in points.xyz[:50]]
    assert ground[:50] == pytest.approx(
        np.array([metres_between(origin, p) for p in fitted]), abs=0.01
    )
    assert np.array_equal(cloud.green >> 8, points.rgb[:, 1])


def test_the_table_lists_every_photo_of_the_site(album, exported):
    with (exported / "photos.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["path"]: row for row in csv.DictReader(file)}
    assert rows.keys() == {*(photo.path for photo in album.site.photos), *album.site.unposed}
    for photo in album.site.photos:
        assert float(rows[photo.path]["x"]) == photo.center[0]
        assert float(rows[photo.path]["latitude"]) == photo.position.latitude


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(1)", " =1", "\t=1", "a;=1", 'a;"=1'])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_text_becomes_a_formula_in_any_locale(text, delimiter):
    lines = csv_bytes([["é", text]]).decode("utf-8-sig").splitlines()
    (cells,) = csv.reader(lines, delimiter=delimiter)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_a_negative_number_stays_a_number():
    assert csv_bytes([[-1.5, None, "a-b"]]).decode("utf-8-sig") == "-1.5,,a-b\r\n"


def test_a_sidecar_gives_a_photo_its_true_place_in_spite_of_a_wrong_geotag(album, exported):
    packet, true = (exported / "sidecars/astray.jpg.xmp").read_bytes(), album.truth["astray.jpg"]
    standard = packet.replace(b"veduta:Estimated", b"veduta:Unknown")  # As other programs see it.
    stated = Position(**vars(with_sidecars(Tags(), {"a.xmp": standard}).gps))
    assert metres_between(scene(0).origin, stated) == pytest.approx(true.center[:2], abs=3)
    assert distance_m(stated, true.geotag) > 300
    root = etree.fromstring(packet)
    heading = float(Fraction(root.findtext(".//{*}GPSImgDirection")))
    assert heading == pytest.approx(np.degrees(np.arctan2(*true.rotation[2, :2])) % 360, abs=4)
    assert root.findtext(".//{*}Site") == album.site.id
    assert not list(album.folder.rglob("*.xmp"))


@pytest.mark.slow
def test_sidecars_beside_the_photos_are_not_geotags_until_someone_moves_them(photos, tmp_path):
    write(tmp_path, range(7))
    photos.ingest(tmp_path, jobs=1)
    before = photos.site()
    sidecar = min(photos.export(None, "xmp", tmp_path).glob("*.xmp"))
    photos.ingest(jobs=1)
    assert [p.geotag for p in photos.site().photos] == [p.geotag for p in before.photos]
    assert photos.site().georeference == before.georeference
    root = etree.parse(sidecar)
    root.find(".//{*}GPSLatitude").text = "10,30.0N"
    root.write(sidecar)
    photos.ingest(jobs=1)
    assert photos.photo(sidecar.stem).geotag.latitude == 10.5
    with pytest.raises(
        VedutaError, match="has changed since Veduta wrote it; choose another folder"
    ):
        photos.export(None, "xmp", tmp_path, force=True)


def test_a_download_holds_what_the_export_writes(album, exported):
    table, sidecars = (album.photos.download(album.site.id, kind) for kind in ("csv", "xmp"))
    assert b"".join(table.chunks) == (exported / "photos.csv").read_bytes()
    assert sidecars.name == f"{album.site.id}-xmp.zip"
    with zipfile.ZipFile(io.BytesIO(b"".join(sidecars.chunks))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert members == {path.name: path.read_bytes() for path in (exported / "sidecars").iterdir()}


def test_a_panorama_becomes_a_cube_map(exported):
    model = pycolmap.Reconstruction(exported / "dataset/sparse/0")
    faces = {i.name: i for i in model.images.values() if i.name.startswith("sphere_")}
    assert len(faces) == 6
    assert faces["sphere_up.jpg"].viewing_direction()[2] > 0.9
    assert colour_error(model, exported / "dataset/images", faces["sphere_front.jpg"]) < 15


@pytest.mark.parametrize("format", ["geojson", "laz"])
def test_a_site_without_geotags_has_no_place_on_the_map(album, tmp_path, format):
    with pytest.raises(UsageError, match="geotagged"):
        album.photos.export(album.photos.sites().sites[1].id, format, tmp_path / "map")


def test_an_export_over_a_photo_is_refused_before_anything_is_written(album, command, tmp_path):
    photo = Path(shutil.copy(album.folder / "square0-000.jpg", tmp_path))
    targets = "--geojson", tmp_path / "map.json", "--html", tmp_path / "page", "--ply", photo
    assert "--force" in command("export", album.site.id, *targets, status=2).stderr
    assert list(tmp_path.iterdir()) == [photo] and photo.read_bytes().startswith(b"\xff\xd8")
    command("export", album.site.id, *targets, "--force")
    assert photo.read_bytes().startswith(b"ply")


def test_a_model_that_colmap_has_rewritten_needs_force(album, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for site in album.photos.sites().sites:
        album.photos.export(site.id, "colmap", tmp_path)
    model = pycolmap.Reconstruction(tmp_path)
    model.normalize()
    model.write_binary(tmp_path)
    with pytest.raises(UsageError, match="has changed since"):
        album.photos.export(album.site.id, "colmap", tmp_path)
    album.photos.export(album.site.id, "colmap", tmp_path, force=True)
    assert pycolmap.Reconstruction(tmp_path).num_images() > model.num_images()
    assert (tmp_path / "notes.txt").read_text() == "mine"
