"""Exports, read back by other programs' readers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pycolmap
import pytest
import trimesh

from photos.album import by_name
from veduta_schemas.errors import UsageError


@pytest.fixture(scope="module")
def exported(album, cli, veduta, tmp_path_factory):
    out = tmp_path_factory.mktemp("exports")
    targets = "--colmap", out / "model", "--ply", out / "points.ply", "--geojson", out / "map.json"
    cli("export", album.site.id, *targets, store=veduta.settings.store)
    return out


def test_colmap_reads_the_same_cameras_and_its_points_reproject(album, exported):
    model, photos = pycolmap.Reconstruction(exported / "model"), by_name(album.site.photos)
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


def test_a_site_without_geotags_has_no_geojson(album, tmp_path):
    with pytest.raises(UsageError, match="geotagged"):
        album.photos.export(album.photos.sites().sites[1].id, "geojson", tmp_path / "map.json")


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
