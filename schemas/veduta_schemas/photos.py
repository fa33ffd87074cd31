"""Sites, their cameras and layers, and the answer to `locate`.

x_camera = rotation · (x_world - center), with x right, y down and z forward in the upright image.
A site's z axis points up.
"""

import math
from datetime import datetime
from typing import Literal, Self

from pydantic import (
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from veduta_schemas.record import Argument, Record
from veduta_schemas.runs import RunReport

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
CameraModelName = Literal["SIMPLE_RADIAL", "SIMPLE_RADIAL_FISHEYE", "EQUIRECTANGULAR"]

DOUBTFUL_DEG = 3.0
"""A pose is doubtful if its uncertainty is over this."""


class Position(Record):
    """Degrees north and east in WGS 84, and metres above sea level."""

    latitude: float
    longitude: float
    altitude_m: float | None = None


class Camera(Record):
    """Where a photo was taken from. Pixels are those of the upright picture at its full size."""

    rotation: Matrix
    center: Vector
    camera_model: CameraModelName = "SIMPLE_RADIAL"
    """COLMAP's name for the projection."""
    focal_px: float
    principal_point_px: tuple[float, float]
    """From the picture's corner, so that its middle is (width / 2, height / 2)."""
    distortion: float
    """k in x · (1 + k r²), where x and r are in focal lengths, or for a fisheye in radians."""
    width: int
    height: int
    points: int
    """How many of the site's points agree with this pose."""
    uncertainty_deg: float | None = None
    """A likely bound on the error in its rotation and direction from the other cameras."""
    doubtful: bool = False
    position: Position | None = None
    """From the site's fit to its geotags, whether or not this photo has one."""


class Description(Record):
    """What a photo's files say about it, in EXIF, XMP or a sidecar."""

    geotag: Position | None = None
    taken: datetime | None = None
    """By the camera's clock. It is in UTC if only Takeout or a video's container gives it."""
    credit: str | None = None
    caption: str | None = None
    keywords: list[str] = []


class Photo(Description, Camera):
    """A placed photo. Each path is listed once, so copies of a file share an id."""

    id: str
    path: str
    copy_of: str | None = None
    """The path of the photo that this one copies, crops or resizes."""
    tags: list[str] = []
    raw_path: str | None = None
    """The RAW file of the same exposure."""
    time_s: float | None = None
    """For a frame of a video, its time in the file."""
    geotag_error_m: float | None = None
    """The distance on the ground from `geotag` to `position`."""
    wrong_geotag: bool = False
    quality: float | None = None
    """Sharpness, exposure and resolution together, from 0 to 1."""


class Cluster(Record):
    """Photos taken from about one place, in about one direction."""

    representative: str
    photos: list[str]
    parent: int | None = None
    """Its cluster's index in the layer above."""


class Constraints(Argument):
    """Bounds on the clustering. Distances are in the site's `viewing_distance`.

    In a request, what is None comes from the data.
    """

    b_min: NonNegativeFloat | None = None
    """Photos of different clusters are at least this far apart."""
    w_max: PositiveFloat | None = None
    """In a cluster of two or more, each photo has another within this distance."""
    k_max: PositiveInt | None = None
    """The most clusters in a layer above the single photos."""
    k_min: PositiveInt | None = None
    """The fewest clusters in a layer below the whole site."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.b_min and self.w_max and self.b_min > self.w_max:
            raise ValueError("b_min must not exceed w_max")
        if self.k_min and self.k_max and self.k_min > self.k_max:
            raise ValueError("k_min must not exceed k_max")
        return self


class Georeference(Record):
    """(east, north, up) from `origin` = metres_per_unit · Rz(turn_deg) · x_world."""

    origin: Position
    metres_per_unit: float
    turn_deg: float
    """Anticlockwise about z, seen from above."""
    median_error_m: float
    tags: int
    """How many geotags agree with the fit."""


class Site(Record):
    """Photos of one place, posed in one frame."""

    id: str
    name: str | None = None
    """What a user has called it."""
    title: str = ""
    """Its name, or else a title from its folder and date that no other site has."""
    cover: str = ""
    """The id of the photo that represents the whole site."""
    cover_chosen: bool = False
    """Whether a user chose that photo."""
    former_ids: list[str] = []
    """Sites that were merged into this one."""
    former_names: list[str] = []
    """The names of those sites, which still find this one."""
    photos: list[Photo]
    layers: list[list[Cluster]]
    """Coarsest first: the whole site, then finer partitions, and last the single photos."""
    spacings: list[float]
    """For each layer, the usual distance between neighbouring representatives, in site units."""
    zooms: list[float] | None = None
    """For each layer, the web-map zoom from which to show it. Needs a `georeference`."""
    constraints: Constraints
    """The values that were used."""
    viewing_distance: float
    """The median distance from a camera to what it sees, in site units."""
    points: int
    position: Position | None = None
    """The middle of the cameras. One geotag is enough for this."""
    georeference: Georeference | None = None
    pinned: bool = False
    """Whether its position comes from a user's pin."""
    metres_per_unit: float | None = None
    """From a distance that a user gave, or else from the `georeference`."""
    uncertainty_deg: float | None = None
    """The median of its cameras'."""
    doubtful: bool = False
    """Whether most of its cameras are."""
    up_uncertainty_deg: float | None = None
    """How far the true vertical may be from the z axis."""
    unposed: list[str] = []
    """The paths of photos that show this site but have no pose. `Sites.unplaced` describes them."""


class Unplaced(Description):
    """A photo that has no pose, and why."""

    id: str
    path: str
    reason: str
    site: str | None = None
    """The site that it shows, if its matches make that plain."""
    nearest: str | None = None
    """The path of that site's posed photo that it matches best."""
    tags: list[str] = []
    raw_path: str | None = None
    time_s: float | None = None


class Exclusion(Record):
    """A photo, or the match between two photos, that the user has excluded."""

    ids: list[str]
    paths: list[str | None]
    """None for a photo that is not in the collection now."""
    applied: bool
    """False while a published site may still depend on it."""


class Correction(Record):
    """Something that a user has put right. It names photos by id, and a site by its photos."""

    id: str
    kind: Literal["split", "merge", "attach", "pin", "distance"]
    photos: list[str] = Field(min_length=1)
    """Those split off or attached, a merged or pinned site's, a pinned one, or a distance's two."""
    others: list[str] = []
    """The site that `photos` were split from, merged with or attached to."""
    position: Position | None = None
    heading_deg: FiniteFloat | None = None
    """Where a pinned photo looks, clockwise from north."""
    metres: FiniteFloat | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _is_on_earth(self) -> Self:
        at = self.position
        if at and not (abs(at.latitude) <= 90 and abs(at.longitude) <= 180):
            raise ValueError("a latitude lies within 90° of 0, and a longitude within 180°")
        if at and not math.isfinite(at.altitude_m or 0):
            raise ValueError("an altitude must be a finite number")
        return self


class ListedCorrection(Correction):
    paths: list[str | None]
    """Of `photos`. None for a photo that is not in the collection now."""
    site: str | None
    """The site that they are in now, if the correction is applied."""
    applied: bool
    """False until a run has followed it, while its photos are missing, or if a later one wins."""


class Corrections(Record):
    results: list[ListedCorrection]
    """The oldest first."""


class CorrectionReport(RunReport):
    """The run that followed the making or undoing of a correction."""

    correction: ListedCorrection


class Sites(Record):
    """A photo collection's sites, the largest first."""

    snapshot: str = ""
    sites: list[Site]
    unplaced: list[Unplaced]
    exclusions: list[Exclusion] = []
    corrections: list[ListedCorrection] = []


class Exported(Record):
    """What `veduta export` wrote."""

    written: list[str]
    """The paths of the files and folders."""


class Located(Record):
    """Where a new photo was taken.

    If `found` is false it has no `camera`, and a `reason`. It may still be known to show a `site`.
    """

    snapshot: str
    found: bool
    reason: str | None = None
    site: str | None = None
    site_name: str | None = None
    camera: Camera | None = None
    nearest: str | None = None
    """The path of the site's photo that is nearest in pose, or else matches it best."""
    clusters: list[int] = []
    """For each of the site's layers, the index of the cluster that `nearest` is in."""
    cluster: Cluster | None = None
    """That cluster in the finest layer above the single photos."""
