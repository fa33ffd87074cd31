"""What is kept of a mesh's appearance: eight views in the encoder's space."""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.files import SIDE
from veduta_workers.encoders.projection import space
from veduta_workers.encoders.siglip import embed_view
from veduta_workers.geometry.axes import find_axes
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW, OTHER_VIEWS, stances
from veduta_workers.meshes.index.columns import Arrays
from veduta_workers.rendering.renderer import Renderer

_FILE_UP = np.array([0, 1.0, 0.7])
"""Log-odds that a file's own +Y or +Z is up. They turn the thumbnail, and never a descriptor."""


def describe(renderer: Renderer, threads: int = 1) -> Arrays:
    """See the shape from the front in each stance, then from two more sides in the most upright.

    `looks` holds every view, to find the very model from any side. `gist` is their mean, weighted
    by how upright each is, since things are photographed and drawn upright.
    """
    ways = stances(find_axes(renderer.shape))
    fronts = embed_views(renderer, FRONT_VIEW @ ways, threads)
    uprightness = fronts @ space().upright
    others = embed_views(renderer, OTHER_VIEWS @ ways[uprightness.argmax()], threads)
    looks = np.concatenate([fronts, others]) @ space().basis
    weights = np.append(np.exp(uprightness - uprightness.max()), np.ones(len(others)))
    shown = ways[np.argmax(uprightness + (ways[:, 1] > 0.99) @ _FILE_UP)]
    return {
        "looks": looks.astype(np.float16),
        "gist": (weights @ looks / weights.sum()).astype(np.float16),
        "standard_view": (FRONT_VIEW @ shown).astype(np.float32),
    }


def embed_views(
    renderer: Renderer, cam_from_model: NDArray[np.floating], threads: int = 1
) -> NDArray[np.float32]:
    return np.stack([embed_view(view, threads) for view in renderer.on_white(cam_from_model, SIDE)])
