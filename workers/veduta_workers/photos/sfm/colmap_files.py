"""A reconstruction as the files of a COLMAP model."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.colmap_library import pycolmap
from veduta_workers.photos.sfm.colmap import make_camera, to_pycolmap
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_STORED_FROM_UPRIGHT = {
    1: [[1, 0], [0, 1]],
    2: [[-1, 0], [0, 1]],
    3: [[-1, 0], [0, -1]],
    4: [[1, 0], [0, -1]],
    5: [[0, 1], [1, 0]],
    6: [[0, 1], [-1, 0]],
    7: [[0, -1], [-1, 0]],
    8: [[0, -1], [1, 0]],
}
"""By EXIF orientation, the map of pixels about the picture's middle."""
_WITH_TWO_FOCALS = {
    CameraModel.SIMPLE_RADIAL: "OPENCV",
    CameraModel.SIMPLE_RADIAL_FISHEYE: "OPENCV_FISHEYE",
}


class ColmapCamera(NamedTuple):
    model: str
    width: int
    height: int
    params: tuple[float, ...]


def is_mirrored(orientation: int) -> bool:
    return bool(np.linalg.det(_STORED_FROM_UPRIGHT[orientation]) < 0)


def unturned(
    model: Reconstruction, sizes: Sequence[tuple[int, int]], orientations: Sequence[int]
) -> tuple[Reconstruction, list[ColmapCamera]]:
    """Return the poses, keypoints and cameras of the pixels as the files store them.

    A turn is a roll of the camera. No pose gives a mirror image, but a negative focal length does.
    """
    maps = np.array([_STORED_FROM_UPRIGHT[orientation] for orientation in orientations], float)
    upright = np.array(sizes, float)
    stored = np.einsum("nij,nj->ni", np.abs(maps), upright)

    def moved(xy: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.einsum("nij,nj->ni", maps[rows], xy - upright[rows] / 2) + stored[rows] / 2

    intrinsics = model.intrinsics.copy()
    intrinsics[:, 1:3] = moved(intrinsics[:, 1:3], np.arange(len(model)))
    rolls, cameras = np.tile(np.eye(3), (len(model), 1, 1)), []
    rolls[:, :2, :2] = maps
    for row, orientation in enumerate(orientations):
        camera = make_camera(stored[row], intrinsics[row], model.camera_models[row])
        name, params = camera.model_name, camera.params.tolist()
        if is_mirrored(orientation):
            rolls[row, 0] *= -1
            name = _WITH_TWO_FOCALS[CameraModel[name]]
            params = [-params[0], *params, 0, 0, 0]
        cameras.append(ColmapCamera(name, camera.width, camera.height, tuple(params)))
    xy = moved(model.xy, model.observations[:, 0])
    return replace(model, rotations=rolls @ model.rotations, xy=xy), cameras


def model_files(
    model: Reconstruction, cameras: Sequence[ColmapCamera], names: Sequence[bytes]
) -> dict[str, bytes]:
    """Return the binary format, which allows any name. `cameras` replace the model's intrinsics."""
    ids = {camera: id for id, camera in enumerate(dict.fromkeys(cameras))}
    model = replace(model, intrinsics_ids=np.array([ids[camera] for camera in cameras]))
    reconstruction = to_pycolmap(model, np.array([(c.width, c.height) for c in cameras]))
    for camera, id in ids.items():
        written = reconstruction.camera(id + 1)
        written.model, written.params = pycolmap.CameraModelId(camera.model), camera.params
    for row, name in enumerate(names):
        reconstruction.image(row + 1).name = name  # type: ignore[assignment]
    for row, colour in enumerate(model.colours):
        reconstruction.point3D(row + 1).color = colour
    reconstruction.update_point_3d_errors()
    with tempfile.TemporaryDirectory() as folder:
        reconstruction.write_binary(folder)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
