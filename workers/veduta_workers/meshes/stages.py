"""The mesh job's stages. The orchestrator imports this too, so the algorithms load late."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from veduta_schemas.errors import InputError
from veduta_schemas.meshes import GeometryRecipe, MeshRecipe
from veduta_schemas.record import shown
from veduta_workers.arrays import Arrays
from veduta_workers.encoders.registry import ENCODERS, with_encoder
from veduta_workers.geometry.mesh import Material, Mesh, Part
from veduta_workers.meshes.index.results import (
    APPEARANCE_COLUMNS,
    columns_of,
    pack_result,
    split_result,
    unpack_name,
)
from veduta_workers.stage import Inputs, Stage
from veduta_workers.storage.bundle import Bundle

if TYPE_CHECKING:
    from veduta_workers.io.meshes.objects import MeshObject

log = logging.getLogger(__name__)


def _describe(recipe: GeometryRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.meshes.description import describe_file

    return pack_result(describe_file(_read_file(inputs, recipe.materials)))


def _embed(recipe: MeshRecipe, inputs: Inputs) -> Bundle:
    """Embed the surfaces that the geometry result holds. Colours come from the task's file.

    The parameter lists the geometry result, and perhaps one of format 1 for the same file. That
    one's embeddings are kept if the file still reads as the same surface.
    """
    from veduta_workers.geometry.surface import unpack_surface
    from veduta_workers.meshes.description import describe_appearance

    geometry, *earlier = inputs.read_all(inputs.params)
    models = split_result(geometry)
    coloured = _coloured_meshes(inputs) if inputs.name else {}

    def embedded(number: int) -> tuple[Arrays, Arrays]:
        if not number and earlier and (kept := _kept_embeddings(earlier[0], models[0])):
            return kept
        vertices, faces = unpack_surface(models[number].arrays)
        surface, columns = Mesh(vertices.astype(np.float64), faces), columns_of(models[number])
        name = unpack_name(columns["name"]) if number else None
        return describe_appearance(surface, columns, recipe, coloured.get(name))

    return pack_result(map(embedded, range(len(models))))


def _coloured_meshes(inputs: Inputs) -> dict[str | None, Mesh]:
    """Return the file's mesh under None, and each of its objects under its name."""
    try:
        whole, *objects = _read_file(inputs, materials=True)
    except InputError as error:  # Its geometry has been read, so its materials are at fault.
        log.warning("%s is indexed in grey: %s", shown(inputs.name), error)
        return {}
    return {None: whole.subject.mesh} | {one.name: one.subject.mesh for one in objects}


def _kept_embeddings(earlier: Bundle, model: Bundle) -> tuple[Arrays, Arrays] | None:
    if not all(np.array_equal(earlier[n], model[n]) for n in ("surface_vertices", "surface_faces")):
        return None
    columns = columns_of(earlier)
    kept = {name: columns[name] for name in (*APPEARANCE_COLUMNS, "standard_view")}
    return kept, {"thumbnail": earlier["thumbnail"]}


def _read_file(inputs: Inputs, materials: bool) -> "list[MeshObject]":
    from veduta_workers.io.meshes.load import load_file
    from veduta_workers.meshes.file_models import file_models

    file = load_file(
        inputs.data, inputs.name, inputs.limits, inputs.side_files, materials=materials
    )
    return file_models(file)


def _prepare_describe(recipe: GeometryRecipe) -> None:
    from veduta_workers.meshes.description import describe_geometry

    describe_geometry(_sample_mesh(recipe.materials))


def _prepare_embed(recipe: MeshRecipe) -> None:
    from veduta_workers.meshes.description import describe_appearance, describe_geometry

    mesh = _sample_mesh(recipe.materials)
    describe_appearance(mesh, describe_geometry(mesh)[0], recipe, mesh)


def _sample_mesh(materials: bool) -> Mesh:
    """Return a pyramid. Describing it compiles the kernels and loads the encoder."""
    from veduta_workers.io.meshes.load import load_mesh

    obj = b"v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\nv 1 1 3\nf 4 3 2 1\nf 1 2 5\nf 2 3 5\nf 3 4 5\n"
    mesh = load_mesh(obj, "pyramid.obj")
    if not materials:
        return mesh
    material = Material(texture=np.zeros((2, 2, 4), np.uint8))
    uv = np.zeros((len(mesh.faces), 3, 2), np.float32)
    return replace(mesh, parts=(Part(mesh.vertices, mesh.faces, material, uv=uv),))


DESCRIBE = Stage(
    "meshes.describe", 2, GeometryRecipe, _describe, _prepare_describe, comparable_since=1
)
EMBED = Stage("meshes.embed", 1, MeshRecipe, _embed, _prepare_embed)
STAGES = (DESCRIBE, EMBED)


def recipe_upgrades(recipe: MeshRecipe) -> list[str]:
    """Describe what `--reindex` would bring to a collection that has this recipe."""
    if recipe.method == "silhouette" or recipe.encoder not in ENCODERS:
        return []
    if with_encoder(recipe, recipe.encoder) == recipe:
        return []
    return [f"the current embeddings of the encoder {recipe.encoder}"]
