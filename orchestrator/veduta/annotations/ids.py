"""Stable ids. An id follows content when its path changes, and a path when its content changes."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from veduta_schemas.annotations import Annotations
from veduta_schemas.record import ID_LENGTH
from veduta_schemas.sources import SourceFile
from veduta_workers.storage.keys import digest_of


@dataclass
class IdChanges:
    """What a run learnt about ids, to be recorded in the annotations."""

    successors: dict[str, str] = field(default_factory=dict)
    """Ids that left the collection, each with the id of the item that took its place."""
    forks: dict[str, str] = field(default_factory=dict)
    """The new ids of edited copies, each with the id that the unedited copies keep."""
    copies: dict[str, str] = field(default_factory=dict)
    """Ids of photos that left, each with the id of a remaining copy."""
    departed: dict[str, str] = field(default_factory=dict)
    """By digest, the ids of edited files that left the collection."""

    def edit(self, annotations: Annotations) -> dict[str, Any]:
        items, forks = dict(annotations.items), [(old, new) for new, old in self.forks.items()]
        for old, new in [*self.successors.items(), *self.copies.items(), *forks]:
            if inherited := items.get(old):
                if self.forks.get(new) == old:  # An external id stays with the unedited copies.
                    inherited = inherited.model_copy(update={"external_ids": []})
                items[new] = items.get(new, inherited).merged_with(inherited)
        return {
            "items": items,
            "successors": annotations.successors | self.successors,
            "copies": annotations.copies | self.copies,
            "ids_by_digest": annotations.ids_by_digest | self.departed,
        }


def assign_ids(
    files: Sequence[SourceFile],
    before: Mapping[str, SourceFile],
    same_content: Mapping[str, SourceFile],
    annotations: Annotations,
) -> tuple[list[SourceFile], IdChanges]:
    """Give each file of the new catalog its `id` and `origin`.

    `same_content` maps a new digest to an earlier file that differs from it only in metadata.
    A digest takes the first free id among: the id it already had, that earlier file's, that of the
    file whose path it took over, a remembered one, and one made from the digest itself.
    """
    paths = defaultdict(list)
    for file in files:
        paths[file.digest].append(file.path)
    known = {file.digest: file for file in before.values()}
    ids: dict[str, str] = {}
    origins: dict[str, str] = {}
    taken_ids, taken_origins = set(), set()

    def offer(digest: str, id: str | None, origin: str | None = None) -> None:
        if id and digest not in ids and id not in taken_ids:
            origin = origin or digest
            if origin in taken_origins:
                origin = digest_of(digest, id)
            ids[digest], origins[digest] = id, origin
            taken_ids.add(id)
            taken_origins.add(origin)

    for earlier in (known, same_content):
        for digest in sorted(paths.keys() & earlier.keys()):
            offer(digest, earlier[digest].id, earlier[digest].origin)
    new = sorted(paths.keys() - ids.keys())
    replaced = {d: [before[p].id for p in paths[d] if p in before] for d in paths}
    for digest in new:
        for id in replaced[digest]:
            offer(digest, id)
    for digest in new:
        offer(digest, annotations.ids_by_digest.get(digest))
    imported = dict(annotations.ids_by_path)
    for digest in new:
        derived = (digest_of(digest, attempt)[:ID_LENGTH] for attempt in itertools.count())
        candidates = itertools.chain(
            map(imported.get, paths[digest]), [digest[:ID_LENGTH]], derived
        )
        while digest not in ids:
            offer(digest, next(candidates))

    changes, present = IdChanges(), {ids[file.digest] for file in files if not file.missing}
    for digest, earlier_ids in replaced.items():
        # A file that was moved over another has deleted it. One that was overwritten goes on.
        was_moved = digest in known and known[digest].path not in paths[digest]
        for id in earlier_ids:
            if id not in taken_ids and not was_moved:
                changes.successors[id] = ids[digest]
            elif id != ids[digest] and digest not in known and id in present:
                changes.forks[ids[digest]] = id
    changes.departed = edited_ids(file for file in known.values() if file.id not in taken_ids)
    return [_identified(file, ids[file.digest], origins[file.digest]) for file in files], changes


def edited_ids(files: Iterable[SourceFile]) -> dict[str, str]:
    """Return, by digest, the ids that the files' content alone would not give them."""
    return {file.digest: file.id for file in files if not file.digest.startswith(file.id)}


def _identified(file: SourceFile, id: str, origin: str) -> SourceFile:
    same = (file.id, file.origin) == (id, origin)
    return file if same else file.model_copy(update={"id": id, "origin": origin})
