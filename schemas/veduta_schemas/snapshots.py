"""The manifest of a snapshot: one whole, unchanging state of a collection."""

from datetime import datetime
from typing import Any

from pydantic import JsonValue, model_validator

from veduta_schemas.record import FORMAT, Record
from veduta_schemas.sources import FailedFile, Kind, Source

_FORMAT_1_STAGES = {
    "meshes": ["meshes.describe"],
    "photos": ["photos.features", "photos.screens", "photos.pairs", "photos.sites"],
}


class Segment(Record):
    """An immutable set of arrays, named by its content, that snapshots may share."""

    sha256: str
    size: int
    mirrored: bool = False
    """The store holds it twice, because it cannot be computed again."""
    base: "Segment | None" = None
    """If set, this object is a delta that gives the arrays when it is applied to `base`."""
    delta_bytes: int = 0
    """The total size of the deltas that have been written against `base`, this one included."""

    def with_base(self) -> list["Segment"]:
        return [self, self.base] if self.base else [self]


class Manifest(Record):
    """Readers open the collection's highest-numbered manifest."""

    format: int = FORMAT
    collection: str
    kind: Kind
    number: int
    created: datetime
    note: str = ""
    """What made this snapshot."""
    removed: bool = False
    """The collection was removed. Restoring an earlier snapshot brings it back."""
    settled: bool = True
    """False when another run has work to do even if no file changes."""

    recipe: dict[str, JsonValue]
    """The settings that results depend on. Changing them takes `--reindex`."""
    versions: dict[str, int]
    """The version of each of the job's stages, by name. The per-file stage comes first."""
    options: dict[str, JsonValue] = {}
    """The user's choices that only the reduce stage reads."""
    applied: dict[str, JsonValue] = {}
    """The annotations that the reduce stage applied, such as exclusions."""
    sources: list[Source]
    resumes: int | None = None
    """After a restore, the snapshot whose catalog the next scan also starts from."""

    items: int
    """Files indexed, copies included."""
    failed: list[FailedFile] = []
    cpu_s_per_file: float | None = None

    catalog: Segment
    ledger: Segment
    """Where every result that this snapshot uses lies."""
    replicas: Segment | None = None
    """A ledger of the second copies of inbox files' results, which cannot be computed again."""
    segments: dict[str, Segment]
    summary: dict[str, JsonValue]
    """The job's own account of its segments."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """Format 1 recorded one version, at a time when every stage had that version."""
        if isinstance(fields, dict) and "stage_version" in fields:
            stages = _FORMAT_1_STAGES[fields["kind"]]
            return fields | {"versions": dict.fromkeys(stages, fields["stage_version"])}
        return fields

    @property
    def id(self) -> str:
        return f"{self.collection}@{self.number}"

    def bookkeeping(self) -> list[Segment]:
        """Return the pipeline's own segments, as opposed to the job's."""
        return [self.catalog, self.ledger, *filter(None, [self.replicas])]

    def every_segment(self) -> list[Segment]:
        """Return every object that the snapshot reads, the bases of deltas included."""
        named = (*self.bookkeeping(), *self.segments.values())
        return [stored for segment in named for stored in segment.with_base()]


class StoreIdentity(Record):
    """Lets a worker check that it and the planner use the same store."""

    format: int = FORMAT
    id: str
