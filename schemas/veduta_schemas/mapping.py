"""What the photo job stores and sends to its stages. A photo is named by its content's digest."""

from datetime import datetime
from typing import Any

from pydantic import Field

from veduta_schemas.photos import Constraints, Matrix, Position, Vector
from veduta_schemas.record import Record


class Method(Record):
    """One implementation of a step. `veduta_workers.photos.methods` lists them."""

    name: str
    version: int


def _omitted_if(name: str) -> Any:
    """Make a field that is not serialised at its default, so that it changes no result key."""
    default = Method(name=name, version=1)
    return Field(default, exclude_if=default.__eq__)


class PhotoRecipe(Record):
    """The methods that photos are described and matched with."""

    features: Method = _omitted_if("rootsift")
    retrieval: Method = _omitted_if("vlad")
    matching: Method = _omitted_if("nearest-neighbour")


class PhotoOptions(Record):
    """The user's lasting choices for a collection."""

    constraints: Constraints = Constraints()
    names: dict[str, str] = {}
    """By site id."""
    excluded_photos: list[str] = []
    excluded_pairs: list[tuple[str, str]] = []


class PhotoFacts(Record):
    """What is known of one photo before any matching."""

    size: tuple[int, int]
    """Upright, in the file's own pixels."""
    scale: float
    """Working pixels for each of the file's own."""
    focal_px: float | None = None
    """From EXIF, in working pixels."""
    camera: str | None = None
    geotag: Position | None = None
    taken: datetime | None = None
    credit: str | None = None
    unusable: str | None = None
    """Why it cannot be placed, whatever other photos there are."""


class SolvedCamera(Record):
    rotation: Matrix
    center: Vector
    intrinsics: tuple[float, float, float, float]
    """Focal length and principal point in working pixels, and distortion."""
    points: int


class SolvedSite(Record):
    """A site's cameras. Its points are in the result `key`, whose `part`th site it is."""

    id: str
    former_ids: list[str] = []
    key: str
    part: int
    cameras: dict[str, SolvedCamera]
    """By digest, in the order of the model's rows."""
    viewing_distance: float
    points: int
    solved_with: int
    """How many photos it had when it was last solved as a whole."""
    changes: int = 0
    """Photos added and removed since then."""


class SolvedSites(Record):
    sites: list[SolvedSite]


class SiteTask(Record):
    """Photos that may belong together, and the sites that some of them are in already."""

    photos: dict[str, str]
    """The key of each photo's features, by digest. Registration lists only those it needs."""
    pairs: list[tuple[int, int, str]]
    """Two indices into `photos`, and the key of their matches."""
    earlier: list[SolvedSite] = []
    """The largest first."""
    gone: list[str] = []
    """Photos of `earlier` sites that have left."""
    from_scratch: bool = True
    """Whether to solve all the photos, and not only add to the one earlier site."""
    may_keep: bool = True
    """Whether the earlier sites' points may stand if solving from scratch does worse."""


class PhotoState(Record):
    """What the next run starts from. Arrays beside it hold the match graph."""

    versions: list[int] = []
    """Of the stages that made it."""
    photos: dict[str, PhotoFacts] = {}
    """By digest, sorted."""
    keys: list[str] = []
    """Each photo's result."""
    sites: list[SolvedSite] = []
    excluded_photos: list[str] = []
    excluded_pairs: list[tuple[str, str]] = []
    pending: list[str] = []
    """Photos whose mapping failed, and is due again."""


class PhotoSummary(Record):
    sites: int
    placed: int
    unplaced: int
