"""Tokenising names and queries, and the spellings that are one typo from a word."""

import re
import string
from collections.abc import Iterable
from functools import lru_cache

from anyascii import anyascii

from veduta_schemas.locations import decode_path
from veduta_workers.io.suffixes import IMAGE_SUFFIXES, MESH_SUFFIXES, RAW_SUFFIXES

MAX_WORD_LENGTH = 24
"""Longer words are cut to this many letters."""
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_FORMATS = "|".join(sorted(suffix[1:] for suffix in MESH_SUFFIXES))
_PICTURES = "|".join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES | RAW_SUFFIXES))
_FILE_SUFFIX = re.compile(rf"\.(?:{_FORMATS}|{_PICTURES})$|(?:\.tar)?\.\w+!(?=/)", re.I)
PART_SEPARATOR = re.compile(rf"\.(?:{_FORMATS})#", re.I)


def split_words(text: str) -> list[str]:
    """Split at punctuation, case changes and digits: `Pièce_SG090` gives piece, sg and 90.

    Other scripts are transliterated, so every word is lower-case ASCII.
    """
    words = _WORD.findall(text if text.isascii() else anyascii(text))
    return [(word.lower().lstrip("0") or "0")[:MAX_WORD_LENGTH] for word in words]


def without_suffixes(path: str) -> str:
    """Drop the suffixes of the file and of any archive. A part's file counts as its folder."""
    return _FILE_SUFFIX.sub("", PART_SEPARATOR.sub("/", path))


def path_words(relative_path: str) -> tuple[list[str], list[str]]:
    """Return the words of a path's folders, and those of its name."""
    folder, _, name = without_suffixes(relative_path).rpartition("/")
    return _folder_words(folder), split_words(name)


_folder_words = lru_cache(1)(split_words)  # Paths come in sorted order.


class SourceRoots:
    """Cuts off the folders above a source. Its own name stays if it tells sources apart."""

    def __init__(self, locations: Iterable[str]) -> None:
        self._locations = {location.rstrip("/") for location in locations}
        self._source_of_folder = lru_cache(1)(self._outermost)
        self._keeps_name = len(set(map(self._outermost, self._locations))) > 1

    def source_of(self, path: str) -> str:
        """Return the outermost source that holds a path. For a file, that may be itself."""
        folder = path.rpartition("/")[0]
        return self._source_of_folder(folder) or path

    def relative(self, path: str | bytes) -> str:
        path = decode_path(path)
        source = self.source_of(path)
        if source == path or self._keeps_name:
            source = source.rpartition("/")[0]
        return path[len(source) + 1 :]

    def _outermost(self, folder: str) -> str | None:
        ends = (found.start() for found in re.finditer("!?/|$", folder))
        return next((folder[:end] for end in ends if folder[:end] in self._locations), None)


def one_edit_from(word: str) -> set[str]:
    """Return the spellings at a Damerau-Levenshtein distance of 1."""
    found = set()
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        found |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        found.update(head + c + rest for c in string.ascii_lowercase for rest in (tail, tail[1:]))
    return found - {word}


def inflections(word: str) -> set[str]:
    """Return what may be an English word's plural or singular."""
    forms = {word + "s", word + "es", word.removesuffix("s"), word.removesuffix("es")}
    forms |= {re.sub("y$", "ies", word), re.sub("ies$", "y", word)}
    return {form for form in forms if len(form) > 2} - {word}
