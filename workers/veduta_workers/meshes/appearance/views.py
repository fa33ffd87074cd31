"""A mesh's appearance descriptors: the embeddings of eight shaded views."""

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import MeshRecipe
from veduta_workers.arrays import Arrays
from veduta_workers.encoders.base import Encoder
from veduta_workers.encoders.projection import Projection
from veduta_workers.encoders.registry import encoder_of, projection_of
from veduta_workers.geometry.axes import find_axes
from veduta_workers.meshes.appearance.orientation import (
    FRONT_VIEW,
    OTHER_VIEWS,
    candidate_orientations,
    is_in_profile,
)
from veduta_workers.rendering.materials import is_plain_grey
from veduta_workers.rendering.renderer import Renderer

_FILE_UP_LOG_ODDS = np.array([0, 1.0, 0.7])
"""The prior that a file's +X, +Y or +Z is up. It affects the standard view, but no embedding."""
_HALF_TURN = np.diag([-1.0, 1.0, -1.0])
_COLOUR_VIEWS = np.stack([FRONT_VIEW, FRONT_VIEW @ _HALF_TURN])


def describe_by(
    recipe: MeshRecipe,
    grey: Renderer,
    coloured: Renderer,
    contour_points: NDArray[np.int8],
    threads: int = 1,
) -> Arrays:
    """Return the columns that a recipe asks for. `coloured` draws any materials of the model."""
    encoder, projection = encoder_of(recipe), projection_of(recipe)
    if not recipe.colour_apart:
        return describe(encoder, projection, coloured, contour_points, threads)
    columns = describe(encoder, projection, grey, contour_points, threads)
    offset = np.zeros_like(columns["pooled_embedding"])
    if not is_plain_grey(coloured.parts):
        rotations = _COLOUR_VIEWS @ FRONT_VIEW.T @ columns["standard_view"]
        in_colour, in_grey = (
            embed_views(encoder, renderer, rotations, threads).mean(axis=0)
            for renderer in (coloured, Renderer(coloured.shape))
        )
        offset[:] = (in_colour - in_grey) @ projection.basis
    return columns | {"colour_offset": offset}


def describe(
    encoder: Encoder,
    projection: Projection,
    renderer: Renderer,
    contour_points: NDArray[np.int8],
    threads: int = 1,
) -> Arrays:
    """Embed the front view of six candidate orientations, and two more views of the best one.

    The view embeddings serve to find the exact model from any side. The pooled embedding is their
    mean, weighted by how upright each view looks, since objects are mostly pictured upright.
    The standard view shows the model upright and from its true front, which for a model in profile
    is on the right.
    """
    orientations = candidate_orientations(find_axes(renderer.shape))
    fronts = embed_views(encoder, renderer, FRONT_VIEW @ orientations, threads)
    uprightness = fronts @ projection.upright
    best = uprightness.argmax()
    others = embed_views(encoder, renderer, OTHER_VIEWS @ orientations[best], threads)
    embeddings = np.concatenate([fronts, others]) @ projection.basis
    weights = np.append(np.exp(uprightness - uprightness.max()), np.ones(len(others)))
    opposite = others[int(is_in_profile(contour_points, orientations[best]))]
    if (opposite - fronts[best]) @ projection.frontal > 0:
        orientations[best] = _HALF_TURN @ orientations[best]
    file_prior = (orientations[:, 1] > 0.99) @ _FILE_UP_LOG_ODDS
    displayed = orientations[np.argmax(uprightness + file_prior)]
    return {
        "view_embeddings": embeddings.astype(np.float16),
        "pooled_embedding": (weights @ embeddings / weights.sum()).astype(np.float16),
        "standard_view": (FRONT_VIEW @ displayed).astype(np.float32),
    }


def embed_views(
    encoder: Encoder, renderer: Renderer, cam_from_model: NDArray[np.floating], threads: int = 1
) -> NDArray[np.float32]:
    views = renderer.on_white(cam_from_model, encoder.side)
    return np.stack([encoder.embed_view(view, threads) for view in views])
