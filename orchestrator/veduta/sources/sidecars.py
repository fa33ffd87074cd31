"""Finding a photo's sidecars by their names. Letter case is ignored."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from veduta.sources.listing import suffix_of
from veduta_schemas.locations import native, parent
from veduta_workers.io.folders import FileStat, bucket_and_key, is_s3
from veduta_workers.io.suffixes import RAW_SUFFIXES

_TAKEOUT_LENGTH = 46
"""Takeout cuts a name to this many characters, before it adds a number and `.json`."""
_SUPPLEMENTAL = ".supplemental-metadata"
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_EDITED = re.compile(
    "-(edited|effects|bearbeitet|bewerkt|modifié|modificato|editado|ha editado|editat|"
    "edytowane|redigerad|redigeret|redigert|muokattu|編集済み)$"
)


class SidecarIndex:
    def __init__(self, paths: Iterable[str]) -> None:
        """`paths` are those of the XMP and JSON files that exist."""
        self._names: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in sorted(paths):
            folder, name = posixpath.split(path)
            self._names[folder, _normal_name(name.lower())].append(name)

    def names_for(self, path: str) -> list[str]:
        """Name the sidecars beside a photo or a video, the one that counts most last."""
        if not self._names:
            return []
        folder, name = posixpath.split(path)

        def existing(candidates: Iterable[str]) -> list[str]:
            found = (self._names.get((folder, candidate)) for candidate in candidates)
            return list(dict.fromkeys(names[0] for names in found if names))

        stem = posixpath.splitext(name.lower())[0]
        # A RAW file and its JPEG are one photo, so the JPEG takes the RAW file's sidecar too.
        owners = [name.lower(), stem, *(stem + suffix for suffix in sorted(RAW_SUFFIXES))]
        # Programs name XMP sidecars differently, so a photo may have several, each with some tags.
        xmp = existing(f"{owner}.xmp" for owner in owners)
        return existing(_takeout_names(name.lower()))[:1] + xmp[::-1]


def take_sidecars(
    found: dict[str, FileStat], location: str, suffixes: frozenset[str]
) -> SidecarIndex:
    """Move the files with these suffixes out of a source's listing, and into an index."""
    paths = _paths_beside(location) if suffixes and location in found else list(found)
    paths = [path for path in paths if suffix_of(path) in suffixes and path != location]
    for path in paths:
        found.pop(path, None)
    return SidecarIndex(paths)


def _paths_beside(path: str) -> list[str]:
    """List the files that may be sidecars of one that is a source by itself."""
    folder, name = parent(path), posixpath.basename(path)
    start = _without_additions(posixpath.splitext(name)[0])[0][:_TAKEOUT_LENGTH]
    if is_s3(path):
        bucket, prefix = bucket_and_key(f"{folder}/{start}")
        return [f"{bucket.location}/{entry.key}" for entry in bucket.list(prefix)]
    try:
        return [posixpath.join(folder, other) for other in os.listdir(native(folder))]  # noqa: PTH208
    except OSError:
        return []


def _normal_name(name: str) -> str:
    """Remove what is left of `.supplemental-metadata`, which may be cut at any letter."""
    if not name.endswith(".json"):
        return name
    base, number = _split_number(name.removesuffix(".json"))
    head, dot, tail = base.rpartition(".")
    if dot and "." in head and _SUPPLEMENTAL.startswith(dot + tail):
        base = head
    return f"{base}{number}.json"


def _takeout_names(name: str) -> list[str]:
    """`a(1).jpg` is described by `a.jpg(1).json`, and `a-edited.jpg` by `a.jpg.json`."""
    stem, suffix = posixpath.splitext(name)
    return [
        _normal_name(f"{base[:_TAKEOUT_LENGTH]}{number}.json")
        for stem, number in [(stem, ""), (_EDITED.sub("", stem), ""), _without_additions(stem)]
        for base in (stem + suffix + _SUPPLEMENTAL, stem)
    ] + [f"{name}.json"]


def _without_additions(stem: str) -> tuple[str, str]:
    stem, number = _split_number(_EDITED.sub("", stem))
    return _EDITED.sub("", stem), number


def _split_number(stem: str) -> tuple[str, str]:
    match = _NUMBERED.fullmatch(stem)
    assert match
    return match[1], match[2] or ""
