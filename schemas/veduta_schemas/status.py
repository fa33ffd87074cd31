"""What an operator is shown."""

from datetime import datetime
from typing import Self

from veduta_schemas.record import Record, shown
from veduta_schemas.runs import RunRecord
from veduta_schemas.schedules import ScheduleStatus
from veduta_schemas.sources import FailedFile, Kind, Source
from veduta_schemas.work import Queue, WorkerStatus


class SourceStatus(Record):
    location: str
    shared: bool
    keep_missing: bool
    exclude: list[str] = []

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls(
            location=shown(source.location),
            shared=source.shared,
            keep_missing=source.keep_missing,
            exclude=list(map(shown, source.exclude)),
        )


class CollectionStatus(Record):
    name: str
    kind: Kind
    snapshot: int
    published: datetime
    items: int
    failed: list[FailedFile]
    sources: list[SourceStatus]
    recipe: dict[str, object]
    coverage: float = 1
    """Of a mesh collection, the share of the models that wait for no embedding."""
    upgrades: list[str] = []
    """How the collection could be brought up to date, each with the command that does it."""


class Status(Record):
    store: str
    items: int
    """Files indexed, in the collection that was asked about or else in all."""
    failed: list[FailedFile]
    collections: list[CollectionStatus]
    runs: list[RunRecord]
    """Newest first."""
    schedules: list[ScheduleStatus]
    broker: str | None = None
    queues: dict[Queue, int] = {}
    """Messages waiting."""
    workers: list[WorkerStatus] = []
    problems: list[str] = []
    """What could not be looked at: a broker that is down, a manifest that is damaged."""


class SnapshotInfo(Record):
    number: int
    created: datetime
    items: int
    failed: int
    note: str


class GcReport(Record):
    """What was freed or, in a dry run, would be."""

    dry_run: bool
    objects: dict[str, int]
    """How many, by what they were."""
    bytes: int
    keys: list[str]
    """The objects, relative to the store."""
    skipped: list[str]
    """What was left alone this time, and why."""
