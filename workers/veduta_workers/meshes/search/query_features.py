"""What each part of a query says about the object, before any model is looked at."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Method
from veduta_workers.encoders.projection import space
from veduta_workers.encoders.siglip import embed_picture, embed_text
from veduta_workers.io.images import flatten
from veduta_workers.meshes.appearance.framing import frame, is_bare
from veduta_workers.meshes.index.columns import Arrays
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh, decode
from veduta_workers.meshes.segmentation.outline import Outline, find_outline
from veduta_workers.meshes.silhouette.outline_ranking import MESH_COLUMNS

THREADS = min(os.cpu_count() or 1, 4)
"""For one query. The encoder gains little from more."""
_BLANK = 3
"""The spread of grey levels under which a picture shows nothing."""


@dataclass(frozen=True)
class QueryFeatures:
    look: NDArray[np.float32] | None = None
    """Shape (256,), of a picture or of words."""
    outline: Outline | None = None
    mesh: Arrays | None = None
    """The columns that the mesh would have in the index."""
    is_picture: bool = False
    is_bare: bool = False
    """Whether the picture is only a silhouette or lines."""


def gather(index: MeshIndex, query: Query, method: Method, limits: Limits) -> list[QueryFeatures]:
    """Return a clue for each part of a query, the pictures first."""
    clues = [_of_picture(image, method, limits) for image in query.images]
    if query.text:
        clues.append(
            QueryFeatures(look=embed_text(f"a photo of a {query.text}", THREADS) @ space().basis)
        )
    if query.mesh:
        clues.append(_of_mesh(query.mesh, method, index.recipe.materials, limits))
    if query.like:
        clues.append(of_model(index, index.find(query.like)))
    return clues


def of_model(index: MeshIndex, model: int) -> QueryFeatures:
    names = (name for name in (*MESH_COLUMNS, "gist", "looks") if name in index.columns)
    return QueryFeatures(mesh={name: index.columns.row(name, model) for name in names})


def _of_picture(image: QueryImage, method: Method, limits: Limits) -> QueryFeatures:
    with prefix_errors(image.name):
        picture = decode(image, limits)
        try:
            outline = find_outline(picture.rgb, picture.alpha)
        except InputError:
            # A scene from which nothing stands out can still be recognised.
            if method == "silhouette" or _is_blank(flatten(picture)):
                raise
            outline = None
    if method == "silhouette":
        return QueryFeatures(outline=outline, is_picture=True)
    framed = frame(flatten(picture), outline)
    look = embed_picture(framed, THREADS) @ space().basis
    return QueryFeatures(look, outline, is_picture=True, is_bare=is_bare(framed))


def _is_blank(rgb: NDArray[np.uint8]) -> bool:
    return min(rgb.shape[:2]) < 8 or bool(rgb.std(axis=(0, 1)).max() < _BLANK)


def _of_mesh(file: QueryMesh, method: Method, materials: bool, limits: Limits) -> QueryFeatures:
    from veduta_workers.geometry.normalise import normalise
    from veduta_workers.io.meshes.load import load_mesh
    from veduta_workers.meshes.appearance import views
    from veduta_workers.meshes.silhouette import silhouettes
    from veduta_workers.rendering.renderer import Renderer

    painted = materials and method == "appearance"
    with prefix_errors(file.name):
        mesh = load_mesh(file.data, file.name, limits, file.side_files, materials=painted)
        shape = normalise(mesh)
    columns = silhouettes.describe(shape)
    if method == "appearance":
        columns |= views.describe(Renderer(shape, mesh.parts), THREADS)
    return QueryFeatures(mesh=columns)
