"""Applying a source's new location to what is remembered of it."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence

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
