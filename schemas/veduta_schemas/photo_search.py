"""Finding photos: the parameters of `veduta photos`, and its results."""

import calendar
import re
from datetime import date
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from veduta_schemas.meshes import Box, Tags
from veduta_schemas.photos import Description, Position
from veduta_schemas.record import ID_PATTERN, Record

DEFAULT_RANKED = 20
DEFAULT_RADIUS_M = 1000
MAX_BEST = 1000


def _first_day(given: Any) -> Any:
    return _day(given, last=False)


def _last_day(given: Any) -> Any:
    return _day(given, last=True)


def _day(given: Any, last: bool) -> Any:
    """A year or a month stands for its first or its last day."""
    if isinstance(given, date):
        return date(given.year, given.month, given.day)
    if not (found := re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", str(given).strip())):
        raise ValueError("give a day, a month or a year: 2019-05-04, 2019-05 or 2019")
    year, month = int(found[1]), int(found[2] or (12 if last else 1))
    return date(year, month, int(found[3] or (calendar.monthrange(year, month)[1] if last else 1)))


def _on_earth(place: tuple[float, float]) -> tuple[float, float]:
    if not (abs(place[0]) <= 90 and abs(place[1]) <= 180):
        raise ValueError("give a latitude from -90 to 90, and then a longitude from -180 to 180")
    return place


class PhotoFilters(Record):
    """A photo must pass every filter."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    site: str | None = None
    """Only this site's photos, with those that show it but have no pose."""
    placed: bool | None = None
    """Only photos that have a pose, or only those that have none."""
    since: Annotated[date, BeforeValidator(_first_day)] | None = None
    """The first day, month or year, by the camera's clock."""
    until: Annotated[date, BeforeValidator(_last_day)] | None = None
    """The last day, month or year, which is included."""
    near: Annotated[tuple[float, float], AfterValidator(_on_earth)] | None = None
    """Latitude and longitude. Unless something else ranks them, the nearest photos come first."""
    radius_m: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """How far from `near` a photo may be. By default, 1,000 m."""
    camera: str | None = None
    """Part of the camera's make and model, in either letter case."""
    tag: Tags = []
    """Each must be one of the photo's tags, or a keyword in its files."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError("since must not be later than until")
        if self.radius_m and not self.near:
            raise ValueError("a radius needs a place: give it with near")
        return self


class PhotoParameters(PhotoFilters):
    """The parts of a photo search that are not files."""

    text: str | None = None
    """What the photo shows, or words of its name, folders, caption, keywords, tags or note."""
    like: str | None = None
    """A photo of the collection. The most similar others come first."""
    showing: str | None = None
    """A photo of the collection. Only photos that see what it shows, the clearest first."""
    crop: Box | None = None
    """The part of `like` or `showing` that is meant."""
    best: Annotated[int, Field(ge=1, le=MAX_BEST)] | None = None
    """This many sharp, well-exposed photos that cover the site between them."""
    offset: Annotated[int, Field(ge=0, le=2**31)] = 0
    limit: Annotated[int, Field(ge=0)] | None = None
    """By default, 20 photos for `text` and `like`, and otherwise all that match."""

    @field_validator("text")
    @classmethod
    def _strip(cls, text: str | None) -> str | None:
        return (text or "").strip() or None


class ListedPhoto(Description):
    """A photo, placed or not. Identical files are one photo with several paths."""

    id: str
    path: str
    paths: list[str]
    width: int
    height: int
    camera: str | None = None
    """Its make and model."""
    quality: float | None = None
    """Sharpness, exposure and resolution together, from 0 to 1."""
    site: str | None = None
    """The site that it is posed in, or that it plainly shows."""
    placed: bool
    doubtful: bool = False
    """Whether its pose is, and so the `position` and `box` that follow from it."""
    reason: str | None = None
    """Why it has no pose."""
    excluded: bool = False
    """Whether a user has excluded it from every site."""
    position: Position | None = None
    """From its pose on the map, or else its geotag, or else its site's position."""
    copy_of: str | None = None
    """The path of the placed photo that this one crops or resizes."""
    raw_path: str | None = None
    time_s: float | None = None
    """For a frame of a video, its time in the file."""
    tags: list[str] = []
    note: str | None = None
    score: float | None = None
    """Orders the results of one query. It is no probability."""
    box: Box | None = None
    """With `showing`: where this photo shows the spot."""
    distance_m: float | None = None
    """From `near`."""


class PhotoList(Record):
    """Without a ranking, the newest photos come first and undated ones last."""

    snapshot: str
    total: int
    """How many match. `text` and `like` rank every embedded photo that passes the filters."""
    offset: int
    results: list[ListedPhoto]
    warnings: list[str] = []
    """Why the results may be incomplete or empty."""


class Cover(Record):
    photo: Annotated[str, Field(pattern=ID_PATTERN)] | None
    """The id of one of the site's posed photos. Null leaves the choice to Veduta."""


class DayCount(Record):
    day: date
    photos: int


class NameCount(Record):
    name: str
    photos: int


class Timeline(Record):
    """Counts of the photos that pass some filters."""

    snapshot: str
    total: int
    days: list[DayCount]
    """The newest first, as photos are listed: the earlier counts sum to a day's `offset`."""
    undated: int
    cameras: list[NameCount]
    """The commonest first."""
    tags: list[NameCount]
    """The hundred commonest tags and keywords."""
    embedded: int
    """How many can be found by what they show."""
