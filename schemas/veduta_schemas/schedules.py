"""Schedules, and how far each has been served."""

from datetime import datetime

from pydantic import AwareDatetime, JsonValue

from veduta_schemas.record import FORMAT, AbsolutePath, Name, Record
from veduta_schemas.sources import Kind


class Schedule(Record):
    """Runs `index` or `ingest` on one collection, by `cron` or every `every_s` seconds."""

    format: int = FORMAT
    name: Name
    collection: Name
    kind: Kind
    sources: list[AbsolutePath] = []
    """With none, each run scans all that the collection has."""
    shared: bool | None = None
    keep_missing: bool | None = None
    recipe: dict[str, JsonValue] = {}
    """`method` and `materials`, for a mesh collection that the first run makes."""
    cron: str | None = None
    every_s: float | None = None
    timezone: str
    created: AwareDatetime


class Tick(Record):
    """The latest due time for which a run was started."""

    format: int = FORMAT
    due: datetime
    run: str
    tries: int
    served: bool
    """Whether the run finished, with or without success, rather than being interrupted."""
    collected: datetime | None = None
    """When the schedule last collected its garbage."""


class ScheduleStatus(Record):
    """A schedule as it is shown."""

    name: str
    collection: str
    kind: Kind
    sources: list[str]
    cron: str | None
    every_s: float | None
    timezone: str
    next_due: datetime
    """In the past while a tick waits to be served."""
    last_run: str | None
