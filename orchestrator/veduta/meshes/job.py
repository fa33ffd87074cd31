"""The mesh job: geometry and embeddings for each file, then the reduce that makes the index."""

import hashlib
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from veduta.meshes.parts import MappedInTurn, write_parts
from veduta.pipeline.job import Item, Job, Reduced, Remembered
from veduta.pipeline.run import Run, Work
from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import GeometryRecipe, MeshRecipe, MeshSummary, Method, Prior
from veduta_schemas.record import ID_LENGTH, checked
from veduta_schemas.snapshots import Segment
from veduta_schemas.sources import SourceFile
from veduta_workers.arrays import Arrays
from veduta_workers.encoders.registry import (
    DEFAULT_ENCODER,
    encoder_of,
    projection_of,
    with_encoder,
)
from veduta_workers.io.suffixes import MESH_SUFFIXES, UNREAD_MESH_SUFFIXES
from veduta_workers.meshes.index import format1
from veduta_workers.meshes.index.columns import Columns
from veduta_workers.meshes.index.results import unpack_name
from veduta_workers.meshes.stages import EMBED, STAGES
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.keys import result_key
from veduta_workers.storage.lookup import pack_ids
from veduta_workers.storage.paths import Paths, pack_paths
from veduta_workers.storage.snapshots import Snapshot
from veduta_workers.text.names import pack_names
from veduta_workers.text.words import SourceRoots


class MeshJob(Job):
    kind = "meshes"
    suffixes = MESH_SUFFIXES
    unread_suffixes = UNREAD_MESH_SUFFIXES
    phase = "Indexing"
    publishes_early = True
    reads_metadata = True
    stages = STAGES
    second_phase = "Embedding"

    def __init__(
        self,
        method: Method | None,
        materials: bool | None,
        prior: Prior | None,
        encoder: str | None = None,
        reindex: bool = False,
    ) -> None:
        given = {"method": method, "materials": materials}
        self._recipe = {name: value for name, value in given.items() if value is not None}
        checked(MeshRecipe, self._recipe)
        self._prior = prior.model_dump(exclude_unset=True) if prior else {}
        self._encoder, self._reindex = encoder, reindex

    def settings(self, previous: Remembered | None) -> tuple[MeshRecipe, Prior]:
        """A collection keeps its encoder's version and projection until it is reindexed."""
        stored, options = previous or ({}, {})
        recipe = MeshRecipe.model_validate(stored | self._recipe)
        own = None
        if previous and MeshRecipe.model_validate(stored).method == "appearance":
            own = recipe.encoder
        if recipe.method == "appearance":
            name = self._encoder or own or DEFAULT_ENCODER
            if self._reindex or name != own:
                recipe = with_encoder(recipe, name)
        elif self._encoder:
            raise UsageError("the silhouette method uses no encoder; pass --method appearance")
        if recipe.method == "silhouette":
            colour = {"colour_apart": False}
        else:
            materials = self._recipe.get("materials", recipe.materials if previous else True)
            is_apart = recipe.colour_apart or self._reindex or not own
            colour = {"materials": bool(materials), "colour_apart": bool(materials and is_apart)}
        return recipe.model_copy(update=colour), Prior.model_validate(options | self._prior)

    def file_recipe(self, recipe: MeshRecipe) -> GeometryRecipe:
        return recipe.geometry

    def second_task(self, run: Run, file: SourceFile, key: str) -> Work | None:
        """Embed from the stored surface. Materials need the file, so one that is gone is grey."""
        recipe: MeshRecipe = run.recipe
        earlier = _format_1_embeddings(recipe, file)
        if recipe.method == "silhouette" or key == earlier:
            return None
        needs = [key, earlier] if earlier and run.is_done(earlier) else [key]
        if not recipe.materials or file.path.lower().endswith(".stl"):  # STL has no colours.
            return Work(key, [*needs], needs)
        if file.missing and not run.is_done(result_key(EMBED.folder(recipe), key)):
            return Work(f"{key} in grey", [*needs], needs)
        return Work(key, [*needs], needs, file)

    def usual_cpu_s(self, recipe: MeshRecipe) -> float:
        from veduta_workers.calibration import encoder_slowness, general_slowness

        if recipe.method == "silhouette":
            return 0.02 * general_slowness()
        whole_views = recipe.view_adapter is None
        encoding_s = recipe.views * (0.033 if whole_views else 0.012)
        return 0.055 * general_slowness() + encoding_s * encoder_slowness(can_saturate=whole_views)

    def before_second_stage(self, recipe: MeshRecipe) -> None:
        encoder_of(recipe).fetch(recipe.view_adapter)

    def side_file_names(self, recipe: MeshRecipe, data: bytes, name: str) -> list[str]:
        from veduta_workers.io.meshes.load import side_file_names

        return side_file_names(data, name, materials=recipe.materials)

    def reduce(self, run: Run, items: Sequence[Item], previous: Snapshot | None) -> Reduced:
        parts, rows = write_parts(run, items, previous)
        mapped = MappedInTurn(run, parts)
        table = _with_objects(items, mapped, rows)
        columns = Columns(mapped, table["rows"])
        made = {"models": table | _facts(columns)}
        made["names"] = pack_names(Paths(Bundle(table)), SourceRoots(run.sources))
        segments = {f"part-{number}": part for number, part in enumerate(parts)}
        summary = MeshSummary(models=len(columns), parts=list(segments))
        if items:
            from veduta_workers.meshes.silhouette import descriptors

            run.progress("Reducing")
            made["silhouettes"] = descriptors.collection_statistics(columns, run.options)
        if items and run.recipe.method == "appearance":
            if embedded := len(columns.having("pooled_embedding")):
                base, is_new, made["appearance-additions"] = _appearance(run, columns, previous)
                segments["appearance"] = base
                summary = summary.model_copy(update={"early_base": is_new and run.is_early})
            summary = summary.model_copy(update={"unembedded": len(columns) - embedded})
        segments |= run.write_segments({n: Bundle(a) for n, a in made.items()}, previous)
        return Reduced(segments, summary, settled=not summary.unembedded)


def _format_1_embeddings(recipe: MeshRecipe, file: SourceFile) -> str | None:
    """Return the key that a result of format 1 with this recipe's embeddings would have."""
    if recipe != MeshRecipe(materials=recipe.materials):
        return None
    return result_key(format1.embeddings_folder(recipe.materials), file.digest)


def _with_objects(items: Sequence[Item], parts: MappedInTurn, rows: NDArray[np.int64]) -> Arrays:
    """Return the rows, ids and paths of each file and then of each object within it.

    An object's id follows from its file's id and its name, so it survives moves and edits too.
    """
    counts = 1 + Columns(parts, rows).take("object_count") if items else np.zeros(0, np.int64)
    numbers = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    rows = np.repeat(rows, counts) + numbers
    objects = Columns(parts, rows[numbers > 0])
    names = map(unpack_name, objects.take("name") if len(objects) else ())
    ids, paths = [], []
    for item, count in zip(items, counts, strict=True):
        ids.append(item.id)
        paths.append(item.paths)
        for name in islice(names, int(count) - 1):
            ids.append(hashlib.sha256(f"{item.id}#{name}".encode()).hexdigest()[:ID_LENGTH])
            paths.append(tuple(f"{path}#{name}" for path in item.paths))
    return {"rows": rows, "ids": pack_ids(ids)} | pack_paths(paths)


def _facts(columns: Columns) -> Arrays:
    if not len(columns):
        return {"dimensions": np.empty((0, 3)), "unit": np.empty(0, np.uint8)}
    return {name: columns.take(name) for name in ("dimensions", "unit", "faces")}


def _appearance(
    run: Run, columns: Columns, previous: Snapshot | None
) -> tuple[Segment, bool, Arrays]:
    """Return the embedding index's base, whether it is new, and its additions.

    A base from the middle of a run is never extended, so the outcome does not depend on timing.
    """
    from veduta_workers.meshes.appearance import augmentation

    projection = projection_of(run.recipe)
    if (
        previous
        and "appearance-additions" in previous.manifest.segments
        and MeshRecipe.model_validate(previous.manifest.recipe) == run.recipe
        and not MeshSummary.model_validate(previous.manifest.summary).early_base
    ):
        layers = (previous.segment(name).arrays for name in ("appearance", "appearance-additions"))
        if additions := augmentation.extend(columns, projection, *layers):
            return previous.manifest.segments["appearance"], False, additions
    base, additions = augmentation.build_base(columns, projection)
    return run.write_segment(Bundle(base)), True, additions
