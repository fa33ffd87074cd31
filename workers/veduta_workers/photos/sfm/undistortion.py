"""Undistortion: ideal pinhole pictures, with a centred principal point and no blank pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from veduta_workers.photos.arrays import Floats
from veduta_workers.photos.camera_models import CameraModel, project, unproject
from veduta_workers.photos.sfm.reconstruction import Reconstruction

_CUBE_FACES = {
    "front": (0, 0),
    "right": (-90, 0),
    "back": (180, 0),
    "left": (90, 0),
    "up": (0, -90),
    "down": (0, 90),
}
"""The turns about y and x, in degrees, from a panorama's frame to each face's."""
_MAX_FISHEYE_HALF_ANGLE = np.radians(50)
"""Further out, a pinhole stretches a fisheye's pixels several times over."""
_MAX_OFF_CENTRE = 0.1
"""As a fraction of the side. Beyond it, the pinhole faces the middle of the cropped picture."""
_GRID_PX = 8
"""A lens's distortion is smooth, so it is computed on a grid and interpolated."""


@dataclass(frozen=True)
class Pinhole:
    """A virtual camera at the centre of a real one."""

    source: int
    """The real camera's row."""
    pinhole_from_source: Floats
    focal_px: float
    size: tuple[int, int]
    face: str = ""
    """Set if it is one of the six that cover a panorama."""

    @property
    def intrinsics(self) -> Floats:
        return np.array([self.focal_px, self.size[0] / 2, self.size[1] / 2, 0])


def pinholes_of(model: Reconstruction, row: int, size: tuple[int, int]) -> list[Pinhole]:
    """Return the largest pinhole that a picture of this size fills, or a panorama's cube map."""
    lens, kind = model.intrinsics[row], model.camera_models[row]
    if kind == CameraModel.EQUIRECTANGULAR:
        side = size[0] // 4
        turns = Rotation.from_euler("yx", list(_CUBE_FACES.values()), degrees=True).as_matrix()
        faces = zip(_CUBE_FACES, turns, strict=True)
        return [Pinhole(row, turn, side / 2, (side, side), face) for face, turn in faces]
    turn = np.eye(3)
    if np.abs(lens[1:3] / size - 0.5).max() > _MAX_OFF_CENTRE:
        middle = unproject(np.array([size]) / 2, lens, kind)[0]
        turn = Rotation.align_vectors([0, 0, 1], middle)[0].as_matrix()
    # The left and right edges bound the width, and the top and bottom edges the height.
    edges = np.column_stack([np.repeat([0.0, 1], 33), np.tile(np.linspace(0, 1, 33), 2)])
    rays = unproject(np.vstack([edges, edges[:, ::-1]]) * size, lens, kind) @ turn.T
    across, down = np.split(np.abs(rays[:, :2]) / np.maximum(rays[:, 2:], 1e-9), 2)
    reach = np.array([across[:, 0].min(), down[:, 1].min()])
    if kind == CameraModel.SIMPLE_RADIAL_FISHEYE:
        reach = np.minimum(reach, np.tan(_MAX_FISHEYE_HALF_ANGLE))
    width, height = (2 * lens[0] * reach + 1e-6).astype(int).tolist()
    return [Pinhole(row, turn, float(lens[0]), (width, height))]


def undistort_model(model: Reconstruction, pinholes: Sequence[Pinhole]) -> Reconstruction:
    """Return a model with a camera for each pinhole, and the keypoints that fall within it."""
    sources = np.array([pinhole.source for pinhole in pinholes])
    order = np.argsort(model.observations[:, 0], kind="stable")
    own = np.split(order, model.observation_counts().cumsum())
    observations, keypoints = [], []
    for row, pinhole in enumerate(pinholes):
        seen, lens = own[pinhole.source], model.intrinsics[pinhole.source]
        rays = unproject(model.xy[seen], lens, model.camera_models[pinhole.source])
        rays = rays @ pinhole.pinhole_from_source.T
        xy = project(rays, pinhole.intrinsics, CameraModel.SIMPLE_RADIAL)
        inside = (rays[:, 2] > 0) & ((xy >= 0) & (xy < pinhole.size)).all(axis=1)
        observations.append(model.observations[seen[inside]] * [0, 1, 1] + [row, 0, 0])
        keypoints.append(xy[inside])
    undistorted = replace(
        model,
        photos=model.photos[sources],
        rotations=np.array([p.pinhole_from_source for p in pinholes]) @ model.rotations[sources],
        centers=model.centers[sources],
        intrinsics=np.array([pinhole.intrinsics for pinhole in pinholes]),
        camera_models=np.full(len(pinholes), CameraModel.SIMPLE_RADIAL),
        uncertainties_deg=model.uncertainties_deg[sources],
        intrinsics_ids=np.arange(len(pinholes)),
        observations=np.vstack(observations),
        xy=np.vstack(keypoints),
    )
    return undistorted.with_observations(np.ones(len(undistorted.xy), bool))


def undistort_picture(
    rgb: NDArray[np.uint8], model: Reconstruction, pinhole: Pinhole
) -> NDArray[np.uint8]:
    """Return what the pinhole sees, given its source's picture. Both are (height, width, 3)."""
    kind, (width, height) = model.camera_models[pinhole.source], pinhole.size
    spherical = kind == CameraModel.EQUIRECTANGULAR
    step = 1 if spherical else _GRID_PX  # Longitude jumps at the seam and the poles.
    # The grid has a cell to spare on each side, since `resize` does not extrapolate.
    axes = ((np.arange(-1, side // step + 2) + 0.5) * step for side in pinhole.size)
    grid = np.dstack(np.meshgrid(*axes))
    flat = (grid.reshape(-1, 2) - pinhole.intrinsics[1:3]) / pinhole.focal_px
    rays = np.column_stack([flat, np.ones(len(flat))]) @ pinhole.pinhole_from_source
    # OpenCV puts pixel centres at integers.
    at = project(rays, model.intrinsics[pinhole.source], kind).reshape(grid.shape) - 0.5
    if spherical:
        rgb, at = np.pad(rgb, [(0, 0), (2, 2), (0, 0)], "wrap"), at + np.array([2, 0])
    dense = cv2.resize(at.astype(np.float32), None, fx=step, fy=step)
    x, y = cv2.split(dense[step : step + height, step : step + width])
    return np.asarray(cv2.remap(rgb, x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE), np.uint8)
