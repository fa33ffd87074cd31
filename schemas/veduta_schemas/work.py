"""Messages between the planner and workers, and the packs in which results are stored."""

import json
from typing import Literal, NamedTuple

from pydantic import JsonValue

from veduta_schemas.limits import Limits
from veduta_schemas.record import FORMAT, Record
from veduta_schemas.sources import SourceFile

Queue = Literal["bulk", "mapping", "query"]

Verdict = Literal["done", "failed", "failed_for_now", "unread", "sliced"]
"""`failed` holds until the input changes, as does `sliced`: a print job with no mesh, which is no
failure. Every run retries the other two: `failed_for_now` exceeded a limit, needs an extra or hit
a bug; `unread` could not be read."""


class Location(NamedTuple):
    """Where one result is stored. Unless it is `done`, its bytes are the reason, as UTF-8."""

    pack: str
    offset: int
    length: int
    crc32: int
    verdict: Verdict


class PackIndex(Record):
    """A pack's header. Offsets count from its end."""

    format: int = FORMAT
    entries: dict[str, tuple[int, int, int, Verdict]]
    """Offset, length, CRC-32 and verdict by result key."""


class Task(Record):
    """One mesh, photo, pair or site."""

    key: str
    file: SourceFile | None = None
    copies: list[Location] | None = None
    """The file and its side files in the store, as Zstandard frames."""
    params: JsonValue = None
    needs: dict[str, Location] = {}
    """Earlier results that the stage may read, by key."""


class Batch(Record):
    """A few seconds of work, stored as one pack."""

    format: int = FORMAT
    id: str
    run: str
    store_id: str
    stage: str
    version: int
    recipe: dict[str, JsonValue]
    limits: Limits
    timeout_s: float
    """The time limit of each task."""
    pack: str
    """The key under which to store the results."""
    tasks: list[Task]
    can_copy: bool = False
    """If set, a worker leaves out the files that it cannot read, and the planner sends copies."""

    @classmethod
    def from_wire(cls, message: dict[str, JsonValue]) -> "Batch":
        """Read a message that Celery has parsed; its paths are still in their JSON form."""
        return cls.model_validate_json(json.dumps(message))


class Outcome(Record):
    """How a batch ended. It is a hint: the planner resends whatever the store lacks."""

    batch: str
    state: Literal["stored", "crashed", "lost", "fault", "refused", "damaged"]
    worker: str = ""
    message: str = ""
    culprit: str | None = None
    """The key of the task that was running when the process died."""
    results: dict[str, Location] = {}
    wall_s: float = 0
    """Time spent in tasks, which sizes the next batches."""
    cpu_s: float = 0


class WorkerStatus(Record):
    """One process that takes work from queues."""

    name: str
    queues: list[Queue]
    version: str
    working_on: str | None = None
