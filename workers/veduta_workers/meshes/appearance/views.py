"""A mesh's appearance descriptors: the embeddings of seven shaded views."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.meshes import MeshRecipe
from veduta_workers.arrays import Arrays
from veduta_workers.encoders.projection import Projection
from veduta_workers.encoders.registry import encoder_of, projection_of
from veduta_workers.geometry.axes import find_axes
from veduta_workers.geometry.normalise import Shape
from veduta_workers.meshes.appearance.orientation import (
    FRONT_VIEW,
    OTHER_VIEWS,
    REAR_VIEW,
    candidate_orientations,
    is_in_profile,
)
from veduta_workers.rendering.materials import is_plain_grey
from veduta_workers.rendering.renderer import Renderer

_FILE_UP_LOG_ODDS = np.array([0, 1.0, 0.7])
"""The prior that a file's +X, +Y or +Z is up. It affects the standard view, but no embedding."""
_HALF_TURN = np.diag([-1.0, 1.0, -1.0])
_COLOUR_VIEWS = np.stack([FRONT_VIEW, FRONT_VIEW @ _HALF_TURN])


@dataclass(frozen=True)
class _Layout:
    others: NDArray[np.float64]
    """cam_from_upright of the further views: the first shows the rear, and the last the left."""
    sharpness: float
    """Multiplies the log-odds of being upright, which weigh the front views in the pooling."""
    other_weight: float
    """Of each further view, where the most upright front view has 1."""


_LAYOUTS = {7: _Layout(REAR_VIEW[None], 4, 2), 8: _Layout(OTHER_VIEWS, 1, 1)}
"""By the recipe's number of views. Collections of release 0.1.0 have eight."""


def describe_by(
    recipe: MeshRecipe,
    grey: Renderer,
    coloured: Renderer,
    contour_points: NDArray[np.int8],
    threads: int = 1,
) -> Arrays:
    """Return the columns that a recipe asks for. `coloured` draws any materials of the model."""
    encoder, projection = encoder_of(recipe), projection_of(recipe)

    def embed(renderer: Renderer, cam_from_model: NDArray[np.floating]) -> NDArray[np.float32]:
        views = renderer.on_white(cam_from_model, encoder.view_side(recipe.view_adapter))
        return encoder.embed_views(views, recipe.view_adapter, threads)

    main = grey if recipe.colour_apart else coloured
    layout = _LAYOUTS[recipe.views]
    columns = describe(partial(embed, main), layout, projection, main.shape, contour_points)
    if not recipe.colour_apart:
        return columns
    offset = np.zeros_like(columns["pooled_embedding"])
    if not is_plain_grey(coloured.parts):
        rotations = _COLOUR_VIEWS @ FRONT_VIEW.T @ columns["standard_view"]
        in_colour, in_grey = (
            embed(renderer, rotations).mean(axis=0)
            for renderer in (coloured, Renderer(coloured.shape))
        )
        offset[:] = (in_colour - in_grey) @ projection.basis
    return columns | {"colour_offset": offset}


def describe(
    embed: Callable[[NDArray[np.floating]], NDArray[np.float32]],
    layout: _Layout,
    projection: Projection,
    shape: Shape,
    contour_points: NDArray[np.int8],
) -> Arrays:
    """Embed the front view of six candidate orientations, and the best one from behind.

    `embed` renders and embeds the views with given rotations cam_from_model, shape (views, 3, 3).
    The view embeddings serve to find the exact model from any side. The pooled embedding is their
    mean, weighted by how upright each view looks, since objects are mostly pictured upright.
    The standard view shows the model upright and from its true front, which for a model in profile
    is on the right.
    """
    orientations = candidate_orientations(find_axes(shape))
    fronts = embed(FRONT_VIEW @ orientations)
    uprightness = fronts @ projection.upright
    best = uprightness.argmax()
    others = embed(layout.others @ orientations[best])
    embeddings = np.concatenate([fronts, others]) @ projection.basis
    weights = np.append(
        np.exp(layout.sharpness * (uprightness - uprightness.max())),
        np.full(len(others), layout.other_weight),
    )
    opposite = others[-1 if is_in_profile(contour_points, orientations[best]) else 0]
    if (opposite - fronts[best]) @ projection.frontal > 0:
        orientations[best] = _HALF_TURN @ orientations[best]
    file_prior = (orientations[:, 1] > 0.99) @ _FILE_UP_LOG_ODDS
    displayed = orientations[np.argmax(uprightness + file_prior)]
    return {
        "view_embeddings": embeddings.astype(np.float16),
        "pooled_embedding": (weights @ embeddings / weights.sum()).astype(np.float16),
        "standard_view": (FRONT_VIEW @ displayed).astype(np.float32),
    }
