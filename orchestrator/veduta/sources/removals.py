"""Deciding what becomes of catalogued files that a scan did not find."""

from collections.abc import Mapping, Set
from typing import NamedTuple

from veduta.sources.listing import Listing, ancestors, covers
from veduta.sources.moves import set_aside
from veduta.sources.selection import is_in_inbox
from veduta_schemas.errors import UnavailableError
from veduta_schemas.record import shown
from veduta_schemas.sources import Source, SourceFile
from veduta_workers.io import files
from veduta_workers.io.folders import is_s3

_MANY_FILES, _LARGE_SHARE = 20, 0.1
"""Removing more files than this, and more than this share of a source, needs permission."""


class Outcome(NamedTuple):
    guarded: list[str]
    """Files that are gone, but were too many to remove."""
    mounts: tuple[str, ...]
    warnings: list[str]


class Removals:
    """Edits `catalog` in place. A file is removed, or marked as missing, or left as it is."""

    def __init__(
        self,
        catalog: dict[str, SourceFile],
        before: Mapping[str, SourceFile],
        seen: Set[str],
        allow_removals: bool,
    ) -> None:
        self._catalog = catalog
        self._before = before
        self._seen = seen
        self._allow_removals = allow_removals
        self._found = [catalog[path] for path in seen if path in catalog]
        self._unseen = [path for path in catalog if path not in seen]
        self._present = {file.digest for file in self._found}
        self._arrived = {
            file.digest
            for file in self._found
            if file.path not in before or before[file.path].digest != file.digest
        }

    def apply(self, source: Source, listing: Listing, sources: Mapping[str, Source]) -> Outcome:
        """Raises `UnavailableError` if the source looks unmounted."""
        absent = [p for p in self._unseen if covers(source.location, p) and p in self._catalog]
        # A former mount point is an ordinary folder once nothing is missing from it.
        ordinary = {
            folder
            for folder in listing.unmounted
            if self._allow_removals or not any(covers(folder, path) for path in absent)
        }
        unseen = {path: reason for path, reason in listing.unseen.items() if path not in ordinary}
        blocked = unseen.keys() | listing.unopened
        absent = [path for path in absent if blocked.isdisjoint(ancestors(path))]
        in_inbox = {p for p in absent if source.keep_missing or is_in_inbox(p, sources)}
        self._keep_inbox_files(in_inbox, source, listing, sources)
        guarded = self._remove([p for p in absent if p not in in_inbox], source, listing)
        warnings = [f"{shown(p)} {why}; nothing under it was removed" for p, why in unseen.items()]
        return Outcome(guarded, tuple(m for m in listing.mounts if m not in ordinary), warnings)

    def check_other_copies(self) -> None:
        """Mark the dead paths of content that has arrived from a source that was not scanned."""
        for path, file in self._catalog.items():
            unchecked = path not in self._seen and not file.missing and not is_s3(path)
            if unchecked and file.digest in self._arrived and not files.stat_outer_file(path):
                self._mark_missing(path)

    def _remove(self, absent: list[str], source: Source, listing: Listing) -> list[str]:
        """Remove files unless a guard applies, and return those that it keeps."""
        unexplained = [p for p in absent if self._catalog[p].digest not in self._arrived]
        if unexplained and not listing.found and not self._allow_removals:
            raise UnavailableError(
                f"the source {shown(source.location)} is suddenly empty, and may be unmounted; "
                f"nothing was changed. If its {len(absent)} files are really gone, pass "
                "--allow-removals"
            )
        last_copies = [p for p in absent if self._catalog[p].digest not in self._present]
        held = len(absent) + sum(path in self._before for path in listing.found)
        too_many = len(last_copies) > max(_MANY_FILES, _LARGE_SHARE * held)
        guarded = last_copies if too_many and not self._allow_removals else []
        for path in guarded:
            self._mark_missing(path)
        for path in set(absent) - set(guarded):
            del self._catalog[path]
        return guarded

    def _keep_inbox_files(
        self, absent: Set[str], source: Source, listing: Listing, sources: Mapping[str, Source]
    ) -> None:
        """Keep each file that was taken away, unless it is now elsewhere in an inbox."""
        if not (source.keep_missing or any(other.keep_missing for other in sources.values())):
            return
        inbox = [
            self._catalog[path]
            for path in listing.found
            if path in self._catalog and (source.keep_missing or is_in_inbox(path, sources))
        ]
        still_there = {file.digest for file in inbox}
        for path in absent:
            if self._catalog[path].digest in still_there:
                del self._catalog[path]
            else:
                self._mark_missing(path)
        for file in inbox:
            # Scanners and cameras reuse names, so a new file must not displace one taken away.
            old = self._before.get(file.path)
            replaced = old and (old.missing or old.stamp != file.stamp)
            if old and replaced and old.digest not in still_there:
                kept = set_aside(old)
                self._catalog[kept.path] = kept

    def _mark_missing(self, path: str) -> None:
        if not self._catalog[path].missing:
            self._catalog[path] = self._catalog[path].model_copy(update={"missing": True})
