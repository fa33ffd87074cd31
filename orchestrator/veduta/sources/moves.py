"""Applying a source's new location to what is remembered of it."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence

from veduta.sources.listing import in_present_case
from veduta_schemas.annotations import Annotations
from veduta_schemas.archive_paths import is_archive, relative_to
from veduta_schemas.snapshots import Manifest
from veduta_schemas.sources import Source, SourceFile

Moves = Sequence[tuple[str, str]]


def is_within(folder: str, path: str) -> bool:
    return path == folder or relative_to(folder, path) is not None


def moved_path(path: str, moves: Moves) -> str:
    """Return where a path lies after the move of the innermost folder that holds it."""
    applicable = [(old, new) for old, new in moves if is_within(old, path)]
    if not applicable:
        return path
    old, new = max(applicable, key=lambda move: len(move[0]))
    if (rest := relative_to(old, path)) is None:
        return new
    was_folder = path.startswith(posixpath.join(old, ""))
    # A source may have been zipped or unzipped. A folder that is named like an archive stays one.
    zipped = is_archive(new) and not (was_folder and is_archive(old))
    return f"{new}!/{rest}" if zipped else posixpath.join(new, rest)


def set_aside(file: SourceFile) -> SourceFile:
    """Return a file that is gone under a name of its own, because another has taken its path."""
    stem, suffix = posixpath.splitext(file.path)
    return file.model_copy(update={"path": f"{stem} ({file.id}){suffix}", "missing": True})


def relocate(
    sources: Iterable[Source], files: Mapping[str, SourceFile], moves: Moves
) -> tuple[list[Source], dict[str, SourceFile]]:
    """Apply the moves that concern these sources. A file known at the new place stays as it is."""
    sources = list(sources)
    locations = {source.location for source in sources}
    due = [(old, new) for old, new in moves if old in locations]
    if not due:
        return sources, dict(files)
    targets = {path: moved_path(path, due) for path in files}
    moved = {new: files[old].model_copy(update={"path": new}) for old, new in targets.items()}
    unmoved = {path: files[path] for path, new in targets.items() if new == path}
    for old, new in targets.items():
        if new in unmoved and unmoved[new].digest != files[old].digest:
            kept = set_aside(files[old].model_copy(update={"path": new}))
            moved[kept.path] = kept
    return [
        source.model_copy(update={"location": location, "mounts": ()})
        if (location := dict(due).get(source.location))
        else source
        for source in sources
    ], moved | unmoved


def follow_case_changes(
    sources: Iterable[Source], files: dict[str, SourceFile]
) -> tuple[dict[str, Source], dict[str, SourceFile]]:
    """Move each source, with its files, to the letter case that it now has on the disk.

    On Windows and macOS the old spelling still opens, so the folder would otherwise be read as two
    sources. Of several spellings, the last one's settings hold, except that an inbox stays one.
    """
    present: dict[str, Source] = {}
    # Inner sources go first, while their files still have the old spelling.
    for source in sorted(sources, key=lambda source: -source.location.count("/")):
        location = in_present_case(source.location)
        if location != source.location:
            move = [(source.location, location)]
            files = relocate([source], files, move)[1]
            mounts = tuple(moved_path(mount, move) for mount in source.mounts)
            source = source.model_copy(update={"location": location, "mounts": mounts})
        if present.get(location, source).keep_missing:
            source = source.model_copy(update={"keep_missing": True})
        present[location] = source
    return dict(sorted(present.items())), files


def current_sources(annotations: Annotations, manifest: Manifest | None) -> dict[str, Source]:
    """Return a collection's sources by location. A restored snapshot adds those that it had."""
    if manifest is None and annotations.removed:
        return {}
    restored, _ = relocate(manifest.sources if manifest else [], {}, annotations.moves)
    return {source.location: source for source in (*restored, *annotations.sources)}


def after_moves(earlier: Moves, moves: Moves) -> list[tuple[str, str]]:
    """Compose remembered moves with new ones, so that each leads straight to the present place."""
    composed = {old: dict(moves).get(new, new) for old, new in earlier} | dict(moves)
    occupied = {new for _, new in moves}
    return sorted((old, new) for old, new in composed.items() if old not in occupied)
