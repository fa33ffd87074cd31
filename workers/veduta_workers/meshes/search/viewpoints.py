"""How to turn a hit that is only of the same kind as what a picture shows.

Fitted freely, a standing dog matches a sleeping dog's outline best from below, where nobody knows
it for a dog. So such a hit stays upright, and only turns to face as the picture's object does.
"""

import numpy as np
from numpy.typing import NDArray

from veduta_workers.geometry.viewpoints import looking_from
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.segmentation.outline import Outline
from veduta_workers.meshes.silhouette.pose_fitting import POSE, make_target, refine

_BEARINGS, _HEIGHTS = np.meshgrid(np.radians(np.arange(16) * 22.5), np.radians([10, 28]))
_EYES = np.stack([np.sin(_BEARINGS), np.tan(_HEIGHTS), np.cos(_BEARINGS)], -1).reshape(-1, 3)
_FROM_STANDARD = looking_from(_EYES, np.array([0.0, 1, 0])) @ FRONT_VIEW.T
_RIM_POINTS, _CONTOUR_POINTS = 256, 64
_HANDICAPS = 1 + 0.15 * (1 - np.cos(_BEARINGS.ravel()))
"""An outline hardly tells front from back, and things are mostly pictured from the front."""


def upright_viewpoints(
    index: MeshIndex, outline: Outline, models: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Return each model's upright `cam_from_model` that agrees best with the outline."""
    rotations = index.columns.take("standard_view", models).copy()
    outside, contour, size = make_target(outline.readings[0])
    contour = contour[:_CONTOUR_POINTS]
    for place, rim in enumerate(index.columns.take("rim", models)):
        tried = _FROM_STANDARD @ rotations[place]
        poses = np.zeros((len(tried), POSE), np.float32)
        poses[:, :9] = tried.reshape(-1, 9)
        rims = np.repeat(rim[None, :, :_RIM_POINTS], len(tried), axis=0)
        errors = refine(outside, contour, size, rims, poses, 0)
        rotations[place] = tried[np.argmin(errors * _HANDICAPS)]
    return rotations
