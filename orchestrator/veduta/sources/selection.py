"""Which sources a collection has after a request, and which of them the run visits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from veduta.pipeline.request import Request
from veduta.pipeline.state import State
from veduta.sources.listing import covers, normal_location
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.record import shown
from veduta_schemas.sources import Source, SourceFile


@dataclass(frozen=True)
class Choice:
    sources: list[Source]
    visited: list[Source]
    files: dict[str, SourceFile]
    """The catalog, less the files of forgotten sources."""


def choose_sources(request: Request, state: State, visit_all: bool) -> Choice:
    known = {s.location: s for s in state.manifest.sources} if state.manifest else {}
    if not known and not request.sources and request.scan:
        raise UsageError("name a folder, a file or an s3:// prefix: the collection has no source")
    files = _forget(known, state.files, [normal_location(given) for given in request.forget])
    locations = [normal_location(given) for given in request.sources] or list(known)
    named = {location: _named(location, known, request) for location in locations}
    merged = known | named
    sources = [source for _, source in sorted(merged.items()) if not _is_part(source, merged)]
    visited = sources if visit_all else [s for s in named.values() if not _is_part(s, named)]
    return Choice(sources, visited if request.scan else [], files)


def enclosing(location: str, sources: Mapping[str, Source]) -> Iterator[Source]:
    """Yield the sources whose listing would show `location`, nearest first."""
    parts = location.split("/")
    for depth in range(len(parts), 0, -1):
        source = sources.get("/".join(parts[:depth]) or "/")
        if source and covers(source.location, location):
            yield source


def _named(location: str, known: Mapping[str, Source], request: Request) -> Source:
    """What the request leaves unsaid stays as it was: an inbox must not turn into a mirror."""
    before = next(enclosing(location, known), Source(location=location))
    return Source(
        location=location,
        shared=before.shared if request.shared is None else request.shared,
        keep_missing=before.keep_missing if request.keep_missing is None else request.keep_missing,
        mounts=tuple(mount for mount in before.mounts if covers(location, mount)),
    )


def _is_part(source: Source, sources: Mapping[str, Source]) -> bool:
    return any(
        whole is not source
        and (whole.shared, whole.keep_missing) == (source.shared, source.keep_missing)
        for whole in enclosing(source.location, sources)
    )


def _forget(
    known: dict[str, Source], files: dict[str, SourceFile], locations: list[str]
) -> dict[str, SourceFile]:
    for location in locations:
        if known.pop(location, None) is None:
            sources = ", ".join(map(shown, known)) or "none"
            raise NotFoundError(f"{shown(location)} is not a source; the sources are: {sources}")
    if not locations:
        return files
    return {path: file for path, file in files.items() if any(enclosing(path, known))}
