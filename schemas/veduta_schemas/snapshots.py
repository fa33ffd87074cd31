"""The manifest of a snapshot: one whole, unchanging state of a collection."""

from datetime import datetime

from pydantic import JsonValue

from veduta_schemas.record import FORMAT, Record
from veduta_schemas.sources import FailedFile, Kind, Source


class Segment(Record):
    """An immutable set of arrays, named by its content, that snapshots may share."""

    sha256: str
    size: int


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
    stage_version: int
    options: dict[str, JsonValue] = {}
    """The user's choices that only the reduce stage reads."""
    sources: list[Source]

    items: int
    """Files indexed, copies included."""
    failed: list[FailedFile] = []
    cpu_s_per_file: float | None = None

    catalog: Segment
    ledger: Segment
    """Where every result that this snapshot uses lies."""
    segments: dict[str, Segment]
    summary: dict[str, JsonValue]
    """The job's own account of its segments."""

    @property
    def id(self) -> str:
        return f"{self.collection}@{self.number}"

    def every_segment(self) -> list[Segment]:
        return [self.catalog, self.ledger, *self.segments.values()]


class StoreIdentity(Record):
    """Lets a worker check that it and the planner use the same store."""

    format: int = FORMAT
    id: str
