"""Reading labels: which class each model has, and which models each query should find."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from veduta.annotations.naming import NameResolver
from veduta.annotations.tags import split_tags
from veduta.sources.request import PathLike
from veduta.tables import Layout, Row, read_table
from veduta_schemas.annotations import tag_key
from veduta_schemas.errors import InputError, UsageError
from veduta_schemas.record import shown
from veduta_workers.io.text import read_text
from veduta_workers.meshes.index.mesh_index import MeshIndex

log = logging.getLogger(__name__)
_LAYOUT = Layout(
    headings={"file": ("photo", "image", "path", "file name"), "model": ("mesh",)}
    | dict.fromkeys(("text", "relevant", "class", "kind", "split"), ()),
    required=(("file", "text"), ("class", "relevant", "model")),
)


@dataclass(frozen=True)
class Member:
    model: int
    label: str
    split: str


@dataclass(frozen=True)
class LabelledQuery:
    name: str
    group: str
    label: str
    relevant: frozenset[int]
    file: Path | None
    text: str | None


def holds_queries(path: PathLike) -> bool:
    """Tell a file of queries from a file of classes."""
    return not _is_cla(path) and bool({"relevant", "model"} & _rows(path)[0].cells.keys())


def read_classes(index: MeshIndex, paths: Iterable[PathLike]) -> list[Member]:
    """Return the labelled models that the collection has."""
    members: dict[tuple[int, str], Member] = {}
    spelling = _FirstSpellings()
    for path in paths:
        before, resolver = len(members), _resolver(index, path)
        unknown = []
        for name, label, split in _cla(path) if _is_cla(path) else _labelled(path):
            label, split = spelling(label), spelling(split)
            # A `.cla` file's model may be there in several formats.
            models = resolver.items(name) if _is_cla(path) else _named(resolver, name)
            unknown += [] if models or _is_cla(path) else [name]
            members |= {(model, split): Member(model, label, split) for model in models}
        if len(members) == before:
            raise InputError(f"{shown(str(path))}: adds no model of the collection")
        if unknown:
            message = "%s: %d of its files, such as %s, are not in the collection"
            log.warning(message, shown(str(path)), len(unknown), unknown[0])
    return list(members.values())


def read_queries(
    index: MeshIndex, path: PathLike, members: Iterable[Member]
) -> list[LabelledQuery]:
    of_class = defaultdict(set)
    for member in members:
        of_class[tag_key(member.label)].add(member.model)
    resolver, spelling, queries = _resolver(index, path), _FirstSpellings(), []

    def models_of(name: str) -> set[int]:
        return of_class.get(tag_key(name)) or _named(resolver, name)

    for row in _rows(path):
        file, text, model, cell = row["file"], row["text"], row["model"], row["relevant"]
        if not (file or text):
            raise InputError(f"{shown(str(path))}: line {row.line} has neither `file` nor `text`")
        names = [cell]
        for split in (split_tags, str.split):  # A name is tried whole before it is split.
            names = [
                part for name in names for part in ([name] if models_of(name) else split(name))
            ]
        relevant = _named(resolver, model).union(*map(models_of, names))
        group, label = spelling(row["kind"] or "all"), spelling(row["class"] or cell or model)
        where = Path(path).parent / file.replace("\\", "/") if file else None
        queries.append(
            LabelledQuery(file or text, group, label, frozenset(relevant), where, text or None)
        )
    return queries


class _FirstSpellings(dict[str, str]):
    """Maps `chair` to `Chair` if that came first, so that they are one class."""

    def __call__(self, name: str) -> str:
        return self.setdefault(tag_key(name), name)


def _resolver(index: MeshIndex, path: PathLike) -> NameResolver:
    return NameResolver(index.lookup, index.snapshot.annotations, path)


def _named(resolver: NameResolver, name: str) -> set[int]:
    if len(models := resolver.items(name)) > 1:
        raise UsageError(f"{name} names {len(models)} models; give a whole path or an id")
    return models


def _is_cla(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".cla"


def _rows(path: PathLike) -> list[Row]:
    return read_table(path, _LAYOUT)


def _labelled(path: PathLike) -> Iterator[tuple[str, str, str]]:
    for row in _rows(path):
        if not {"file", "class"} <= row.cells.keys():
            raise InputError(f"{shown(str(path))}: needs the columns `file` and `class`")
        if row["file"] and row["class"]:
            yield row["file"], row["class"], row["split"] or "all"


def _cla(path: PathLike) -> Iterator[tuple[str, str, str]]:
    """A header of four words, then each class's name, parent, size and models' numbers."""
    words, at = read_text(path).split(), 4
    if words[:1] != ["PSB"]:
        raise InputError(f"{shown(str(path))}: does not begin with PSB, as a .cla file does")
    while at < len(words):
        size = "".join(words[at + 2 : at + 3])
        if not size.isdecimal() or at + 3 + int(size) > len(words):
            raise InputError(
                f"{shown(str(path))}: is cut short or damaged at the class {words[at]}"
            )
        for number in words[at + 3 : at + 3 + int(size)]:
            yield from ((stem, words[at], Path(path).stem) for stem in (f"m{number}", number))
        at += 3 + int(size)
