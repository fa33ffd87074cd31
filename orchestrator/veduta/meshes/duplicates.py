"""Listing a collection's duplicates for tidying, and checking a file from outside against it."""

from collections.abc import Callable, Iterable, Sequence

from veduta.annotations.accepted import AcceptedGroups
from veduta.inputs import mesh_file
from veduta.meshes.keepers import C, KeepRule, apart_from_members, with_keeper
from veduta.meshes.stale_filter import check_files, describe_file, judged_against, verified_groups
from veduta.sources.listing import normal_location
from veduta.sources.request import PathLike
from veduta_schemas.duplicates import DuplicateCheck, DuplicateGroup, Duplicates, Keep
from veduta_schemas.errors import InputError, UsageError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.locations import parent
from veduta_schemas.record import shown
from veduta_schemas.runs import Progress
from veduta_workers.io.files import SourceReader, UnreadError
from veduta_workers.meshes.duplicates.grouping import all_duplicates, duplicates_of, matches_of
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.kits import kit_of


def list_duplicates(
    index: MeshIndex,
    model: int | None,
    rule: KeepRule,
    include_accepted: bool,
    limits: Limits,
    progress: Callable[[Progress], None],
) -> Duplicates:
    found = all_duplicates(index, progress) if model is None else duplicates_of(index, model)
    keep_first = model is not None and rule == KeepRule()
    return review_groups(index, found, rule, include_accepted, limits, progress, keep_first)


def keep_rule(index: MeshIndex, keep: Keep | None, prefer: str | None) -> KeepRule:
    """`prefer` must name one folder, or a mistake would make the files in the right one spare."""
    folders = index.path_filters.locations(prefer) if prefer else []
    if len(folders) > 1:
        raise UsageError(f"{len(folders)} folders are named {prefer}; give the whole path of one")
    return KeepRule(keep, shown(folders[0]) if folders else None)


def review_groups(
    index: MeshIndex,
    found: Sequence[DuplicateGroup],
    rule: KeepRule,
    include_accepted: bool,
    limits: Limits,
    progress: Callable[[Progress], None] = lambda step: None,
    keep_first: bool = False,
) -> Duplicates:
    """Check the groups' files as they are now, and choose each group's keeper."""
    accepted = AcceptedGroups(index.snapshot.annotations)
    listed = [group for group in found if include_accepted or group not in accepted]
    files, unverified = check_files(index.snapshot, listed, limits, progress)
    annotated = _annotated_files(index)
    groups = []
    for whole in listed:
        for group in verified_groups([whole], files):
            group = with_keeper(group, files, rule, keep_first, annotated)
            fields = {
                "same": _with_kits(group.same, index),
                "relatives": _with_kits(group.relatives, index),
                "accepted": whole in accepted,
            }
            groups.append(group.model_copy(update=fields))
    return Duplicates(
        snapshot=index.snapshot.manifest.id,
        groups=groups,
        unverified=unverified,
        spare_bytes=sum(group.spare_bytes for group in groups),
        accepted=len(found) - len(listed),
    )


def check_file(index: MeshIndex, path: PathLike, limits: Limits) -> DuplicateCheck:
    """If the file lies in the collection after all, it is not listed as its own duplicate."""
    from veduta_workers.io.meshes.load import load_file
    from veduta_workers.io.meshes.objects import MeshObject
    from veduta_workers.meshes import description

    file, location = mesh_file(path, limits), normal_location(path)
    with prefix_errors(file.name), SourceReader(limits) as reader:
        subject = load_file(file.data, file.name, limits, file.side_files).subject
        try:
            own = describe_file(location, file.data, parent(location), reader)
        except (UnreadError, OSError) as error:
            raise InputError(str(error)) from None
    columns, others = next(description.describe_file([MeshObject("", subject)]))
    matches = matches_of(index, columns | others)
    files, unverified = check_files(index.snapshot, [matches], limits, lambda step: None)
    files = {path: other for path, other in files.items() if other.identity != own.identity}
    same = [part for copy in matches.same for part in judged_against(own, copy, files)]
    relatives = [part for one in matches.relatives for part in judged_against(own, one, files)]
    return DuplicateCheck(
        snapshot=index.snapshot.manifest.id,
        path=file.name,
        identical=[
            path
            for copy in same
            for path in copy.paths
            if (files[path].sha256, files[path].side_files) == (own.sha256, own.side_files)
        ],
        same=_with_kits((part for copy in same for part in apart_from_members(copy)), index),
        relatives=_with_kits((p for one in relatives for p in apart_from_members(one)), index),
        unverified=unverified,
    )


def _annotated_files(index: MeshIndex) -> set[str]:
    """Return the ids of the files that a user has annotated, or annotated an object of."""
    items = index.snapshot.annotations.items.items()
    ids = (id for id, item in items if item.tags or item.note or item.external_ids)
    return {index.id_of(index.file_of(model)) for model in index.lookup.having_ids(ids).tolist()}


def _with_kits(copies: Iterable[C], index: MeshIndex) -> list[C]:
    """A kit follows from the path, which may no longer be the model's first."""
    return [copy.model_copy(update={"kit": kit_of(copy.path, index.roots)}) for copy in copies]
