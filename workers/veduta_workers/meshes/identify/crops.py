"""The square picture of one object that models are fitted to and compared with.

It is taken by a virtual camera that stands where the real one did and faces the object. That
removes the stretching of objects far from the optical axis, which the pose model cannot express.
"""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.meshes.identify.edges import EdgeMap, histogram, image_edges
from veduta_workers.meshes.identify.photos import Photo, pinhole, transform
from veduta_workers.meshes.segmentation.morphology import Mask, dilate, erode, fill_holes
from veduta_workers.meshes.segmentation.proposals import Proposal, mask_box
from veduta_workers.meshes.silhouette.pose_fitting import Target, make_target

SIDE = 224
_FILL = 0.86
_MEAN_TONE, _TONE_SPREAD, _MAX_GAIN = 135, 40, 4
"""The tones of rendered views, which an object's own are brought to."""
_MIN_HOLES, _MIN_HOLLOWS, _MIN_ZOOM = 0.02, 0.08, 0.45


class Crop:
    """One mask of a photo, and the pixels around it. Arrays have shape (SIDE, SIDE, ...)."""

    def __init__(self, photo: Photo, proposal: Proposal) -> None:
        self.photo, self.salience, self.photo_mask = photo, proposal.salience, proposal.mask
        mask, box = proposal.mask, mask_box(proposal.mask)
        self.box = photo.to_picture(box)
        """In fractions of the whole picture."""
        self.extent = max(box[2] - box[0], box[3] - box[1])
        """The share of the photo's width or height that the object spans."""
        contours, _ = cv2.findContours(
            mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        outline = np.concatenate(contours)[:, 0].astype(np.float64)
        rays = np.linalg.inv(photo.intrinsics)
        middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
        self.crop_from_cam = look_from(-rays @ [*middle, 1], [0, -1, 0])
        """Shape (3, 3): the rotation from the real camera's frame to the virtual one's."""
        seen = transform(self.crop_from_cam @ rays, outline)
        low, high = seen.min(axis=0), seen.max(axis=0)
        focal_px = _FILL * SIDE / ((high - low).max() + rays[0, 0])
        self.intrinsics = pinhole(focal_px, (SIDE - 1) / 2 - focal_px * (low + high) / 2)
        self.photo_from_crop = photo.intrinsics @ np.linalg.inv(
            self.intrinsics @ self.crop_from_cam
        )
        self.rgb = self._warp(photo.rgb, cv2.BORDER_REPLICATE)
        self.in_frame = self._warp(np.full(mask.shape, 255, np.uint8), cv2.BORDER_CONSTANT) > 127
        self._coverage = self._warp(mask * np.uint8(255), cv2.BORDER_CONSTANT)
        self.mask = self._coverage > 127

    @cached_property
    def masks(self) -> tuple[Mask, ...]:
        """The mask, and the mask with its holes filled if it has any: they may be screw heads."""
        filled = fill_holes(self.mask)
        has_holes = filled.sum() > (1 + _MIN_HOLES) * self.mask.sum()
        return (self.mask, filled) if has_holes else (self.mask,)

    @cached_property
    def targets(self) -> list[Target]:
        """The mask to fit silhouettes to, and a lenient one if part of the object may be hidden.

        The lenient one lets a model fill the mask's hollows and leave the picture, and keeps only
        the contour on the mask's convex hull.
        """
        exact = make_target(self.mask)
        corners = cv2.convexHull(cv2.findNonZero(self.mask.view(np.uint8)))
        allowed = cv2.fillConvexPoly(np.zeros((SIDE, SIDE), np.uint8), corners, (1,)) > 0
        if (dilate(self.mask, 2) & ~self.in_frame).any():
            allowed |= ~self.in_frame
        elif allowed.sum() < (1 + _MIN_HOLLOWS) * self.mask.sum():
            return [exact]
        inside, outside = (
            cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 3)
            for region in (allowed, ~allowed)
        )
        x, y = (exact.contour[:, :2] + exact.origin).round().astype(int).clip(0, SIDE - 1).T
        on_hull = inside[y, x] <= max(3, np.quantile(inside[y, x], 0.25))
        rows, columns = np.indices(exact.outside.shape) + np.reshape(exact.origin[::-1], (2, 1, 1))
        outside = outside[rows.clip(0, SIDE - 1), columns.clip(0, SIDE - 1)].astype(np.float32)
        return [exact, exact._replace(outside=outside, contour=exact.contour[on_hull])]

    @cached_property
    def cutout(self) -> NDArray[np.uint8]:
        """The object alone, grey on white as models are rendered. Shape (SIDE, SIDE, 3)."""
        grey = self.rgb.mean(axis=2, dtype=np.float32)
        own = grey[self.mask]
        gain = min(_TONE_SPREAD / (float(own.std()) + 1e-3), _MAX_GAIN)
        grey = np.clip(_MEAN_TONE + gain * (grey - own.mean()), 0, 250)
        blended = np.rint(255 - (255 - grey) * self._coverage / 255).astype(np.uint8)
        return np.repeat(blended[..., None], 3, axis=2)

    @cached_property
    def edges(self) -> EdgeMap:
        return EdgeMap(image_edges(self.rgb), SIDE)

    @cached_property
    def guide(self) -> EdgeMap:
        """The photo's edges and the mask's outline, which together steer pose refinement."""
        outline = image_edges(np.repeat(self._coverage[..., None], 3, axis=2))
        return EdgeMap(np.concatenate([self.edges.points, outline]), SIDE)

    @cached_property
    def interior(self) -> Mask:
        """The filled mask without a margin along its outline."""
        return erode(self.masks[-1], 3)

    @cached_property
    def histogram(self) -> NDArray[np.float32]:
        return histogram(self.edges.points, self.interior)

    def overlaps(self, other: "Crop") -> bool:
        """Tell whether two masks of one photo are of one object, or of an object and its part."""
        first, second = self.photo_mask, other.photo_mask
        smaller = min(np.count_nonzero(first), np.count_nonzero(second))
        return bool(np.count_nonzero(first & second) > smaller / 2)

    def _warp(self, image: NDArray[np.uint8], border: int) -> NDArray[np.uint8]:
        """Go down a Gaussian pyramid first, since warping alone would alias."""
        zoom = self.intrinsics[0, 0] / self.photo.intrinsics[0, 0]
        step = 1
        while zoom * step < _MIN_ZOOM:
            image, step = np.asarray(cv2.pyrDown(image), np.uint8), 2 * step
        small_from_crop = pinhole(1 / step, (0, 0)) @ self.photo_from_crop
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpPerspective(image, small_from_crop, (SIDE, SIDE), None, flags, border)
        return np.asarray(warped, np.uint8)
