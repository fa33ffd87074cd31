"""The CNOS recipe (Nguyen et al. 2023) with small models: SAM's masks, then DINOv2's class token.

A mask's score for a model is the mean of its five best cosines with the model's rendered views. It
gets the masks that `identify` proposes, whose ranking by salience already helps it.
"""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.identify_data import Case, Library
from veduta_schemas.limits import Limits
from veduta_workers.encoders import dinov2
from veduta_workers.encoders.patches import to_patches
from veduta_workers.geometry.viewpoints import uniform_rotations
from veduta_workers.meshes.identify.crops import Crop
from veduta_workers.meshes.identify.photos import find_objects
from veduta_workers.meshes.search.query import QueryImage
from veduta_workers.rendering.shaded import as_rgba, render_shaded

_VIEWS, _GRID = 24, 12
_SIDE = _GRID * dinov2.PATCH


def _class_token(on_black: NDArray[np.uint8]) -> NDArray[np.float32]:
    """At 168 px, with the positions of the middle of the graph's grid."""
    margin = (dinov2.GRID - _GRID) // 2
    positions = np.arange(dinov2.GRID**2).reshape(dinov2.GRID, -1)[margin:-margin, margin:-margin]
    return dinov2.embed_patches(to_patches(on_black, dinov2.PATCH), positions.ravel())[-1, 0]


class Cnos:
    def __init__(self, library: Library) -> None:
        self._library = library

    def rank(self, case: Case) -> list[int]:
        def embed_masks() -> NDArray[np.float32]:
            photo, proposals = find_objects(QueryImage(case.picture()), Limits())
            crops = (Crop(photo, proposal) for proposal in proposals)
            masked = (crop.rgb * crop.mask[..., None] for crop in crops)
            return np.stack(
                [
                    _class_token(cv2.resize(m, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
                    for m in masked
                ]
            )

        masks = self._library.cached(f"cnos-{case.group}-{case.name}", embed_masks)
        scores = np.sort(self._templates @ masks.T, axis=1)[:, -5:].mean(axis=1).max(axis=1)
        return self._library.parts[np.argsort(-scores)].tolist()

    @cached_property
    def _templates(self) -> NDArray[np.float32]:
        def embed_views(model: int) -> NDArray[np.float32]:
            views = as_rgba(
                render_shaded(*self._library.triangles(model), uniform_rotations(_VIEWS), _SIDE)
            )
            return np.stack([_class_token(view[..., :3] * (view[..., 3:] > 127)) for view in views])

        cached, parts = self._library.cached, self._library.parts.tolist()
        return np.stack(
            [cached(f"cnos-{model}", lambda m=model: embed_views(m)) for model in parts]
        )
