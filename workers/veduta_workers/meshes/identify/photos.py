"""A query's picture as a pinhole image, narrowed to what a box or a tap picks out."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from veduta_schemas.errors import InputError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Box
from veduta_schemas.photos import Camera
from veduta_workers.io.images import flatten, read_picture
from veduta_workers.meshes.search.query import QueryImage
from veduta_workers.meshes.segmentation.proposals import Proposal, mask_box, propose

_SIDE, _PICKED_SIDE, _MIN_SIDE = 1024, 2560, 16
_USUAL_FOCAL = 1.2
"""In longer sides of the picture, for a photo whose tags give none."""
_MARGIN = 0.2
"""Around a picked box, as a share of its longer side."""
_SMALL = 0.4
"""A tapped object that spans less of the picture than this is segmented again, from closer."""


@dataclass(frozen=True)
class Photo:
    """Pixel centres are at whole numbers."""

    rgb: NDArray[np.uint8]
    """Shape (height, width, 3)."""
    intrinsics: NDArray[np.float64]
    """Shape (3, 3)."""
    picture_from_pixels: NDArray[np.float64]
    """Shape (3, 3): to fractions of the whole picture, of which this may be a part."""

    @classmethod
    def whole(cls, rgb: NDArray[np.uint8], intrinsics: NDArray[np.float64]) -> "Photo":
        to_fractions = np.diag([1 / rgb.shape[1], 1 / rgb.shape[0], 1]) @ pinhole(1, (0.5, 0.5))
        return cls(rgb, intrinsics, to_fractions)

    @property
    def size(self) -> NDArray[np.int64]:
        return np.array(self.rgb.shape[1::-1])

    def around(self, box: Box) -> "Photo":
        """Return the part around a box of the whole picture, at no more than the working size."""
        corners = np.reshape(self.from_picture(box), (2, 2)) * self.size
        margin = _MARGIN * np.ptp(corners, axis=0).max() + _MIN_SIDE
        low, high = (corners + np.array([[-margin], [margin]])).clip(0, self.size).astype(int)
        zoom = min(_SIDE / (high - low).max(), 1)
        part = self.rgb[low[1] : high[1], low[0] : high[0]]
        rgb = cv2.resize(part, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        new_from_old = pinhole(zoom, zoom * (0.5 - low) - 0.5)
        to_picture = self.picture_from_pixels @ np.linalg.inv(new_from_old)
        return Photo(np.asarray(rgb, np.uint8), new_from_old @ self.intrinsics, to_picture)

    def to_picture(self, fractions: ArrayLike) -> tuple:
        """Convert a point or a box from fractions of this photo to those of the whole picture."""
        pixels = np.reshape(fractions, (-1, 2)) * self.size - 0.5
        return tuple(transform(self.picture_from_pixels, pixels).clip(0, 1).ravel().tolist())

    def from_picture(self, fractions: ArrayLike) -> tuple:
        pixels = transform(np.linalg.inv(self.picture_from_pixels), np.reshape(fractions, (-1, 2)))
        return tuple(((pixels + 0.5) / self.size).clip(0, 1).ravel().tolist())


def pinhole(focal_px: float, centre: NDArray | tuple[float, float]) -> NDArray[np.float64]:
    return np.array([[focal_px, 0, centre[0]], [0, focal_px, centre[1]], [0, 0, 1]])


def transform(homography: NDArray[np.floating], pixels: NDArray) -> NDArray[np.float64]:
    """Apply a homography to points (n, 2)."""
    mapped = pixels @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def find_objects(image: QueryImage, limits: Limits) -> tuple[Photo, list[Proposal]]:
    """Return the part of a picture that is asked about, and the masks of the objects in it."""
    with prefix_errors(image.name):
        photo = _decode(image, limits)
    box: tuple | None = image.crop
    tap: tuple | None = image.tap
    if tap and not box:
        near = photo.around((0, 0, 1, 1))
        proposals = propose(near.rgb, tap=near.from_picture(tap))
        box = (
            mask_box(proposals[0].mask)
            if proposals
            else (*np.subtract(tap, 0.05), *np.add(tap, 0.05))
        )
        if np.subtract(box[2:], box[:2]).max() > _SMALL:
            return near, proposals
    if box:
        photo = photo.around(box)
        box, tap = photo.from_picture(box), tap and photo.from_picture(tap)
    return photo, propose(photo.rgb, box, tap)


def posed_photo(image: QueryImage, camera: Camera, limits: Limits) -> Photo:
    """Return a picture whose camera is known, undistorted. It may be a reduced copy."""
    with prefix_errors(image.name):
        if camera.camera_model == "EQUIRECTANGULAR":
            raise InputError("is a 360° photo; identify an object from ordinary photos of it")
        rgb = _decode(image, limits).rgb
    zoom = rgb.shape[1] / camera.width
    intrinsics = pinhole(zoom * camera.focal_px, zoom * np.array(camera.principal_point_px) - 0.5)
    distortion = np.array([camera.distortion, 0, 0, 0])
    if camera.camera_model == "SIMPLE_RADIAL":
        straight = cv2.undistort(rgb, intrinsics, distortion)
    else:
        straight = cv2.fisheye.undistortImage(rgb, intrinsics, distortion, Knew=intrinsics)
    return Photo.whole(np.asarray(straight, np.uint8), intrinsics)


def _decode(image: QueryImage, limits: Limits) -> Photo:
    side = _PICKED_SIDE if image.crop or image.tap else _SIDE
    picture = read_picture(image.data, limits, max_side=side)
    height, width = picture.rgb.shape[:2]
    if min(height, width) < _MIN_SIDE:
        raise InputError(f"is too small to show an object: {width} x {height} pixels")
    tagged = picture.tags.focal_px
    focal_px = (
        tagged * width / picture.full_size[0] if tagged else _USUAL_FOCAL * max(height, width)
    )
    return Photo.whole(flatten(picture), pinhole(focal_px, ((width - 1) / 2, (height - 1) / 2)))
