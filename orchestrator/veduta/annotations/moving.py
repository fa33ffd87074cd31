"""Recording that sources have a new place."""

import os
from dataclasses import dataclass
from typing import Any

from veduta.annotations.ids import IdChanges
from veduta.sources.listing import in_present_case
from veduta.sources.moves import after_moves, current_sources, is_within, moved_path, relocate
from veduta.sources.selection import enclosing, is_in_inbox
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import NotFoundError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import SourceFile
from veduta_workers.io import files
from veduta_workers.io.folders import is_s3
from veduta_workers.storage.snapshots import Snapshot

_FILES_CHECKED = 200


@dataclass(frozen=True)
class Move:
    """The move of one collection's sources. A collection that was imported has no snapshot yet."""

    locations: list[tuple[str, str]]
    """The old and the new location of each source."""
    manifest: Manifest | None
    catalog: list[SourceFile]

    def edit(self, now: Annotations) -> dict[str, Any]:
        """A moved source keeps its settings, even if its new place was indexed as a source too."""
        sources, moving = current_sources(now, self.manifest), dict(self.locations)
        moved_last = sorted(sources.values(), key=lambda source: source.location in moving)
        merged = {s.location: s for s in relocate(moved_last, {}, self.locations)[0]}
        ids = {file.path: file.id for file in self.catalog}
        edited = {
            id: there
            for path, id in ids.items()
            if (there := ids.get(moved_path(path, self.locations), id)) != id
            and not is_in_inbox(path, sources)
        }
        return IdChanges(successors=edited).edit(now) | {
            "sources": [source for _, source in sorted(merged.items())],
            "moves": after_moves(now.moves, self.locations),
            "ids_by_path": [(moved_path(at, self.locations), id) for at, id in now.ids_by_path],
        }


def plan_move(
    annotations: Annotations, snapshot: Snapshot | None, old: str, new: str, limits: Limits
) -> Move:
    """Plan the move of a collection's sources at or below `old`, of which there may be none.

    Raises `NotFoundError` if none of a source's files is at its new place.
    """
    manifest = snapshot.manifest if snapshot else None
    sources = current_sources(annotations, manifest)
    present = {at: in_present_case(at) for at in sources}
    moves = [(at, moved_path(p, [(old, new)])) for at, p in present.items() if is_within(old, p)]
    catalog = snapshot.files() if snapshot and moves else []
    for before, after in moves:
        expected = [f.path for f in catalog if is_within(before, f.path) and not f.missing]
        sample = expected[:: len(expected) // _FILES_CHECKED + 1]
        with files.SourceReader(limits) as reader:
            found = any(reader.stat(moved_path(path, [(before, after)])) for path in sample)
        # An emptied inbox has no file to be recognised by, so it must not take over a library.
        is_inbox = sources[before].keep_missing
        fits = all(other.keep_missing == is_inbox for other in enclosing(after, sources))
        if not found and fits and (is_inbox or not sample):
            found = is_s3(after) or os.path.lexists(after)
        if not found:
            raise NotFoundError(
                f"{shown(after)} does not hold the files of {shown(before)}; nothing was changed"
            )
    return Move(moves, manifest, catalog)
