"""Feature extraction for each part of a query: its embedding, its outline or its descriptors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError, prefix_errors
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import MILLIMETRES, MeshRecipe, Method
from veduta_workers.arrays import Arrays
from veduta_workers.encoders.registry import encoder_of, projection_of
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.surface import gyration, shape_invariants
from veduta_workers.io.images import flatten
from veduta_workers.meshes.appearance import views
from veduta_workers.meshes.appearance.framing import frame, is_binary, is_closed_contour
from veduta_workers.meshes.appearance.scoring import Modality
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query import Query, QueryImage, QueryMesh, decode
from veduta_workers.meshes.segmentation.outline import Outline, find_outline
from veduta_workers.meshes.silhouette import descriptors
from veduta_workers.meshes.silhouette.matching import VIEW_COLUMNS
from veduta_workers.parallel import query_threads
from veduta_workers.rendering.renderer import Renderer

_MIN_STD = 3
"""A picture whose grey levels have a smaller standard deviation is blank."""


@dataclass(frozen=True)
class QueryFeatures:
    """The features of one picture, text or mesh."""

    modality: Modality
    embedding: NDArray[np.floating] | None = None
    """Projected, and for a mesh pooled. The silhouette method needs none."""
    outline: Outline | None = None
    mesh: Arrays | None = None
    """The columns that the mesh would have in the index."""
    is_binary: bool = False
    """Whether the picture is only a silhouette or lines."""
    is_bare_outline: bool = False
    """Whether it is only a silhouette or its contour, with no lines inside."""
    text: str | None = None


def extract_features(
    index: MeshIndex, query: Query, method: Method, limits: Limits
) -> list[QueryFeatures]:
    """Return the features of each part of a query, the pictures first."""
    recipe = index.recipe.model_copy(update={"method": method})
    parts = [_picture_features(image, recipe, limits) for image in query.images]
    if query.text:
        parts.append(_text_features(query.text, recipe))
    if query.mesh:
        parts.append(_mesh_features(query.mesh, recipe, limits))
    if query.like:
        parts.append(model_features(index, index.find(query.like)))
    return parts


def model_features(index: MeshIndex, model: int) -> QueryFeatures:
    """Return the stored features of an indexed model."""
    appearance = ("pooled_embedding", "view_embeddings", "colour_offset")
    names = (*VIEW_COLUMNS, *(appearance if index.is_embedded(model) else ()))
    columns = {name: index.columns.row(name, model) for name in names if name in index.columns}
    return QueryFeatures("mesh", columns.get("pooled_embedding"), mesh=columns)


def _text_features(text: str, recipe: MeshRecipe) -> QueryFeatures:
    if recipe.method == "silhouette" or not encoder_of(recipe).embeds_text:
        return QueryFeatures("text", text=text)
    embedding = encoder_of(recipe).embed_text(f"a photo of a {text}", query_threads())
    return QueryFeatures("text", embedding @ projection_of(recipe).basis, text=text)


def _picture_features(image: QueryImage, recipe: MeshRecipe, limits: Limits) -> QueryFeatures:
    with prefix_errors(image.name):
        picture = decode(image, limits)
        try:
            outline = find_outline(picture.rgb, picture.alpha)
        except InputError:
            # The encoder can still recognise a scene that segmentation finds no object in.
            if recipe.method == "silhouette" or _is_blank(flatten(picture)):
                raise
            outline = None
    if recipe.method == "silhouette":
        return QueryFeatures("image", outline=outline)
    encoder = encoder_of(recipe)
    framed = frame(flatten(picture), outline, encoder.side)
    embedding = encoder.embed_image(framed, query_threads()) @ projection_of(recipe).basis
    binary = is_binary(framed)
    bare = binary and (not (outline and outline.is_drawing) or is_closed_contour(framed))
    return QueryFeatures("image", embedding, outline, is_binary=binary, is_bare_outline=bare)


def _is_blank(rgb: NDArray[np.uint8]) -> bool:
    return min(rgb.shape[:2]) < 8 or bool(rgb.std(axis=(0, 1)).max() < _MIN_STD)


def _mesh_features(file: QueryMesh, recipe: MeshRecipe, limits: Limits) -> QueryFeatures:
    from veduta_workers.io.meshes.load import load_mesh  # The readers are slow to import.

    materials = recipe.materials and recipe.method == "appearance"
    with prefix_errors(file.name):
        mesh = load_mesh(file.data, file.name, limits, file.side_files, materials=materials)
        shape = normalise(mesh)
    columns = descriptors.describe(shape) | {
        "shape_invariants": shape_invariants(shape),
        "gyration_mm": np.array(gyration(shape) * MILLIMETRES[mesh.unit]),
    }
    if recipe.method == "appearance":
        renderers = Renderer(shape), Renderer(shape, mesh.parts)
        columns |= views.describe_by(recipe, *renderers, columns["contour_points"], query_threads())
    return QueryFeatures("mesh", columns.get("pooled_embedding"), mesh=columns)
