"""A reconstruction as arrays, and the photos and matches that it is made from."""

from collections.abc import Container, Mapping, Set
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veduta_workers.photos.arrays import Floats, Ints, Mask, dot
from veduta_workers.photos.camera_models import CameraModel, reprojection_errors, unproject

MIN_PHOTOS = 3
"""Two photos of unknown focal length cannot check each other."""
MIN_POINTS = 20
"""The fewest points that must agree on a photo's pose."""

ROWS_AT_ONCE = 2**14
"""Long arrays are worked through in pieces, whose temporaries fit the processor's cache."""

CAMERA_FIELDS = (
    "photos",
    "rotations",
    "centers",
    "intrinsics",
    "camera_models",
    "uncertainties_deg",
    "intrinsics_ids",
)


@dataclass(frozen=True)
class View:
    """What mapping needs of a photo, in working pixels."""

    size: Floats
    xy: NDArray[np.float32]
    """Shape (features, 2)."""
    colours: NDArray[np.uint8]
    focal_px: float | None = None
    """From EXIF. It is a hint that the matches can overrule."""
    camera: str | None = None
    """Equal for photos that, by their tags, came from one camera at one digital zoom."""
    camera_model: CameraModel = CameraModel.SIMPLE_RADIAL
    """The model to start from."""
    geotag_m: tuple[float, float, float] | None = None
    """In earth-centred coordinates."""
    one_camera: bool = False
    """Whether to assume that untagged photos of this size share their intrinsics."""
    taken_s: float | None = None
    """The time of capture, by the camera's clock."""


Views = Mapping[int, View]
Matches = Mapping[tuple[int, int], NDArray[np.int32]]
"""For pairs of photos (a, b) with a < b: rows of a feature of a and a feature of b."""


@dataclass(frozen=True)
class Similarity:
    """x ↦ scale · rotation · x + shift."""

    scale: float
    rotation: Floats
    shift: Floats

    def __call__(self, points: Floats) -> Floats:
        return self.scale * points @ self.rotation.T + self.shift

    def after(self, first: "Similarity") -> "Similarity":
        scale, rotation = self.scale * first.scale, self.rotation @ first.rotation
        return Similarity(scale, rotation, self(first.shift))

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.scale, self.rotation.T, -self.shift @ self.rotation / self.scale)


@dataclass(frozen=True)
class Pose:
    """One camera, in the terms of `Reconstruction`, and how many points agree with it."""

    rotation: Floats
    center: Floats
    intrinsics: Floats
    camera_model: CameraModel
    uncertainty_deg: float
    points: int


@dataclass(frozen=True)
class Reconstruction:
    """Cameras and points. x_camera = rotation · (x_world - center)."""

    photos: Ints
    """Shape (cameras,): each camera's key in `Views`."""
    rotations: Floats
    centers: Floats
    intrinsics: Floats
    """Shape (cameras, 4): focal length, cx and cy in working pixels, and radial distortion."""
    camera_models: Ints
    """Shape (cameras,): each a `CameraModel`."""
    uncertainties_deg: Floats
    """Shape (cameras,): see `uncertainty`. NaN until it has been estimated."""
    intrinsics_ids: Ints
    """Shape (cameras,): equal for cameras that share their intrinsics."""
    points: Floats
    colours: NDArray[np.uint8]
    observations: Ints
    """Shape (observations, 3): a camera's row, its feature, and the point's row."""
    xy: Floats
    """Shape (observations, 2)."""

    def __len__(self) -> int:
        return len(self.photos)

    def rows(self) -> dict[int, int]:
        """Return each photo's row."""
        return {photo: row for row, photo in enumerate(self.photos.tolist())}

    def pose(self, row: int, points: int) -> Pose:
        lens = self.intrinsics[row], CameraModel(self.camera_models[row])
        return Pose(
            self.rotations[row], self.centers[row], *lens, self.uncertainties_deg[row], points
        )

    def transformed(self, similarity: Similarity) -> Self:
        return replace(
            self,
            rotations=self.rotations @ similarity.rotation.T,
            centers=similarity(self.centers),
            points=similarity(self.points),
        )

    def in_camera(self, cameras: Ints, points: Floats) -> Floats:
        """Return each of `points` (n, 3) in the frame of the matching one of `cameras` (n,)."""
        gaps = points - self.centers.take(cameras, axis=0)
        return np.einsum("nij,nj->ni", self.rotations.take(cameras, axis=0), gaps)

    def rays(self, cameras: Ints, xy: NDArray) -> Floats:
        """Return the unit directions in the world, shape (n, 3), of pixels `xy` of `cameras`."""
        local = unproject(xy, self.intrinsics.take(cameras, axis=0), self.camera_models[cameras])
        return np.einsum("nji,nj->ni", self.rotations.take(cameras, axis=0), local)

    def reprojection_errors(self) -> Floats:
        """Return each observation's reprojection error in pixels."""
        errors = np.empty(len(self.xy))
        for start in range(0, len(errors), ROWS_AT_ONCE):
            part = slice(start, start + ROWS_AT_ONCE)
            cameras, _, points = self.observations[part].T
            local = self.in_camera(cameras, self.points.take(points, axis=0))
            lenses = self.intrinsics.take(cameras, axis=0), self.camera_models[cameras]
            errors[part] = reprojection_errors(local, self.xy[part], *lenses)
        return errors

    def observation_counts(self) -> Ints:
        """Return how many points each camera sees."""
        return np.bincount(self.observations[:, 0], minlength=len(self))

    def sharing_counts(self) -> Ints:
        """Return, for each camera, how many cameras use its intrinsics, itself included."""
        return np.bincount(self.intrinsics_ids)[self.intrinsics_ids]

    def points_seen_by(self, cameras: Mask) -> Mask:
        """Return which points the marked cameras observe."""
        seen = np.zeros(len(self.points), bool)
        seen[self.observations[cameras[self.observations[:, 0]], 2]] = True
        return seen

    def track_lengths(self) -> Ints:
        """Return how many cameras see each point."""
        return np.bincount(self.observations[:, 2], minlength=len(self.points))

    def median_depth(self) -> float:
        """Return the median distance from a camera to its points, the scene's natural unit."""
        gaps = self.points[self.observations[:, 2]] - self.centers[self.observations[:, 0]]
        return float(np.sqrt(np.median(dot(gaps, gaps)))) if len(gaps) else 1.0

    def with_observations(self, keep: Mask) -> Self:
        """Drop the other observations, and the points that fewer than two cameras then see."""
        alive = np.bincount(self.observations[:, 2], keep, minlength=len(self.points)) >= 2
        keep = keep & alive[self.observations[:, 2]]
        observations = self.observations.compress(keep, axis=0)
        observations[:, 2] = (np.cumsum(alive) - 1)[observations[:, 2]]
        return replace(
            self,
            points=self.points.compress(alive, axis=0),
            colours=self.colours.compress(alive, axis=0),
            observations=observations,
            xy=self.xy.compress(keep, axis=0),
        )

    def without_points(self) -> Self:
        return self.with_observations(np.zeros(len(self.observations), bool))

    def with_cameras(self, keep: Mask) -> Self:
        """Drop the other cameras and their observations."""
        rest = self.with_observations(keep[self.observations[:, 0]])
        rest.observations[:, 0] = (np.cumsum(keep) - 1)[rest.observations[:, 0]]
        return replace(rest, **{name: getattr(self, name)[keep] for name in CAMERA_FIELDS})

    def with_cameras_from(self, other: Self, which: Mask) -> Self:
        """Take the poses and intrinsics of the marked cameras from another state of this model."""
        taken = {
            name: getattr(self, name).copy() for name in ("rotations", "centers", "intrinsics")
        }
        for name, array in taken.items():
            array[which] = getattr(other, name)[which]
        return replace(self, **taken)

    def with_camera(self, photo: int, pose: Pose, intrinsics_id: int) -> Self:
        """Add a camera that sees no point yet."""
        values = (
            photo,
            pose.rotation,
            pose.center,
            pose.intrinsics,
            pose.camera_model,
            pose.uncertainty_deg,
            intrinsics_id,
        )
        longer = {
            name: np.concatenate([getattr(self, name), [value]])
            for name, value in zip(CAMERA_FIELDS, values, strict=True)
        }
        return replace(self, **longer)


def among(matches: Matches, photos: Container[int]) -> Matches:
    """Return the matches between `photos`."""
    return {(a, b): rows for (a, b), rows in matches.items() if a in photos and b in photos}


def among_pairs(matches: Matches, pairs: Container[tuple[int, int]]) -> Matches:
    """Return the matches of these `pairs`."""
    return {pair: rows for pair, rows in matches.items() if pair in pairs}


def involving(matches: Matches, photos: Set[int]) -> Matches:
    """Return the matches of which at least one photo is in `photos`."""
    return {pair: rows for pair, rows in matches.items() if not photos.isdisjoint(pair)}


def matched_views(views: Views, matches: Matches) -> Views:
    """Return the views that are in at least one pair."""
    return {photo: views[photo] for photo in sorted({photo for pair in matches for photo in pair})}
