"""Runs: their progress, their reports and the record that each leaves."""

from datetime import datetime
from typing import Literal

from veduta_schemas.record import FORMAT, Record
from veduta_schemas.sources import FailedFile, Kind


class Progress(Record):
    """How far the current phase of a run has come."""

    phase: str
    done: int = 0
    total: int | None = None


class RunReport(Record):
    """What a run did or, if it was a dry run, would do."""

    collection: str
    snapshot: int | None = None
    """The collection's snapshot after the run; None while it has none."""
    published: bool = False
    dry_run: bool = False
    items: int = 0
    """Files in the collection, copies included."""
    added: int = 0
    changed: int = 0
    removed: int = 0
    added_files: list[str] = []
    changed_files: list[str] = []
    removed_files: list[str] = []
    """A file that moved is listed under both its paths: as removed and as added."""
    moved: int = 0
    """How many of the removed paths belong to models or photos that are still there."""
    kept_missing: int = 0
    """Files that are gone from their source, but too many to remove without `allow_removals`."""
    computed: int = 0
    """Tasks that workers ran. It is 0 when everything was known."""
    cpu_s: float | None = None
    """CPU time of those tasks; in a dry run, an estimate that includes the later rounds."""
    wall_s: float = 0
    failed: list[FailedFile] = []
    new_failures: list[str] = []
    """The paths among `failed` that had not failed before this run, or not for this reason."""
    unread: dict[str, list[str]] = {}
    """Files of formats that Veduta does not read, by suffix."""
    warnings: list[str] = []
    repaired: list[str] = []
    """The damage that the run found in the store, and what it did about each."""
    incomplete: bool = False
    """Part of the reduce stage failed, as `warnings` says. A later run tries it again."""


class Process(Record):
    """Identifies a process. The start time is included because process ids are reused."""

    host: str
    pid: int
    started: float


class RunRecord(Record):
    """A run's lease on its collection while it is active, and afterwards its history entry."""

    format: int = FORMAT
    id: str
    action: Literal["index", "ingest", "edit", "gc"]
    collection: str | None
    kind: Kind | None
    schedule: str | None = None
    process: Process
    state: Literal["running", "done", "failed", "interrupted"] = "running"
    started: datetime
    updated: datetime
    progress: Progress | None = None
    report: RunReport | None = None
    """Its lists are cut to their first hundred entries."""
    error: str | None = None
