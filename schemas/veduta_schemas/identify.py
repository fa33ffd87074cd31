"""The answer to "which model is this, if any?", and the known cameras that a query may bring."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, FiniteFloat

from veduta_schemas.meshes import MAX_IMAGES, Box, Coverage, Model, Vector, Viewpoint
from veduta_schemas.photos import Camera, Matrix
from veduta_schemas.record import Record

MAX_SCENE_POINTS = 5000
Side = Literal["front", "back", "left", "right", "top", "bottom"]
_Row = tuple[float, float, float, float]


class Scene(Record):
    """Where a query's pictures were taken from, and what was reconstructed from them."""

    model_config = ConfigDict(extra="forbid")

    cameras: Annotated[list[Camera], Field(min_length=2, max_length=MAX_IMAGES)]
    """One for each picture, in the same order."""
    points: Annotated[
        list[tuple[FiniteFloat, FiniteFloat, FiniteFloat]], Field(max_length=MAX_SCENE_POINTS)
    ] = []


class Detection(Record):
    """A model as one picture shows it."""

    picture: int
    """Counting from 0."""
    probability: float
    """From this picture alone."""
    box: Box
    """Around the visible part of the object."""
    viewpoint: Viewpoint
    projection: tuple[_Row, _Row, _Row]
    """Maps a homogeneous vertex of the model's preview to fractions of the picture."""


class NextView(Viewpoint):
    """Where to photograph from, to tell a model from its twins."""

    side: Side
    """As the first picture sees the object: `front` means a closer photo of the same side."""


class MeshMatch(Record):
    """How a mesh that was the query compares with a model, once aligned."""

    relation: Literal["same", "scaled", "mirrored", "revised", "scan", "different"]
    deviation: float
    """How far the surfaces lie apart, as a share of the model's radius."""
    scale: float
    """The query's lengths over the model's, each in its file's unit."""


class Placement(Record):
    """x_site = center + rotation · (x_file - the middle of its bounding box) / scale."""

    rotation: Matrix
    center: Vector
    scale: float
    """The length of the site's unit in the model's unit, if the object has the file's size."""
    points: int
    """How many of the site's points lie on the model."""


class Candidate(Model):
    probability: float
    """That this exact model is shown, whatever else the collection holds."""
    found: bool
    """Whether it is likely enough, and no other model explains its object clearly better."""
    box: Box | None = None
    """That of the first detection. A mesh query has none."""
    detections: list[Detection] = []
    """In order of picture. A picture has several if it shows several copies."""
    twins: list[str] = []
    """The ids of other results that look the same in these pictures."""
    next_view: NextView | None = None
    """Null without twins, or if they look the same from every side."""
    match: MeshMatch | None = None
    placement: Placement | None = None


class Identification(Record):
    """The likeliest first. If no result is `found`, the object is not in the collection."""

    snapshot: str
    results: list[Candidate]
    coverage: Coverage = 1
