"""The scan: bringing a collection's catalog up to date with its sources."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from veduta.sources.archives import ArchiveContents, ArchiveScanner
from veduta.sources.digests import Digester, FileTypes
from veduta.sources.listing import Listing, list_source, suffix_of
from veduta.sources.removals import Removals
from veduta.sources.selection import Selection, enclosing, is_excluded, is_in_inbox
from veduta.sources.sidecars import take_sidecars
from veduta_schemas.archive_paths import archives_of, is_archive
from veduta_schemas.errors import InputError, LimitError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.sources import ScannedArchive, Source, SourceFile
from veduta_workers.io import files
from veduta_workers.io.folders import FileStat

SCAN_PHASES = _LISTING, _READING = "Listing", "Reading"
_READERS = 8
_READING_BYTES = 2**28
_READING_FILES = 512


@dataclass
class Scan:
    """The catalog as it should now be."""

    files: dict[str, SourceFile]
    sources: dict[str, Source]
    archives: dict[str, ScannedArchive]
    seen: set[str] = field(default_factory=set)
    """The paths that this scan found."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each of these paths could not be read. What the catalog had of them stays."""
    unread: dict[str, list[str]] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    """The data packages that this scan found, each with its stamp."""
    guarded: dict[str, list[str]] = field(default_factory=dict)
    """By source, the files that are gone but were too many to remove without permission."""
    warnings: list[str] = field(default_factory=list)

    def kept_missing(self) -> dict[str, int]:
        """Count the guarded files that have not since been recognised at another path."""
        counts = {at: sum(p in self.files for p in paths) for at, paths in self.guarded.items()}
        return {location: count for location, count in counts.items() if count}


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

    def scan(
        self,
        selection: Selection,
        archives: Mapping[str, ScannedArchive],
        read_again: bool,
        retry_failed: bool,
    ) -> Scan:
        """`read_again` hashes every file, even if its size and time are unchanged."""
        sources = {source.location: source for source in selection.sources}
        scan = Scan(dict(selection.files), sources, {})
        self._progress(_LISTING, 0, None)
        types, excluded = self._types, _exclusion_test(sources)
        listings = {
            s: list_source(
                s, types.suffixes | types.sidecar_suffixes, types.unread_suffixes, excluded
            )
            for s in selection.visited
        }
        visited = {source.location: source for source in listings}
        _drop_excluded(scan, visited, excluded)
        opener = ArchiveScanner(
            types, self._limits, excluded, lambda at: [s.exclude for s in enclosing(at, sources)]
        )
        trusted = {
            p: a for p, a in archives.items() if not (read_again or (retry_failed and a.failed))
        }
        recall = partial(_recall, opener, trusted, _by_archive(scan.files))
        scan.archives = {
            path: archive
            for path, archive in archives.items()
            if any(enclosing(path, sources)) and not any(enclosing(path, visited))
        }
        for source, listing in listings.items():
            found_archives = {p: listing.found.pop(p) for p in list(listing.found) if is_archive(p)}
            self._take_changes(scan, source, listing, read_again)
            self._take_archives(scan, listing, found_archives, opener, recall)
            if source.location in found_archives and listing.unopened and not listing.found:
                path = min(listing.unopened)
                raise InputError(f"{shown(path)}: {scan.unreadable[path]}")
            if not (listing.found or listing.unopened or source.keep_missing):
                scan.warnings.append(f"{shown(source.location)} holds no {types.kind}")
            scan.seen.update(listing.found)
            for path in listing.packages:
                if file_stat := files.stat_outer_file(path):
                    scan.packages[path] = file_stat.stamp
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

    def _take_changes(self, scan: Scan, source: Source, listing: Listing, read_again: bool) -> None:
        reader, types = files.SourceReader(self._limits), self._types
        sidecars = take_sidecars(listing.found, source.location, types.sidecar_suffixes)
        digester = Digester(types.kind, listing.root, reader, types.side_file_names, sidecars)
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

        self._read_each(changed, read)

    def _take_archives(
        self,
        scan: Scan,
        listing: Listing,
        archives: Mapping[str, FileStat],
        opener: ArchiveScanner,
        recall: Callable[[str, FileStat], ArchiveContents | None],
    ) -> None:
        """Add the archives' members to the listing and to the catalog."""
        known = {path: held for path, at in archives.items() if (held := recall(path, at))}

        def read(path: str, file_stat: FileStat) -> None:
            known[path] = opener.scan(path, file_stat)

        self._read_each([item for item in archives.items() if item[0] not in known], read)
        for path, file_stat in archives.items():
            contents = known[path]
            scan.files |= {file.path: file for file in contents.files}
            listing.found |= {f.path: file_stat._replace(size=f.size) for f in contents.files}
            scan.unreadable |= contents.record.failed
            scan.packages |= dict.fromkeys(contents.record.packages, file_stat.stamp)
            listing.unopened.update(at for at, _ in contents.record.failed)
            for member in contents.record.unread:
                listing.unread[suffix_of(member)].append(shown(member))
            if contents.lasting:
                scan.archives[path] = contents.record

    def _read_each(
        self, changed: Sequence[tuple[str, FileStat]], read: Callable[[str, FileStat], None]
    ) -> None:
        done = 0
        with ThreadPoolExecutor(_READERS) as readers:
            for group in _groups(changed):
                self._progress(_READING, done, len(changed))
                shares = (group[i::_READERS] for i in range(_READERS))
                list(readers.map(lambda share: list(itertools.starmap(read, share)), shares))
                done += len(group)


def _exclusion_test(sources: Mapping[str, Source]) -> Callable[[str], bool]:
    if any(source.exclude for source in sources.values()):
        return partial(is_excluded, sources=sources)
    return lambda path: False


def _drop_excluded(
    scan: Scan, visited: Mapping[str, Source], excluded: Callable[[str], bool]
) -> None:
    """No guard applies here, except that files taken from an inbox stay: they could not return."""
    for path in [p for p in scan.files if excluded(p) and any(enclosing(p, visited))]:
        if not is_in_inbox(path, scan.sources) or (
            not scan.files[path].missing and files.stat_outer_file(path)
        ):
            del scan.files[path]


def _by_archive(catalog: Mapping[str, SourceFile]) -> dict[str, list[SourceFile]]:
    members = defaultdict(list)
    for path, file in catalog.items():
        for archive in archives_of(path):
            members[archive].append(file)
    return members


def _recall(
    opener: ArchiveScanner,
    records: Mapping[str, ScannedArchive],
    members: Mapping[str, Sequence[SourceFile]],
    path: str,
    file_stat: FileStat,
) -> ArchiveContents | None:
    record = records.get(path)
    return opener.recall(record, file_stat, members.get(path, ())) if record else None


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
