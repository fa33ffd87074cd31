"""Finding the models or photos that the cells of a table name."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property

from veduta.sources.listing import normal_location
from veduta.sources.request import PathLike
from veduta_schemas.annotations import Annotations, tag_key
from veduta_schemas.locations import decode_path, parent
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.text.words import PART_SEPARATOR


class NameResolver:
    """Takes an id, an external id, or the end of a path as typed on any system.

    Letter case, spacing, slashes and the suffix count only where they tell files apart.
    """

    def __init__(self, lookup: ItemLookup, annotations: Annotations, table: PathLike) -> None:
        self._lookup = lookup
        self._folder = parent(normal_location(table))
        self._by_name: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for data, item in zip(lookup.paths, lookup.paths.owners.tolist(), strict=True):
            path = unicodedata.normalize("NFC", decode_path(data))
            name = tag_key(posixpath.basename(path))
            for key in {name, _stem(name)}:
                self._by_name[key].append((path, item))
        self._by_tail = cache(self._index_tails)
        self._by_external_id: dict[str, set[int]] = defaultdict(set)
        for item in lookup.having_ids(annotations.items).tolist():
            for external_id in annotations.of(lookup.id_of(item)).external_ids:
                self._by_external_id[external_id].add(item)

    def items(self, name: str) -> set[int]:
        """Return the items that fit the name best: none, one, or several if it is ambiguous."""
        if (item := self._lookup.find_id(name)) is not None:
            return {item}
        return self._by_path(name) or self._by_external_id.get(name, set())

    def folder(self, name: str) -> set[int]:
        """Return the items in the folder or archive of this name, if there is just one."""
        tail = tag_key("/" + posixpath.normpath(name.replace("\\", "/")).strip("/"))
        named = self._folders.get(posixpath.basename(tail), ())
        found = [one for one in named if tag_key(one).endswith(tail)]
        return set(self._lookup.paths.under(found[0]).tolist()) if len(found) == 1 else set()

    @cached_property
    def _folders(self) -> dict[str, set[str]]:
        by_name = defaultdict(set)
        for folder in {posixpath.dirname(decode_path(path)) for path in self._lookup.paths}:
            while name := posixpath.basename(folder := folder.removesuffix("!")):
                by_name[tag_key(name)].add(folder)
                folder = posixpath.dirname(folder)
        return by_name

    def _by_path(self, name: str) -> set[int]:
        typed = posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))
        beside = posixpath.normpath(posixpath.join(self._folder, typed))
        tail = "/" + typed.replace("s3:/", "s3://").lstrip("/")
        by_tail = self._by_tail(tag_key(posixpath.basename(typed)))
        named = [*by_tail.get(tag_key(beside), ()), *by_tail.get(tag_key(tail), ())]
        tests = (
            lambda path: path == beside,
            lambda path: f"/{path}".endswith(tail),
            lambda path: tag_key(f"/{path}").endswith(tag_key(tail)),
            lambda path: tag_key(f"/{_stem(path)}").endswith(tag_key(tail)),
        )
        fitting = ({item for path, item in named if test(path)} for test in tests)
        return next(filter(None, fitting), set())

    def _index_tails(self, name: str) -> dict[str, list[tuple[str, int]]]:
        """Index one name's files by each end of their paths: thousands may be `model.obj`."""
        by_tail = defaultdict(list)
        for path, item in self._by_name.get(name, ()):
            for key in {tag_key(f"/{path}"), tag_key(f"/{_stem(path)}")}:
                for slash in re.finditer("/", key):
                    by_tail[key[slash.start() :]].append((path, item))
        return by_tail


def _stem(path: str) -> str:
    """An object within a file keeps its whole name, so that it is not taken for the file."""
    return path if PART_SEPARATOR.search(path) else posixpath.splitext(path)[0]
