"""Holding a list of duplicates to the disk as it is now, since people delete what it lists."""

import logging
import os
from pathlib import Path
from typing import TypeVar

from veduta.sources.selection import enclosing
from veduta_schemas.duplicates import Copy, DuplicateGroup
from veduta_schemas.record import shown
from veduta_schemas.sources import SourceFile
from veduta_workers.io import files
from veduta_workers.storage.snapshots import Snapshot

log = logging.getLogger(__name__)
C = TypeVar("C", bound=Copy)


def present_groups(snapshot: Snapshot, groups: list[DuplicateGroup]) -> list[DuplicateGroup]:
    """Leave out second names of one file, and files that have gone or changed since the scan.

    A group goes with its first model, against which the rest were measured.
    """
    disk, kept = _Disk(snapshot), []
    for group in groups:
        if first := disk.present(group.same[:1]):
            same, relatives = first + disk.present(group.same[1:]), disk.present(group.relatives)
            if len(same) + len(relatives) > 1 or len(first[0].paths) > 1:
                kept.append(DuplicateGroup(same=same, relatives=relatives))
    if disk.stale:
        log.warning(
            "Left out %d files that have gone or changed since they were indexed.", len(disk.stale)
        )
    return kept


def _by_shown_path(snapshot: Snapshot) -> dict[str, SourceFile]:
    return {shown(file.path): file for file in snapshot.files()}


class _Disk:
    """It can judge only the sources that this machine sees as folders or files."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._sources = {
            source.location: source
            for source in snapshot.manifest.sources
            if not files.is_s3(source.location) and Path(source.location).parent.is_dir()
        }
        self.stale: set[str] = set()

    def present(self, models: list[C]) -> list[C]:
        found = ((model, self._distinct(model.paths)) for model in models)
        return [m.model_copy(update={"path": at[0], "paths": at}) for m, at in found if at]

    def _distinct(self, paths: list[str]) -> list[str]:
        """Of a file's names, keep one that passes through no link."""
        names: dict[object, str] = {}
        catalog = self._snapshot.opened(_by_shown_path)
        for file in sorted(map(catalog.__getitem__, paths), key=_is_reached_by_link):
            if not any(enclosing(file.path, self._sources)):
                names[file.path] = file.path
            elif (seen := files.stat_file(file.path)) and seen.stamp == file.stamp:
                found = Path(file.path).stat()
                node = found.st_ino or os.path.realpath(file.path)  # Some shares number none.
                names.setdefault((found.st_dev, node), file.path)
            else:
                self.stale.add(file.path)
        return sorted(map(shown, names.values()))


def _is_reached_by_link(file: SourceFile) -> tuple[bool, bool]:
    return Path(file.path).is_symlink(), os.path.realpath(file.path) != file.path
