"""Conversion of reconstructions to and from pycolmap. Its ids are our indices plus one."""

from collections.abc import Iterable

import numpy as np
import pycolmap

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.sfm.reconstruction import Reconstruction, View

pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL.value


def make_camera(size: Iterable[float], intrinsics: Floats, camera_id: int = 1) -> pycolmap.Camera:
    width, height = (round(side) for side in size)
    return pycolmap.Camera(
        camera_id=camera_id, model="SIMPLE_RADIAL", width=width, height=height, params=intrinsics
    )


def initial_intrinsics(view: View) -> Floats:
    """Return intrinsics from EXIF, or those of an ordinary lens."""
    return np.array([view.focal_px or 1.1 * view.size.max(), *view.size / 2, 0])


def rigid(rotation: Floats, center: Floats) -> pycolmap.Rigid3d:
    return pycolmap.Rigid3d(pycolmap.Rotation3d(rotation), -rotation @ center)


def to_pycolmap(model: Reconstruction, sizes: Floats) -> pycolmap.Reconstruction:
    """Here ids are rows plus one, and an image holds only the features that see a point."""
    reconstruction = pycolmap.Reconstruction()
    for lens, row in zip(*np.unique(model.intrinsics_ids, return_index=True), strict=True):
        camera = make_camera(sizes[row], model.intrinsics[row], lens + 1)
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
    return Reconstruction(
        photos=np.array([image.image_id - 1 for image in images]),
        rotations=np.array([image.cam_from_world().rotation.matrix() for image in images]),
        centers=np.array([image.projection_center() for image in images]),
        intrinsics=np.array([reconstruction.camera(image.camera_id).params for image in images]),
        intrinsics_ids=np.array([image.camera_id - 1 for image in images]),
        points=np.empty((0, 3)),
        colours=np.empty((0, 3), np.uint8),
        observations=np.empty((0, 3), np.int64),
        xy=np.empty((0, 2)),
    )
