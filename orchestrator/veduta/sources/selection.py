"""Which sources a collection has after a request, and which of them the run visits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from veduta.sources.listing import ancestors, covers, normal_location
from veduta.sources.moves import is_within
from veduta.sources.patterns import added_patterns, excludes, excludes_folder
from veduta.sources.request import Request
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.record import shown
from veduta_schemas.sources import Source, SourceFile


@dataclass(frozen=True)
class Selection:
    sources: list[Source]
    visited: list[Source]
    files: dict[str, SourceFile]
    """The catalog, without the files of removed sources."""


def select_sources(
    request: Request, sources: Mapping[str, Source], files: dict[str, SourceFile], visit_all: bool
) -> Selection:
    known = dict(sources)
    if not known and not request.sources and request.scan:
        raise UsageError("name a folder, a file or an s3:// prefix: the collection has no source")
    for location in map(normal_location, request.forget):
        if known.pop(location, None) is None:
            listed = ", ".join(map(shown, known)) or "none"
            raise NotFoundError(f"{shown(location)} is not a source; the sources are: {listed}")
    locations = [normal_location(given) for given in request.sources] or list(known)
    named = {location: _named(location, known, request) for location in locations}
    merged = known | named
    kept = [source for _, source in sorted(merged.items()) if not _is_part(source, merged)]
    visited = kept if visit_all else [s for s in named.values() if not _is_part(s, named)]
    if request.forget:
        files = files_within(files, known)
    return Selection(kept, visited if request.scan else [], files)


def files_within(
    files: Mapping[str, SourceFile], sources: Mapping[str, Source]
) -> dict[str, SourceFile]:
    return {path: file for path, file in files.items() if any(enclosing(path, sources))}


def is_in_inbox(path: str, sources: Mapping[str, Source]) -> bool:
    return any(source.keep_missing for source in enclosing(path, sources))


def enclosing(location: str, sources: Mapping[str, Source]) -> Iterator[Source]:
    """Yield the sources whose listing would show `location`, nearest first."""
    is_deep = location.count("/") > len(sources)
    candidates = sorted(sources, key=len, reverse=True) if is_deep else ancestors(location)
    for source in map(sources.get, candidates):
        if source and covers(source.location, location):
            yield source


def _named(location: str, known: Mapping[str, Source], request: Request) -> Source:
    """Keep each setting that the request does not give, so that an inbox stays an inbox."""
    before = next(enclosing(location, known), Source(location=location))
    patterns = before.exclude if before.location == location else ()
    return Source(
        location=location,
        exclude=added_patterns(location, patterns, request.exclude),
        shared=before.shared if request.shared is None else request.shared,
        keep_missing=before.keep_missing if request.keep_missing is None else request.keep_missing,
        mounts=tuple(mount for mount in before.mounts if covers(location, mount)),
    )


def _is_part(source: Source, sources: Mapping[str, Source]) -> bool:
    wholes = [whole for whole in enclosing(source.location, sources) if whole is not source]
    if source.exclude or any(excludes_folder(whole, source.location) for whole in wholes):
        return False
    return any(
        (whole.shared, whole.keep_missing) == (source.shared, source.keep_missing)
        for whole in wholes
    )


def is_excluded(path: str, sources: Mapping[str, Source]) -> bool:
    """Apply the patterns of every source around a file, or around a folder if `path` ends in `/`.

    A source within a folder that another source excludes is read all the same.
    """
    if path.endswith("/") and any(is_within(path[:-1], location) for location in sources):
        return False
    around = list(enclosing(path, sources))
    return any(
        excludes(source, path)
        and not any(excludes_folder(source, inner.location) for inner in around[:depth])
        for depth, source in enumerate(around)
    )
