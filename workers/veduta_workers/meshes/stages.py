"""The mesh job's stage. The orchestrator imports this too, so the algorithms load late."""

from dataclasses import replace

from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MeshRecipe
from veduta_workers.stage import Inputs, Stage
from veduta_workers.storage.bundle import Bundle

COLUMN = "column."
"""Begins the names of the arrays that go into the index."""

_PYRAMID = b"v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\nv 1 1 3\nf 4 3 2 1\nf 1 2 5\nf 2 3 5\nf 3 4 5\n"


def _describe(recipe: MeshRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.io.meshes.load import load_mesh
    from veduta_workers.meshes.description import describe_mesh

    mesh = load_mesh(
        inputs.data, inputs.name, inputs.limits, inputs.side_files, materials=recipe.materials
    )
    columns, pictures = describe_mesh(mesh, recipe)
    return Bundle({COLUMN + name: array for name, array in columns.items()} | pictures)


def _prepare(recipe: MeshRecipe) -> None:
    """Describing one mesh loads the encoder, compiles the kernels and starts OpenGL."""
    import numpy as np

    from veduta_workers.geometry.mesh import Material, Part
    from veduta_workers.io.meshes.load import load_mesh
    from veduta_workers.meshes.description import describe_mesh

    mesh = load_mesh(_PYRAMID, "pyramid.obj", Limits())
    if recipe.materials:
        material = Material(texture=np.zeros((2, 2, 4), np.uint8))
        uv = np.zeros((len(mesh.faces), 3, 2), np.float32)
        mesh = replace(mesh, parts=(Part(mesh.vertices, mesh.faces, material, uv=uv),))
    describe_mesh(mesh, recipe)


DESCRIBE = Stage("meshes.describe", 1, MeshRecipe, _describe, _prepare)
STAGES = (DESCRIBE,)


def recipe_upgrades(recipe: MeshRecipe) -> list[str]:
    """Describe what `--reindex` would bring to a collection that has this recipe."""
    return []
