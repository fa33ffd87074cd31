"""What the HTTP API takes and gives to correct sites. Photos are named by id, never by path."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from veduta_schemas.photos import Exclusion, ListedCorrection
from veduta_schemas.record import ID_PATTERN, Record

PhotoId = Annotated[str, Field(pattern=ID_PATTERN)]
PhotoIds = Annotated[list[PhotoId], Field(min_length=1, max_length=100_000)]


class _Request(Record):
    model_config = ConfigDict(extra="forbid", defer_build=False, str_max_length=200)


class SiteName(_Request):
    name: str
    """An empty one takes the name away."""


class EditRequest(_Request):
    """An edit is recorded at once, and takes effect in a run."""

    wait_s: Annotated[float, Field(ge=0, le=60)] = 0
    """How long to wait for that run before answering."""


class Split(EditRequest):
    """Take photos out of their site, to form their own."""

    kind: Literal["split"]
    photos: PhotoIds


class Merge(EditRequest):
    kind: Literal["merge"]
    site: str
    other: str


class Attach(EditRequest):
    """Put photos in a site, with a pose if one can be found."""

    kind: Literal["attach"]
    site: str
    photos: PhotoIds


class Pin(EditRequest):
    """Say where the middle of a site's cameras is, or where one photo was taken from."""

    kind: Literal["pin"]
    site: str | None = None
    photo: PhotoId | None = None
    latitude: float
    longitude: float
    altitude_m: float | None = None
    heading_deg: float | None = None
    """Where the photo looks, clockwise from north."""


class Distance(EditRequest):
    """Give a site its scale, from the distance between the spots of two of its photos."""

    kind: Literal["distance"]
    photos: tuple[PhotoId, PhotoId]
    metres: float


CorrectionRequest = Annotated[Split | Merge | Attach | Pin | Distance, Field(discriminator="kind")]


class ExclusionRequest(EditRequest):
    photos: PhotoIds
    pair: bool = False
    """Exclude only the match between these two photos."""
    undo: bool = False


class EditReply(Record):
    run: str
    """The id of the run that applies the edit."""
    applied: bool
    """Whether that run ended well within `wait_s`."""
    warnings: list[str]
    """Such as that a pin contradicts the geotags. They are known only once it is `applied`."""
    correction: ListedCorrection | None = None


class SiteEdits(Record):
    corrections: list[ListedCorrection]
    """The oldest first."""
    exclusions: list[Exclusion]
