"""Recording that sources have a new place."""

import os
from typing import Any

from veduta.sources.moves import after_moves, current_sources, is_within, moved_path, relocate
from veduta_schemas.annotations import Annotations
from veduta_schemas.errors import NotFoundError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_workers.io import files
from veduta_workers.io.folders import is_s3
from veduta_workers.storage.snapshots import Snapshot

_FILES_CHECKED = 200


def moves_for(snapshot: Snapshot, old: str, new: str, limits: Limits) -> list[tuple[str, str]]:
    """Return the old and new location of each of the snapshot's sources at or below `old`.

    Raises `NotFoundError` if none of a source's files is at its new place.
    """
    sources = current_sources(snapshot.annotations, snapshot.manifest)
    moves = [(at, moved_path(at, [(old, new)])) for at in sources if is_within(old, at)]
    catalog = snapshot.files() if moves else []
    for before, after in moves:
        expected = [f.path for f in catalog if is_within(before, f.path) and not f.missing]
        sample = expected[:: len(expected) // _FILES_CHECKED + 1]
        if sources[before].keep_missing or not sample:
            found = is_s3(after) or os.path.lexists(after)
        else:
            with files.SourceReader(limits) as reader:
                found = any(reader.stat(moved_path(path, [(before, after)])) for path in sample)
        if not found:
            raise NotFoundError(
                f"{shown(after)} does not hold the files of {shown(before)}; nothing was changed"
            )
    return moves


def moving_edit(
    snapshot: Snapshot, moves: list[tuple[str, str]], now: Annotations
) -> dict[str, Any]:
    """A moved source keeps its settings, even if its new place was indexed as a source too."""
    sources = list(current_sources(now, snapshot.manifest).values())
    moving = dict(moves)
    moved, _ = relocate(sorted(sources, key=lambda source: source.location in moving), {}, moves)
    merged = {source.location: source for source in moved}
    return {
        "sources": [source for _, source in sorted(merged.items())],
        "moves": after_moves(now.moves, moves),
    }
