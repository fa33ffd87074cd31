"""The names that photos have in exports."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from anyascii import anyascii

from veduta_schemas.locations import caseless, is_windows, portable_name
from veduta_schemas.photos import Site

_MAX_STEM = 200


def relative_names(site: Site) -> dict[str, str]:
    """Return each photo's path below the folder that they all share."""
    return names_below_shared_folder([photo.path for photo in site.photos])


def names_below_shared_folder(paths: Sequence[str]) -> dict[str, str]:
    start = len(shared_folder(paths))
    return {path: path[start:] for path in paths}


def shared_folder(paths: Sequence[str]) -> str:
    """Return it with its final slash. It is empty for paths on two drives, or on disk and in S3."""
    prefix = posixpath.commonprefix(list(paths))
    return prefix[: prefix.rfind("/") + 1]


def nested_names(names: Iterable[str]) -> list[str]:
    """Return distinct names for files to write below one folder, as near to `names` as can be."""
    folders = (name.replace("://", "/").strip("/") for name in names)
    if is_windows():
        folders = ("/".join(map(portable_name, name.split("/"))) for name in folders)
    return list(_distinct(folders))


def flat_jpeg_names(names: Iterable[tuple[str, str]]) -> list[str]:
    """Return for each (name, ending) a distinct ASCII name without folders, spaces or inner dots.

    Trainers know a picture by its base name up to the first dot, and some read it byte by byte.
    """
    stems = (re.sub(r"\.[A-Za-z]\w*$", "", name) + f" {ending}" for name, ending in names)
    return list(_distinct(f"{plain_stem(stem)}.jpg" for stem in stems))


def plain_stem(text: str) -> str:
    return portable_name(re.sub(r"[^\w-]+", "_", anyascii(text)).strip("_")[-_MAX_STEM:] or "_")


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """Number the names that repeat an earlier one, on a disk that ignores letter case."""
    taken = set()
    for name in names:
        stem, suffix = posixpath.splitext(name)
        choices = itertools.chain([name], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
        free = next(choice for choice in choices if caseless(choice) not in taken)
        taken.add(caseless(free))
        yield free
