"""A RAW file and the JPEG or HEIC that the camera wrote beside it are one photo."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from veduta.pipeline.job import Item
from veduta.pipeline.run import Run
from veduta.sources.listing import suffix_of
from veduta_schemas.mapping import PhotoFacts
from veduta_workers.io.suffixes import IMAGE_SUFFIXES, RAW_SUFFIXES

_MAX_GAP_S = 2


def pair_raw_files(run: Run, items: Sequence[Item], known: Mapping[str, str]) -> dict[str, str]:
    """Return, by the id of each RAW file, the id of its picture. `known` are earlier pairs.

    The two have one folder and one name but for the suffix. Cameras reuse names, so capture times
    that differ keep them apart.
    """
    pictures = dict(by_stem(items, IMAGE_SUFFIXES))
    named = {
        raw.id: (raw, picture)
        for stem, raw in by_stem(items, RAW_SUFFIXES)
        if (picture := pictures.get(stem)) and picture is not raw
    }
    unchecked = [(raw, other) for raw, other in named.values() if known.get(raw.id) != other.id]
    results = run.read_all(item.key for pair in unchecked for item in pair)
    for raw, _ in unchecked:
        first, second = (next(results).record(PhotoFacts).taken for _ in range(2))
        if first and second and abs((first - second).total_seconds()) > _MAX_GAP_S:
            del named[raw.id]
    return {id: picture.id for id, (_, picture) in sorted(named.items()) if picture.id not in named}


def by_stem(items: Sequence[Item], suffixes: frozenset[str]) -> Iterator[tuple[str, Item]]:
    """Yield each path that has one of these suffixes, without it, and its item."""
    for item in items:
        for path in item.paths:
            if suffix_of(path) in suffixes:
                yield posixpath.splitext(path)[0], item
