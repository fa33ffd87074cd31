"""What a kind of collection adds to the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from pydantic import JsonValue

from veduta.pipeline.run import Run, Work
from veduta_schemas.record import Recipe, Record
from veduta_schemas.snapshots import Segment
from veduta_schemas.sources import Kind, SourceFile
from veduta_workers.stage import Stage
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot


class Remembered(NamedTuple):
    """An existing collection's settings, as they were stored."""

    recipe: dict[str, JsonValue]
    options: dict[str, JsonValue]


@dataclass(frozen=True)
class Item:
    """One distinct content whose per-file task is done."""

    digest: str
    key: str
    """Its result's key. An inbox file that is gone may keep one of an earlier version or recipe."""
    paths: tuple[str, ...]
    """Every copy, sorted. Missing files are listed only if no other copy is left."""
    id: str
    origin: str
    """See `SourceFile.origin`."""
    file: SourceFile
    """The copy to read, for a later round that needs the file itself."""
    second_key: str | None = None
    """The key of the result of its `Job.second_task`, if it has one and that is done."""


@dataclass(frozen=True)
class Reduced:
    """What a job gives to be published."""

    segments: Mapping[str, Segment]
    summary: Record
    """Keep it small, because every reader parses it."""
    warnings: Sequence[str] = ()
    settled: bool = True
    """False if the next run should reduce again although no file has changed."""
    incomplete: bool = False
    """Part of the work failed, as the warnings say."""
    successors: Mapping[str, str] = field(default_factory=dict)
    """For the id of an item that left, the id of a remaining item that is a copy of it."""
    file_results: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By an item's id, further results that only its file can give. An inbox stores them twice."""


class Job(ABC):
    """The pipeline scans, runs `stage` on each distinct file, calls `reduce` and publishes."""

    kind: ClassVar[Kind]
    stages: ClassVar[Sequence[Stage[Any]]]
    """Every stage that the job runs, the per-file stage first."""
    suffixes: ClassVar[frozenset[str]]
    unread_suffixes: ClassVar[frozenset[str]]
    """Formats of this kind that are not read, and so are named in the report."""
    sidecar_suffixes: ClassVar[frozenset[str]] = frozenset()
    """Files that describe the one they are named after, and count as its side files."""
    container_suffixes: ClassVar[frozenset[str]] = frozenset()
    """Files that stand for many items. Naming only such files, all unreadable, is an error."""
    phase: ClassVar[str]
    """What the progress bar calls the per-file round."""
    second_phase: ClassVar[str] = ""
    publishes_early: ClassVar[bool] = False
    """Whether a long run may publish what it has so far, even files whose second task waits."""
    reads_metadata: ClassVar[bool] = False
    """Whether tags and notes are taken from 3MF files and data packages."""
    applies: ClassVar[frozenset[str]] = frozenset()
    """The fields of `Annotations` that `reduce` reads. A change to one makes a run reduce again."""
    indexes_results: ClassVar[bool] = False
    """Whether later rounds refer to rows of per-file results. A result that was carried over from
    an earlier version then stays in use when its file comes back."""
    recognises_edits: ClassVar[bool] = False
    """Whether the job has a `fingerprint`. An edited file's task then gets, as its parameter, the
    key of the file's earlier result, from which it may copy what has not changed."""

    @property
    def stage(self) -> Stage[Any]:
        """The per-file stage."""
        return self.stages[0]

    @abstractmethod
    def settings(self, previous: Remembered | None) -> tuple[Recipe, Record]:
        """Return the recipe and the options: what the user gave, over what is remembered.

        Changing the recipe takes `reindex`. Options are read only by `reduce`, and changing them
        makes a run reduce again.
        """

    @abstractmethod
    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        """Make the snapshot's segments from `items`, which are sorted by digest and may be empty.

        It may call `run.compute` for further rounds, and may be called again within one run.
        `previous` is the newest whole snapshot, whose recipe may differ from `run.recipe`.
        """

    @abstractmethod
    def usual_cpu_s(self, recipe: Any) -> float:
        """Estimate a file's CPU time here, for the dry run of a collection that measured none."""

    def reduce_cpu_s(self, options: Any) -> float:
        """Estimate the CPU time that a new file adds to the rounds which `reduce` runs."""
        return 0

    @property
    def forces_reduce(self) -> bool:
        """Whether to reduce even if files and settings are as they were."""
        return False

    def file_recipe(self, recipe: Any) -> Recipe:
        """Return the part of the collection's recipe that the per-file stage depends on."""
        return recipe

    def second_task(self, run: Run, file: SourceFile, key: str) -> Work | None:
        """Return a task of the second stage that a file needs before it can be published.

        `key` is that of the file's per-file result. The task names it as its first need.
        """
        return None

    def fingerprint(self, result: Bundle) -> str:
        """Hash what a per-file result says of the file's content, leaving out its metadata."""
        raise NotImplementedError

    def before_second_stage(self, recipe: Any) -> None:  # noqa: B027
        """Called before the local pool starts on it: the place for a download's progress bar."""

    def side_file_names(self, recipe: Any, data: bytes, name: str) -> list[str]:
        """Name the files that this one refers to, relative to its folder."""
        return []
