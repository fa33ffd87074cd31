"""The scan: bringing a collection's catalog up to date with its sources."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from veduta.pipeline.job import Job
from veduta.sources.digests import Digester
from veduta.sources.listing import Listing, covers, list_source
from veduta_schemas.errors import LimitError, UnavailableError
from veduta_schemas.limits import Limits
from veduta_schemas.record import Record, shown
from veduta_schemas.sources import Source, SourceFile
from veduta_workers.io import files
from veduta_workers.io.files import FileStat

SCAN_PHASES = _LISTING, _READING = "Listing", "Reading"
_READERS = 8
_READING_BYTES = 2**28
_READING_FILES = 512
_MANY_FILES, _LARGE_SHARE = 20, 0.1


@dataclass
class Scan:
    """The catalog as it should now be."""

    files: dict[str, SourceFile]
    sources: dict[str, Source]
    seen: set[str] = field(default_factory=set)
    """The paths that this scan found."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each of these paths could not be looked at. What the catalog had of them stays."""
    unread: dict[str, list[str]] = field(default_factory=dict)
    kept_missing: int = 0
    warnings: list[str] = field(default_factory=list)


class Scanner:
    def __init__(
        self,
        job: Job,
        recipe: Record,
        limits: Limits,
        allow_removals: bool,
        progress: Callable[[str, int, int | None], None],
    ) -> None:
        self._job = job
        self._names_in = partial(job.side_file_names, recipe)
        self._limits = limits
        self._allow_removals = allow_removals
        self._progress = progress

    def scan(
        self,
        catalog: Mapping[str, SourceFile],
        sources: Sequence[Source],
        visited: Sequence[Source],
        look_again: bool,
    ) -> Scan:
        """Scan `visited`. `look_again` reads every file, for a recipe with other side files."""
        scan = Scan(dict(catalog), {source.location: source for source in sources})
        for source in visited:
            self._progress(_LISTING, 0, None)
            listing = list_source(source, self._job.suffixes, self._job.unread_suffixes)
            if source.location not in listing.found:
                self._drop_missing(scan, source, listing)
            self._take_changes(scan, listing, look_again)
            if not (listing.found or source.keep_missing):
                scan.warnings.append(f"{shown(source.location)} holds no {self._job.kind}")
            scan.seen.update(listing.found)
            for suffix, paths in listing.unread.items():
                scan.unread[suffix] = sorted({*scan.unread.get(suffix, ()), *paths})
            if source.location in scan.sources:
                mounts = {"mounts": tuple(listing.mounts)}
                scan.sources[source.location] = source.model_copy(update=mounts)
        return scan

    def _drop_missing(self, scan: Scan, source: Source, listing: Listing) -> None:
        where = shown(source.location)
        for path, reason in listing.unseen.items():
            scan.warnings.append(f"{shown(path)} {reason}; nothing under it was removed")
        inboxes = [s.location for s in (source, *scan.sources.values()) if s.keep_missing]
        absent = (p for p in scan.files if p not in listing.found and covers(source.location, p))
        gone = [p for p in absent if not any(covers(at, p) for at in (*listing.unseen, *inboxes))]
        held = len(gone) + sum(path in scan.files for path in listing.found)
        if gone and not self._allow_removals:
            if not listing.found:
                raise UnavailableError(
                    f"the source {where} is suddenly empty, and may be unmounted; nothing was "
                    f"changed. If its {len(gone)} files are really gone, pass --allow-removals"
                )
            if len(gone) > _MANY_FILES and len(gone) > _LARGE_SHARE * held:
                scan.kept_missing += len(gone)
                scan.warnings.append(
                    f"{len(gone)} of the {held} files of {where} are gone, and were kept; "
                    "pass --allow-removals to remove them"
                )
                return
        for path in gone:
            del scan.files[path]

    def _take_changes(self, scan: Scan, listing: Listing, look_again: bool) -> None:
        digester = Digester(self._job.kind, listing.root, self._limits, self._names_in)
        changed = [
            (path, file_stat)
            for path, file_stat in listing.found.items()
            if look_again
            or path not in scan.files
            or not digester.is_current(scan.files[path], file_stat)
        ]

        def look(path: str, file_stat: FileStat) -> None:
            try:
                scan.files[path] = digester.look(path, file_stat)
            except (files.UnreadError, LimitError) as error:
                scan.unreadable[path] = str(error)

        done = 0
        with ThreadPoolExecutor(_READERS) as readers:
            for group in _groups(changed):
                self._progress(_READING, done, len(changed))
                shares = (group[i::_READERS] for i in range(_READERS))
                list(readers.map(lambda share: list(itertools.starmap(look, share)), shares))
                done += len(group)


def _groups(changed: Sequence[tuple[str, FileStat]]) -> Iterator[list[tuple[str, FileStat]]]:
    """Split the files into groups that may be in memory together."""
    group: list[tuple[str, FileStat]] = []
    size = 0
    for path, file_stat in changed:
        if group and (size + file_stat.size > _READING_BYTES or len(group) == _READING_FILES):
            yield group
            group, size = [], 0
        group.append((path, file_stat))
        size += file_stat.size
    if group:
        yield group
