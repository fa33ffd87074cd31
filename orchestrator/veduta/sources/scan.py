"""The scan: bringing a collection's catalog up to date with its sources."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from veduta.sources.digests import Digester
from veduta.sources.listing import Listing, list_source
from veduta.sources.removals import Removals
from veduta.sources.selection import Selection
from veduta_schemas.errors import LimitError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.sources import Kind, Source, SourceFile
from veduta_workers.io import files
from veduta_workers.io.files import FileStat

SCAN_PHASES = _LISTING, _READING = "Listing", "Reading"
_READERS = 8
_READING_BYTES = 2**28
_READING_FILES = 512


@dataclass
class Scan:
    """The catalog as it should now be."""

    files: dict[str, SourceFile]
    sources: dict[str, Source]
    seen: set[str] = field(default_factory=set)
    """The paths that this scan found."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each of these paths could not be read. What the catalog had of them stays."""
    unread: dict[str, list[str]] = field(default_factory=dict)
    guarded: dict[str, list[str]] = field(default_factory=dict)
    """By source, the files that are gone but were too many to remove without permission."""
    warnings: list[str] = field(default_factory=list)

    def kept_missing(self) -> dict[str, int]:
        """Count the guarded files that have not since been recognised at another path."""
        counts = {at: sum(p in self.files for p in paths) for at, paths in self.guarded.items()}
        return {location: count for location, count in counts.items() if count}


@dataclass(frozen=True)
class FileTypes:
    """Which files a kind of collection takes from its sources."""

    kind: Kind
    suffixes: frozenset[str]
    unread_suffixes: frozenset[str]
    """Formats of this kind that are not read, and so are named in the report."""
    side_file_names: Callable[[bytes, str], list[str]]


class Scanner:
    def __init__(
        self,
        types: FileTypes,
        limits: Limits,
        allow_removals: bool,
        progress: Callable[[str, int, int | None], None],
    ) -> None:
        self._types = types
        self._limits = limits
        self._allow_removals = allow_removals
        self._progress = progress

    def scan(self, selection: Selection, read_again: bool) -> Scan:
        """`read_again` hashes every file, even if its size and time are unchanged."""
        scan = Scan(dict(selection.files), {s.location: s for s in selection.sources})
        self._progress(_LISTING, 0, None)
        types = self._types
        listings = {
            s: list_source(s, types.suffixes, types.unread_suffixes) for s in selection.visited
        }
        for source, listing in listings.items():
            self._take_changes(scan, listing, read_again)
            if not (listing.found or source.keep_missing):
                scan.warnings.append(f"{shown(source.location)} holds no {types.kind}")
            scan.seen.update(listing.found)
            for suffix, paths in listing.unread.items():
                scan.unread[suffix] = sorted({*scan.unread.get(suffix, ()), *paths})
        # Removals come last, because a file that is gone here may have been found elsewhere.
        removals = Removals(scan.files, selection.files, scan.seen, self._allow_removals)
        for source, listing in listings.items():
            outcome = removals.apply(source, listing, scan.sources)
            scan.warnings += outcome.warnings
            scan.guarded[source.location] = outcome.guarded
            if source.location in scan.sources:
                scan.sources[source.location] = source.model_copy(update={"mounts": outcome.mounts})
        removals.check_other_copies()
        return scan

    def _take_changes(self, scan: Scan, listing: Listing, read_again: bool) -> None:
        digester = Digester(
            self._types.kind, listing.root, self._limits, self._types.side_file_names
        )
        changed = [
            (path, file_stat)
            for path, file_stat in listing.found.items()
            if read_again
            or path not in scan.files
            or scan.files[path].missing
            or not digester.is_current(scan.files[path], file_stat)
        ]

        def read(path: str, file_stat: FileStat) -> None:
            try:
                scan.files[path] = digester.digest(path, file_stat)
            except (files.UnreadError, LimitError) as error:
                scan.unreadable[path] = str(error)

        done = 0
        with ThreadPoolExecutor(_READERS) as readers:
            for group in _groups(changed):
                self._progress(_READING, done, len(changed))
                shares = (group[i::_READERS] for i in range(_READERS))
                list(readers.map(lambda share: list(itertools.starmap(read, share)), shares))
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
