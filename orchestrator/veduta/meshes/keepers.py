"""Choosing which file of a duplicate group to keep, and so which are spare."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from veduta.meshes.stale_filter import CheckedFile
from veduta.sources.moves import is_within
from veduta_schemas.archive_paths import is_member
from veduta_schemas.duplicates import Copy, DuplicateGroup, Keep
from veduta_workers.meshes.duplicates.shape_equality import ROUNDING

C = TypeVar("C", bound=Copy)

_RANKS: dict[Keep, Callable[[str, CheckedFile], float]] = {
    "oldest": lambda path, file: file.modified,
    "newest": lambda path, file: -file.modified,
    "smallest": lambda path, file: file.size,
    "largest": lambda path, file: -file.size,
    "shortest": lambda path, file: len(path),
}


@dataclass(frozen=True)
class KeepRule:
    keep: Keep | None = None
    prefer: str | None = None
    """A folder whose files are kept before all others."""

    def rank(self, path: str, file: CheckedFile) -> tuple[bool, bool, bool, float]:
        """The file with the lowest rank is kept."""
        return (
            file.in_inbox,  # It is there to be taken away.
            is_member(path) != (self.keep == "archived"),
            not (self.prefer and is_within(self.prefer, path)),
            _RANKS[self.keep](path, file) if self.keep in _RANKS else 0,
        )


def with_keeper(
    group: DuplicateGroup,
    files: Mapping[str, CheckedFile],
    rule: KeepRule,
    keep_first_model: bool,
    annotated: Container[str],
) -> DuplicateGroup:
    """Put the keeper first. It is chosen among the files that can stand in for one another.

    Members of archives get entries of their own that are never `exact`, so none is spare. Nor is
    the file of an `annotated` model, unless another copy of that same model is the keeper.
    """
    candidates = group.same[:1] if keep_first_model else [c for c in group.same if c.exact]
    path, kept = min(
        ((path, copy) for copy in candidates for path in copy.paths),
        key=lambda choice: (*rule.rank(choice[0], files[choice[0]]), choice[1].id not in annotated),
    )
    rest = [p for p in kept.paths if p != path]
    own = kept.model_copy(update={"deviation": 0.0})
    others = [_measured_from(kept, copy, group.same[0]) for copy in group.same if copy is not kept]
    if is_member(path):
        first, others = _at(own, [path]), [_at(own, rest), *others] if rest else others
    else:
        first = _at(own, [path, *(p for p in rest if not is_member(p))])
        members = list(filter(is_member, rest))
        others = [_at(own, members), *others] if members else others
    unsafe_keeper = files[path].in_inbox or (first.archived and rule.keep != "archived")
    others = [
        copy.model_copy(update={"exact": False})
        if unsafe_keeper or (copy.id in annotated and copy.id != kept.id)
        else copy
        for copy in others
    ]
    arranged = DuplicateGroup(
        same=[first, *(part for copy in others for part in apart_from_members(copy))],
        relatives=[part for copy in group.relatives for part in apart_from_members(copy)],
    )
    spare = (files[path] for path in arranged.spare_paths())
    return arranged.model_copy(update={"spare_bytes": sum(f.size for f in spare if not f.linked)})


def apart_from_members(copy: C) -> Iterator[C]:
    if loose := [path for path in copy.paths if not is_member(path)]:
        yield _at(copy, loose)
    if members := list(filter(is_member, copy.paths)):
        yield _at(copy, members).model_copy(update={"exact": False})


def _at(copy: C, paths: list[str]) -> C:
    archived = is_member(paths[0])
    return copy.model_copy(update={"path": paths[0], "paths": paths, "archived": archived})


def _measured_from(keeper: Copy, copy: Copy, first: Copy) -> Copy:
    """Both were compared with the group's first model, so the triangle inequality gives a bound."""
    units = {first.unit, keeper.unit, copy.unit}
    if first.unit not in (keeper.unit, copy.unit) and None in units and units - {None, "mm"}:
        # One may match the first in its numbers, and the other in millimetres.
        copy = copy.model_copy(update={"exact": False})
    if not keeper.deviation:
        return copy
    deviation = round(keeper.deviation + copy.deviation, 5)
    within = deviation <= ROUNDING
    return copy.model_copy(
        update={
            "deviation": deviation,
            "exact": copy.exact and within,
            "same_surface": copy.same_surface and within,
        }
    )
