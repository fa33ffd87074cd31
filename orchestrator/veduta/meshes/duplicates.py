"""Listing a collection's duplicates, so that they can be tidied without loss."""

from collections.abc import Callable

from veduta.meshes.keepers import C, KeepRule, with_keeper
from veduta.meshes.stale_filter import check_files, verified_groups
from veduta_schemas.duplicates import Duplicates
from veduta_schemas.limits import Limits
from veduta_schemas.runs import Progress
from veduta_workers.meshes.duplicates.grouping import all_duplicates, duplicates_of
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.text.kits import kit_of


def list_duplicates(
    index: MeshIndex,
    model: int | None,
    rule: KeepRule,
    limits: Limits,
    progress: Callable[[Progress], None],
) -> Duplicates:
    found = all_duplicates(index, progress) if model is None else duplicates_of(index, model)
    files, unverified = check_files(index.snapshot, found, limits, progress)
    keep_first_model = model is not None and rule == KeepRule()
    groups = [with_keeper(g, files, rule, keep_first_model) for g in verified_groups(found, files)]
    groups = [
        group.model_copy(
            update={
                "same": _with_kits(group.same, index),
                "relatives": _with_kits(group.relatives, index),
            }
        )
        for group in groups
    ]
    return Duplicates(
        snapshot=index.snapshot.manifest.id,
        groups=groups,
        unverified=unverified,
        spare_bytes=sum(group.spare_bytes for group in groups),
    )


def _with_kits(copies: list[C], index: MeshIndex) -> list[C]:
    """A kit follows from the path, which may no longer be the model's first."""
    return [copy.model_copy(update={"kit": kit_of(copy.path, index.roots)}) for copy in copies]
