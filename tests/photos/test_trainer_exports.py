"""The exports that come with pictures, for photos stored in every way."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pillow_heif
import pycolmap
import pytest
import trimesh
from PIL import Image, ImageOps
from PIL.ExifTags import Base

from inputs.raw_files import dng
from photos.album import colour_error, jpeg, picture, shot
from veduta.photos.exports.names import flat_jpeg_names, nested_names
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_workers.photos.camera_models import CameraModel, spherical_intrinsics
from veduta_workers.photos.sfm.colmap import make_camera
from veduta_workers.photos.sfm.colmap_files import unturned
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sfm.undistortion import pinholes_of, undistort_model, undistort_picture

pytestmark = pytest.mark.slow
INVERSE = {6: 8, 8: 6}


def tagged(image, orientation):
    image = image.copy()
    image.getexif()[Base.Orientation] = orientation
    return image


def stored(number, orientation):
    """A JPEG that shows the shot once it is turned as its tag says."""
    turned = ImageOps.exif_transpose(
        tagged(picture(shot(number)), INVERSE.get(orientation, orientation))
    )
    return jpeg(turned, exif=tagged(turned, orientation).getexif())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orientations") / "images"
    for orientation in range(1, 9):
        (folder / f"día {orientation}").mkdir(parents=True)
        (folder / f"día {orientation}/a.b.jpg").write_bytes(stored(orientation, orientation))
    return folder


@pytest.fixture(scope="module")
def turned(veduta, folder):
    photos = veduta.photos("orientations")
    photos.ingest(folder, jobs=1)
    return photos


def assert_colmap_undistorts(model, images, out, count):
    pycolmap.undistort_images(out, model, images, num_threads=1)
    undistorted = pycolmap.Reconstruction(out / "sparse")
    assert undistorted.num_reg_images() == count
    for image in undistorted.images.values():
        errors = [
            np.linalg.norm(image.project_point(undistorted.point3D(seen.point3D_id).xyz) - seen.xy)
            for seen in image.get_observation_points2D()
        ]
        assert np.mean(errors) < 0.5, image.name
        assert colour_error(undistorted, out / "images", image) < 12, image.name


def test_the_colmap_model_fits_the_files_in_all_eight_orientations(turned, folder, tmp_path):
    model = turned.export(None, "colmap", tmp_path / "model")
    assert_colmap_undistorts(model, folder, tmp_path / "out", 8)


def test_the_dataset_is_upright_with_centred_pinholes(turned, tmp_path):
    dataset = turned.export(None, "dataset", tmp_path / "dataset")
    assert_colmap_undistorts(dataset / "sparse/0", dataset / "images", tmp_path / "out", 8)
    model = pycolmap.Reconstruction(dataset / "sparse/0")
    for image in model.images.values():
        camera = image.camera
        assert camera.model_name == "PINHOLE" and camera.focal_length_x > 0
        assert list(2 * camera.params[2:]) == [camera.width, camera.height]
        assert image.cam_from_world().rotation.matrix()[1, 2] < -0.9
        assert not Image.open(dataset / "images" / image.name).getexif()


def test_nerfstudios_rays_through_the_keypoints_meet_the_points(turned, tmp_path):
    """Its ray of a pixel is ((x - cx) / fx, -(y - cy) / fy, -1), in the camera's frame."""
    dataset = turned.export(None, "dataset", tmp_path)
    transforms = json.loads((dataset / "transforms.json").read_text())
    model = pycolmap.Reconstruction(dataset / "sparse/0")
    cloud = trimesh.load(dataset / transforms["ply_file_path"], process=False).vertices
    assert len(transforms["frames"]) == 8
    for frame in transforms["frames"]:
        assert Image.open(dataset / frame["file_path"]).size == (frame["w"], frame["h"])
        seen = model.find_image_with_name(Path(frame["file_path"]).name).points2D
        xy, points = np.array([s.xy for s in seen]), cloud[[s.point3D_id - 1 for s in seen]]
        flat = (xy - [frame["cx"], frame["cy"]]) / [frame["fl_x"], -frame["fl_y"]]
        pose = np.array(frame["transform_matrix"])
        rays = np.column_stack([flat, -np.ones(len(xy))]) @ pose[:3, :3].T
        gaps = trimesh.unitize(rays) - trimesh.unitize(points - pose[:3, 3])
        assert np.linalg.norm(gaps, axis=1).mean() * frame["fl_x"] < 0.5


def test_a_dataset_never_replaces_the_originals(turned, folder):
    with pytest.raises(UsageError, match="holds photos of the collection"):
        turned.export(None, "dataset", folder.parent, force=True)


def test_a_dataset_is_refused_where_the_next_run_would_ingest_it(turned, folder, monkeypatch):
    with pytest.raises(UsageError, match="lies in the source"):
        turned.export(None, "dataset", folder / "splat", force=True)
    assert not (folder / "splat").exists()
    assert turned.output(None, "dataset", folder / ".hidden").files
    assert turned.output(None, "colmap", folder / "model").files
    monkeypatch.chdir(folder)
    assert turned.download(None, "dataset").name.endswith(".zip")


def test_photos_that_colmap_cannot_read_in_place_come_with_the_model(photos, folder, tmp_path):
    source = shutil.copytree(folder, tmp_path / "source")
    with zipfile.ZipFile(source / "card.zip", "w") as archive:
        archive.writestr("a.jpg", stored(9, 6))
    pillow_heif.from_pillow(picture(shot(10))).save(source / "a.heic", quality=90)
    rgb = np.rot90(np.array(picture(shot(11))))
    (source / "b.dng").write_bytes(dng(rgb, Image.fromarray(rgb), orientation=6))
    picture(shot(12)).save(source / "\udcff.png")
    photos.ingest(source, jobs=1)
    sidecars = photos.export(None, "xmp", tmp_path / "sidecars")
    assert (sidecars / "\udcff.png.xmp").exists() and (sidecars / "card.zip!/a.jpg.xmp").exists()
    model = photos.export(None, "colmap", tmp_path / "model")
    assert b"\xff.png\0" in (model / "images.bin").read_bytes()
    # pycolmap's Python side cannot name that file.
    (source / "\udcff.png").rename(source / "c.png")
    photos.ingest(jobs=1)
    photos.export(None, "colmap", model)
    assert_colmap_undistorts(model, model / "images", tmp_path / "out", 12)


def test_missing_files_are_named_and_only_the_dataset_needs_them(photos, folder, tmp_path, caplog):
    source = shutil.copytree(folder, tmp_path / "source")
    photos.ingest(source, jobs=1)
    (source / "día 3/a.b.jpg").write_bytes(stored(4, 1))
    assert len(list((photos.export(None, "dataset", tmp_path / "a") / "images").iterdir())) == 7
    assert "día 3/a.b.jpg: changed" in caplog.text
    shutil.rmtree(source)
    assert pycolmap.Reconstruction(photos.export(None, "colmap", tmp_path / "b")).num_images() == 8
    with pytest.raises(NotFoundError, match="cannot be read"):
        photos.export(None, "dataset", tmp_path / "c")


def test_a_photo_that_only_a_copy_still_holds_comes_with_the_model(photos, folder, tmp_path):
    source = shutil.copytree(folder, tmp_path / "source")
    shutil.copy(source / "día 3/a.b.jpg", source / "z.jpg")
    photos.ingest(source, jobs=1)
    (source / "día 3/a.b.jpg").write_bytes(stored(4, 1))
    model = photos.export(None, "colmap", tmp_path / "model")
    assert (model / "images/día 3/a.b.jpg").read_bytes() == (source / "z.jpg").read_bytes()


def test_names_stay_distinct_on_a_disk_that_ignores_case():
    names = ["a/b.jpg", "a_b.png", "A/B.jpg", "walk.mp4#t=3.25", "s3://bucket/塔.heic"]
    flat = ["a_b.jpg", "a_b-2.jpg", "A_B-3.jpg", "walk_mp4_t_3_25.jpg", "s3_bucket_Ta.jpg"]
    assert flat_jpeg_names((name, "") for name in names) == flat
    assert nested_names(["/a.jpg", "A.jpg", "s3://b/c.jpg"]) == ["a.jpg", "A-2.jpg", "s3/b/c.jpg"]


SIZE = (400, 200)
LENSES = [
    (CameraModel.SIMPLE_RADIAL, [300, 204, 97, -0.1]),
    (CameraModel.SIMPLE_RADIAL, [300, 204, 97, 0.1]),
    (CameraModel.SIMPLE_RADIAL, [500, 420, -30, 0]),
    (CameraModel.SIMPLE_RADIAL_FISHEYE, [130, 204, 97, 0.02]),
    (CameraModel.EQUIRECTANGULAR, spherical_intrinsics(np.array(SIZE))),
]


def twice_seen(kind, intrinsics):
    """Two equal cameras, and the points that COLMAP's camera model puts in their picture."""
    points = np.random.default_rng(0).normal(size=(4000, 3))
    xy = make_camera(SIZE, np.array(intrinsics, float), kind).img_from_cam(points)
    inside = ((xy > 0) & (xy < SIZE)).all(axis=1)
    if kind == CameraModel.SIMPLE_RADIAL:  # Barrel distortion folds far points back in.
        inside &= np.hypot(*points[:, :2].T) < 1.2 * points[:, 2]
    count = inside.sum()
    rows = [[camera, point, point] for camera in (0, 1) for point in range(count)]
    cameras = np.arange(2), np.array([np.eye(3)] * 2), np.zeros((2, 3))
    lenses = np.array([intrinsics] * 2, float), np.full(2, kind), np.zeros(2), np.zeros(2, int)
    cloud = points[inside], np.zeros((count, 3), "u1"), np.array(rows), np.tile(xy[inside], (2, 1))
    return Reconstruction(*cameras, *lenses, *cloud)


@pytest.mark.parametrize(("kind", "intrinsics"), LENSES)
def test_undistortion_moves_each_pixel_to_where_its_point_projects(kind, intrinsics):
    model = twice_seen(kind, intrinsics)
    pinholes = [pinhole for row in (0, 1) for pinhole in pinholes_of(model, row, SIZE)]
    undistorted = undistort_model(model, pinholes)
    assert undistorted.reprojection_errors().max() < 0.1
    assert len(undistorted.points) > 0.35 * len(model.points)

    def waves(xy):
        return 127.5 + 127 * np.sin(xy[..., [0, 1, 1]] * 2 * np.pi / 25)

    rgb = waves(np.dstack(np.meshgrid(*map(np.arange, SIZE))) + 0.5).round().astype("u1")
    for row, pinhole in enumerate(pinholes):
        pixels = undistort_picture(rgb, model, pinhole)
        centres = np.dstack(np.meshgrid(*map(np.arange, pinhole.size))).reshape(-1, 2) + 0.5
        rays = undistorted.rays(np.full(len(centres), row), centres)
        source = make_camera(SIZE, model.intrinsics[0], kind).img_from_cam(rays)
        assert ((source >= 0) & (source <= SIZE)).all()
        assert np.abs(pixels.reshape(-1, 3) - waves(source)).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("kind", "intrinsics"), LENSES[::3])
def test_a_stored_camera_sees_the_pixels_that_pillow_turns_upright(kind, intrinsics, orientation):
    model = twice_seen(kind, intrinsics)
    stored, (camera, _) = unturned(model, [SIZE] * 2, [orientation] * 2)
    lens = pycolmap.Camera(**camera._asdict())
    x, y = lens.img_from_cam(model.points @ stored.rotations[0].T).astype(int).T
    numbers = np.arange(camera.width * camera.height, dtype="i4").reshape(camera.height, -1)
    upright = np.array(ImageOps.exif_transpose(tagged(Image.fromarray(numbers), orientation)))
    column, row = model.xy[: len(x)].astype(int).T
    assert np.array_equal(numbers[y, x], upright[row, column])
    assert np.linalg.det(stored.rotations[0]) == pytest.approx(1)
