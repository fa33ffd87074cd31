"""The mesh job: one round, then the reduce that makes the index."""

from collections.abc import Sequence

import numpy as np

from veduta.meshes.parts import MappedInTurn, write_parts
from veduta.pipeline.job import Item, Job, Reduced, Remembered
from veduta.pipeline.run import Run
from veduta_schemas.meshes import MeshRecipe, MeshSummary, Method, Prior
from veduta_schemas.record import checked
from veduta_workers.encoders.registry import encoder_of, projection_of
from veduta_workers.io.suffixes import MESH_SUFFIXES, UNREAD_MESH_SUFFIXES
from veduta_workers.meshes.arrays import Arrays
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.stages import STAGES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.lookup import pack_ids
from veduta_workers.storage.paths import pack_paths
from veduta_workers.storage.snapshots import Snapshot


class MeshJob(Job):
    kind = "meshes"
    suffixes = MESH_SUFFIXES
    unread_suffixes = UNREAD_MESH_SUFFIXES
    phase = "Indexing"
    publishes_early = True
    stages = STAGES

    def __init__(self, method: Method | None, materials: bool | None, prior: Prior | None) -> None:
        given = {"method": method, "materials": materials}
        self._recipe = {name: value for name, value in given.items() if value is not None}
        checked(MeshRecipe, self._recipe)
        self._prior = prior.model_dump(exclude_unset=True) if prior else {}

    def settings(self, previous: Remembered | None) -> tuple[MeshRecipe, Prior]:
        recipe, options = (previous.recipe, previous.options) if previous else ({}, {})
        return (
            MeshRecipe.model_validate(recipe | self._recipe),
            Prior.model_validate(options | self._prior),
        )

    def usual_cpu_s(self, recipe: MeshRecipe) -> float:
        return 0.02 if recipe.method == "silhouette" else 0.3

    def before_work(self, recipe: MeshRecipe) -> None:
        if recipe.method == "appearance":
            encoder_of(recipe).fetch()

    def side_file_names(self, recipe: MeshRecipe, data: bytes, name: str) -> list[str]:
        from veduta_workers.io.meshes.load import side_file_names

        return side_file_names(data, name, materials=recipe.materials)

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        parts, rows = write_parts(run, [item.key for item in items], previous)
        columns = Columns(MappedInTurn(run, parts), rows)
        table: Arrays = {"rows": rows, "ids": pack_ids(item.id for item in items)}
        made = {"models": table | pack_paths([item.paths for item in items]) | _facts(columns)}
        if items:
            run.progress("Reducing")
            made |= _statistics(run, columns)
        segments = {f"part-{number}": part for number, part in enumerate(parts)}
        summary = MeshSummary(models=len(items), parts=list(segments))
        segments |= {name: run.write_segment(Bundle(arrays)) for name, arrays in made.items()}
        return Reduced(segments, summary)


def _facts(columns: Columns) -> Arrays:
    if not len(columns):
        return {"dimensions": np.empty((0, 3)), "unit": np.empty(0, np.uint8)}
    return {name: columns.take(name) for name in ("dimensions", "unit", "faces")}


def _statistics(run: Run, columns: Columns) -> dict[str, Arrays]:
    from veduta_workers.meshes.silhouette import descriptors

    made = {"silhouettes": descriptors.collection_statistics(columns, run.options)}
    if run.recipe.method == "appearance":
        from veduta_workers.meshes.appearance import augmentation

        made["appearance"] = augmentation.collection_statistics(columns, projection_of(run.recipe))
    return made
