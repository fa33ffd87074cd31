"""Conversion of reconstructions to and from pycolmap. Its ids are our indices plus one."""

from collections.abc import Iterable

import numpy as np

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.camera_models import CameraModel, spherical_intrinsics
from veduta_workers.photos.colmap_library import pycolmap
from veduta_workers.photos.sfm.reconstruction import Reconstruction, View

pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL.value


def make_camera(
    size: Iterable[float], intrinsics: Floats, model: int, camera_id: int = 1
) -> pycolmap.Camera:
    width, height = (round(side) for side in size)
    spherical = model == CameraModel.EQUIRECTANGULAR
    return pycolmap.Camera(
        camera_id=camera_id,
        model=CameraModel(model).name,
        width=width,
        height=height,
        params=2 * intrinsics[1:3] if spherical else intrinsics,
    )


def initial_camera(view: View, camera_id: int = 1) -> pycolmap.Camera:
    """Return a camera with the tagged focal length, or with that of an ordinary lens."""
    if view.camera_model == CameraModel.EQUIRECTANGULAR:
        intrinsics = spherical_intrinsics(view.size)
    else:
        intrinsics = np.array([view.focal_px or 1.1 * view.size.max(), *view.size / 2, 0])
    return make_camera(view.size, intrinsics, view.camera_model, camera_id)


def intrinsics_of(camera: pycolmap.Camera) -> Floats:
    params = np.array(camera.params)
    return spherical_intrinsics(params) if camera.is_spherical() else params


def rigid(rotation: Floats, center: Floats) -> pycolmap.Rigid3d:
    return pycolmap.Rigid3d(pycolmap.Rotation3d(rotation), -rotation @ center)


def to_pycolmap(model: Reconstruction, sizes: Floats) -> pycolmap.Reconstruction:
    """Here ids are rows plus one, and an image holds only the features that see a point."""
    reconstruction = pycolmap.Reconstruction()
    for lens, row in zip(*np.unique(model.intrinsics_ids, return_index=True), strict=True):
        camera = make_camera(sizes[row], model.intrinsics[row], model.camera_models[row], lens + 1)
        reconstruction.add_camera_with_trivial_rig(camera)
    order = np.argsort(model.observations[:, 0], kind="stable")
    starts = np.concatenate([[0], np.cumsum(model.observation_counts())])
    for row, xy in enumerate(np.split(model.xy[order], starts[1:-1])):
        image = pycolmap.Image(str(row), xy, model.intrinsics_ids[row] + 1, row + 1)
        pose = rigid(model.rotations[row], model.centers[row])
        reconstruction.add_image_with_trivial_frame(image, pose)
    tracks = [pycolmap.Track() for _ in model.points]
    rows, _, points = model.observations[order].T
    slots = np.arange(len(order)) - starts[rows]
    for row, slot, point in zip(rows.tolist(), slots.tolist(), points.tolist(), strict=True):
        tracks[point].add_element(row + 1, slot)
    for xyz, track in zip(model.points, tracks, strict=True):
        reconstruction.add_point3D(xyz, track)
    return reconstruction


def from_pycolmap(reconstruction: pycolmap.Reconstruction) -> Reconstruction:
    """Return the posed images as a model without points."""
    images = [reconstruction.image(i) for i in sorted(reconstruction.reg_image_ids())]
    cameras = [reconstruction.camera(image.camera_id) for image in images]
    return Reconstruction(
        photos=np.array([image.image_id - 1 for image in images]),
        rotations=np.array([image.cam_from_world().rotation.matrix() for image in images]),
        centers=np.array([image.projection_center() for image in images]),
        intrinsics=np.array([intrinsics_of(camera) for camera in cameras]),
        camera_models=np.array([CameraModel[camera.model_name] for camera in cameras]),
        uncertainties_deg=np.full(len(images), np.nan),
        intrinsics_ids=np.array([image.camera_id - 1 for image in images]),
        points=np.empty((0, 3)),
        colours=np.empty((0, 3), np.uint8),
        observations=np.empty((0, 3), np.int64),
        xy=np.empty((0, 2)),
    )
