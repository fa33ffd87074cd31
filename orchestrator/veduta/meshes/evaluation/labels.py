"""Reading labels: which class each model has, and which models each query should find."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from veduta.sources.request import PathLike
from veduta_schemas.errors import InputError, NotFoundError, prefix_errors
from veduta_schemas.record import shown
from veduta_workers.io.text import read_text
from veduta_workers.meshes.index.mesh_index import MeshIndex

_FILE, _ANSWER = ("file", "photo", "image"), ("mesh", "model")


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
    return not _is_cla(path) and bool({"relevant", *_ANSWER} & _rows(path)[0].keys())


def read_classes(index: MeshIndex, paths: Iterable[PathLike]) -> list[Member]:
    """Return the labelled models that the collection has."""
    by_stem = defaultdict(set)
    for place, model in enumerate(index.paths.owners.tolist()):
        by_stem[PurePosixPath(index.paths[place].decode(errors="replace")).stem].add(model)
    members: dict[tuple[int, str], Member] = {}
    for path in paths:
        before = len(members)
        with prefix_errors(shown(str(path))):
            for name, label, split in _cla(path) if _is_cla(path) else _labelled(path):
                models = by_stem[name] if _is_cla(path) else _named(index, name)
                members |= {(model, split): Member(model, label, split) for model in models}
            if len(members) == before:
                raise InputError("adds no model of the collection")
    return list(members.values())


def read_queries(
    index: MeshIndex, path: PathLike, members: Iterable[Member]
) -> list[LabelledQuery]:
    of_class = defaultdict(set)
    for member in members:
        of_class[member.label].add(member.model)
    queries = []
    for number, row in enumerate(_rows(path), 1):
        file, text, model = _first(row, _FILE), row.get("text"), _first(row, _ANSWER)
        if not (file or text):
            raise InputError(f"{shown(str(path))}: query {number} has neither `file` nor `text`")
        relevant = _named(index, model) if model else set()
        cell = row.get("relevant", "")
        # One name may hold spaces, so the cell is tried whole before it is split.
        for name in [cell] if cell in of_class or _named(index, cell) else cell.split():
            relevant |= of_class.get(name) or _named(index, name)
        group, label = row.get("kind") or "all", row.get("class") or row.get("relevant") or model
        where = Path(path).parent / file.replace("\\", "/") if file else None
        queries.append(
            LabelledQuery(file or str(text), group, label, frozenset(relevant), where, text)
        )
    return queries


def _named(index: MeshIndex, name: str) -> set[int]:
    try:
        return {index.find(name.replace("\\", "/"))} if name else set()
    except NotFoundError:
        return set()


def _first(row: dict[str, str], names: Iterable[str]) -> str:
    return next((row[name] for name in names if row.get(name)), "")


def _is_cla(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".cla"


def _rows(path: PathLike) -> list[dict[str, str]]:
    text = read_text(path).lstrip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        reader = csv.DictReader(io.StringIO(text, newline=""), restval="", delimiter=delimiter)
        rows = [{k.strip().lower(): v.strip() for k, v in row.items() if k} for row in reader]
    except csv.Error as error:
        raise InputError(f"{shown(str(path))}: is not CSV ({error})") from None
    if not (rows := [row for row in rows if any(row.values())]):
        raise InputError(f"{shown(str(path))}: has no rows under its header")
    return rows


def _labelled(path: PathLike) -> Iterator[tuple[str, str, str]]:
    for row in _rows(path):
        if not {"file", "class"} <= row.keys():
            raise InputError(
                "needs the columns `file` and `class`, or for queries `relevant`; "
                f"its first line has {', '.join(row)}"
            )
        if row["file"] and row["class"]:
            yield row["file"], row["class"], row.get("split") or "all"


def _cla(path: PathLike) -> Iterator[tuple[str, str, str]]:
    """A header of four words, then each class's name, parent, size and models' numbers."""
    words, at = read_text(path).split(), 4
    if words[:1] != ["PSB"]:
        raise InputError("does not begin with PSB, as a .cla file does")
    while at < len(words):
        size = "".join(words[at + 2 : at + 3])
        if not size.isdecimal() or at + 3 + int(size) > len(words):
            raise InputError(f"is cut short or damaged at the class {words[at]}")
        for number in words[at + 3 : at + 3 + int(size)]:
            yield from ((stem, words[at], Path(path).stem) for stem in (f"m{number}", number))
        at += 3 + int(size)
