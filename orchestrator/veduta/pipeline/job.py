"""What a kind of collection adds to the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from veduta_schemas.record import Record
from veduta_schemas.snapshots import Manifest, Segment
from veduta_schemas.sources import Kind
from veduta_workers.stage import Stage
from veduta_workers.storage.snapshots import Snapshot

if TYPE_CHECKING:
    from veduta.pipeline.run import Run


@dataclass(frozen=True)
class Item:
    """One distinct content whose per-file task is done."""

    digest: str
    key: str
    """The key of its result."""
    paths: tuple[str, ...]
    """Every copy, sorted. A path may hold undecodable bytes: see `veduta_schemas.record.shown`."""


@dataclass(frozen=True)
class Reduced:
    """What a job gives to be published."""

    segments: Mapping[str, Segment]
    summary: Record
    """Small: every reader parses it."""
    warnings: Sequence[str] = field(default_factory=tuple)
    settled: bool = True
    """False if the next run should reduce again although no file has changed."""


class Job(ABC):
    """The pipeline scans, runs `stage` on each distinct file, calls `reduce` and publishes."""

    kind: ClassVar[Kind]
    suffixes: ClassVar[frozenset[str]]
    unread_suffixes: ClassVar[frozenset[str]]
    """Formats of this kind that are not read, and so are named in the report."""
    phase: ClassVar[str]
    """What the progress bar calls the per-file round."""
    publishes_early: ClassVar[bool] = False
    """Whether a long run may publish what it has so far."""

    @property
    @abstractmethod
    def stage(self) -> Stage[Any]:
        """The per-file stage."""

    @abstractmethod
    def settings(self, previous: Manifest | None) -> tuple[Record, Record]:
        """Return the recipe and the options: what the user gave, over what is remembered.

        The recipe is the per-file stage's, and changing it takes `reindex`. Options are read only
        by `reduce`; changing them makes a run reduce again.
        """

    @abstractmethod
    def reduce(self, run: "Run", items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        """Make the snapshot's segments from `items`, which are sorted by digest and may be none.

        It may call `run.compute` for further rounds, and may be called again within one run.
        `previous` is the newest whole snapshot; its recipe may differ from `run.recipe`.
        """

    @abstractmethod
    def usual_cpu_s(self, recipe: Any) -> float:
        """Guess a file's CPU time, for the dry run of a collection that has measured none."""

    @property
    def forces_reduce(self) -> bool:
        """Whether to reduce even if files and settings are as they were."""
        return False

    def before_work(self, recipe: Any) -> None:  # noqa: B027
        """Called before the local pool's first task: the place for a download's progress bar."""

    def side_file_names(self, recipe: Any, data: bytes, name: str) -> list[str]:
        """Name the files that this one refers to, relative to its folder."""
        return []
