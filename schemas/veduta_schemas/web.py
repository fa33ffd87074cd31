"""The web service's settings, and the replies that only it gives."""

import re
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, NonNegativeInt, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from veduta_schemas.duplicates import Duplicates
from veduta_schemas.identify import Identification
from veduta_schemas.meshes import CharacteristicView, Method, Model, SearchResult, Viewpoint
from veduta_schemas.photo_search import PhotoList
from veduta_schemas.photos import Located, Position, Vector
from veduta_schemas.record import Fault, Record
from veduta_schemas.runs import Progress
from veduta_schemas.sources import Kind

T = TypeVar("T")
_TILES = r"^https?://[A-Za-z0-9.-]+(:\d+)?/\S*$"


class WebSettings(BaseSettings):
    """Each field is also the environment variable `VEDUTA_<FIELD>`."""

    model_config = SettingsConfigDict(env_prefix="VEDUTA_", env_ignore_empty=True, defer_build=True)

    token: SecretStr | None = None
    """What every client must send. On loopback, a random one is used if this is not set."""
    edit_token: SecretStr | None = None
    """A second token, which also allows changes."""
    allowed_hosts: str = ""
    """Further names by which the service is reached, with commas between them."""
    roots: str = ""
    """The folders under which sources may be added, separated as in `PATH`."""
    run_schedules: bool = True
    """Whether a service through which changes can be made also runs the store's schedules."""
    tiles: str | None = None
    """A map's tiles, such as `https://tiles.example/{z}/{x}/{y}.png`."""
    tiles_credit: str = ""
    max_upload_bytes: PositiveInt = 2**27
    """Of one query."""
    max_original_bytes: PositiveInt = 2**34
    """Of one file or archive that is uploaded to a collection."""
    min_free_bytes: NonNegativeInt = 2**30
    """What such uploads must leave free, on the disks of the cache and the store."""
    max_upload_pixels: PositiveInt = 120_000_000
    """Of one picture."""
    max_upload_faces: PositiveInt = 5_000_000

    @field_validator("tiles")
    @classmethod
    def _is_template(cls, url: str | None) -> str | None:
        """Its host goes into a Content-Security-Policy header."""
        if url and not (re.fullmatch(_TILES, url) and all(f"{{{n}}}" in url for n in "zxy")):
            raise ValueError("give a URL such as https://tiles.example/{z}/{x}/{y}.png")
        return url


class Failure(Record):
    """The body of every reply that is not a success."""

    error: Fault


class Page(Record, Generic[T]):
    total: int
    offset: int
    items: list[T]


class Health(Record):
    ok: bool = True


class Login(BaseModel):
    token: str


class Session(Record):
    needs_token: bool = True
    signed_in: bool
    may_edit: bool = False
    sign_out_cookie: str | None = None
    """Setting a cookie of this name ends the session, even while the service is down."""


class CollectionInfo(Record):
    name: str
    kind: Kind
    snapshot: int
    revision: int
    """Of its annotations. It rises with each edit."""
    items: int
    failed: int
    method: Method | None
    materials: bool
    sources: list[str]


class Info(Record):
    """The service's collections and capabilities."""

    version: str
    collections: list[CollectionInfo]
    may_edit: bool
    """Whether this client may make changes."""
    may_add_folders: bool
    """Whether it may also add folders, which needs the service to have roots."""
    queue: bool
    """Whether there is a broker for queued queries."""
    tiles: str | None
    tiles_credit: str
    max_upload_bytes: int
    max_original_bytes: int
    mesh_suffixes: list[str]
    photo_suffixes: list[str]


class ModelDetail(Model):
    viewpoint: Viewpoint
    """The standard view."""
    views: list[CharacteristicView]
    downloadable: bool
    """Whether the service can see one of its paths."""
    own_note: str | None = None
    """The part of `note` that a user wrote, which an edit replaces."""
    file_note: str | None = None
    """The part of `note` that comes from its files."""


class Counted(Record):
    """A folder or a tag, as a filter takes it."""

    name: str
    models: int


class TagCount(Record):
    tagged: int
    """How many models the edit applied to."""


class DuplicatePage(Duplicates):
    """Some of a collection's groups. `unverified` and `spare_bytes` are of these alone."""

    total: int = 0
    """Of all groups, before their files are checked. A page may hold more or fewer than asked."""
    offset: int = 0
    progress: Progress | None = None
    """Set, with no groups, while shapes are still being compared. Ask again."""


class QueuedQuery(Record):
    id: str
    state: Literal["waiting", "done", "failed"]
    result: SearchResult | Identification | Located | PhotoList | None = None
    error: Fault | None = None


class PhotoOverview(Record):
    """How many of each a photo collection has."""

    photos: int
    sites: int
    unplaced: int
    wrong_geotags: int
    corrections: int
    """With the exclusions."""


class SiteSummary(Record):
    id: str
    name: str | None
    title: str
    """Its name, or else one from its folder and date."""
    cover: str
    cover_chosen: bool
    folder: str
    """The name of the folder that holds most of its photos."""
    photos: int
    points: int
    layers: list[int]
    """How many clusters each has."""
    covers: list[str]
    """The ids of up to three photos that represent it."""
    position: Position | None
    wrong_geotags: int
    doubtful: bool


class WrongGeotag(Record):
    id: str
    path: str
    site: str
    reason: str


class PlanPhoto(Record):
    """A camera in the plan's frame."""

    id: str
    name: str
    """Its path below the folder that the site's photos share."""
    center: Vector
    forward: Vector
    right: Vector
    half_view: tuple[float, float]
    """Half the picture's width and height, in focal lengths."""
    credit: str | None = None
    taken: str | None = None
    position: Position | None = None
    geotag_at: tuple[float, float] | None = None
    """The photo's own geotag, in the plan's frame."""
    geotag_fault: str | None = None
    doubt: str | None = None
    """Says how far off the pose may be, if it is doubtful."""


class UnposedPhoto(Record):
    """A photo that shows the site but has no pose."""

    id: str
    name: str
    credit: str | None = None
    nearest: int
    """An index into the plan's `photos`."""


class PlanLayer(Record):
    spacing: float
    """The usual distance between neighbouring representatives."""
    representatives: list[int]
    """For each cluster, an index into `photos`."""
    parents: list[int]
    """For each cluster, its parent's index in the layer above; empty in the first layer."""


class Plan(Record):
    """A site in a compact form for drawing. z is up."""

    id: str
    name: str | None
    title: str
    folder: str
    cover: str
    cover_chosen: bool = False
    position: Position | None = None
    """The middle of its cameras."""
    pinned: bool = False
    in_metres: bool
    """If so, x is east and y is north."""
    metres_per_unit: float | None = None
    """Of the plan's coordinates. A distance that a user gave is enough for this."""
    origin: Position | None
    viewing_distance: float
    points: int
    photos: list[PlanPhoto]
    layers: list[PlanLayer]
    unposed: list[UnposedPhoto] = []


class LocatedOnPlan(Located):
    on_plan: PlanPhoto | None = None
    """The camera in the frame of its site's plan."""


class SiteSearchResult(SearchResult):
    photos: list[str]
    """The ids of the photos that were searched with."""
