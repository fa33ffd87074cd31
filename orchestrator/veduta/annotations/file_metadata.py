"""Taking tags and notes from a collection's own files: 3MF metadata and data packages."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from veduta.annotations.datapackage import DataPackage
from veduta.annotations.tags import file_metadata, split_tags
from veduta.sources.scan import Scan
from veduta_schemas.annotations import Annotations, FileMetadata, ItemAnnotation
from veduta_schemas.errors import InputError, LimitError
from veduta_schemas.limits import Limits
from veduta_schemas.record import ID_LENGTH, shown
from veduta_schemas.sources import SourceFile
from veduta_workers.io.files import SourceReader, UnreadError
from veduta_workers.io.suffixes import DATA_PACKAGE
from veduta_workers.io.text import decode_text
from veduta_workers.storage.keys import digest_of

Changes = dict[str, FileMetadata | None]
"""By id. None means that a model's files no longer say anything."""


def read_changes(
    scan: Scan, files: Iterable[SourceFile], annotations: Annotations, limits: Limits
) -> Changes:
    """Read what has changed since it was last read. A fault is a warning, and drops nothing."""
    copies = defaultdict(list)
    for file in files:
        if scan.packages or _is_3mf(file) or file.id in annotations.items:
            copies[file.id].append(file)
    changes: Changes = {}
    with SourceReader(limits) as source_reader:
        reader = _Reader(scan, source_reader)
        due = []
        for id, same in copies.items():
            seen = [file for file in same if file.path in scan.seen]
            held = annotations.of(id).from_files
            # A copy that this run did not see may lie in a package that it did not see either.
            if not seen or (held and len(seen) < len(same)):
                continue
            stamp = reader.stamp(seen)
            if stamp != (held.stamp if held else None):
                if stamp is None:
                    changes[id] = None
                else:
                    due.append((id, seen, stamp))
        reader.read_packages([file for _, seen, _ in due for file in seen])
        for id, seen, stamp in due:
            if said := reader.metadata(seen):
                changes[id] = said.model_copy(update={"stamp": stamp})
    return changes


def applying_edit(changes: Changes, now: Annotations) -> dict[str, Any]:
    items = dict(now.items)
    for id, said in changes.items():
        items[id] = now.of(id).model_copy(update={"from_files": said})
        if items[id] == ItemAnnotation():
            del items[id]
    return {"items": items}


def _is_3mf(file: SourceFile) -> bool:
    return file.path.lower().endswith(".3mf")


class _Reader:
    def __init__(self, scan: Scan, reader: SourceReader) -> None:
        self._scan, self._reader = scan, reader
        self._packages: dict[str, DataPackage] = {}

    def stamp(self, copies: list[SourceFile]) -> str | None:
        """Identify all that describes a model, or return None if nothing does."""
        stamps = [f"{name} {self._scan.packages[at]}" for at, name in self._packages_of(copies)]
        stamps += [copies[0].digest] if _is_3mf(copies[0]) else []
        return digest_of(ascii(stamps))[:ID_LENGTH] if stamps else None

    def read_packages(self, files: list[SourceFile]) -> None:
        """Read them in order of path, so that each archive is opened once."""
        for path in sorted({path for path, _ in self._packages_of(files)}):
            try:
                self._packages[path] = DataPackage.parse(decode_text(self._reader.read(path)))
            except (InputError, UnreadError) as error:
                self._scan.warnings.append(f"{shown(path)}: {error}; its tags were not read")

    def metadata(self, copies: list[SourceFile]) -> FileMetadata | None:
        """Return None if any of it cannot be read."""
        said: list[FileMetadata | None] = []
        for path, name in self._packages_of(copies):
            package = self._packages.get(path)
            said.append(package.metadata_of(name) if package else None)
        said += [self._of_3mf(copies[0].path)] if _is_3mf(copies[0]) else []
        if len(read := list(filter(None, said))) < len(said):
            return None
        return file_metadata((tag for one in read for tag in one.tags), (one.note for one in read))

    def _packages_of(self, copies: list[SourceFile]) -> Iterator[tuple[str, str]]:
        """Yield the nearest package above each copy, and the copy's path from there."""
        for file in copies:
            folder = file.path
            while "/" in folder:
                folder = folder.rpartition("/")[0]
                if (path := f"{folder}/{DATA_PACKAGE}") in self._scan.packages:
                    yield path, file.path[len(folder) + 1 :]
                    break

    def _of_3mf(self, path: str) -> FileMetadata | None:
        from veduta_workers.io.meshes.threemf_metadata import read_metadata  # Loads Numba.

        try:
            said = read_metadata(self._reader.read(path), self._reader.limits)
        except UnreadError:
            return None
        except (InputError, LimitError):  # The file itself fails, and is reported for that.
            said = {}
        # Slicers fill the title and the description with the file's name.
        stem = posixpath.splitext(posixpath.basename(path))[0]
        paragraphs = [said[key] for key in ("title", "description") if said.get(key, stem) != stem]
        paragraphs += [f"By {said['designer']}"] if said.get("designer") else []
        tags = split_tags(f"{said.get('keywords', '')},{said.get('tags', '')}")
        return file_metadata(tags, paragraphs)
