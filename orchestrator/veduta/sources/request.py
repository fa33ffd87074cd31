"""What the user asks of one run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from veduta_schemas.errors import ArgumentError
from veduta_schemas.runs import Progress

PathLike = str | os.PathLike[str]


class RunOptions(TypedDict, total=False):
    """The keyword arguments that `index` and `ingest` share. See `Request` for their meaning."""

    jobs: int | None
    shared: bool | None
    keep_missing: bool | None
    exclude: str | Sequence[str]
    allow_removals: bool
    reindex: bool
    retry_failed: bool
    verify: bool
    dry_run: bool
    progress: Callable[[Progress], None] | None


@dataclass(frozen=True)
class Request:
    sources: Sequence[PathLike] = ()
    """Sources to add or scan again. None named means all that the collection remembers."""
    jobs: int | None = None
    """Processes in the local pool. The default follows the processors and memory."""
    shared: bool | None = None
    """Workers read these folders in place. None keeps what each source was given before."""
    keep_missing: bool | None = None
    """These sources are inboxes. None keeps what each source was given before."""
    exclude: str | Sequence[str] = ()
    """Patterns to add to those that these sources remember. An empty one forgets the earlier."""
    allow_removals: bool = False
    """Remove files that are gone, however many they are."""
    reindex: bool = False
    """Read every file again, and allow another recipe than the collection's."""
    retry_failed: bool = False
    """Try failed and quarantined files again."""
    verify: bool = False
    """Read every file and stored result again, and recompute what has changed or is damaged."""
    dry_run: bool = False
    """Only say what the run would do."""
    progress: Callable[[Progress], None] | None = None

    scan: bool = True
    """False for an edit, which takes the files as the last scan saw them."""
    forget: Sequence[PathLike] = ()
    """Sources to take out of the collection, with their files."""
    after_deletion: bool = False
    """Remove what is gone from `sources`. Unlike `allow_removals`, it drops no unreadable file."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise ArgumentError("jobs must be at least 1")
        if "" in self.sources:
            raise ArgumentError("a source's name is empty; the current folder is `.`")
