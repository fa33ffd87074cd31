"""What the photo job stores and sends to its stages.

A photo is named by its origin: the digest of the first file that had its pixels.
"""

import statistics
import zlib

from pydantic import JsonValue

from veduta_schemas.photos import (
    DOUBTFUL_DEG,
    CameraModelName,
    Constraints,
    Correction,
    Description,
    Matrix,
    Vector,
)
from veduta_schemas.record import ID_LENGTH, Recipe, Record


class Method(Record):
    """One implementation of a step. `veduta_workers.photos.methods` lists them."""

    name: str
    version: int


class PhotoRecipe(Recipe):
    """The methods that photos are described and matched with."""

    features: Method = Method(name="rootsift", version=1)
    retrieval: Method = Method(name="vlad", version=1)
    matching: Method = Method(name="nearest-neighbour", version=1)


class PhotoOptions(Record):
    constraints: Constraints = Constraints()
    embed: bool | None = None
    """Whether new photos are embedded for search. It is None until an ingest has decided."""
    encoder: str = "siglip"


class EmbeddingRecipe(Recipe):
    """What a photo's embedding depends on. No geometry depends on it."""

    encoder: str
    encoder_version: int


class Clip(Record):
    """A stretch of a video, whose keyframes are chosen in one task."""

    start_s: float
    end_s: float
    max_keyframes: int


class VideoFacts(Record):
    stream_digest: str
    """A hash of the compressed pictures, which an edit of the tags leaves unchanged."""
    clips: list[Clip]


class Keyframe(Record):
    """A frame of a video that serves as a photo."""

    video: str
    """The video's id."""
    time: str
    """In seconds. It names the frame's JPEG in the result `clip`."""
    clip: str

    def path_in(self, video_path: str) -> str:
        return f"{video_path}#t={self.time}"


class FrameTask(Record):
    """Extracting the features of a keyframe."""

    clip: str
    time: str
    facts: dict[str, JsonValue]
    """The fields of `PhotoFacts` that come from the video."""
    earlier: str | None
    """The key of the frame's result from before the video's tags were edited."""


class PhotoFacts(Description):
    """What is known of one photo before any matching."""

    size: tuple[int, int]
    """Upright, in the file's own pixels."""
    scale: float
    """Working pixels for each of the file's own."""
    focal_px: float | None = None
    """From EXIF, in working pixels."""
    camera: str | None = None
    video: VideoFacts | None = None
    """Set if the file is a video. The other facts are then those of its first frame."""
    digital_zoom: float | None = None
    pitch_deg: float | None = None
    """How far above the horizon the camera pointed, by its tags."""
    unusable: str | None = None
    """Why it cannot be placed, whatever other photos there are."""
    time_s: float | None = None
    """For a keyframe, its time in the video."""
    quality: float | None = None
    """Of its thumbnail, from 0 to 1. Format 1 stored none."""

    @property
    def clock_s(self) -> float | None:
        """Orders photos by capture. Each undated video has its own stretch, before the year 1."""
        if self.taken:
            return (self.taken - self.taken.min).total_seconds()
        if self.time_s is None:
            return None
        return self.time_s - 1e4 * (zlib.crc32((self.camera or "").encode()) + 1)


class SolvedCamera(Record):
    rotation: Matrix
    center: Vector
    intrinsics: tuple[float, float, float, float]
    """Focal length and principal point in working pixels, and distortion."""
    camera_model: CameraModelName = "SIMPLE_RADIAL"
    uncertainty_deg: float | None = None
    points: int


class SolvedSite(Record):
    """A site's cameras. Its points are in the result `key`, whose `part`th site it is."""

    id: str = ""
    """A new site has none until the job gives it one that is unique in the collection."""
    former_ids: list[str] = []
    key: str
    part: int
    cameras: dict[str, SolvedCamera]
    """By origin, in the order of the model's rows."""
    viewing_distance: float
    points: int
    solved_with: int
    """How many photos it had when it was last solved as a whole."""
    changes: int = 0
    """Photos added and removed since then."""
    up_uncertainty_deg: float | None = None
    tilt_mended_deg: float | None = None
    """How far off the earlier frame's vertical was, if this solution had to replace that frame."""

    @property
    def uncertainty_deg(self) -> float | None:
        """The median of its cameras'."""
        known = [c.uncertainty_deg for c in self.cameras.values() if c.uncertainty_deg]
        return statistics.median(known) if known else None

    @property
    def doubtful(self) -> bool:
        return (self.uncertainty_deg or 0) > DOUBTFUL_DEG


class SolvedSites(Record):
    sites: list[SolvedSite]


class SiteTask(Record):
    """Photos that may belong together, and the sites that some of them are in already."""

    photos: dict[str, str]
    """The key of each photo's features, by origin. Registration lists only those it needs."""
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
    parts: list[str] = []
    """For a large group, the results of its overlapping parts, which are merged."""


class PhotoState(Record):
    """What the next run starts from. Arrays beside it hold the match graph."""

    format: int = 1
    photos: dict[str, PhotoFacts] = {}
    """By origin, sorted."""
    ids: dict[str, str] = {}
    """The id of each photo, here or in `retired`, whose origin does not begin with its id."""
    keys: list[str] = []
    """Each photo's result."""
    videos: dict[str, PhotoFacts] = {}
    """By the key of each video's result."""
    keyframes: dict[str, Keyframe] = {}
    """The photos that come from videos, by origin."""
    clip_times: dict[str, list[str]] = {}
    """By a clip's key, the times of its keyframes, with those whose features failed."""
    raw_files: dict[str, str] = {}
    """By the id of a RAW file, the id of the photo that stands for it."""
    sites: list[SolvedSite] = []
    merged: list[SolvedSite] = []
    """Fragments of `sites`, and sites that a user merged into one, with no pose in its frame."""
    retired: list[SolvedSite] = []
    """Sites that lost their photos. They get their id and frame back if the photos return."""
    invalidated: list[str] = []
    """Sites that had to be solved from scratch, but stay as they were because that failed."""
    excluded_photos: list[str] = []
    """Those that the user named, without their copies."""
    excluded_pairs: list[tuple[str, str]] = []
    corrections: list[Correction] = []
    """Those that the sites were solved with."""
    applied: dict[str, str | None] = {}
    """The ids of those that hold, each with the site of its photos."""
    pending: list[str] = []
    """Photos whose mapping failed, and is due again."""
    unmatched: list[str] = []
    """Photos for which a matching task failed, and is due again."""

    def id_of(self, origin: str) -> str:
        return self.ids.get(origin, origin[:ID_LENGTH])


class PhotoSummary(Record):
    sites: int
    placed: int
    unplaced: int
