"""Turning a table of tags, or a data package, into edits."""

import os
from collections.abc import Iterator
from pathlib import Path

from veduta.annotations.datapackage import DataPackage
from veduta.annotations.naming import NameResolver
from veduta.annotations.tags import normalised, split_tags
from veduta.sources.request import PathLike
from veduta.tables import Layout, read_table
from veduta_schemas.annotations import AnnotationChange, Annotations
from veduta_schemas.errors import InputError, UsageError, prefix_errors
from veduta_schemas.record import shown
from veduta_workers.io.suffixes import MESH_SUFFIXES
from veduta_workers.io.text import read_text
from veduta_workers.storage.lookup import ItemLookup

_LAYOUT = Layout(
    headings={
        "file": ("path", "file path", "file name", "model", "mesh", "photo", "id", "name"),
        "tags": ("tag", "keywords", "keyword", "labels"),
        "note": ("notes", "description", "comment", "comments"),
        "external id": ("external ids", "sku", "part number"),
    },
    required=(("file",), ("tags", "note", "external id")),
    lists=("tags", "external id"),
)


def read_tag_file(
    path: PathLike, lookup: ItemLookup, annotations: Annotations
) -> tuple[list[tuple[int, AnnotationChange]], list[str]]:
    """Return each row's item and change, and why the other rows were skipped."""
    table, resolver = shown(os.fspath(path)), NameResolver(lookup, annotations, path)
    changes, skipped = [], []
    is_package = Path(path).suffix.lower() == ".json"
    for where, name, change in _resources(path) if is_package else _rows(path):
        items = resolver.items(name)
        try:
            if len(items) > 1:
                raise UsageError(f"{name} names {len(items)} files; give more of its path")
            if not (items or change.note or change.add_ids):
                items = resolver.folder(name)
            if not items:
                raise UsageError(f"the collection has no file {name}" if name else "names no file")
            changes += [(item, normalised(change)) for item in sorted(items)]
        except UsageError as error:
            skipped.append(f"{table}: {where}: {error}")
    if not changes:
        raise InputError(
            f"{skipped[0]}; no row could be used" if skipped else f"{table}: lists no mesh"
        )
    return changes, skipped


def _rows(path: PathLike) -> Iterator[tuple[str, str, AnnotationChange]]:
    for row in read_table(path, _LAYOUT):
        ids = list(filter(None, row["external id"].splitlines()))
        change = AnnotationChange(
            add=split_tags(row["tags"]), note=row["note"] or None, add_ids=ids
        )
        yield f"line {row.line}", row["file"], change


def _resources(path: PathLike) -> Iterator[tuple[str, str, AnnotationChange]]:
    text = read_text(path)
    with prefix_errors(shown(os.fspath(path))):
        package = DataPackage.parse(text)
    for number, name in enumerate(package.files, 1):
        if Path(name).suffix.lower() in MESH_SUFFIXES:
            said = package.metadata_of(name)
            yield f"resource {number}", name, AnnotationChange(add=said.tags, note=said.note)
